"""The server, and its keys."""

import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from regulars.cli.app import DEFAULT_SHOP, FormatOption, OutputOption, ShopOption, app, open_shop, shop_of

log = logging.getLogger("regulars")

DEFAULT_PORT = 8000
_SHORTEST_SAFE_KEY = 20

keys = typer.Typer(rich_markup_mode=None)
app.add_typer(keys, name="keys")


@app.command()
def serve(
    shop: ShopOption = DEFAULT_SHOP,
    port: Annotated[int, Option(min=0, max=65_535, help="0 takes any free one.")] = DEFAULT_PORT,
    host: Annotated[
        str, Option(help="The address to listen on. By default only this machine can call.")
    ] = "127.0.0.1",
) -> None:
    """Run the dashboard, the storefront API and the widget. The shop may be empty.

    REGULARS_SECRET_KEY, if it is set, is accepted as a secret key.

    Example: regulars serve --port 8000
    """
    from regulars.web.server import address_of, listen, make_server
    from regulars.web.site import Site

    listener, secret_key = listen(host, port), os.environ.get("REGULARS_SECRET_KEY", "").strip()
    site, address = Site(shop, secret_key or None), address_of(listener)
    if 0 < len(secret_key) < _SHORTEST_SAFE_KEY:
        log.warning(
            "REGULARS_SECRET_KEY is short enough to guess. `regulars keys create secret` makes a safe key."
        )
    if "session" in site.keys.table()["kind"]:
        print(f"The dashboard: {address}/   (`regulars keys link` lets another browser in)")
    else:
        print(f"Log in to the dashboard, once, with this link: {_login_link(site.shop.path, address)}")
    print(f"The API's reference: {address}/docs", flush=True)
    with suppress(KeyboardInterrupt):
        make_server(site).run([listener])


@keys.callback(invoke_without_command=True)
def list_keys(
    context: typer.Context,
    shop: ShopOption = DEFAULT_SHOP,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """API keys, login links and dashboard sessions.

    Example: regulars keys create secret --name checkout
    """
    from regulars.cli.output import show

    if context.invoked_subcommand is None:
        show(open_shop(shop).keys(), format, output)


@keys.command()
def create(
    context: typer.Context,
    kind: Annotated[Literal["secret", "public"], Argument(help="secret for servers, public for the widget.")],
    name: Annotated[str, Option(help="What it is for.")] = "",
    shop: ShopOption = DEFAULT_SHOP,
) -> None:
    """Make a key. It is shown only now. A public key's signing secret follows on a second line."""
    key = open_shop(shop_of(context, shop)).create_key(kind, name)
    log.info("Key %s. Copy it now: it cannot be shown again.", key.id)
    print(key.token, flush=True)
    if key.signing_secret:
        log.info("Its signing secret, which stays on the shop's server:")
        print(key.signing_secret)


@keys.command()
def revoke(
    context: typer.Context,
    id: Annotated[str, Argument(help="As `regulars keys` lists it.")],
    shop: ShopOption = DEFAULT_SHOP,
) -> None:
    """End a key or a session, at once."""
    open_shop(shop_of(context, shop)).revoke_key(id)
    print(f"Revoked {id}.")


@keys.command()
def link(
    context: typer.Context,
    url: Annotated[str, Option(help="Where the server is reached.")] = f"http://127.0.0.1:{DEFAULT_PORT}",
    shop: ShopOption = DEFAULT_SHOP,
) -> None:
    """Print a link that logs one browser in to the dashboard. It works once, within a day."""
    print(_login_link(shop_of(context, shop), url))


def _login_link(shop: Path, address: str) -> str:
    return f"{address.rstrip('/')}/login?token={open_shop(shop).create_key('login').token}"
