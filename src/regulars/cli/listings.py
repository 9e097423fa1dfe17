"""Commands that list what the shop holds and has sold."""

from typing import Annotated

from typer import Option

from regulars.cli.app import (
    DEFAULT_SHOP,
    FormatOption,
    OutputOption,
    ShopOption,
    app,
    note_the_date,
    open_shop,
)
from regulars.cli.output import is_for_reading, show
from regulars.cli.terminal import printable


@app.command()
def status(shop: ShopOption = DEFAULT_SHOP, format: FormatOption = None, output: OutputOption = None) -> None:
    """What the shop holds, and what was chosen for it."""
    import polars as pl

    facts = open_shop(shop).status()
    notes = facts.pop("notes") + facts.pop("forecast_notes")
    if not is_for_reading(format, output):
        show(pl.DataFrame([{**facts, "notes": " ".join(notes)}]), format, output)
        return
    lines = [
        f"{name.replace('_', ' '):<16}{value}" for name, value in facts.items() if value not in (None, False)
    ]
    print(printable("\n".join([*lines, *notes])))


@app.command()
def imports(
    shop: ShopOption = DEFAULT_SHOP,
    set_aside: Annotated[
        bool, Option("--set-aside", help="List the rows that were not used, and why.")
    ] = False,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """List the imports.

    Example: regulars imports --set-aside --output set-aside.xlsx
    """
    opened = open_shop(shop)
    show(opened.set_aside() if set_aside else opened.imports(), format, output)


@app.command()
def sales(
    shop: ShopOption = DEFAULT_SHOP,
    by: Annotated[str, Option(help="month, country or product.")] = "month",
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Net revenue, orders, order value, customers and return rate.

    Example: regulars sales --by country
    """
    opened = note_the_date(open_shop(shop))
    keys = ("month", "partial", "country", "product_id", "product_name")
    figures = ("net_revenue", "orders", "order_value", "customers", "new_customers", "return_rate")
    show(opened.sales(by), format, output, (*keys, *figures))
