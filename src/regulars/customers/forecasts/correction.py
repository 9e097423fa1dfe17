"""Corrects the Pareto/NBD forecasts by their past errors: an offset, plus boosted trees if data allows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regulars.customers.forecasts.purchase_days import Floats, Ints
from regulars.customers.forecasts.trees import LEAVES, NO_TREES, Trees
from regulars.native import load_lightgbm

_MIN_FOR_TREES = 50  # customers with the rarer outcome
_PRIOR_CASES = 10  # pseudo-observations without error, which regularise small samples
_TREES = 30
_PARAMETERS = {
    "num_leaves": LEAVES,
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
class TrainingSet:
    """One row for each customer at each training cutoff. `features` has shape (rows, features)."""

    customer: Ints
    features: Floats
    linear: int  # how many of the first features enter the linear model


class Correction(NamedTuple):
    """An additive correction to the log-odds of an order, or to log spend."""

    shift: float = 0
    trees: Trees = NO_TREES
    slopes: Floats = np.zeros(0)  # of the first features

    def __call__(self, features: Floats) -> Floats:
        scores: Floats = np.einsum("cf,f->c", features[:, : len(self.slopes)], self.slopes) + self.shift
        return scores + self.trees.predict(features)


def sigmoid(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-log_odds)), np.float64)


def fit_odds(cases: TrainingSet, log_odds: Floats, ordered: Floats) -> Correction:
    buyers, others = cases.customer[ordered > 0], cases.customer[ordered == 0]
    if not (_enough_for_trees(buyers) and _enough_for_trees(others)):
        return _fit_logistic(cases, 0, log_odds, ordered)
    line = _fit_logistic(cases, cases.linear, log_odds, ordered)
    return line._replace(trees=_fit_trees("binary", cases, log_odds + line(cases.features), ordered))


def _fit_logistic(cases: TrainingSet, columns: int, log_odds: Floats, ordered: Floats) -> Correction:
    """Ridge logistic regression on the first `columns` features, offset by `log_odds`, by Newton's method."""
    centre = cases.features[:, :columns].mean(axis=0)
    design = np.vstack([np.ones(len(ordered)), (cases.features[:, :columns] - centre).T])
    found, penalty = np.zeros(columns + 1), _PRIOR_CASES * np.eye(columns + 1)
    for _ in range(10):
        expected = sigmoid(log_odds + np.einsum("fc,f->c", design, found))
        slope = np.einsum("fc,c->f", design, ordered - expected) - _PRIOR_CASES * found
        curvature = np.einsum("fc,gc->fg", design * expected * (1 - expected), design)
        step = np.linalg.solve(curvature + penalty, slope)
        found += step / max(1, np.abs(step).max())
    return Correction(float(found[0] - found[1:] @ centre), slopes=found[1:])


def fit_spend(cases: TrainingSet, log_spend: Floats, spent: Floats) -> Correction:
    if not spent.any():
        return Correction()
    typical = spent[spent > 0].mean()  # as the unit, so that the currency does not matter
    spent, log_spend = spent / typical, log_spend - np.log(typical)

    def shift(scores: Floats) -> float:
        actual, expected = (sums.sum() + _PRIOR_CASES for sums in (spent, np.exp(scores)))
        return float(np.log(actual / expected))

    trees = NO_TREES
    if _enough_for_trees(cases.customer[spent > 0]):
        trees = _fit_trees("tweedie", cases, log_spend + shift(log_spend), spent)
    return Correction(shift(log_spend + Correction(0, trees)(cases.features)), trees)


def _enough_for_trees(customers: Ints) -> bool:
    return len(np.unique(customers)) >= _MIN_FOR_TREES


def _fit_trees(objective: str, cases: TrainingSet, base: Floats, labels: Floats) -> Trees:
    lightgbm = load_lightgbm()
    data = lightgbm.Dataset(cases.features, labels, init_score=base)
    booster = lightgbm.train({**_PARAMETERS, "objective": objective}, data, _TREES)
    return Trees.of([tree["tree_structure"] for tree in booster.dump_model()["tree_info"]])
