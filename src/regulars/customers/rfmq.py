"""Recency, frequency, monetary value and quantity (Chen et al., 2025, doi:10.3389/fdata.2025.1680669)."""

from datetime import datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.history.history import History, Shard
from regulars.schema import from_money

INDICATORS = ["recency", "frequency", "monetary", "quantity"]
# Cut points and clusters are fitted on at most this many customers.
SAMPLE_SIZE = 100_000


def rfmq_aggregations(now: datetime) -> list[pl.Expr]:
    """The four indicators as aggregations, for purchases grouped by customer or by customer and product."""
    return [
        (pl.lit(now) - pl.max("ordered_at")).dt.total_days().alias("recency"),
        pl.n_unique("order_key").cast(pl.Int64).alias("frequency"),
        from_money(pl.sum("net_amount")).alias("monetary"),
        pl.sum("net_quantity").round(6).alias("quantity"),
    ]


def rfmq_table(history: History) -> pl.DataFrame:
    """The RFMQ of each customer with a purchase that was not returned, sorted by id."""
    return pl.concat(history.map(lambda shard: shard_rfmq(shard, history.now))).sort("customer_id")


def latest_countries(shard: Shard) -> pl.DataFrame:
    """`customer_id, country`: the country of the latest order, or else that of the customer file."""
    sent = shard.sales.select("customer_id", "ordered_at", "country").drop_nulls()
    latest = sent.filter(pl.col("ordered_at") == pl.max("ordered_at").over("customer_id"))
    latest = latest.group_by("customer_id").agg(pl.col("country").last().cast(pl.String))
    return pl.concat([shard.people.select("customer_id", "country").drop_nulls(), latest]).unique(
        "customer_id", keep="last"
    )


def shard_rfmq(shard: Shard, now: datetime) -> pl.DataFrame:
    customers = shard.purchases.drop_nulls("customer_id").group_by("customer_id")
    return customers.agg(
        *rfmq_aggregations(now),
        first_order_at=pl.min("ordered_at"),
        last_order_at=pl.max("ordered_at"),
        shard_hash=pl.first("shard_hash"),
    ).cast({"customer_id": pl.String})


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
    names = ("customer_id", "shard_hash", *INDICATORS, "first_order_at", "last_order_at", "segment")
    return sample_customers(customers.select(name for name in names if name in customers), size)


def as_points(table: pl.DataFrame) -> NDArray[np.float64]:
    return table.select(INDICATORS).to_numpy().astype(np.float64)
