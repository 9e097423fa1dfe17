"""The application, and the options that commands share."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from regulars.cli.output import show

if TYPE_CHECKING:
    import polars as pl

    from regulars.shop import Shop

log = logging.getLogger("regulars")

app = typer.Typer(
    help="Segments, sales and recommendations from an order export. Start with: regulars analyze orders.csv",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 110},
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
NameArgument = Annotated[str, typer.Argument(metavar="NAME")]
DescriptionOption = Annotated[str | None, typer.Option(help="What it is for.")]
ExpressionArgument = Annotated[str | None, typer.Argument(metavar="[EXPRESSION]", help="A condition in SQL.")]
WhereOption = Annotated[str | None, typer.Option(metavar="EXPR", help="Only those of whom this is true.")]
LookAlikesOption = Annotated[
    int | None, typer.Option(metavar="N", help="Instead, N others who resemble them.")
]
AmongOption = Annotated[
    str | None, typer.Option(metavar="EXPR", help="With --look-alikes: what must be true of those others.")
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


def note_the_date(shop: "Shop") -> "Shop":
    status = shop.status()
    currency = f" Money is in {status['currency']}." if status["currency"] else ""
    made_up = " This shop is made up." if status["made_up"] else ""
    log.info("As of the latest order, on %s.%s%s", status["as_of"].date(), currency, made_up)
    return shop


def note_who_declined(count: int) -> None:
    if count:
        log.info(
            "Not for a mailing: %s of these customers declined marketing. `regulars audiences export` leaves them out.",
            f"{count:,}",
        )


def command_group(
    name: str, help: str, listing: Callable[["Shop"], "pl.DataFrame"], brief: Sequence[str] = ()
) -> typer.Typer:
    """A command with subcommands. Without one, it shows its listing."""
    group = typer.Typer(help=help, rich_markup_mode=None)
    app.add_typer(group, name=name)

    @group.callback(invoke_without_command=True)
    def show_listing(
        context: typer.Context,
        shop: ShopOption = DEFAULT_SHOP,
        format: FormatOption = None,
        output: OutputOption = None,
    ) -> None:
        if context.invoked_subcommand:  # `--shop` may stand before the subcommand or after it
            context.default_map = {context.invoked_subcommand: {"shop": shop}}
        else:
            show(listing(open_shop(shop)), format, output, brief)

    return group
