"""The rate of rebuying each product, shrunk to its category's, which is shrunk to the shop's.

People do not rebuy a product whose rate is under half that of the shop's usual rebuy. For that test a rate
counts as n / (n + 1) of itself, where n is its category's rebuys, and a single rebuy counts as none.
"""

import numpy as np
from numpy.typing import NDArray

from regulars.recommend.arrays import Doubles, Products
from regulars.recommend.interactions import InteractionsAsOf

SAME_VISIT = 1.0  # days; orders that are closer are one purchase, split or corrected
# Who never came back says little about the product, but the few who did must not speak for thousands.
_WEIGHT_OF_THE_ABSENT = 0.1
_TRIALS_A_LINE = 10  # so that rebuys are rare among trials, as a count over an exposure needs
_LEAST_STRENGTH, _MOST_STRENGTH = 1, 1000
_RARE, _COMMON = 0.02, 0.15  # rates of rebuying; between them, the shop's other products decide


def rebuy_rates(
    past: InteractionsAsOf, categories: Products, absent: float = _WEIGHT_OF_THE_ABSENT
) -> Doubles:
    """(products,): the share of its buyers who bought it again. Those who never came back count as `absent`."""
    return shrunk_rates(*_rebuyers_and_buyers(past, absent), categories)


def rates_of_the_rebought(past: InteractionsAsOf, categories: Products) -> Doubles:
    """(products,): `rebuy_rates`, but zero for what people do not rebuy.

    A shop's consumables lift every rate through the prior, so a rate must also hold its own beside theirs.
    """
    rebuyers, buyers = _rebuyers_and_buyers(past, _WEIGHT_OF_THE_ABSENT)
    rates = shrunk_rates(rebuyers, buyers, categories)
    usual = rates @ rebuyers / max(rebuyers.sum(), 1)
    in_category = _sums(categories, rebuyers)[categories]
    shown = rates * in_category / (in_category + 1) * (in_category > 1)  # a few cases may be chance
    return np.asarray(rates * (shown >= np.clip(usual / 2, _RARE, _COMMON)))


def _rebuyers_and_buyers(past: InteractionsAsOf, absent: float) -> tuple[Doubles, Doubles]:
    data = past.data
    pair, pairs = data.pair[past.at], len(data.pair_buyer)
    oldest, newest = np.full(pairs, -np.inf, np.float32), np.full(pairs, np.inf, np.float32)
    last_visit = np.full(len(data.histories.spans), np.inf, np.float32)
    np.maximum.at(oldest, pair, past.age)
    np.minimum.at(newest, pair, past.age)
    np.minimum.at(last_visit, data.pair_buyer, newest)
    is_kept = np.isfinite(newest) & (data.pair_buyer < len(data.histories.keys))
    came_back = oldest - last_visit[data.pair_buyer] >= SAME_VISIT
    rebought, buyers = (
        _sums(data.pair_product, column, data.products)
        for column in (oldest - newest >= SAME_VISIT, np.where(came_back, 1, is_kept * absent))
    )
    return rebought, buyers


def second_purchase_shares(past: InteractionsAsOf, categories: Products) -> Doubles:
    """(products,): the product's share of the next visit's lines, for a buyer who has had only it, and only once.

    It is second purchases over exposure. Until then each later line exposes all the buyer's products equally.
    """
    data = past.data
    at = past.at[~data.is_guest[past.at]]
    pair, buyer = data.pair[at], data.buyer[at]
    begins_buyer = np.diff(buyer, prepend=-1) != 0
    begins_visit = begins_buyer | (np.diff(data.lines.day[at], prepend=0) >= SAME_VISIT)
    visit, visitor = begins_visit.cumsum() - 1, buyer[begins_visit]
    visits = len(visitor)
    first, second = np.full((2, len(data.pair_buyer)), visits)
    np.minimum.at(first, pair, visit)
    np.minimum.at(second, pair, np.where(visit > first[pair], visit, visits))
    is_kept = first < visits
    first, second, product = first[is_kept], second[is_kept], data.pair_product[is_kept]

    had = np.append(0, np.bincount(first, minlength=visits).cumsum())
    had = had[:-1] - had[visitor.searchsorted(visitor)]  # the buyer's products before each visit
    exposed = (np.bincount(visit) / np.maximum(had, 1)).cumsum()
    last = visitor.searchsorted(visitor, "right") - 1
    exposure = exposed[np.minimum(second, last[first])] - exposed[first]
    rebought, trials = (
        _sums(product, column, data.products) for column in (second < visits, exposure * _TRIALS_A_LINE)
    )
    return shrunk_rates(rebought, np.maximum(trials, rebought), categories) * _TRIALS_A_LINE


def shrunk_rates(successes: Doubles, trials: Doubles, categories: Products) -> Doubles:
    """Each product's rate. Without any success, all are zero."""
    shop = float(successes.sum() / (trials.sum() + 1))
    by_category = _shrunk(_sums(categories, successes), _sums(categories, trials), np.array(shop))
    return _shrunk(successes, trials, by_category[categories])


def _shrunk(successes: Doubles, trials: Doubles, prior: Doubles) -> Doubles:
    """Beta-binomial means. The prior counts for less, the more the groups differ beyond chance.

    That spread is estimated by the method of moments (Kleinman, 1973, doi:10.1080/01621459.1973.10481332).
    """
    variance = prior * (1 - prior)
    excess = ((successes - trials * prior) ** 2 - trials * variance)[trials > 1].sum()
    possible = (trials * (trials - 1) * variance)[trials > 1].sum()
    strength = np.clip(possible / max(excess, 1e-9) - 1, _LEAST_STRENGTH, _MOST_STRENGTH)
    return np.asarray((successes + strength * prior) / (trials + strength))


def _sums(group: Products, values: NDArray[np.number | np.bool_], groups: int = 0) -> Doubles:
    return np.bincount(group, values, groups).astype(np.float64)
