"""The application, and the options that commands share."""

import inspect
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from regulars.cli.output import Output

if TYPE_CHECKING:
    import polars as pl

    from regulars.shop import Shop

log = logging.getLogger("regulars")


@dataclass(frozen=True)
class MadeBy:
    """Marks a command's parameter that is made by a function. That function's options take its place."""

    make: Callable[..., Any]


class Commands(typer.Typer):
    def command(self, *arguments: Any, **settings: Any) -> Callable[[Any], Any]:
        register = super().command(*arguments, **settings)
        return lambda function: register(_with_shared_options(function))


def _with_shared_options(function: Callable[..., None]) -> Callable[..., None]:
    own = inspect.signature(function).parameters
    marks = {
        name: getattr(parameter.annotation, "__metadata__", [None])[0] for name, parameter in own.items()
    }
    makers = {name: mark.make for name, mark in marks.items() if isinstance(mark, MadeBy)}
    options = {name: inspect.signature(make).parameters for name, make in makers.items()}

    @wraps(function)
    def run(**given: Any) -> None:
        made = {name: make(*map(given.pop, options[name])) for name, make in makers.items()}
        function(**given, **made)

    parameters = [option for name in own for option in options.get(name, {name: own[name]}).values()]
    run.__signature__ = inspect.Signature(p.replace(kind=p.KEYWORD_ONLY) for p in parameters)  # type: ignore[attr-defined,arg-type]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


app = Commands(
    help="Segments, sales and recommendations from an order export. Start with: regulars analyze orders.csv",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 110},
)

DEFAULT_SHOP = Path("shop")
ShopOption = Annotated[Path, Option("--shop", metavar="DIR", help="The shop's folder.")]
FormatOption = Annotated[
    Literal["table", "csv", "json"] | None,
    Option("--format", help="How to print. A table by default; it shows the main columns only."),
]
OutputOption = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Write to a .csv, .json, .parquet or .xlsx file."),
]
NameArgument = Annotated[str, Argument(metavar="NAME")]
DescriptionOption = Annotated[str | None, Option(help="What it is for.")]
ExpressionArgument = Annotated[str | None, Argument(metavar="[EXPRESSION]", help="A condition in SQL.")]
WhereOption = Annotated[str | None, Option(metavar="EXPR", help="Only those of whom this is true.")]
LookAlikesOption = Annotated[int | None, Option(metavar="N", help="Instead, N others who resemble them.")]
AmongOption = Annotated[
    str | None, Option(metavar="EXPR", help="With --look-alikes: what must be true of those others.")
]


def _open_on_engine(
    shop: ShopOption = DEFAULT_SHOP,
    engine: Annotated[Literal["local", "spark"], Option(help="Where the work on shards runs.")] = "local",
    master: Annotated[
        str | None, Option(metavar="URL", help="With --engine spark: such as spark://host:7077.")
    ] = None,
) -> "Shop":
    from regulars.shop import Shop

    return Shop(shop, engine=engine, master=master)


def _open(shop: ShopOption = DEFAULT_SHOP) -> "Shop":
    return _open_on_engine(shop)


def _output(format: FormatOption = None, output: OutputOption = None) -> Output:
    return Output(format, output)


OpenShop = Annotated["Shop", MadeBy(_open)]
ShopOnEngine = Annotated["Shop", MadeBy(_open_on_engine)]
Out = Annotated[Output, MadeBy(_output)]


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
    """Logs the day and the currency that the results are in. Returns the shop, for chaining."""
    status = shop.status()
    currency = f" Money is in {status['currency']}." if status["currency"] else ""
    made_up = " This shop is made up." if status["made_up"] else ""
    log.info("As of %s.%s%s", status["as_of"].date(), currency, made_up)
    note_stray_orders(status)
    return shop


def note_stray_orders(status: dict[str, Any]) -> None:
    for note in status["coverage_notes"]:
        log.info(note)


def note_who_declined(count: int) -> None:
    if count:
        log.info(
            "Not for a mailing: %s of these customers declined marketing. `regulars audiences export` leaves them out.",
            f"{count:,}",
        )


def command_group(
    name: str, help: str, listing: Callable[["Shop"], "pl.DataFrame"], brief: Sequence[str] = ()
) -> Commands:
    """A command with subcommands. Without one, it shows its listing."""
    group = Commands(help=help, rich_markup_mode=None)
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
            Output(format, output).show(listing(_open(shop)), brief)

    return group
