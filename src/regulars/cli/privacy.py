"""Commands on one customer."""

from typing import Annotated

from typer import Argument

from regulars.cli.app import DEFAULT_SHOP, FormatOption, OutputOption, ShopOption, app, open_shop
from regulars.cli.listings import note_the_date

CustomerArgument = Annotated[str, Argument(metavar="ID", help="The customer's id or email.")]


@app.command()
def customer(
    id: CustomerArgument,
    shop: ShopOption = DEFAULT_SHOP,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """One customer's portrait. As JSON, all that the shop holds on them.

    Example: regulars customer C1042 --format json
    """
    import polars as pl

    from regulars.cli.output import cell, show

    opened = open_shop(shop)
    note_the_date(opened)
    portrait = opened.customer(id)
    rows = [
        (dimension, name, ("yes" if value else "no") if isinstance(value, bool) else cell(name, value))
        for dimension, part in portrait.items()
        if isinstance(part, dict)
        for name, value in part.items()
    ]
    rows.append(("tags", "tags", ", ".join(portrait["tags"])))
    show(pl.DataFrame(rows, schema=["dimension", "trait", "value"], orient="row"), format, output)
