"""Commands on segments, and who moved between them."""

from typing import Annotated, Any

from typer import Option

from regulars.cli.app import (
    DEFAULT_SHOP,
    FormatOption,
    OutputOption,
    ShopOption,
    app,
    comma_separated,
    log,
    note_the_date,
    open_shop,
)
from regulars.cli.output import is_for_reading, print_table, show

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
    """Each segment's size and revenue, and what to do.

    Example: regulars segments --method kmeans -k 4
    """
    opened = note_the_date(open_shop(shop))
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
    if is_for_reading(format, output) and segmentation.segments:
        log.info("")
        print_table(
            opened.cut_points() if segmentation.trials is None else segmentation.trials, to_stderr=True
        )


@app.command()
def movement(
    shop: ShopOption = DEFAULT_SHOP,
    since: Annotated[
        str | None, Option(metavar="DAY", help="Such as 2025-06-30; or last-import, for what that changed.")
    ] = None,
    until: Annotated[str | None, Option(metavar="DAY", help="By default, that of the latest order.")] = None,
    customers: Annotated[bool, Option("--customers", help="List who moved, not how many.")] = False,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Who changed segment between two days. By default, in the last 90.

    Example: regulars movement --since last-import --customers
    """
    opened = note_the_date(open_shop(shop))
    log.info("From the end of %s to the end of %s.", *opened.movement_days(since, until))
    if not (since or until) and opened.day_before_last_import():
        log.info("For what the last import changed, add --since last-import.")
    moved = opened.movement(since, until, summary=not customers)
    if is_for_reading(format, output) and not customers:
        stayed = moved["from_segment"] == moved["to_segment"]
        log.info("%s customers stayed in their segment.", f"{moved['customers'].filter(stayed).sum():,}")
        moved = moved.filter(~stayed)
    show(moved, format, output)
