"""Trains the ranker in three stages. Each takes in later cuts, which first validate the trees so far.

The trees of the first two stages have seen nothing of the latest cuts, so a backtest need not train its own.
"""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regulars.recommend.arrays import Doubles, Floats
from regulars.recommend.interactions import Interactions, InteractionsAsOf
from regulars.recommend.interface import ANY
from regulars.recommend.ranker.columns import FEATURES, Own, Pair
from regulars.recommend.ranker.forest import Booster, Forest, compile_forest
from regulars.recommend.ranker.model import EarlierModel, Forests, Ranker, forest_of_rows
from regulars.recommend.ranker.model_selection import select_policies
from regulars.recommend.ranker.profile import Catalogue
from regulars.recommend.ranker.signals import Signals, fit_signals
from regulars.recommend.ranker.training_data import (
    Cases,
    ExampleBuilder,
    choose_cuts,
    count_validation_cuts,
    is_busy,
)
from regulars.threads import in_threads, one_blas_thread, run_together

_TREES = ((8, 20, 24), (16, 40, 48), (8, 20, 24))  # of each stage, for new products, own products and carts
_STEPS = (1.6, 4, 4.6)  # of each stage: trees times learning rate
_FEWEST_POSITIVES = 50
_AN_INSTANT = 1e-6  # days, so that the very last order counts
_CUT_DECAY = 0.85  # the weight of a cut beside the next later one
_NEGATIVES_KEPT = np.array([0.11, 0.2, 0.1])
_MANY_PRODUCTS = 30  # a buyer of more gives only a sample of their examples
_IDEAL_GAINS = np.cumsum(1 / np.log2(np.arange(2, 12)))

_OF_CARTS = {name for name in FEATURES if "CART" in name}
_OF_PURCHASES = {
    *(column.name for column in Own if column < Own.RETURNED),
    *(column.name for column in Pair if Pair.ORDER_SHARE <= column <= Pair.CATEGORY_LOYALTY),
}
_COLUMNS = [
    [at for at, name in enumerate(FEATURES) if name not in unused and at != Pair.PARTNER]
    for unused in (_OF_CARTS | _OF_PURCHASES, _OF_CARTS, ())
]


class _Examples(NamedTuple):
    features: Floats
    bought: NDArray[np.bool_]
    weight: Floats
    base: Floats  # log-odds that the trees need not learn


class _PreparedCut(NamedTuple):
    examples: list[list[_Examples]]  # for each forest, in chunks
    customers: Iterable[Cases]
    baskets: Iterable[Cases]


def present_signals(data: Interactions, catalogue: Catalogue, now: float) -> Signals:
    """The signals that lists are made with."""
    with one_blas_thread():
        return fit_signals(InteractionsAsOf(data, now + _AN_INSTANT), catalogue)


def train(data: Interactions, catalogue: Catalogue, now: float) -> tuple[Ranker, EarlierModel | None]:
    """Only a busy shop has an earlier model. Elsewhere it would be clearly worse than one trained for that day."""
    cuts = choose_cuts(data, now)
    latest = count_validation_cuts(cuts)
    recent = latest + count_validation_cuts(cuts[latest:])
    has_earlier = is_busy(cuts)
    validating = recent if has_earlier else latest
    with one_blas_thread():
        prepared = in_threads(
            lambda back: _prepare(
                ExampleBuilder(data, catalogue, cuts[back], seed=back), back, back < validating
            ),
            range(len(cuts)),
        )
    jobs: list[Callable[[], Any]] = [
        partial(
            _grow, [cut.examples[forest] for cut in prepared], (recent, latest, 0), columns, _TREES[forest]
        )
        for forest, columns in enumerate(_COLUMNS)
    ]
    *grown, present = run_together(*jobs, partial(present_signals, data, catalogue, now), at_once=True)
    first, second, whole = map(Forests, *grown)
    ranker = Ranker(present, catalogue, whole, _select(second, prepared[:latest]))
    return ranker, EarlierModel(
        cuts[0].day, second, _select(first, prepared[1:recent])
    ) if has_earlier else None


def _prepare(builder: ExampleBuilder, back: int, validates: bool) -> _PreparedCut:
    """Only a cut that validates keeps its cases, which are far larger than the examples drawn from them."""
    customers: Iterable[Cases] = builder.customers()
    baskets: Iterable[Cases] = builder.baskets()
    if validates:
        customers, baskets = list(customers), list(baskets)
    chunks = [_examples(cases, _CUT_DECAY**back, builder.random) for cases in chain(customers, baskets)]
    by_forest = [[chunk[forest] for chunk in chunks] for forest in range(len(_COLUMNS))]
    return _PreparedCut(by_forest, customers if validates else (), baskets if validates else ())


def _select(forests: Forests, cuts: list[_PreparedCut]) -> Doubles:
    customers = [cases for cut in cuts for cases in cut.customers]
    return select_policies(forests, customers, [cases for cut in cuts for cases in cut.baskets])


def _examples(cases: Cases, importance: float, random: np.random.Generator) -> list[_Examples]:
    """The examples for each forest: the positives, and a sample of the negatives."""
    forest, scores = forest_of_rows(cases.features), cases.features[:, Pair.BASE_SCORE]
    sizes, group = cases.truth_sizes[cases.row, ANY], cases.row * len(_COLUMNS) + forest
    # The likelier a wrong candidate, the more it teaches. Its chance of being kept goes into the base score.
    likelihood = np.exp(0.4 * scores)
    usual = np.bincount(group, likelihood) / np.bincount(group).clip(1)
    chance = np.minimum(1, _NEGATIVES_KEPT[forest] * likelihood / usual[group])
    sampled = np.sqrt(np.minimum(1, _MANY_PRODUCTS / sizes))
    kept = random.random(len(forest)) < sampled * np.where(cases.bought, 1, chance)
    # Knowing how much the buyer bought leaves the trees only the question of what.
    base = (scores + np.log(sizes / chance)).astype(np.float32)
    # As in NDCG, a hit for someone who buys little is worth more.
    worth = 3 / _IDEAL_GAINS[np.minimum(sizes, 10) - 1] * np.minimum(1, 10 / sizes) ** 0.3
    weight = (importance * worth / sampled).astype(np.float32)
    rows = [np.flatnonzero(kept & (forest == number)) for number in range(len(_COLUMNS))]
    return [_Examples(cases.features[at], cases.bought[at], weight[at], base[at]) for at in rows]


def _grow(
    cuts: list[list[_Examples]], unseen: tuple[int, ...], columns: list[int], trees: tuple[int, ...]
) -> list[Forest]:
    """The forest after each stage. A stage leaves out its `unseen` first cuts, which are the latest."""

    def is_enough(skipped: int) -> bool:
        positives = sum(np.count_nonzero(part.bought) for cut in cuts[skipped:] for part in cut)
        return bool(positives >= _FEWEST_POSITIVES)

    if not is_enough(unseen[1]):  # trees that cannot be validated are not used
        return [compile_forest([])] * len(unseen)
    parts = [part for cut in cuts for part in cut]
    features, bought, weight, base = map(np.concatenate, zip(*parts, strict=True))
    first_rows = [sum(len(part.weight) for cut in cuts[:skipped] for part in cut) for skipped in unseen]
    booster, forests = Booster(features, bought, base, columns, binned_from=first_rows[1]), []
    for skipped, first_row, count, steps in zip(unseen, first_rows, trees, _STEPS, strict=True):
        if is_enough(skipped):
            booster.grow(count, steps / count, weight, first_row)
        forests.append(booster.forest)
    return forests
