"""The table of `regulars sales`: trading by time, place or product, beside earlier periods.

A return counts against the sale that it undoes. `refunds_issued` goes by the return's own date.
"""

from collections.abc import Callable, Sequence
from datetime import date, time, timedelta
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import polars as pl

from regulars.analytics.line_filter import LineFilter, condition_version
from regulars.analytics.lines import attribute, stored_attribute
from regulars.analytics.periods import WEEK, Calendar, Comparison, Period, calendar_of, checked_days
from regulars.analytics.sales_sums import ChosenLines, all_sums, main_sums
from regulars.days import Day, month_end
from regulars.errors import require_choice
from regulars.history.history import History, Shard
from regulars.pipeline.snapshot import Snapshot
from regulars.reference.attributes import attribute_name
from regulars.schema import DAY, from_money

STEPS = {"day": "1d", "week": "1w", "month": "1mo"}
EARLIER = ("previous", "last_year")
_NAMES = ("product_id", "product_name", "category")
_OF_PRODUCTS = ("category", "brand", "product", "variant")
_BY_KIND_OF_BUYER = ("new_customers", "returning_customers", "new_revenue", "returning_revenue")
_MONEY = "^(.*_revenue|sales|returns|refunds_issued|charges|profit|costed)$"


def sales(
    snapshot: Snapshot, by: str = "month", *, since: Day = None, until: Day = None, where: str | None = None
) -> pl.DataFrame:
    by, (first, last) = attribute_name(by), checked_days(since, until)

    def table() -> pl.DataFrame:
        chosen = None if where is None else LineFilter.of(snapshot, where)
        return sales_tables(snapshot.history, calendar_of(snapshot), [Breakdown(by, first, last)], chosen)[0]

    if first or last or where is not None:
        return snapshot.cached(
            ("sales", by), table, (first, last, condition_version(snapshot, where))
        ).clone()
    return snapshot.stored(snapshot.info.history, _stored_name(by), table)


def whole_sales(snapshot: Snapshot, breakdowns: Sequence[str]) -> list[pl.DataFrame]:
    """`sales` by each of these, from at most one reading of the history."""

    @cache
    def tables() -> dict[str, pl.DataFrame]:
        asked = [Breakdown(by, None, None) for by in breakdowns]
        return dict(
            zip(breakdowns, sales_tables(snapshot.history, calendar_of(snapshot), asked), strict=True)
        )

    def table(by: str) -> pl.DataFrame:
        return snapshot.stored(snapshot.info.history, _stored_name(by), lambda: tables()[by])

    return list(map(table, breakdowns))


def _stored_name(by: str) -> str:
    return f"compared sales by {by}"


class Breakdown(NamedTuple):
    by: str
    since: date | None
    until: date | None

    @property
    def period(self) -> Period:
        return Period(self.since or date.min, self.until or date.max)


def sales_tables(
    history: History, calendar: Calendar, breakdowns: Sequence[Breakdown], where: LineFilter | None = None
) -> list[pl.DataFrame]:
    """Reads each shard once for all of them."""
    works: dict[tuple[Breakdown, str], Callable[[ChosenLines], pl.DataFrame]] = {}
    since, cost = date.max, history.products.line_cost()
    for asked in breakdowns:
        key, period = _key(history, asked.by), asked.period
        new_since = (
            key.clip(period.first)
            if asked.by in STEPS
            else pl.lit(period.first)
            if asked.by == "total"
            else None
        )
        works[asked, "own"] = partial(
            all_sums,
            period=period,
            key=key,
            cost=cost,
            new_since=new_since,
            charges=_has_charges(asked, where),
        )
        if asked.by in STEPS:
            earlier, key = {"running": _RunningTotals.period(calendar, asked)}, _RunningTotals.key(calendar)
        else:
            compared = zip(EARLIER, calendar.comparison(asked.since, asked.until)[1:], strict=True)
            earlier = {name: other for name, other in compared if other}
        works |= {(asked, name): partial(main_sums, period=other, key=key) for name, other in earlier.items()}
        since = min(since, *(other.first for other in (period, *earlier.values())))

    def sum_shard(shard: Shard) -> list[pl.DataFrame]:
        chosen = ChosenLines(shard, since, where)
        return [work(chosen).cast({pl.Categorical: pl.String}) for work in works.values()]

    sums: dict[Breakdown, dict[str, pl.DataFrame]] = {asked: {} for asked in breakdowns}
    for (asked, name), parts in zip(works, zip(*history.map(sum_shard), strict=True), strict=True):
        sums[asked][name] = pl.concat(parts, how="diagonal_relaxed").group_by("key").sum()
    return [_named(_table(sums[asked], calendar, asked, where), history, asked.by) for asked in breakdowns]


def _has_charges(asked: Breakdown, where: LineFilter | None) -> bool:
    return asked.by not in _OF_PRODUCTS and (where is None or where.applies_to_charges)


def _table(
    sums: dict[str, pl.DataFrame], calendar: Calendar, asked: Breakdown, where: LineFilter | None
) -> pl.DataFrame:
    own, by = sums["own"], asked.by
    if by in STEPS:
        table = _figures(
            _with_each_period(own, _RunningTotals(sums["running"], calendar), calendar, by, asked.period)
        )
        table = table.sort("key").with_columns(
            pl.col("key").dt.to_string("%Y-%m") if by == "month" else "key"
        )
    elif by == "total":
        table = _figures(_with_earlier(_joined(own, pl.DataFrame({"key": ["all"]})), sums))
    else:
        table = _figures(_with_earlier(own, sums)).drop(_BY_KIND_OF_BUYER)
        table = table.sort("net_revenue", "key", descending=[True, False])
    return table if _has_charges(asked, where) else table.drop("charges")


def _key(history: History, by: str) -> pl.Expr:
    keys = {
        **{name: DAY.dt.truncate(step) for name, step in STEPS.items()},
        **{name: pl.col(name) for name in ("country", "channel")},
        **{name: history.products.of_product(name) for name in ("category", "brand")},
        "product": pl.col("product"),
        "variant": pl.struct("product", "variant"),
        "total": pl.lit("all"),
    }
    if by not in keys and (stored := stored_attribute(history, by)):
        return attribute(stored)
    require_choice("breakdown", by, [*keys, *history.attributes])
    return keys[by]


def _joined(sums: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """With every key of either table. Where `sums` lacks one, nothing was sold."""
    joined = sums.join(other, on="key", how="full", coalesce=True, nulls_equal=True)
    return joined.with_columns(
        pl.col(name).fill_null(0) for name in sums.columns[1:] if sums[name].dtype != pl.Null
    )


def _with_earlier(sums: pl.DataFrame, earlier: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """What sold only in an earlier period gets a row too."""
    unknown: list[str] = []
    for name in EARLIER:
        names = {column: f"{name}_{column}" for column in ("net_revenue", "orders")}
        if name in earlier:
            sums = _joined(sums, earlier[name].rename(names)).with_columns(
                pl.col(names.values()).fill_null(0)
            )
        else:
            unknown += names.values()
    return sums.with_columns(**dict.fromkeys(unknown, pl.lit(None, pl.Int64)))


def _with_each_period(
    sums: pl.DataFrame, totals: "_RunningTotals", calendar: Calendar, by: str, asked: Period
) -> pl.DataFrame:
    """With a row for each day, week or month that the data covers, even one without sales."""
    days = pl.date_range(max(asked.first, calendar.first), min(asked.last, calendar.last), eager=True)
    sums = _joined(sums, days.dt.truncate(STEPS[by]).unique().to_frame("key"))
    rows = []
    for first in sums["key"]:
        last = month_end(first) if by == "month" else first + timedelta(WEEK - 1 if by == "week" else 0)
        period = Period(max(first, asked.first), min(last, asked.last))
        if calendar.covered(period).days < 1:  # a stray order's
            comparison = Comparison(calendar.covered(period))
        elif by == "month":
            comparison = calendar.by_months(period, 1)
        else:
            comparison = calendar.by_days(period, Period(first, last).days)
        is_partial = comparison.current != Period(first, last)
        earlier = (figure for other in comparison[1:] for figure in totals.of(other))
        rows.append((is_partial, calendar.gap_days(period), *earlier))
    figures = ["gap_days", *(f"{name}_{column}" for name in EARLIER for column in ("net_revenue", "orders"))]
    schema = {"partial": pl.Boolean, **dict.fromkeys(figures, pl.Int64)}
    return sums.hstack(pl.DataFrame(rows, schema=schema, orient="row"))


class _RunningTotals:
    """Net revenue and orders for any days that the data covers."""

    def __init__(self, sums: pl.DataFrame, calendar: Calendar) -> None:
        """From the `main_sums` of its `period`, by its `key`."""
        self._first = calendar.reach.first
        entries = np.zeros((2 * calendar.reach.days + 1, 2), np.int64)
        entries[sums["key"].to_numpy() + 1] = sums.select("net_revenue", "orders").to_numpy()
        self._before = entries.cumsum(0)

    @staticmethod
    def period(calendar: Calendar, asked: Breakdown) -> Period:
        """The covered days with which any row can be compared."""
        year_before = asked.since - timedelta(366) if asked.since else date.min
        return Period(max(calendar.reach.first, year_before), min(calendar.reach.last, asked.period.last))

    @staticmethod
    def key(calendar: Calendar) -> pl.Expr:
        """Two entries a day: up to the time at which the last day ends, and after it."""
        is_later = pl.col("ordered_at").dt.time() > (calendar.ends_at or time.max)
        return 2 * (DAY - calendar.reach.first).dt.total_days() + is_later

    def of(self, period: Period | None) -> list[int] | list[None]:
        if period is None:
            return [None, None]
        start, stop = (2 * (day - self._first).days for day in period[:2])
        return list(map(int, self._before[stop + (1 if period.ends_at else 2)] - self._before[start]))


def _figures(sums: pl.DataFrame) -> pl.DataFrame:
    sums = sums.with_columns(net_revenue=pl.col("sales") - pl.col("returns")).with_columns(
        from_money(pl.col(_MONEY))
    )
    revenue, sold, orders = pl.col("net_revenue"), pl.col("sales"), pl.col("orders")
    of_lines = pl.sum_horizontal("new_revenue", "returning_revenue", "guest_revenue")

    def ratio(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
        return pl.when(whole > 0).then(part / whole)

    def beside(name: str) -> list[pl.Expr]:
        earlier = pl.col(f"{name}_net_revenue")
        return [earlier, pl.col(f"{name}_orders"), ratio(revenue - earlier, earlier).alias(f"{name}_change")]

    return sums.select(
        "key",
        pl.col("^partial$"),
        revenue,
        orders,
        ratio(revenue, orders).round(2).alias("order_value"),
        pl.col("units", "customers", "new_customers"),
        (pl.col("customers") - pl.col("new_customers")).alias("returning_customers"),
        pl.col("new_revenue", "returning_revenue", "guest_revenue", "sales", "returns"),
        ratio(pl.col("returns"), sold).alias("return_rate"),
        pl.col("refunds_issued", "charges"),
        pl.when(pl.col("costed_lines") > 0).then("profit").alias("profit"),
        ratio(pl.col("profit"), pl.col("costed")).alias("margin_rate"),
        ratio(pl.col("costed"), of_lines).round(4).alias("cost_coverage"),
        *(column for name in EARLIER for column in beside(name)),
        pl.col("^gap_days$"),
    )


def _named(table: pl.DataFrame, history: History, by: str) -> pl.DataFrame:
    if by == "product":
        names = history.products.table.select(pl.col(_NAMES).gather(table["key"]))
    elif by == "variant":
        names = history.products.variants_of(table["key"].struct.unnest()).select(*_NAMES, "parent_id")
    else:
        names = table.select(pl.col("key").alias(f"own_{by}" if by in table else by))
    return names.hstack(table.drop("key"))
