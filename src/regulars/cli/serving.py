"""The command that runs the server."""

import os
from contextlib import suppress
from typing import Annotated

from typer import Option

from regulars.cli.app import DEFAULT_SHOP, ShopOption, app, log
from regulars.cli.keys import DEFAULT_PORT, login_link

_SHORTEST_SAFE_KEY = 20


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
    from regulars.store.folder import ShopFolder

    # Before the kernels are imported, since the shop may be the only place for their cache.
    ShopFolder(shop.expanduser().absolute(), {}).create()
    from regulars.store.writing import replace_file
    from regulars.web.server import address_of, listen, make_server
    from regulars.web.state import ServerState

    listener, secret_key = listen(host, port), os.environ.get("REGULARS_SECRET_KEY", "").strip()
    state, address = ServerState(shop, secret_key or None), address_of(listener)
    replace_file(state.folder.address_path, address.encode())
    if 0 < len(secret_key) < _SHORTEST_SAFE_KEY:
        log.warning(
            "REGULARS_SECRET_KEY is short enough to guess. `regulars keys create secret` makes a safe key."
        )
    if "session" in state.keys.table()["kind"]:
        print(f"The dashboard: {address}/   (`regulars keys link` lets another browser in)")
    else:
        print(f"Log in to the dashboard, once, with this link: {login_link(state.shop, address)}")
    print(f"The API's reference: {address}/docs", flush=True)
    with suppress(KeyboardInterrupt):
        make_server(state).run([listener])
