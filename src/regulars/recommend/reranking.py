"""The steps by which a shop steers its lists: boosts before the top N are chosen, and pins after."""

from typing import NamedTuple

import numpy as np

from regulars.recommend.arrays import CsrRows, Doubles, Floats
from regulars.recommend.interface import Batch
from regulars.recommend.popularity import Fallback
from regulars.recommend.top_n import FROM_FALLBACK, PINNED, Constraints, Items, Ranking, top_n

_LEAST_SCORE = np.float32(1e-20)  # in place of zero, which no factor would move


class Boosts(NamedTuple):
    factors: Doubles  # (products,)
    boosted: Fallback  # the fallback's products whose factor is not 1
    others: Fallback

    @classmethod
    def of(cls, pairs: tuple[tuple[int, float], ...], fallback: Fallback) -> "Boosts":
        factors = np.ones(len(fallback.position))
        for product, factor in pairs:
            if 0 <= product < len(factors):
                factors[product] *= factor
        fallback = fallback._replace(score=np.maximum(fallback.score, _LEAST_SCORE))
        return cls(factors, fallback.only(factors != 1), fallback.only(factors == 1))


def adjust(ranking: Ranking, boosts: Boosts) -> Ranking:
    """Multiplies scores by their factors. A product may then pass any other, whether scored or not.

    A product that the recommender did not score starts from its fallback score, or the row's lowest if lower.
    """
    scores, boosted, row = ranking.scores, boosts.boosted, ranking.scores.entry_rows()
    ceilings = np.full_like(ranking.ceilings, np.inf)
    np.minimum.at(ceilings, row, scores.value)
    is_scored = np.zeros((len(ceilings), len(boosted.product) + 1), bool)  # the last column takes the others
    is_scored[row, boosted.position[scores.product]] = True
    at, place = np.nonzero(~is_scored[:, :-1])
    starting_scores = np.minimum(boosted.score[place], ceilings[at])
    unscored = Items(at, boosted.product[place], starting_scores, np.full(len(at), FROM_FALLBACK))
    merged = _merged(
        Items(row, scores.product, scores.value, ranking.source), unscored, boosts.others, ceilings
    )
    merged.scores.value[:] = np.minimum(merged.scores.value * boosts.factors[merged.scores.product], 1e30)
    return merged


def pin(items: Items, pins: tuple[int, ...], batch: Batch, constraints: Constraints) -> Items:
    """Puts the pins first, with the list's best score, and applies the constraints to the whole again."""
    products = np.array([product for product in pins if 0 <= product < len(constraints.allowed)], np.int32)
    best = np.zeros(len(batch.spans), np.float32)
    np.maximum.at(best, items.row, items.score)
    row = np.arange(len(best)).repeat(len(products))
    pinned = Items(row, np.tile(products, len(best)), best[row], np.full(len(row), PINNED))
    # A pin pushes out at most one item, so the lists stay full without a fallback.
    return top_n(_merged(pinned, items, Fallback.empty(len(constraints.allowed)), best), batch, constraints)


def _merged(first: Items, second: Items, fallback: Fallback, ceilings: Floats) -> Ranking:
    order = np.argsort(np.concatenate([first.row, second.row]), kind="stable")
    row, product, score, source = Items._make(
        np.concatenate([first[at], second[at]])[order] for at in range(4)
    )
    return Ranking(CsrRows.of(len(ceilings), row, product, score), source, fallback, ceilings)
