"""Recency, frequency, monetary value and quantity (Chen et al., 2025, doi:10.3389/fdata.2025.1680669)."""

from collections.abc import Iterable
from datetime import datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.history.history import History, Shard
from regulars.schema import from_money
from regulars.store.sorted_runs import sorted_by_text

INDICATORS = ["recency", "frequency", "monetary", "quantity"]
# Cut points and clusters are fitted on at most this many customers.
SAMPLE_SIZE = 100_000
# In a shop with stray orders, this column holds each customer's RFMQ and order dates without them.
COVERED_RFMQ = "covered_rfmq"
INTERNAL_COLUMNS = ("shard_hash", COVERED_RFMQ)
TEXT_IDS = pl.Schema({"customer_id": pl.String})  # outside a shard, ids are no categoricals


def rfmq_aggregations(now: datetime) -> list[pl.Expr]:
    """The four indicators as aggregations, for purchases grouped by customer or by customer and product."""
    return [
        (pl.lit(now) - pl.max("ordered_at")).dt.total_days().clip(0).alias("recency"),
        pl.n_unique("order_key").cast(pl.Int64).alias("frequency"),
        from_money(pl.sum("net_amount")).alias("monetary"),
        pl.sum("net_quantity").round(6).alias("quantity"),
    ]


def rfmq_table(history: History) -> pl.DataFrame:
    """The RFMQ of each customer with a purchase that was not returned, sorted by id."""
    now, is_covered = history.now, history.is_covered
    return joined_by_id(history.map(lambda shard: shard_rfmq(shard, now, is_covered).cast(TEXT_IDS)))


def joined_by_id(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return sorted_by_text(pl.concat(parts), "customer_id")


def latest_countries(shard: Shard) -> pl.DataFrame:
    """`customer_id, country`: the country of the latest order, or else that of the customer file.

    Anyone can type an email, so `linked` orders count only for a customer who has no others.
    """
    linked = pl.col("linked")
    sales = shard.sales.select("customer_id", "ordered_at", "order_key", "country", linked)
    if sales["linked"].any():
        sales = sales.filter(~linked | linked.all().over("customer_id"))
    latest = sales.drop_nulls().filter(pl.col("ordered_at") == pl.max("ordered_at").over("customer_id"))
    latest = (
        latest.sort("order_key", maintain_order=True)
        .group_by("customer_id")
        .agg(pl.col("country").last().cast(pl.String))
    )
    return pl.concat([shard.people.select("customer_id", "country").drop_nulls(), latest]).unique(
        "customer_id", keep="last"
    )


def shard_rfmq(shard: Shard, now: datetime, is_covered: pl.Expr | None) -> pl.DataFrame:
    purchases = shard.purchases.drop_nulls("customer_id")
    figures = [
        *rfmq_aggregations(now),
        pl.min("ordered_at").alias("first_order_at"),
        pl.max("ordered_at").alias("last_order_at"),
    ]
    customers = purchases.group_by("customer_id").agg(*figures, pl.first("shard_hash"))
    if is_covered is not None:
        covered = purchases.filter(is_covered).group_by("customer_id").agg(figures)
        packed = covered.select("customer_id", pl.struct(pl.exclude("customer_id")).alias(COVERED_RFMQ))
        customers = customers.join(packed, on="customer_id", how="left")
    return customers


def without_strays(customers: pl.DataFrame) -> pl.DataFrame:
    """The customers as they would be without stray orders. Segments are fitted on these, so that nobody else moves."""
    if COVERED_RFMQ not in customers or not customers[COVERED_RFMQ].count():
        return customers
    return customers.drop_nulls(COVERED_RFMQ).with_columns(pl.col(COVERED_RFMQ).struct.unnest())


def sample_customers(customers: pl.DataFrame, size: int = SAMPLE_SIZE) -> pl.DataFrame:
    """At most `size` customers, chosen by hash so that sharding does not change the sample."""
    if customers.height <= size:
        return customers
    hashes = customers["shard_hash"]
    return (
        customers.filter(hashes <= hashes.bottom_k(size).max()).sort("shard_hash", "customer_id").head(size)
    )


def rfmq_sample(customers: pl.DataFrame, size: int = SAMPLE_SIZE) -> pl.DataFrame:
    """A sample with only the id, RFMQ, order dates and segment, so other columns are not read from disk."""
    return sample_customers(_rfmq_columns(customers), size)


def fitting_sample(customers: pl.DataFrame) -> pl.DataFrame:
    """The same sample, `without_strays`."""
    return sample_customers(without_strays(_rfmq_columns(customers)))


def _rfmq_columns(customers: pl.DataFrame) -> pl.DataFrame:
    names = ("customer_id", *INTERNAL_COLUMNS, *INDICATORS, "first_order_at", "last_order_at", "segment")
    return customers.select(name for name in names if name in customers)


def as_points(table: pl.DataFrame) -> NDArray[np.float64]:
    return table.select(INDICATORS).to_numpy().astype(np.float64)
