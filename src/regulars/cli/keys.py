"""Commands on who may call the server."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from regulars.cli.app import DEFAULT_SHOP, ShopOption, command_group, log, open_shop
from regulars.errors import RegularsError

DEFAULT_PORT = 8000
UrlOption = Annotated[str, Option(help="Where the server is reached.")]
_DEFAULT_URL = f"http://127.0.0.1:{DEFAULT_PORT}"

keys = command_group(
    "keys",
    "List the keys and sessions, or create and revoke one.",
    lambda shop: shop.keys(),
)


@keys.command()
def create(
    kind: Annotated[Literal["secret", "public"], Argument(help="secret for servers, public for the widget.")],
    name: Annotated[str, Option(help="What it is for.")] = "",
    origin: Annotated[
        list[str] | None, Option(metavar="SITE", help="Also let this site show the widget. May be repeated.")
    ] = None,
    url: UrlOption = _DEFAULT_URL,
    shop: ShopOption = DEFAULT_SHOP,
) -> None:
    """Make a key. It is shown only now. A public key's signing secret follows on a second line.

    Example: regulars keys create public --origin https://shop.example
    """
    opened = open_shop(shop)
    if origin:
        if kind == "secret":
            raise RegularsError("--origin goes with a public key. A secret key must never be in a page.")
        opened.set_origins([*opened.settings().serve.origins, *origin])
    key = opened.create_key(kind, name)
    log.info("Key %s. Copy it now: it cannot be shown again.", key.id)
    print(key.token, flush=True)
    if key.signing_secret:
        log.info("Its signing secret, which stays on the shop's server:")
        print(key.signing_secret, flush=True)
        log.info("The widget, for your pages:")
        log.info('<script async src="%s/widget.js" data-key="%s"></script>', url.rstrip("/"), key.token)
        sites = ", ".join(opened.settings().serve.origins) or "none yet; add --origin https://shop.example"
        log.info("Sites that may show it: %s", sites)


@keys.command()
def revoke(
    id: Annotated[str, Argument(help="As `regulars keys` lists it.")],
    shop: ShopOption = DEFAULT_SHOP,
) -> None:
    """End a key or a session, at once."""
    open_shop(shop).revoke_key(id)
    print(f"Revoked {id}.")


@keys.command()
def link(
    url: UrlOption = _DEFAULT_URL,
    shop: ShopOption = DEFAULT_SHOP,
) -> None:
    """Print a link that logs one browser in to the dashboard. It works once, within a day."""
    print(login_link(shop, url))


def login_link(shop: Path, address: str) -> str:
    return f"{address.rstrip('/')}/login?token={open_shop(shop).create_key('login').token}"
