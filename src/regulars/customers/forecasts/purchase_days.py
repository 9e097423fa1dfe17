"""Purchases summed by customer and day, with the dates of returns, so that any past day can be replayed."""

from dataclasses import dataclass
from datetime import date
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.history.history import Shard
from regulars.schema import MONEY_UNIT

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

QUARTER, YEAR = 90, 365  # days
SPANS = slice(0, QUARTER), slice(QUARTER, YEAR)  # of the days ahead; customers have a forecast for each
_NEVER = 2**30
_JUMP = 3  # sizes, which is about three times the amount


@dataclass(frozen=True)
class Transactions:
    """One entry for each day on which a customer bought, in order of customer and day. Today is day 0."""

    customer: Ints
    day: Ints
    amount: Floats
    lines: Floats

    @classmethod
    def of(cls, entries: pl.DataFrame, as_of: int, amount: str) -> Self:
        """The sorted `entries` that were not returned by day `as_of`, which becomes day 0."""
        standing = entries.filter(pl.col("day") <= as_of, pl.col("undone") > as_of)
        customer, day = standing["customer"].to_numpy(), standing["day"].to_numpy()
        starts = np.flatnonzero(np.diff(customer, prepend=-1) | np.diff(day, prepend=0))
        money, lines = (np.add.reduceat(standing[name].to_numpy(), starts) for name in (amount, "lines"))
        return cls(customer[starts], day[starts] - as_of, np.maximum(money / MONEY_UNIT, 0), lines * 1.0)

    def where(self, keep: Flags) -> "Transactions":
        return Transactions(self.customer[keep], self.day[keep], self.amount[keep], self.lines[keep])

    def between(self, after: int, until: int) -> "Transactions":
        return self.where((self.day > after) & (self.day <= until))

    def total(self, values: Floats | None, customers: Ints) -> Floats:
        """The sum of `values`, or the number of transactions if None, for each of `customers`."""
        sums = np.bincount(self.customer, values, minlength=customers.max(initial=0) + 1)
        return sums[customers].astype(np.float64)

    @property
    def is_first(self) -> Flags:
        return np.asarray(np.diff(self.customer, prepend=-1) != 0)

    @property
    def size(self) -> Ints:
        """The amount's class, from 0. It goes up by two when the amount doubles."""
        return (2 * np.log2(1 + self.amount * MONEY_UNIT)).astype(np.int64)

    @property
    def is_jump(self) -> Flags:
        """Whether a purchase is the customer's first, or far larger than all their earlier ones."""
        ranked = self.customer * 1000 + self.size
        return self.is_first | (ranked > np.roll(np.maximum.accumulate(ranked), 1) + _JUMP)


class PurchaseDays:
    """Customers are numbered in order of hash, so nothing depends on the sharding or the order of rows."""

    def __init__(self, entries: pl.DataFrame) -> None:
        customers = entries.lazy().group_by("customer_id").agg(pl.first("shard_hash"))
        customers = customers.sort("shard_hash", pl.col("customer_id").cast(pl.String))
        numbers = customers.select("customer_id", customer=pl.int_range(pl.len())).collect()
        numbered = entries.join(numbers, on="customer_id").drop("customer_id", "shard_hash")
        # Sorting is several times faster if its first key seldom ties.
        self._entries = numbered.sort(pl.col("customer") * 2**32 + pl.col("day"), "undone")
        self.ids = numbers["customer_id"].cast(pl.String)

    @property
    def last_days(self) -> pl.Series:
        """The date of each customer's latest purchase that stands."""
        standing = pl.when(pl.col("undone") > 0).then(pl.col("ordered_at").dt.date())
        by_customer = self._entries.select(pl.col("customer").set_sorted(), last=standing).group_by(
            "customer"
        )
        return by_customer.max().sort("customer")["last"]

    def transactions(self, as_of: int, amount: str = "amount") -> Transactions:
        """The purchases as day `as_of` knew them. `net_amount` leaks later returns, so is only for day 0."""
        return Transactions.of(self._entries, as_of, amount)

    @classmethod
    def of_shard(cls, shard: Shard, today: date) -> Self:
        return cls(purchase_entries(shard.sales.drop_nulls("customer_id"), today))


def purchase_entries(sales: pl.DataFrame, today: date, buyer: str = "customer_id") -> pl.DataFrame:
    """The lines summed by `buyer`, `day`, and the day on which they were `undone`."""

    def day_number(column: str) -> pl.Expr:
        return (pl.col(column).dt.date() - today).dt.total_days().clip(upper_bound=0)

    days = sales.lazy().group_by(
        buyer, day=day_number("ordered_at"), undone=day_number("undone_at").fill_null(_NEVER)
    )
    return days.agg(
        pl.first("shard_hash"),
        pl.sum("amount", "net_amount"),
        pl.max("ordered_at"),
        lines=pl.len().cast(pl.Int64),
    ).collect()


def lowest_hashes(entries: pl.DataFrame, customers: int) -> pl.DataFrame:
    """The entries of so many customers. A sample of joined samples is the sample of the whole."""
    hashes = entries["shard_hash"].unique()
    if len(hashes) <= customers:
        return entries
    return entries.filter(pl.col("shard_hash") <= hashes.bottom_k(customers).max())
