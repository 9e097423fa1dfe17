"""Commands on segments, and who moved between them."""

from typing import Annotated, Any

from typer import Option

from regulars.cli.app import (
    MadeBy,
    OpenShop,
    Out,
    app,
    comma_separated,
    log,
    note_the_date,
)
from regulars.cli.output import print_table

_METHODS = "lifecycle, quartile, kmeans, density, genetic, ensemble, fuzzy or fuzzy-plain"
MethodOption = Annotated[str | None, Option(help=f"{_METHODS}. The shop's own by default.")]


def _clustering_options(
    k: Annotated[
        str | None, Option("-k", help="The number of clusters, or elbow, silhouette or hartigan.")
    ] = None,
    scale: Annotated[str | None, Option(help="log, zscore or minmax.")] = None,
    columns: Annotated[
        list[str] | None, Option(metavar="A,B", help="Portrait columns to cluster on, not RFMQ.")
    ] = None,
    weights: Annotated[str | None, Option(help="Of the columns: equal, entropy or variation.")] = None,
    without_outliers: Annotated[
        bool | None, Option("--without-outliers", help="Fit without them, and still assign them.")
    ] = None,
) -> dict[str, Any]:
    listed = comma_separated(columns) or None
    return {
        "k": k,
        "scale": scale,
        "columns": listed,
        "weights": weights,
        "without_outliers": without_outliers,
    }


ClusteringOptions = Annotated[dict[str, Any], MadeBy(_clustering_options)]


@app.command()
def segments(
    shop: OpenShop,
    out: Out,
    options: ClusteringOptions,
    method: MethodOption = None,
    compare: Annotated[bool, Option("--compare", help="Measure every method instead.")] = False,
    cut_points: Annotated[bool, Option("--cut-points", help="List the quartiles of RFMQ instead.")] = False,
) -> None:
    """Each segment's size and revenue, and what to do.

    Example: regulars segments --method kmeans -k 4
    """
    note_the_date(shop)
    if cut_points:
        out.show(shop.cut_points())
        return
    if compare:
        out.show(shop.compare_segments(**options))
        return
    segmentation = shop.segmentation(method, **options)
    classes = ("profit_share", "growth", "loyalty") if "membership_1" in segmentation.customers else ()
    brief = ("segment", "customers", "customer_share", "revenue_share", *classes, "description", "action")
    out.show(segmentation.summary(), brief)
    for note in segmentation.notes:
        log.info("%s", note)
    if out.is_for_reading and segmentation.segments:
        log.info("")
        print_table(shop.cut_points() if segmentation.trials is None else segmentation.trials, to_stderr=True)


@app.command()
def movement(
    shop: OpenShop,
    out: Out,
    since: Annotated[
        str | None, Option(metavar="DAY", help="Such as 2025-06-30; or last-import, for what that changed.")
    ] = None,
    until: Annotated[
        str | None, Option(metavar="DAY", help="By default, the last that the data covers.")
    ] = None,
    customers: Annotated[bool, Option("--customers", help="List who moved, not how many.")] = False,
) -> None:
    """Who changed segment between two days. By default, in the last 90.

    Example: regulars movement --since last-import --customers
    """
    note_the_date(shop)
    first, last = shop.movement_days(since, until)
    start = f"before the last import, on {first}," if since == "last-import" else f"the end of {first}"
    log.info("From %s to the end of %s.", start, last)
    if not (since or until) and shop.day_before_last_import():
        log.info("For what the last import changed, add --since last-import.")
    moved = shop.movement(since, until, summary=not customers)
    if out.is_for_reading and not customers:
        stayed = moved["from_segment"] == moved["to_segment"]
        log.info("%s customers stayed in their segment.", f"{moved['customers'].filter(stayed).sum():,}")
        moved = moved.filter(~stayed)
    out.show(moved)
