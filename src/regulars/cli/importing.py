"""Commands that change the shop."""

from collections.abc import Callable
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from regulars.cli.app import (
    OpenShop,
    ShopOnEngine,
    app,
    log,
    note_stray_orders,
)
from regulars.cli.output import print_table, printable
from regulars.errors import RegularsError

if TYPE_CHECKING:
    from regulars.shop import Shop


def _import_command(*, analyses: bool) -> Callable[..., None]:
    """`import` and `analyze` take the same options."""

    def command(
        shop: ShopOnEngine,
        files: Annotated[
            list[str], typer.Argument(metavar="FILE...", help="Files, folders or a database address.")
        ],
        kind: Annotated[
            str | None,
            Option(help="orders, products, customers, events, ratings or returns; usually recognised."),
        ] = None,
        map: Annotated[
            list[str] | None,
            Option(metavar="FIELD=COLUMN", help="Name a field's column; nothing after = for none."),
        ] = None,
        source: Annotated[
            str | None, Option(help="The store, if several use the same order numbers.")
        ] = None,
        encoding: Annotated[str | None, Option(help="Such as cp1252, if it is not detected rightly.")] = None,
        sheet: Annotated[str | None, Option(help="Read only this sheet of a workbook.")] = None,
        query: Annotated[str | None, Option(metavar="SQL", help="What to read from a database.")] = None,
        date_order: Annotated[str | None, Option(help="dmy, mdy or ymd.")] = None,
        decimal: Annotated[str | None, Option(help="The mark before the cents: . or ,")] = None,
        currency: Annotated[
            str | None, Option(help="Of amounts that do not name theirs, such as USD.")
        ] = None,
        shop_currency: Annotated[str | None, Option(help="What a new shop converts all money to.")] = None,
        rate: Annotated[
            list[str] | None,
            Option(metavar="CODE=RATE", help="What one unit is worth in the shop's currency."),
        ] = None,
        tax_included: Annotated[
            bool | None, Option("--tax-included/--tax-added", help="Whether prices include the tax column.")
        ] = None,
        type: Annotated[
            list[str] | None,
            Option(metavar="TYPE=MEANING", help="A payment report's unknown type: sale, refund or other."),
        ] = None,
        totals: Annotated[
            str | None,
            Option(help="Totals that the lines contradict: follow or ignore. Asked for if needed."),
        ] = None,
        repeats: Annotated[
            str | None,
            Option(help="Orders that resemble stored ones: replace, add or keep. Asked for if needed."),
        ] = None,
        missing: Annotated[
            str | None, Option(help="Orders that a later export of a period lacks: remove or keep.")
        ] = None,
    ) -> None:
        if analyses:
            Thread(target=_load_numba).start()
        account = shop.import_(
            *files,
            kind=kind,
            map=_pairs("--map", map),
            source=source,
            encoding=encoding,
            sheet=sheet,
            query=query,
            date_order=date_order,
            decimal=decimal,
            currency=currency,
            shop_currency=shop_currency,
            rates={code: _rate(text) for code, text in _pairs("--rate", rate).items()},
            tax_included=tax_included,
            types=_pairs("--type", type),
            totals=totals,
            repeats=repeats,
            missing=missing,
        )
        print(printable(account), flush=True)
        if any(item.kind == "set aside" for file in account.files for item in file.items):
            log.info("To list the rows set aside: regulars imports --set-aside")
        if account.orders_added and shop.day_before_last_import():
            log.info("To see who moved: regulars movement --since last-import")
        if analyses:
            _summarise(shop)

    return command


def _load_numba() -> None:
    """The build needs it, and reading a file mostly leaves Python's lock free."""
    from regulars.jit import prepare_numba

    prepare_numba()


def _pairs(option: str, entries: list[str] | None) -> dict[str, str]:
    for entry in entries or ():
        if "=" not in entry:
            raise RegularsError(f"{option} takes NAME=VALUE, not {entry!r}.")
    return {name.strip(): value for name, _, value in (entry.partition("=") for entry in entries or ())}


def _rate(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise RegularsError(f"--rate takes a number such as 0.25, not {text!r}.") from None


def _summarise(shop: "Shop") -> None:
    path = shop.report()
    segments = shop.segments()
    if segments.height:
        print()
        print_table(segments.select("segment", "customers", "customer_share", "revenue_share", "action"))
    status = shop.status()
    print(f"\nThe report, as of {status['as_of']:%Y-%m-%d}: {path}", flush=True)
    note_stray_orders(status)


app.command("analyze", help="Import, build and write the report.\n\nExample: regulars analyze orders.csv")(
    _import_command(analyses=True)
)
app.command(
    "import", help="Add files to the shop.\n\nExample: regulars import orders.csv --map quantity=Pcs"
)(_import_command(analyses=False))


@app.command()
def demo(
    shop: OpenShop,
    customers: Annotated[int, Option(help="The size of the shop.")] = 3000,
    seed: Annotated[int, Option(help="Another seed gives another shop.")] = 0,
) -> None:
    """Analyse a made-up outdoor shop.

    Example: regulars demo --shop demo-shop
    """
    log.info("Everything in this shop is made up.")
    print(printable(shop.demo(customers, seed=seed)), flush=True)
    _summarise(shop)


@app.command()
def undo(
    shop: OpenShop,
    number: Annotated[int | None, typer.Argument(help="Refuse unless this import is the latest.")] = None,
) -> None:
    """Take back the latest import, and the report. What was done with the demo goes with the demo.

    Example: regulars undo 3
    """
    account = shop.undo(number)
    print(printable(f"Undid import {account.number}: {', '.join(file.name for file in account.files)}"))


@app.command()
def build(shop: ShopOnEngine) -> None:
    """Compute all results anew, and train the models."""
    shop.build()
    _print_results("Built", shop.status())


@app.command()
def refresh(shop: ShopOnEngine) -> None:
    """Bring the results up to date. Models are retrained only when due."""
    shop.refresh()
    _print_results("Refreshed", shop.status())


def _print_results(done: str, status: dict[str, Any]) -> None:
    facts = "as of {as_of:%Y-%m-%d}: {customers:,} customers, {products:,} products.".format(**status)
    print(done, facts, flush=True)
    note_stray_orders(status)


@app.command()
def report(
    shop: OpenShop,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Instead of DIR/report.html.")
    ] = None,
) -> None:
    """Write the report: one HTML file that works offline."""
    print(shop.report(output))
