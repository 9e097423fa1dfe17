"""One shard's new customers and what they bought, in sums that add up over shards."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.analytics.line_filter import LineFilter
from regulars.history.history import Shard
from regulars.schema import DAY, MONEY_UNIT

Floats = NDArray[np.float64]

HORIZONS = (30, 90, 180, 365)
# A customer's age is in days since their first order. Bin i holds the ages from EDGES[i] to before EDGES[i + 1].
EDGES = np.array([0, 1, 8, 15, *range(30, 331, 30), 365])
_BIN_OF_AGE = pl.Series(np.arange(len(EDGES) - 1).repeat(np.diff(EDGES)))
_CUSTOMER, _REVENUE, _AGE = "customer_id", pl.col("revenue"), pl.col("age")


class Outsized(NamedTuple):
    """A day's purchases worth more than `limit` count as if worth `counted_as`."""

    limit: float = np.inf
    counted_as: float = np.inf


def purchase_days(shard: Shard, cost: pl.Expr, first: date, last: date) -> pl.DataFrame:
    """`customer_id, day, first_day, age, revenue`, and the `margin` of the part of it that is `costed`."""
    net = pl.col("net_amount")
    lines = shard.purchases.select(_CUSTOMER, DAY, net, margin=net - cost).drop_nulls(_CUSTOMER)
    lines = lines.with_columns(costed=net * pl.col("margin").is_not_null()).rename({"net_amount": "revenue"})
    days = lines.lazy().group_by(_CUSTOMER, "day").sum().collect()
    days = days.with_columns(first_day=pl.min("day").over(_CUSTOMER))
    return days.filter(pl.col("first_day") >= first, pl.col("day") <= last).with_columns(
        pl.col("revenue", "costed", "margin") / MONEY_UNIT,
        age=(pl.col("day") - pl.col("first_day")).dt.total_days(),
    )


def first_order_keys(shard: Shard, key: pl.Expr, where: LineFilter | None) -> pl.DataFrame:
    """`customer_id, key`: the value that has most of the first order's money, of those whose first order fits."""
    lines = shard.purchases.filter(pl.col("ordered_at") == pl.min("ordered_at").over(_CUSTOMER))
    stated = shard.people.select(pl.col(_CUSTOMER).cast(pl.Categorical), stated="country")
    lines = lines.drop_nulls(_CUSTOMER).join(stated, on=_CUSTOMER, how="left")
    lines = lines.with_columns(pl.col("country").cast(pl.String).fill_null(pl.col("stated")))
    if where:
        lines = lines.join(where.apply(lines), on=_CUSTOMER, how="semi")
    sums = lines.with_columns(key=key).group_by(_CUSTOMER, "key").agg(pl.sum("net_amount"))
    ranked = sums.sort(pl.col("key").is_null(), -pl.col("net_amount"), "key")
    return ranked.group_by(_CUSTOMER).agg(pl.first("key"))


@dataclass(frozen=True)
class Tallies:
    """Each table has the groups' `key`."""

    arrivals: pl.DataFrame  # `first_day, customers`
    bins: pl.DataFrame  # `bin, revenue, costed, margin, squares, purchases, outsized, left_out`
    moments: pl.DataFrame  # sums over customers, for variances

    @classmethod
    def of(cls, days: pl.DataFrame, last: date, outsized: Outsized) -> Self:
        """From `purchase_days` with a `key`."""
        is_outsized = outsized.limit < _REVENUE
        kept = pl.when(is_outsized).then(outsized.counted_as / _REVENUE).otherwise(1)
        days = days.filter(int(EDGES[-1]) > _AGE).with_columns(
            pl.col("revenue", "costed", "margin") * kept,
            outsized=is_outsized,
            left_out=_REVENUE * (1 - kept),
            bin=pl.lit(_BIN_OF_AGE).gather(_AGE),
        )
        bins = days.group_by("key", "bin").agg(
            pl.sum("revenue", "costed", "margin", "outsized", "left_out"),
            squares=(_REVENUE**2).sum(),
            purchases=pl.len(),
        )
        within = {f"sum_{horizon}": _REVENUE * (horizon > _AGE) for horizon in HORIZONS}
        customers = days.with_columns(**within).group_by(_CUSTOMER)
        totals = customers.agg(pl.first("key", "first_day"), pl.sum(*within, "costed", "margin"))
        costed, margin = pl.col("costed"), pl.col("margin")
        moments = {"costed_2": costed**2, "margin_2": margin**2, "costed_margin": costed * margin}
        for horizon in HORIZONS:
            is_complete = (last - pl.col("first_day")).dt.total_days() >= horizon - 1
            value = pl.col(f"sum_{horizon}") * is_complete
            moments |= {
                f"complete_{horizon}": is_complete,
                f"sum_{horizon}": value,
                f"squares_{horizon}": value**2,
            }
        return cls(
            totals.group_by("key", "first_day").agg(customers=pl.len()),
            bins,
            totals.select("key", **moments).group_by("key").sum(),
        )

    @classmethod
    def added(cls, parts: Iterable["Tallies"]) -> Self:
        arrivals, bins, moments = map(
            pl.concat, zip(*((p.arrivals, p.bins, p.moments) for p in parts), strict=True)
        )
        return cls(
            arrivals.group_by("key", "first_day").sum().sort("key", "first_day"),
            bins.group_by("key", "bin").sum(),
            moments.group_by("key").sum().sort("key"),
        )

    def merged(self, least_key: int, key: pl.Expr) -> "Tallies":
        """The groups from that key on, as one."""
        tables = (self.arrivals, self.bins, self.moments)
        return self.added(
            [Tallies(*(table.filter(pl.col("key") >= least_key).with_columns(key=key) for table in tables))]
        )

    def rows_of(self, table: pl.DataFrame) -> NDArray[np.uint32]:
        """The number of each row's group: its row in `moments`."""
        numbers = self.moments.select("key").with_row_index("row")
        joined = table.join(numbers, on="key", how="left", nulls_equal=True, maintain_order="left")
        return joined["row"].to_numpy()

    @cached_property
    def _bin_rows(self) -> NDArray[np.uint32]:
        return self.rows_of(self.bins)

    @cached_property
    def _arrival_rows(self) -> NDArray[np.uint32]:
        return self.rows_of(self.arrivals)

    def by_bin(self, column: str) -> Floats:
        """Shape (groups, bins)."""
        sums = np.zeros((self.moments.height, len(EDGES) - 1))
        sums[self._bin_rows, self.bins["bin"].to_numpy()] = self.bins[column].to_numpy()
        return sums

    def over_customers(self, by_first_day: Floats, first: date) -> Floats:
        """Sums values of shape (days from `first`, n) over each group's customers, to shape (groups, n)."""
        days = (self.arrivals["first_day"] - first).dt.total_days().to_numpy()
        counts, groups = self.arrivals["customers"].to_numpy(), self.moments.height
        sums = [np.bincount(self._arrival_rows, counts * column[days], groups) for column in by_first_day.T]
        return np.column_stack(sums).astype(np.float64)
