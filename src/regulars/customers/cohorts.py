"""Monthly cohort retention."""

import polars as pl

from regulars.days import month_end, month_number, month_of, month_text
from regulars.history.history import History, Shard


def cohort_retention(history: History) -> pl.DataFrame:
    """`cohort, months_later, cohort_size, customers, retention, partial`, for every month up to the latest."""
    counts = pl.concat(history.covered().map(_active_by_cohort)).group_by("cohort", "month").sum()
    sizes = counts.filter(pl.col("cohort") == pl.col("month")).select("cohort", cohort_size="customers")
    latest = month_number(history.now)
    grid = sizes.with_columns(month=pl.int_ranges("cohort", latest + 1, dtype=pl.Int32)).explode("month")
    table = grid.join(counts, on=["cohort", "month"], how="left").fill_null(0).sort("cohort", "month")
    return table.select(
        month_text("cohort").alias("cohort"),
        months_later=pl.col("month") - pl.col("cohort"),
        cohort_size="cohort_size",
        customers="customers",
        retention=pl.col("customers") / pl.col("cohort_size"),
        partial=(pl.col("month") == latest) & (month_end(history.now.date()) > history.covered_days()[1]),
    )


def _active_by_cohort(shard: Shard) -> pl.DataFrame:
    active = (
        shard.purchases.lazy()
        .select("customer_id", month=month_of("ordered_at"))
        .drop_nulls()
        .unique()
        .collect()
    )
    return active.group_by("month", cohort=pl.min("month").over("customer_id")).agg(
        customers=pl.len().cast(pl.Int64)
    )
