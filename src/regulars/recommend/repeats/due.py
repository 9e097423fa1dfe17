"""Due dates, and how likely each is to be kept. Only product-side figures are stored, so any history will do."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regulars.recommend.arrays import Doubles, Ints, Products
from regulars.recommend.histories import Histories, earlier_than, find_keys
from regulars.recommend.popularity import ProductStats
from regulars.recommend.repeats.cycles import Cycles, NextPurchases, fit_cycles
from regulars.recommend.repeats.purchases import Purchases
from regulars.recommend.repeats.rates import SAME_VISIT
from regulars.threads import in_threads

# `chance` is that of a purchase within so many days from now, or by a week after the due date if that is later.
HORIZON, _GRACE = 14, 7
_LEAST_CHANCE = 0.25  # times the share of customers who ever come back
_CUTS = (21, 49)  # days back; each leaves time for a due date and its grace
_LINES_TO_CORRECT_BY = 1_000_000  # a larger shop's examples come from some of its customers
_PENALTY = 20
_FEATURES = 12


class DueModel(NamedTuple):
    cycles: Cycles
    weights: Doubles  # of a logistic regression that corrects the cycles' chances
    least_chance: float


class Due(NamedTuple):
    """Products that buyers are expected to buy again. Each field has the shape (items,)."""

    row: Ints
    product: Products
    last_day: Doubles
    quantity: Doubles
    due_day: Doubles
    chance: Doubles


def fit_due_model(histories: Histories, stats: ProductStats) -> DueModel:
    cycles = fit_cycles(histories, stats)
    if not cycles.is_consumable.any():
        return DueModel(cycles, np.zeros(_FEATURES), 0)
    cuts = in_threads(lambda back: _examples(histories, replace(stats, now=stats.now - back)), _CUTS)
    features, labels = map(np.concatenate, zip(*cuts, strict=True))
    start, stop = histories.spans[: len(histories.keys), :2].T
    stayed = histories.lines.day[stop[stop > start] - 1] - histories.lines.day[start[stop > start]]
    least_chance = _LEAST_CHANCE * float(np.mean(stayed >= SAME_VISIT))
    return DueModel(cycles, _fit_logistic(features, labels), least_chance)


def falling_due(model: DueModel, histories: Histories, buyers: Ints, now: float, until: float) -> Due:
    """What these buyers are due to buy by the day `until`, unless they have probably stopped."""
    due, features = _candidates(model.cycles, histories, buyers, now, until)
    due = due._replace(chance=_corrected(features, model.weights))
    return Due._make(column[due.chance >= model.least_chance] for column in due)


def _candidates(
    cycles: Cycles, histories: Histories, buyers: Ints, now: float, until: float
) -> tuple[Due, Doubles]:
    """What is due and not long overdue, and its features. The first is the log-odds of the cycles' chance."""
    purchases = Purchases.of(histories, buyers, cycles.is_consumable)
    expected, last = NextPurchases.after(purchases, cycles), purchases.is_last
    row, product, day = purchases.row[last], purchases.product[last], purchases.day[last]
    cycle, age = np.exp(expected.centre), np.maximum(now - purchases.day, 0)
    waited = age[last]
    chance = expected.chance(waited, np.maximum(waited + HORIZON, cycle + _GRACE)).clip(1e-4, 1 - 1e-4)
    away = np.maximum(now - histories.lines.day[histories.spans[buyers[row], 1] - 1], 0)
    # Recent purchases, with several half-lives.
    of_the_product = [np.bincount(purchases.pair, np.exp2(-age / days)) for days in (14, 45, 180)]
    of_the_buyer = [np.bincount(purchases.row, np.exp2(-age / days))[row] for days in (14, 90)]
    columns = [
        np.log(chance / (1 - chance)),
        np.ones(len(row)),
        purchases.earlier[last] == 0,
        np.maximum(waited - cycle, 0) / (cycle * expected.spread + HORIZON),
        expected.centre,
        cycles.first_rate[product],
        *map(np.log1p, (away, *of_the_product, *of_the_buyer)),
    ]
    at = np.flatnonzero((day + cycle <= until) & (waited <= 2 * cycle + HORIZON))
    due = Due(row, product, day, purchases.quantity[last], day + cycle, chance)
    return Due._make(column[at] for column in due), np.column_stack([column[at] for column in columns])


def _examples(histories: Histories, then: ProductStats) -> tuple[Doubles, Doubles]:
    """The features of what was due on an earlier day, and whether it was bought in time."""
    earlier = earlier_than(histories, then.now)
    buyers = np.arange(0, len(histories.keys), 1 + len(histories.lines.day) // _LINES_TO_CORRECT_BY)
    cycles = fit_cycles(earlier, then)
    due, features = _candidates(cycles, earlier, buyers, then.now, then.now + HORIZON)
    later, products = np.flatnonzero(histories.lines.day >= then.now), len(cycles.level)
    pairs, first = np.unique(
        histories.buyer_of_lines()[later] * products + histories.lines.product[later], return_index=True
    )
    at = find_keys(pairs, buyers[due.row] * products + due.product, -1)
    bought_on = np.append(histories.lines.day[later[first]], np.inf)[at]
    return features, (bought_on <= np.maximum(then.now + HORIZON, due.due_day + _GRACE)).astype(np.float64)


def _fit_logistic(features: Doubles, labels: Doubles) -> Doubles:
    """Ridge weights by Newton's method. With few examples they stay near zero, and correct nothing."""
    weights, penalty = np.zeros(_FEATURES), _PENALTY * np.eye(_FEATURES)
    for _ in range(25):
        chance = _corrected(features, weights)
        # The floor keeps a step from overshooting where the chances start out extreme.
        curvature = (features.T * np.maximum(chance * (1 - chance), 0.05)) @ features + penalty
        step = np.linalg.solve(curvature, features.T @ (labels - chance) - penalty @ weights)
        weights += step
        if np.abs(step).max() < 1e-3:
            break
    return weights


def _corrected(features: Doubles, weights: Doubles) -> Doubles:
    return np.asarray(0.5 + 0.5 * np.tanh((features[:, 0] + features @ weights) / 2))
