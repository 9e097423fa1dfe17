"""Chooses the periods that a backtest hides: one in a busy shop, and up to four in a quiet or young one.

Each earlier period is twice as long as the last, and ends on a day with orders. The earlier half of the
orders is never hidden. A customer of several periods is one case, with their mean.
"""

from datetime import date, datetime, time, timedelta
from typing import NamedTuple

import polars as pl

from regulars.engine.shards import shard_count
from regulars.history.history import History, Shard
from regulars.recommend.interactions import trading_days

USUAL_DAYS = 28
ENOUGH_CASES = 100
_MOST_WINDOWS = 4
_MOST_ORDERS = 16_000  # of a window; more would hardly narrow the intervals
# Each window trains every method again, so in a shop of this many lines baskets count as cases too.
_LINES_OF_A_LARGE_SHOP = 250_000
_DAY = timedelta(days=1)


class Window(NamedTuple):
    first_day: date
    days: int
    tests_newcomers: bool  # whether those who first order within it are tested on their later orders
    one_in: int  # of the sampled buyers, one in so many is tested

    @property
    def start(self) -> datetime:
        return datetime.combine(self.first_day, time.min)

    @property
    def end(self) -> datetime:
        return self.start + timedelta(days=self.days)


def choose_windows(history: History, sampled: pl.Expr, days: int | None, cut: date | None) -> list[Window]:
    """The windows, latest first, for the `sampled` sales. A `cut` fixes one; `days` fixes their length."""
    orders = pl.concat(history.map(lambda shard: _orders(shard, sampled)))
    if cut:
        return [_with_cases(orders, cut, days or USUAL_DAYS)[0]]
    if orders.is_empty():
        return []
    order_days = orders["day"].sort()
    length = days or min(USUAL_DAYS, max(1, trading_days(order_days.to_physical().to_numpy()) // 4))
    # Most orders are left to learn from, unless they fall on the last day.
    earliest = min(order_days[len(order_days) // 2] + _DAY, order_days[-1])
    is_large = orders["products"].sum() >= _LINES_OF_A_LARGE_SHOP
    windows: list[Window] = []
    tested: set[str] = set()
    last, all_baskets = order_days[-1], 0
    while len(windows) < _MOST_WINDOWS and len(tested) + all_baskets * is_large < ENOUGH_CASES:
        first = last - (length - 1) * _DAY
        if not days:
            first = max(first, earliest)
        if first > last or first <= order_days[0] or (windows and first < earliest):
            break
        window, customers, baskets = _with_cases(orders, first, (last - first).days + 1)
        if customers or baskets:
            windows.append(window)
            tested, all_baskets = tested | customers, all_baskets + baskets
        last = order_days[order_days.search_sorted(first) - 1]  # steps over a gap
        length = days or 2 * length
    return windows


def _orders(shard: Shard, sampled: pl.Expr) -> pl.DataFrame:
    """Each order's `customer_id, day`, number of `products`, and the customer's `first_day`."""
    sales = shard.sales.lazy().filter(sampled, pl.col("product").is_not_null())
    orders = sales.group_by("order_key").agg(
        pl.first("customer_id"), day=pl.min("ordered_at").dt.date(), products=pl.n_unique("product")
    )
    return orders.drop("order_key").with_columns(first_day=pl.min("day").over("customer_id")).collect()


def _with_cases(orders: pl.DataFrame, first: date, days: int) -> tuple[Window, set[str], int]:
    """A window, the customers whom it tests, and its number of baskets."""
    within = orders.filter(pl.col("day").is_between(first, first + (days - 1) * _DAY))
    again = within.drop_nulls("customer_id").filter(pl.col("day") > pl.col("first_day"))
    known = set(again.filter(pl.col("first_day") < first)["customer_id"])
    window = Window(first, days, len(known) < ENOUGH_CASES, shard_count(within.height, _MOST_ORDERS))
    customers = set(again["customer_id"]) if window.tests_newcomers else known
    return window, customers, within.filter(pl.col("products") > 1).height
