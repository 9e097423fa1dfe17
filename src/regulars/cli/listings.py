"""Commands that list what the shop holds."""

import logging
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from regulars.cli.app import (
    DEFAULT_SHOP,
    FormatOption,
    OutputOption,
    ShopOption,
    app,
    comma_separated,
    open_shop,
)
from regulars.cli.terminal import printable

if TYPE_CHECKING:
    from regulars.shop import Shop

log = logging.getLogger("regulars")

_METHODS = "lifecycle, quartile, kmeans, density, genetic, ensemble, fuzzy or fuzzy-plain"
MethodOption = Annotated[str | None, Option(help=f"{_METHODS}. The shop's own by default.")]
ClustersOption = Annotated[
    str | None, Option("-k", help="The number of clusters, or elbow, silhouette or hartigan.")
]
ScaleOption = Annotated[str | None, Option(help="log, zscore or minmax.")]
ColumnsOption = Annotated[
    list[str] | None, Option(metavar="A,B", help="Portrait columns to cluster on, not RFMQ.")
]
WeightsOption = Annotated[str | None, Option(help="Of the columns: equal, entropy or variation.")]
OutliersOption = Annotated[
    bool | None, Option("--without-outliers", help="Fit without them, and still assign them.")
]


def clustering_options(
    k: str | None,
    scale: str | None,
    columns: list[str] | None,
    weights: str | None,
    without_outliers: bool | None,
) -> dict[str, Any]:
    listed = comma_separated(columns) or None
    return {
        "k": k,
        "scale": scale,
        "columns": listed,
        "weights": weights,
        "without_outliers": without_outliers,
    }


def note_the_date(shop: "Shop") -> None:
    status = shop.status()
    currency = f" Money is in {status['currency']}." if status["currency"] else ""
    made_up = " This shop is made up." if status["made_up"] else ""
    log.info("As of the latest order, on %s.%s%s", status["as_of"].date(), currency, made_up)


@app.command()
def status(shop: ShopOption = DEFAULT_SHOP, format: FormatOption = None, output: OutputOption = None) -> None:
    """What the shop holds, and what was chosen for it."""
    import polars as pl

    from regulars.cli.output import show

    facts = open_shop(shop).status()
    notes = facts.pop("notes") + facts.pop("forecast_notes")
    if output or format in ("csv", "json"):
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
    from regulars.cli.output import show

    opened = open_shop(shop)
    show(opened.set_aside() if set_aside else opened.imports(), format, output)


@app.command()
def segments(
    shop: ShopOption = DEFAULT_SHOP,
    method: MethodOption = None,
    k: ClustersOption = None,
    scale: ScaleOption = None,
    columns: ColumnsOption = None,
    weights: WeightsOption = None,
    without_outliers: OutliersOption = None,
    compare: Annotated[bool, Option("--compare", help="Measure every method instead.")] = False,
    cut_points: Annotated[bool, Option("--cut-points", help="List the quartiles of RFMQ instead.")] = False,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Each segment's share of customers and revenue, and what to do.

    Example: regulars segments --method kmeans -k 4
    """
    from regulars.cli.output import print_table, show

    opened = open_shop(shop)
    note_the_date(opened)
    if cut_points:
        show(opened.cut_points(), format, output)
        return
    options = clustering_options(k, scale, columns, weights, without_outliers)
    if compare:
        show(opened.compare_segments(**options), format, output)
        return
    segmentation = opened.segmentation(method, **options)
    classes = ("profit_share", "growth", "loyalty") if "membership_1" in segmentation.customers else ()
    brief = ("segment", "customers", "customer_share", "revenue_share", *classes, "description", "action")
    show(segmentation.summary(), format, output, brief)
    for note in segmentation.notes:
        log.info("%s", note)
    if format in (None, "table") and not output and segmentation.segments:
        log.info("")
        print_table(
            opened.cut_points() if segmentation.trials is None else segmentation.trials, to_stderr=True
        )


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
    from regulars.cli.output import show

    opened = open_shop(shop)
    note_the_date(opened)
    keys = ("month", "partial", "country", "product_id", "product_name")
    figures = ("net_revenue", "orders", "order_value", "customers", "new_customers", "return_rate")
    show(opened.sales(by), format, output, (*keys, *figures))
