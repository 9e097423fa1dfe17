"""Popularity: what sells now, overall and in each country, and what has stopped selling."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.history.assortment import Assortment
from regulars.history.visits import VISITS
from regulars.messages import counted
from regulars.recommend.arrays import Doubles, Floats, Ints, Products
from regulars.recommend.histories import NO_COUNTRY, Histories, country_of
from regulars.sorting import stable_order
from regulars.store.files import Arrays

OverShards = Callable[[Callable[[Histories], Any]], Iterable[Any]]

RECENT_DAYS = 28
_SHORTEST_HALF_LIFE = 10
# A quiet shop's "now" reaches back until it holds about this many orders.
_ORDERS_FOR_A_TREND = 200
# With this many recent buyers, a country's own sales weigh as much as the whole shop's.
_BUYERS_TO_TRUST_A_COUNTRY = 5
# Sales have stopped when this many were to be expected since the last, over at least RECENT_DAYS.
_MISSED_ORDERS = 10
_MISSED_IN_A_YEAR = 3
# A view counts as a tenth of a sale, but all views together as at most a quarter of the sales, or of a trend's worth.
_SALES_FOR_A_VIEW, _MOST_FOR_VIEWS = 0.1, 0.25
_USUAL_VIEWERS = 20  # for an order; with more, the views are the reason


class Fallback(NamedTuple):
    """A popularity ranking, best first, that is the same for every buyer."""

    product: Products
    score: Floats
    position: Ints  # (products,): where each product is in `product`, or -1

    @classmethod
    def of(cls, scores: NDArray[np.floating]) -> "Fallback":
        order = np.argsort(-scores.astype(np.float32), kind="stable")
        return cls(order.astype(np.int32), scores[order].astype(np.float32), order.argsort())

    @classmethod
    def empty(cls, products: int) -> "Fallback":
        return cls(np.zeros(0, np.int32), np.zeros(0, np.float32), np.full(products, -1))

    def only(self, wanted: NDArray[np.bool_]) -> "Fallback":
        kept, position = wanted[self.product], np.full(len(wanted), -1)
        position[self.product[kept]] = np.arange(np.count_nonzero(kept))
        return Fallback(self.product[kept], self.score[kept], position)


class Fresh(NamedTuple):
    """What came since the build, by product."""

    buyers: Doubles
    orders: Doubles
    viewers: Doubles


@dataclass(frozen=True)
class ProductStats:
    """The products, and their sales as of the day `now`."""

    catalogue: Assortment
    now: float
    state: Arrays  # by product, unless the name has "country", "local" or "variant"

    @property
    def products(self) -> pl.DataFrame:
        return self.catalogue.table

    @cached_property
    def names(self) -> list[str]:
        return self.products["product_name"].fill_null(self.products["product_id"]).to_list()

    @cached_property
    def category_names(self) -> list[str | None]:
        return self.products["category"].to_list()

    @cached_property
    def categories(self) -> Products:
        """A number for each product's category, from 1; 0 for none."""
        return np.array(self.products["category"].rank("dense").fill_null(0), np.int32)

    def with_fresh(self, fresh: Fresh) -> "ProductStats":
        added = {
            "fresh": fresh.buyers,
            "recent": fresh.orders,
            "view_trend": fresh.viewers,
            "recent_viewers": fresh.viewers,
        }
        return replace(self, state={**self.state, **{name: self.state[name] + added[name] for name in added}})

    def fallback(self, country: int) -> Fallback:
        """Products by their share of recent sales in the country, shrunk towards the whole shop's shares.

        Views, and sales since the build, count alike in every country.
        """
        trend, local = self.state["trend"], self._in_country("local_trend", country)
        scores = trend / max(trend.sum(), 1e-30)
        if local.any():
            buyers = self.state["country_buyers"][self.state["countries"] == country].sum()
            trust = buyers / (buyers + _BUYERS_TO_TRUST_A_COUNTRY)
            scores = trust * local / max(local.sum(), 1e-30) + (1 - trust) * scores
        fresh, views = self.state["fresh"], self.state["view_trend"]
        if fresh.any() or views.any():
            for_views = min(
                _SALES_FOR_A_VIEW * views.sum(), _MOST_FOR_VIEWS * max(trend.sum(), _ORDERS_FOR_A_TREND)
            )
            scores = scores * trend.sum() + fresh + for_views * views / max(views.sum(), 1e-30)
            scores /= scores.sum()
        return Fallback.of(scores)

    def fallback_reasons(self, country: int) -> Callable[[int], str]:
        """A function from a product to the reason why the country's fallback offers it."""
        recent, ever = self.state["recent"], self.state["orders"]
        viewers = self.state["recent_viewers"]
        local, lately = self._in_country("local_recent", country), f"in the last {RECENT_DAYS} days"

        def reason(product: int) -> str:
            if viewers[product] > max(1, _USUAL_VIEWERS * recent[product]):
                return f"viewed lately by {viewers[product]:,.0f} visitors"
            if local[product] > 1:
                return f"selling now: in {local[product]:,.0f} orders by shoppers in {country_of(country)} {lately}"
            if recent[product]:
                return f"selling now: in {counted(recent[product], 'order')} {lately}"
            if ever[product]:
                return f"in {counted(ever[product], 'order')} so far"
            return "on offer, with no sale that stands yet"

        return reason

    def _in_country(self, figure: str, country: int) -> NDArray[Any]:
        here = (self.state["local_country"] == country) & (country != NO_COUNTRY)
        return np.bincount(self.state["local_product"][here], self.state[figure][here], self.products.height)


def count_sales(
    catalogue: Assortment,
    over_shards: OverShards,
    now: float,
    visits: Callable[[], pl.DataFrame] = VISITS.to_frame,
) -> ProductStats:
    """Counts each product's sales and views as of `now`, shard by shard. Returned lines do not count."""
    by_age = np.zeros(1, np.int64)
    for counts in over_shards(lambda histories: np.bincount(_order_ages(histories, now))):
        by_age = np.pad(by_age, (0, max(0, len(counts) - len(by_age))))
        by_age[: len(counts)] += counts
    orders_since = by_age.cumsum()  # in this many days back
    half_life = max(
        _SHORTEST_HALF_LIFE, min(int(orders_since.searchsorted(_ORDERS_FOR_A_TREND)), len(orders_since)) / 2
    )
    sums = ("trend", "recent", "buyers", "recent_units", "orders")
    totals = [pl.sum(*sums), pl.min("latest"), pl.max("earliest")]
    local, countries = reduce(
        lambda so_far, part: (
            pl.concat([so_far[0], part[0]]).group_by("country", "product").agg(totals),
            pl.concat([so_far[1], part[1]]).group_by("country").sum(),
        ),
        over_shards(lambda histories: _sums(histories, now, half_life)),
    )
    local = local.sort("country", "product")
    overall = local.group_by("product").agg(totals)

    def by_product(name: str) -> NDArray[np.float64]:
        figures = np.zeros(catalogue.table.height)
        figures[overall["product"].to_numpy()] = overall[name].to_numpy()
        return figures

    state = {name: by_product(name) for name in sums}
    state |= {"fresh": np.zeros(catalogue.table.height), **_views(visits(), catalogue.table.height, now)}
    state["first_day"] = np.where(state["orders"] > 0, now - by_product("earliest") + 1e-6, np.nan)
    latest, earliest = (by_product(name).astype(np.int64) for name in ("latest", "earliest"))
    # The shop's orders are the clock, so that a closed or quiet month stops nothing.
    since_last = np.where(latest > 0, orders_since[latest - 1], 0)
    missed = (state["orders"] - 1) * since_last / np.maximum(orders_since[earliest] - since_last, 1)
    state |= {f"local_{name}": local[name].to_numpy() for name in ("country", "product", "trend", "recent")}
    state |= {"countries": countries["country"].to_numpy(), "country_buyers": countries["buyers"].to_numpy()}
    stopped = ((missed >= _MISSED_ORDERS) & (latest >= RECENT_DAYS)) | (
        (latest > 365) & (missed >= _MISSED_IN_A_YEAR)
    )
    return ProductStats(
        catalogue, now, {**state, "stopped": stopped, **_by_variant(catalogue, over_shards, now)}
    )


def _views(visits: pl.DataFrame, products: int, now: float) -> Arrays:
    """A visitor counts once for a product. Visits without times are spread over the recent days, in their order."""
    by_order = RECENT_DAYS * (1 - (pl.col("visit") + 1) / (pl.col("visit").max() + 1))
    age = (now - pl.col("at").dt.epoch("s") / 86_400).fill_null(by_order).clip(0)
    latest = (
        visits.with_columns(age=age).group_by("visitor", "product", maintain_order=True).agg(pl.min("age"))
    )
    product, ages = latest["product"].to_numpy(), latest["age"].to_numpy()
    return {
        "view_trend": np.bincount(product, 0.5 ** (ages / _SHORTEST_HALF_LIFE), products),
        "recent_viewers": np.bincount(product, ages < RECENT_DAYS, products),
    }


def _by_variant(catalogue: Assortment, over_shards: OverShards, now: float) -> Arrays:
    """Each variant's orders, and whether it has stopped selling while the product's other variants go on."""
    product = catalogue.variants["product"].to_numpy()

    def count(histories: Histories) -> NDArray[np.int64]:
        variant, day, undone = histories.variants
        periods = (np.isinf(undone), now - day < np.inf, now - day < RECENT_DAYS, now - day < 365)
        return np.array([np.bincount(variant[lines], minlength=len(product)) for lines in periods])

    counts = over_shards(count) if catalogue.has_variants else ()
    kept, ever, *lately = sum(counts, np.zeros((4, len(product)), np.int64))
    share, stopped = ever / np.bincount(product, ever).clip(1)[product], np.zeros(len(product), bool)
    for orders, missed in zip(lately, (_MISSED_ORDERS, _MISSED_IN_A_YEAR), strict=True):
        stopped |= (orders == 0) & (share * np.bincount(product, orders)[product] >= missed)
    return {"variant_orders": kept, "variant_stopped": stopped}


def _order_ages(histories: Histories, now: float) -> NDArray[np.int64]:
    lines = histories.lines
    kept = np.isinf(lines.undone)
    firsts = np.flatnonzero(np.diff(lines.order[kept], prepend=-1))
    return (now - lines.day[kept][firsts]).clip(0).astype(np.int64)


def _sums(histories: Histories, now: float, half_life: float) -> tuple[pl.DataFrame, pl.DataFrame]:
    lines, kept = histories.lines, np.flatnonzero(np.isinf(histories.lines.undone))
    buyer, product, days = (
        histories.buyer_of_lines()[kept],
        lines.product[kept],
        (now - lines.day[kept]).clip(0),
    )
    # A buyer counts once for a product, by the latest order. The slow part keeps old products in order.
    by_product, is_latest = stable_order(product), np.empty(len(kept), bool)
    is_latest[by_product] = np.diff((buyer << 32 | product)[by_product], append=-1) != 0
    trend = (np.exp2(-days / half_life) + 0.01 * np.exp2(-days / (10 * half_life))) * is_latest
    columns = {"buyer": buyer, "country": histories.countries[buyer], "product": product, "age": days}
    table, age = pl.DataFrame(columns), pl.col("age")
    table = table.with_columns(
        buyers=is_latest, trend=trend, recent=age < RECENT_DAYS, units=lines.quantity[kept]
    )
    local = table.group_by("country", "product").agg(
        pl.sum("trend", "recent", "buyers"),
        recent_units=(pl.col("units").cast(pl.Float64) * pl.col("recent")).sum(),
        orders=pl.len(),
        latest=age.min(),
        earliest=age.max(),
    )
    return local, table.filter(age < 6 * half_life).group_by("country").agg(buyers=pl.n_unique("buyer"))
