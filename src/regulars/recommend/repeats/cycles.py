"""Replenishment cycles: how long a purchase of each consumable lasts, and whether another follows.

The logarithm of a gap is the product's level, plus a slope times that of the quantity, plus the buyer's own
offset, plus logistic noise. A buyer may also never come back, as in a mixture cure model (Farewell, 1982,
doi:10.2307/2529885).
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.recommend.arrays import Doubles, Ints, Products
from regulars.recommend.histories import Histories
from regulars.recommend.popularity import ProductStats
from regulars.recommend.repeats.consumables import find_consumables
from regulars.recommend.repeats.purchases import Purchases
from regulars.recommend.repeats.rates import shrunk_rates
from regulars.schema import MONEY_UNIT

_GAP_DECAY = 0.85  # the weight of a gap beside the next later one
_USUAL_VARIANCE = 0.1  # of log gaps, until the shop's own show another
_MOST_RATE = 0.98
_LARGER_PACK = 1.3  # a variant that costs this many times another is taken to hold more


class Cycles(NamedTuple):
    is_consumable: NDArray[np.bool_]  # (products,), as are the next three
    smallest_pack_price: Doubles  # infinite unless the variants are packs of different sizes
    level: Doubles  # the log of the days that one unit lasts
    first_rate: Doubles  # the share of first purchases that another ever follows
    slope: float = 1  # 1 where twice as much lasts twice as long, 0 where quantity says nothing
    within: float = _USUAL_VARIANCE  # the variance of one buyer's log gaps
    between: float = _USUAL_VARIANCE  # that of the buyers' offsets
    first_rate_weight: float = 1  # in purchases, beside the buyer's own record of coming back


def fit_cycles(histories: Histories, stats: ProductStats) -> Cycles:
    is_consumable = find_consumables(histories, stats)
    cycles = Cycles(is_consumable, _smallest_pack_prices(stats), *np.zeros((2, len(is_consumable))))
    if not is_consumable.any():
        return cycles
    purchases = Purchases.of(histories, np.arange(len(histories.keys)), is_consumable)
    return _with_rates(_with_gaps(cycles, purchases, stats.categories), purchases, stats)


class NextPurchases(NamedTuple):
    """What is expected after each pair's last purchase. Each field has the shape (pairs,)."""

    centre: Doubles  # the mean of the log gap
    spread: Doubles  # its standard deviation
    happens: Doubles  # the chance that there is a next purchase at all

    @classmethod
    def after(cls, purchases: Purchases, cycles: Cycles) -> "NextPurchases":
        last = purchases.is_last
        centre, spread = _expected_gaps(cycles, purchases)
        first_rate = cycles.first_rate[purchases.product[last]]
        return cls(
            centre[last],
            spread[last],
            _continuation(first_rate, purchases.earlier[last], cycles.first_rate_weight),
        )

    def chance(self, waited: Doubles, until: Doubles) -> Doubles:
        """The chance of a gap of at most `until` days, where it is known to be longer than `waited`."""
        so_far, by_then = (
            self.happens * _share_within(days, self.centre, self.spread) for days in (waited, until)
        )
        return (by_then - so_far) / (1 - so_far)


def _smallest_pack_prices(stats: ProductStats) -> Doubles:
    price = pl.col("price").filter("is_orderable", pl.col("price") > 0)
    least = (
        pl.when(price.max() >= _LARGER_PACK * price.min()).then(price.min() / MONEY_UNIT).otherwise(np.inf)
    )
    return np.array(
        stats.catalogue.variants.group_by("product", maintain_order=True).agg(least=least)["least"]
    )


def _log_units(cycles: Cycles, purchases: Purchases) -> Doubles:
    """A large pack counts as so many of the smallest as its price would buy."""
    packs = purchases.amount / cycles.smallest_pack_price[purchases.product]
    return np.log(np.maximum(purchases.quantity, packs))


def _with_gaps(cycles: Cycles, purchases: Purchases, categories: Products) -> Cycles:
    """Fits the slope, the levels and the variances."""
    at, gap = purchases.gaps()
    amount, products = _log_units(cycles, purchases)[at], len(categories)
    _, first, pair, count = np.unique(
        purchases.pair[at], return_index=True, return_inverse=True, return_counts=True
    )
    mean_gap, mean_amount = np.bincount(pair, gap) / count, np.bincount(pair, amount) / count
    # Within a buyer, since large buyers take more and also come sooner. It is shrunk towards 1.
    gap, amount = gap - mean_gap[pair], amount - mean_amount[pair]
    slope = float(np.clip(((gap * amount).sum() + 1) / ((amount**2).sum() + 1), 0, 1))
    within = (((gap - slope * amount) ** 2).sum() + 2 * _USUAL_VARIANCE) / (len(gap) - len(count) + 2)

    # Products are shrunk by the cycle of their usual quantity, since units do not compare between them.
    product, weight = purchases.product[at[first]], count / (count + 1)
    usual_amount = _shrunk_means(product, mean_amount, weight, np.zeros(products), 1e-9)
    shop = np.full(categories.max() + 1, np.average(mean_gap, weights=weight))
    by_category = _shrunk_means(categories[product], mean_gap, weight, shop, 1)
    level = _shrunk_means(product, mean_gap, weight, by_category[categories], 0.5) - slope * usual_amount
    offset = mean_gap - slope * mean_amount - level[product]
    between = (max((count * offset**2 - within).sum(), 0) + 2 * _USUAL_VARIANCE) / (len(gap) + 2)
    return cycles._replace(level=level, slope=slope, within=float(within), between=float(between))


def _with_rates(cycles: Cycles, purchases: Purchases, stats: ProductStats) -> Cycles:
    """Fits the chances of another purchase. Each purchase counts as far as there has been time for one."""
    had_time = _share_within(stats.now - purchases.day, *_expected_gaps(cycles, purchases))
    earlier, followed = purchases.earlier, ~purchases.is_last
    is_first = earlier == 0
    successes, trials = (
        np.bincount(purchases.product[is_first], column[is_first], len(cycles.level)).astype(np.float64)
        for column in (followed, had_time)
    )
    first_rate = shrunk_rates(successes, np.maximum(trials, successes), stats.categories)
    rate = first_rate[purchases.product[~is_first]]
    earlier, had_time = earlier[~is_first], had_time[~is_first]
    observed = np.count_nonzero(followed[~is_first])
    weight = min(
        np.geomspace(0.25, 16, 13).tolist(),
        key=lambda weight: abs((_continuation(rate, earlier, weight) * had_time).sum() - observed),
    )
    return cycles._replace(first_rate=first_rate, first_rate_weight=weight)


def _expected_gaps(cycles: Cycles, purchases: Purchases) -> tuple[Doubles, Doubles]:
    """For each purchase, the mean and standard deviation of the log gap after it, given all the pair's gaps."""
    at, gap = purchases.gaps()
    usual = cycles.level[purchases.product] + cycles.slope * _log_units(cycles, purchases)
    pair, residual, last = purchases.pair[at], gap - usual[at], np.flatnonzero(purchases.is_last)
    weight = _GAP_DECAY ** (last[pair] - at - 1)
    count = np.bincount(pair, weight, len(last))
    mean = np.bincount(pair, weight * residual, len(last)) / np.maximum(count, 1)
    scatter = np.bincount(pair, weight * (residual - mean[pair]) ** 2, len(last))
    # The steadier a buyer is, the sooner their own gaps replace the product's.
    noise = (scatter + cycles.within) / np.maximum(count, 1)
    doubt = 1 / (1 / cycles.between + count / noise)
    offset, spread = doubt * count / noise * mean, np.sqrt(noise + doubt)
    return usual + offset[purchases.pair], spread[purchases.pair]


def _continuation(first_rate: Doubles, earlier: Ints, weight: float) -> Doubles:
    """The chance that another purchase ever follows, which grows with each one (beta-geometric)."""
    return np.minimum((weight * first_rate + earlier) / (weight + earlier), _MOST_RATE)


def _share_within(days: Doubles, centre: Doubles, spread: Doubles) -> Doubles:
    """The log-logistic distribution function."""
    deviations = (np.log(np.maximum(days, 1e-9)) - centre) / spread
    return np.asarray(0.5 + 0.5 * np.tanh(deviations * np.pi / np.sqrt(12)))


def _shrunk_means(
    group: Products, values: Doubles, weights: Doubles, prior: Doubles, strength: float
) -> Doubles:
    sums, counts = (np.bincount(group, column, len(prior)) for column in (values * weights, weights))
    return np.asarray((sums + strength * prior) / (counts + strength))
