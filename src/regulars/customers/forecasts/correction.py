"""Learns from earlier cuts where the purchase-rate model errs: by a shift, and by trees where cases suffice."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from regulars.customers.forecasts.ledger import Floats, Ints

if TYPE_CHECKING:
    from lightgbm import Booster

_FEWEST_FOR_TREES = 100  # customers with the rarer outcome
_IMAGINED_CASES = 10  # that were forecast exactly, so that a few real ones shift little
_TREES = 30
_PARAMETERS = {
    "num_leaves": 8,
    "learning_rate": 0.08,
    "min_data_in_leaf": 100,
    "lambda_l2": 20,
    "feature_fraction": 0.6,
    "extra_trees": True,
    "tweedie_variance_power": 1.2,
    "max_bin": 63,
    "bin_construct_sample_cnt": 10_000,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,  # OpenMP crawls when the cores are shared
    "verbosity": -1,
}


@dataclass(frozen=True)
class Cases:
    """A row for each customer at each training cut."""

    customer: Ints
    features: Floats
    weights: Floats


@dataclass(frozen=True)
class Correction:
    """What to add to the log-odds of an order, or to the logarithm of spend."""

    shift: float = 0
    trees: "Booster | None" = None

    def __call__(self, features: Floats) -> Floats:
        if self.trees is None:
            return np.full(len(features), self.shift)
        return np.asarray(self.trees.predict(features, raw_score=True, num_threads=1), np.float64) + self.shift


def chance(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-log_odds)), np.float64)


def correct_odds(cases: Cases, log_odds: Floats, ordered: Floats) -> Correction:
    def shift(scores: Floats) -> float:
        found = 0.0
        for _ in range(8):  # Newton's method
            expected = chance(scores + found)
            slope = (cases.weights * (ordered - expected)).sum() - _IMAGINED_CASES * found
            curvature = (cases.weights * expected * (1 - expected)).sum() + _IMAGINED_CASES
            found += np.clip(slope / curvature, -1, 1)
        return found

    trees = None
    if _are_many(cases.customer[ordered > 0]) and _are_many(cases.customer[ordered == 0]):
        trees = _grow("binary", cases, log_odds + shift(log_odds), ordered)
    return Correction(shift(log_odds + Correction(0, trees)(cases.features)), trees)


def correct_spend(cases: Cases, log_spend: Floats, spent: Floats) -> Correction:
    if not spent.any():
        return Correction()
    typical = spent[spent > 0].mean()  # as the unit, so that the currency does not matter
    spent, log_spend = spent / typical, log_spend - np.log(typical)

    def shift(scores: Floats) -> float:
        actual, expected = (
            (cases.weights * sums).sum() + _IMAGINED_CASES for sums in (spent, np.exp(scores))
        )
        return float(np.log(actual / expected))

    trees = None
    if _are_many(cases.customer[spent > 0]):
        trees = _grow("tweedie", cases, log_spend + shift(log_spend), spent)
    return Correction(shift(log_spend + Correction(0, trees)(cases.features)), trees)


def _are_many(customers: Ints) -> bool:
    return len(np.unique(customers)) >= _FEWEST_FOR_TREES


def _grow(objective: str, cases: Cases, base: Floats, labels: Floats) -> "Booster":
    import lightgbm

    data = lightgbm.Dataset(cases.features, labels, weight=cases.weights, init_score=base)
    return lightgbm.train({**_PARAMETERS, "objective": objective}, data, _TREES)
