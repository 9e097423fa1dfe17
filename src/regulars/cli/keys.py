"""Commands on who may call the server."""

import sys
from getpass import getpass
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from regulars.cli.app import (
    OpenShop,
    command_group,
    log,
)
from regulars.errors import RegularsError

if TYPE_CHECKING:
    from regulars.shop import Shop

DEFAULT_PORT = 8000
UrlOption = Annotated[str | None, Option(help="Where the server is reached. By default, where it last ran.")]

keys = command_group(
    "keys",
    "List the keys and sessions, or create and revoke one.",
    lambda shop: shop.keys(),
)


@keys.command()
def create(
    shop: OpenShop,
    kind: Annotated[Literal["secret", "public"], Argument(help="secret for servers, public for the widget.")],
    name: Annotated[str, Option(help="What it is for.")] = "",
    origin: Annotated[
        list[str] | None, Option(metavar="SITE", help="Also let this site show the widget. May be repeated.")
    ] = None,
    url: UrlOption = None,
) -> None:
    """Make a key. It is shown only now. A public key's signing secret follows on a second line.

    Example: regulars keys create public --origin https://shop.example
    """
    if origin:
        if kind == "secret":
            raise RegularsError("--origin goes with a public key. A secret key must never be in a page.")
        shop.set_origins([*shop.settings().serve.origins, *origin])
    key = shop.create_key(kind, name)
    log.info("Key %s. Copy it now: it cannot be shown again.", key.id)
    print(key.token, flush=True)
    if key.signing_secret:
        log.info("Its signing secret, which stays on the shop's server:")
        print(key.signing_secret, flush=True)
        log.info("The widget, for your pages:")
        from regulars.web.snippets import list_code

        log.info("%s", list_code("html", "home", _address(shop, url), key))
        log.info("The dashboard's Storefront page has snippets for each platform and placement.")
        sites = ", ".join(shop.settings().serve.origins) or "none yet; add --origin https://shop.example"
        log.info("Sites that may show it: %s", sites)


@keys.command()
def revoke(shop: OpenShop, id: Annotated[str, Argument(help="As `regulars keys` lists it.")]) -> None:
    """End a key or a session, at once."""
    shop.revoke_key(id)
    print(f"Revoked {id}.")


@keys.command()
def enter(shop: OpenShop) -> None:
    """Give a restored public key its signing secret. It asks for it, or reads it from a pipe."""
    secret = getpass("Signing secret: ") if sys.stdin.isatty() else sys.stdin.readline()
    print(f"Key {shop.enter_signing_secret(secret)} checks signatures again.")


@keys.command()
def link(shop: OpenShop, url: UrlOption = None) -> None:
    """Print a link that logs one browser in to the dashboard. It works once, within a day."""
    print(login_link(shop, url))


def login_link(shop: "Shop", address: str | None) -> str:
    return f"{_address(shop, address)}/login?token={shop.create_key('login').token}"


def _address(shop: "Shop", given: str | None) -> str:
    return (given or shop.address() or f"http://127.0.0.1:{DEFAULT_PORT}").rstrip("/")
