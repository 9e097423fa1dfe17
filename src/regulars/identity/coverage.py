"""The time that a shop's data covers. Its end is "now", and a stray order beyond a gap does not move it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from math import ceil

import polars as pl

from regulars.schema import DAY
from regulars.store.imports import StoredImports

# A gap is a pause between days with orders that is longer than both of these.
_GAP_DAYS, _USUAL_PAUSES = 14, 4
# Many shops start slowly, and an early order harms no result unless it is long before.
_GAP_DAYS_AT_THE_START = 90
# The usual pause is the one that nine in ten of the latest pauses do not exceed.
_USUAL_SHARE, _PAUSES_JUDGED = 0.9, 30
_ORDERS_FOR_A_RHYTHM = 20
# The orders between two gaps are covered if imports hold this share of the shop's, within these bounds.
_COVERING_SHARE, _COVERING_ORDERS = 0.01, (2, 5)


@dataclass(frozen=True)
class Strays:
    """The orders on one side of the covered time."""

    orders: int
    first: datetime
    last: datetime


@dataclass(frozen=True)
class Coverage:
    first: datetime
    now: datetime
    early: Strays | None
    beyond: Strays | None


def order_days(lines: pl.DataFrame) -> pl.DataFrame:
    """`day, orders, first, last` of the lines that are sales."""
    sales = lines.lazy().filter(~pl.col("credit"), ~pl.col("void"))
    figures = {
        "orders": pl.n_unique("order_key"),
        "first": pl.min("ordered_at"),
        "last": pl.max("ordered_at"),
    }
    return sales.group_by(DAY).agg(**figures).collect()


def imported_days(stored: StoredImports, between: tuple[datetime, datetime] | None = None) -> pl.DataFrame:
    """`order_days` as each `import` stored them, whatever has replaced those orders since."""
    empty = order_days(StoredImports([]).shard(0, 1)).with_columns(**{"import": 0})
    parts = (
        order_days(lines).with_columns(**{"import": number}) for number, lines in stored.order_times(between)
    )
    return pl.concat([empty, *parts])


def find_coverage(days: pl.DataFrame, imported: pl.DataFrame) -> Coverage | None:
    """From the `order_days` of all orders and of the imported ones, in any parts. None without orders."""
    days = days.group_by("day").agg(pl.sum("orders"), pl.min("first"), pl.max("last")).sort("day")
    if days.is_empty():
        return None
    if days["orders"].sum() < _ORDERS_FOR_A_RHYTHM or not (days["day"].diff() > timedelta(_GAP_DAYS)).any():
        return Coverage(days["first"][0], days["last"][-1], None, None)  # there can be no gap
    counts = imported.group_by("day").agg(imported=pl.sum("orders"))
    days = days.join(counts, on="day", how="left", maintain_order="left").with_columns(
        pl.min_horizontal("orders", pl.col("imported").fill_null(0)).alias("imported")
    )
    if days["imported"].sum() < _COVERING_ORDERS[0]:  # postings are all that the shop has
        days = days.with_columns(imported="orders")
    stop = _covered_rows(days, _GAP_DAYS)
    # Backwards in time, the same rule finds the start. No export is missing before old postings, so they count.
    start = stop - _covered_rows(
        days[:stop].with_columns(imported="orders").reverse(), _GAP_DAYS_AT_THE_START
    )
    return Coverage(days["first"][start], days["last"][stop - 1], _strays(days[:start]), _strays(days[stop:]))


def follows_a_gap(gap_days: int = _GAP_DAYS) -> pl.Expr:
    """True of the rows that end a gap, in a sorted table of each `day` with `orders`."""
    pause = pl.col("day").diff().dt.total_days().abs()
    usual = pause.rolling_quantile(_USUAL_SHARE, "higher", _PAUSES_JUDGED, min_samples=1).shift().fill_null(1)
    has_rhythm = pl.col("orders").cum_sum().shift() >= _ORDERS_FOR_A_RHYTHM
    return (has_rhythm & (pause > gap_days) & (pause > _USUAL_PAUSES * usual)).fill_null(False)


def _covered_rows(days: pl.DataFrame, gap_days: int) -> int:
    """How many of the days lie up to the end of the last run between gaps that imports vouch for."""
    runs = days.group_by(run=follows_a_gap(gap_days).cum_sum(), maintain_order=True).agg(
        pl.len(), pl.sum("imported")
    )
    fewest, most = _COVERING_ORDERS
    needed = min(max(ceil(_COVERING_SHARE * int(days["imported"].sum())), fewest), most)
    stops = runs.select(pl.col("len").cum_sum().filter(pl.col("imported") >= needed)).to_series()
    return int(stops[-1]) if len(stops) else days.height


def _strays(days: pl.DataFrame) -> Strays | None:
    return Strays(int(days["orders"].sum()), days["first"][0], days["last"][-1]) if days.height else None
