"""The whole shop's purchases by day and kind of buyer, added up over shards, with outsized ones set apart."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from regulars.customers.forecasts.purchase_days import Floats, Transactions
from regulars.schema import MONEY_UNIT

REPEAT, FIRST, GUEST = KINDS = range(3)
_KEYS = ("as_of", "day", "kind", "size", "is_jump")
_CAPPED_SHARE = 0.01
# A purchase is outsized if it lies this many sizes (about six times) above the shop's fifth largest.
_OUTSIZED_RANK, _OUTSIZED_SIZES = 5, 5


def tally(known: pl.DataFrame, guests: pl.DataFrame, days: Sequence[int]) -> pl.DataFrame:
    """One shard's `purchases` and `money` by `_KEYS`, as each of `days` knew them, from its `purchase_entries`.

    Counting by size lets the caps be chosen after the shards are added.
    """
    parts = []
    for entries, buyer in ((known, pl.col("customer_id").to_physical()), (guests, pl.col("order_key"))):
        numbered = entries.select("day", "undone", "^.*amount$", "lines", customer=buyer.cast(pl.Int64))
        numbered = numbered.sort("customer", "day").with_columns(pl.col("customer").rle_id().cast(pl.Int64))
        for as_of in days:
            # Partial returns carry no date here, so an earlier day does without them.
            found = Transactions.of(numbered, as_of, "amount" if as_of else "net_amount")
            kind = (
                np.where(found.is_first, FIRST, REPEAT)
                if entries is known
                else np.full_like(found.day, GUEST)
            )
            columns = (np.full_like(kind, as_of), found.day, kind, found.size, found.is_jump)
            money = np.round(found.amount * MONEY_UNIT).astype(np.int64)
            table = pl.LazyFrame({**dict(zip(_KEYS, columns, strict=True)), "money": money})
            parts.append(table.group_by(_KEYS).agg(pl.sum("money"), purchases=pl.len().cast(pl.Int64)))
    return pl.concat(parts).collect()


def add_tallies(*tallies: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(tallies).group_by(_KEYS).sum()


@dataclass(frozen=True)
class Limits:
    """What keeps a few large purchases from swaying the rest, as sizes of `Transactions`."""

    capped: int
    outsized: int

    @property
    def cap(self) -> float:
        return float(2 ** ((self.capped + 1) / 2) / MONEY_UNIT)

    def without_outsized(self, transactions: Transactions) -> Transactions:
        return transactions.where(~transactions.is_jump | (transactions.size <= self.outsized))

    def with_caps(self, transactions: Transactions) -> Transactions:
        """A very large amount counts in full only once the customer has spent like that before."""
        cap = np.where(transactions.is_jump, self.cap, np.inf)
        return replace(transactions, amount=np.minimum(transactions.amount, cap))


@dataclass(frozen=True)
class DailySales:
    """Arrays (kinds, days) that end on day 0. Outsized purchases are in none of them."""

    purchases: Floats
    revenue: Floats
    capped_revenue: Floats
    # The mean square of a purchase's amount, over its mean squared: how much chance there is in a sum.
    dispersion: float
    capped_dispersion: float
    limits: Limits
    outsized: int  # how many were left out

    @classmethod
    def of(cls, tallied: pl.DataFrame, as_of: int) -> Self | None:
        rows = tallied.filter(as_of=as_of).sort(_KEYS)
        if rows.is_empty():
            return None
        day, kind, size, is_jump, count = (rows[name].to_numpy() for name in (*_KEYS[1:], "purchases"))

        def size_at(rank: float, counts: Floats) -> int:
            at_least = np.bincount(size, counts)[::-1].cumsum()[::-1]
            return int(np.flatnonzero(at_least >= min(rank, at_least[0]))[-1])

        outsized = size_at(_OUTSIZED_RANK, count * (is_jump & (size > 0))) + _OUTSIZED_SIZES
        kept = count * (~is_jump | (size <= outsized))
        limits = Limits(size_at(max(_CAPPED_SHARE * kept.sum(), _OUTSIZED_RANK), kept), outsized)
        amount = rows["money"].to_numpy() / MONEY_UNIT / count
        capped, days = np.minimum(amount, limits.cap), 1 - day.min()

        def by_day(values: Floats) -> Floats:
            sums = np.bincount(kind * days + day + days - 1, values, len(KINDS) * days)
            return sums.reshape(len(KINDS), days).astype(np.float64)

        def dispersion(amounts: Floats) -> float:
            return float(kept.sum() * (kept * amounts**2).sum() / ((kept * amounts).sum() ** 2 or 1))

        return cls(
            by_day(kept),
            by_day(kept * amount),
            by_day(kept * capped),
            dispersion(amount),
            dispersion(capped),
            limits,
            int((count - kept).sum()),
        )
