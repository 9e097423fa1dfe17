"""Purchases summed by customer and day, with the dates of returns, so that any past day can be replayed."""

from dataclasses import dataclass
from datetime import date
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.history.history import History, Shard
from regulars.schema import MONEY_UNIT

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

QUARTER, YEAR = 90, 365  # days
_CUSTOMER_ORDER = ("shard_hash", "customer_id")
_NEVER = 2**30


@dataclass(frozen=True)
class Transactions:
    """One entry for each day on which a customer bought, in order of customer and day. Today is day 0."""

    customer: Ints
    day: Ints
    amount: Floats
    lines: Floats

    def between(self, after: int, until: int) -> "Transactions":
        keep = (self.day > after) & (self.day <= until)
        return Transactions(self.customer[keep], self.day[keep], self.amount[keep], self.lines[keep])

    def total(self, values: Floats | None, customers: Ints) -> Floats:
        """The sum of `values`, or the number of transactions if None, for each of `customers`."""
        sums = np.bincount(self.customer, values, minlength=customers.max(initial=0) + 1)
        return sums[customers].astype(np.float64)


class PurchaseDays:
    """Customers are numbered in order of hash, so nothing depends on the sharding or the order of rows."""

    def __init__(self, entries: pl.DataFrame) -> None:
        entries = entries.sort(*_CUSTOMER_ORDER, "day", "undone")
        self._entries = entries.with_columns(customer=pl.col("customer_id").rle_id().cast(pl.Int64))
        self.ids = self._entries.filter(pl.col("customer").is_first_distinct())["customer_id"]

    @property
    def last_days(self) -> pl.Series:
        """The date of each customer's latest purchase that stands."""
        standing = pl.when(pl.col("undone") > 0).then(pl.col("ordered_at").dt.date())
        return self._entries.group_by("customer").agg(last=standing.max()).sort("customer")["last"]

    def transactions(self, as_of: int, amount: str = "amount") -> Transactions:
        """The purchases not returned by day `as_of`. `net_amount` leaks later returns, so is only for day 0."""
        standing = self._entries.filter(pl.col("day") <= as_of, pl.col("undone") > as_of)
        customer, day = standing["customer"].to_numpy(), standing["day"].to_numpy()
        starts = np.flatnonzero(np.diff(customer, prepend=-1) | np.diff(day, prepend=0))
        money, lines = (np.add.reduceat(standing[name].to_numpy(), starts) for name in (amount, "lines"))
        return Transactions(customer[starts], day[starts], np.maximum(money / MONEY_UNIT, 0), lines * 1.0)

    @classmethod
    def of_shard(cls, shard: Shard, today: date) -> Self:
        return cls(_entries(shard.sales.drop_nulls("customer_id"), today))

    @classmethod
    def sample(cls, history: History, size: int) -> Self:
        """The purchase days of the `size` customers with the lowest hashes."""

        def lowest(rows: pl.DataFrame) -> pl.DataFrame:
            hashes = rows["shard_hash"].unique()
            if len(hashes) <= size:
                return rows
            return rows.filter(pl.col("shard_hash") <= hashes.bottom_k(size).max())

        kept: list[pl.DataFrame] = []
        for part in history.map(
            lambda shard: _entries(lowest(shard.sales.drop_nulls("customer_id")), history.now.date())
        ):
            kept = [lowest(pl.concat([*kept, part]))]
        return cls(kept[0])


def _day_number(column: str, today: date) -> pl.Expr:
    return (pl.col(column).dt.date() - today).dt.total_days()


def _entries(sales: pl.DataFrame, today: date) -> pl.DataFrame:
    days = sales.group_by(
        "customer_id",
        day=_day_number("ordered_at", today).clip(upper_bound=0),
        undone=_day_number("undone_at", today).clip(upper_bound=0).fill_null(_NEVER),
    )
    sums = days.agg(
        pl.first("shard_hash"),
        pl.sum("amount", "net_amount"),
        pl.max("ordered_at"),
        lines=pl.len().cast(pl.Int64),
    )
    return sums.cast({"customer_id": pl.String})
