"""Commands on exchange rates."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from regulars.cli.app import OpenShop, command_group, log

if TYPE_CHECKING:
    import polars as pl

    from regulars.shop import Shop


def _listing(shop: "Shop") -> "pl.DataFrame":
    table = shop.rates()
    log.info("The ECB's table ends on %s.", table.filter(source="ECB")["day"].max())
    return table


rates = command_group("rates", "List the exchange rates, or fetch the ECB's current ones.", _listing)


@rates.command()
def update(
    shop: OpenShop,
    url: Annotated[
        str | None, Option(help="A copy of eurofxref-hist.zip to fetch instead of the ECB's.")
    ] = None,
) -> None:
    """Fetch the European Central Bank's table. Nothing about the shop is sent, and results follow."""
    shop.update_rates(url)
