"""Migration of customers between segments from one date to another."""

import polars as pl

NO_CUSTOMER = "not a customer"


def transitions(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    """`customer_id, from_segment, to_segment, monetary` of everyone, from two tables of segmented customers."""
    earlier = before.select("customer_id", from_segment="segment")
    later = after.select("customer_id", "monetary", to_segment="segment")
    both = earlier.join(later, on="customer_id", how="full", coalesce=True)
    return both.select(
        "customer_id",
        pl.col("from_segment", "to_segment").fill_null(NO_CUSTOMER),
        pl.col("monetary").fill_null(0),
    )


def transition_totals(moved: pl.DataFrame) -> pl.DataFrame:
    """`from_segment, to_segment, customers, revenue`, the largest flow first."""
    sums = moved.group_by("from_segment", "to_segment").agg(
        customers=pl.len().cast(pl.Int64), revenue=pl.sum("monetary").round(4)
    )
    return sums.sort("customers", "from_segment", "to_segment", descending=[True, False, False])
