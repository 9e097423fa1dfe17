"""Commands on connections to stores and services, and on exchange rates."""

import os
import sys
from getpass import getpass
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from regulars.cli.app import OpenShop, Out, app, command_group, log
from regulars.cli.output import printable

if TYPE_CHECKING:
    import polars as pl

    from regulars.connectors.kinds import Field
    from regulars.shop import Shop


@app.command()
def connect(
    shop: OpenShop,
    out: Out,
    kind: Annotated[str | None, Argument(metavar="[KIND]", help="Without it, lists the connections.")] = None,
    url: Annotated[str | None, Option(help="The address of the store or service.")] = None,
    remove: Annotated[
        bool, Option("--remove", help="Delete its credentials. What was synced stays.")
    ] = False,
) -> None:
    """Connect a store or a service, and test the connection.

    It asks for the credentials, unless the environment has them, as in REGULARS_WOOCOMMERCE_KEY.

    Example: regulars connect woocommerce --url https://shop.example
    """
    from regulars.connectors.kinds import URL, all_kinds, find_kind

    if kind is None:
        out.show(shop.connections())
        log.info("You can connect: %s.", ", ".join(all_kinds()))
    elif remove:
        shop.disconnect(kind)
        print(f"Disconnected {kind}.")
    else:
        found, given = find_kind(kind), {URL: url} if url else {}
        unknown = [f for f in found.fields if f.name not in given and not os.environ.get(found.variable(f))]
        secrets = [field for field in found.fields if field.secret]
        if not all(field.optional for field in unknown) or (secrets and set(secrets) <= set(unknown)):
            for number, step in enumerate(found.steps, 1):
                log.info("%d. %s", number, step)
            given |= {field.name: value for field in unknown if (value := _ask(field))}
        print(printable(shop.connect(kind, **given)))


@app.command()
def sync(
    shop: OpenShop,
    kind: Annotated[str | None, Argument(metavar="[KIND]", help="Only this store.")] = None,
) -> None:
    """Import what has changed in the connected stores. `regulars serve` does it every 15 minutes."""
    for synced in shop.sync(kind):
        print(printable(synced))


@app.command()
def template(
    shop: OpenShop,
    campaign: Annotated[str, Argument(help="The campaign's name.")],
    mailer: Annotated[str, Argument(help="klaviyo, mailchimp or shopify.")],
    create: Annotated[bool, Option("--create", help="Also make its empty list or tag there.")] = False,
) -> None:
    """Print the product block for a campaign's mail, and the steps in the mailer.

    Example: regulars template win_back klaviyo --create
    """
    setup = shop.mail_setup(campaign, mailer, create=create)
    log.info("The mailer is prepared." if create else f"First run it once with --create. {setup.preparation}")
    for number, step in enumerate(setup.steps, 1):
        log.info("%d. %s", number, step)
    if setup.block:
        print(setup.block)


def _rate_listing(shop: "Shop") -> "pl.DataFrame":
    table = shop.rates()
    log.info("The ECB's table ends on %s.", table.filter(source="ECB")["day"].max())
    return table


rates = command_group("rates", "List the exchange rates, or fetch the ECB's current ones.", _rate_listing)


@rates.command("update")
def update_rates(
    shop: OpenShop,
    url: Annotated[
        str | None, Option(help="A copy of eurofxref-hist.zip to fetch instead of the ECB's.")
    ] = None,
) -> None:
    """Fetch the European Central Bank's table. Nothing about the shop is sent, and results follow."""
    shop.update_rates(url)


def _ask(field: "Field") -> str:
    """A script may pipe the answers in, one to a line."""
    prompt = f"{field.caption}: "
    if not sys.stdin.isatty():
        return sys.stdin.readline().strip()
    if field.hint:
        log.info(field.hint)
    return (getpass(prompt) if field.secret else input(prompt)).strip()
