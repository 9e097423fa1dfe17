"""The segments that each method would make of a snapshot's customers."""

import polars as pl

from regulars.errors import RegularsError, require_choice
from regulars.pipeline.snapshot import Snapshot

COMPARED_METHODS = ("lifecycle", "quartile", "kmeans", "density", "genetic", "ensemble", "fuzzy")
SEGMENTS_BY_METHOD = "segments by method"  # its name among the stored figures


def segments_by_method(snapshot: Snapshot) -> pl.DataFrame:
    """A row for each segment of each method. Its `members` are rows of the portraits, since ids may not be stored."""

    def of_method(method: str) -> pl.DataFrame:
        found = snapshot.segmentation(snapshot.segment_settings(method, {}))
        members = (
            found.customers.select("segment").with_row_index("members").group_by("segment").agg("members")
        )
        summary = found.summary().select(
            "segment", "customers", "customer_share", "revenue_share", "description"
        )
        return summary.join(members, on="segment", maintain_order="left").with_columns(method=pl.lit(method))

    snapshot.require_customers()
    return snapshot.stored(
        snapshot.info.segments, SEGMENTS_BY_METHOD, lambda: pl.concat(map(of_method, COMPARED_METHODS))
    )


def segment_by(snapshot: Snapshot, *method: str | float) -> pl.Series:
    """The function of that name in conditions: each portrait's segment by another method."""
    if len(method) != 1:
        raise RegularsError("segment_by() takes a method, such as 'kmeans'.")
    require_choice("method", str(method[0]), COMPARED_METHODS)
    own = segments_by_method(snapshot).filter(method=method[0])
    return own.select("segment", "members").explode("members").sort("members")["segment"]
