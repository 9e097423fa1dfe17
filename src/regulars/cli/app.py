"""The application, and the options that commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from regulars.shop import Shop

app = typer.Typer(
    help="Segments, sales and recommendations from an order export. Start with: regulars analyze orders.csv",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

DEFAULT_SHOP = Path("shop")
ShopOption = Annotated[Path, typer.Option("--shop", metavar="DIR", help="The shop's folder.")]
FormatOption = Annotated[
    Literal["table", "csv", "json"] | None,
    typer.Option("--format", help="How to print. A table by default; it shows the main columns only."),
]
OutputOption = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write to a .csv, .json, .parquet or .xlsx file."),
]


EngineOption = Annotated[Literal["local", "spark"], typer.Option(help="Where the work on shards runs.")]
MasterOption = Annotated[
    str | None, typer.Option(metavar="URL", help="With --engine spark: such as spark://host:7077.")
]


def open_shop(path: Path, engine: str = "local", master: str | None = None) -> "Shop":
    from regulars.shop import Shop

    return Shop(path, engine=engine, master=master)


def comma_separated(values: list[str] | None) -> list[str]:
    """An option that is repeated, or that lists its values with commas. Quotes protect a comma."""
    import csv

    return [
        item.strip()
        for row in csv.reader(values or [], skipinitialspace=True)
        for item in row
        if item.strip()
    ]


def shop_of(context: typer.Context, shop: Path) -> Path:
    """`--shop` may stand before the subcommand or after it."""
    return Path(context.parent.params["shop"]) if shop == DEFAULT_SHOP and context.parent else shop
