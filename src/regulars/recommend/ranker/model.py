"""Scores described candidates."""

from typing import NamedTuple

import numpy as np

from regulars.recommend.histories import Days, Floats, Ints
from regulars.recommend.ranker.columns import FEATURES
from regulars.recommend.ranker.forest import Forest, add_predictions
from regulars.recommend.ranker.profile import Catalogue
from regulars.recommend.ranker.signals import Signals

# The ways of ordering candidates that the guard chooses among.
POLICIES = ("ranker", "blend", "mix", "trending", "most-bought")
RANKER, BLEND, MIX, TRENDING, MOST_BOUGHT = range(len(POLICIES))
_TRUST = np.array([1, 0.5, 0], np.float32)  # in the trees, under the first three

_GUESS, _ORDERS, _DAYS_SINCE, _TREND, _CART_SIZE = (
    FEATURES.index(name) for name in ("GUESS", "ORDERS", "DAYS_SINCE", "TREND", "CART_SIZE")
)


class Forests(NamedTuple):
    new: Forest
    again: Forest
    basket: Forest


class Ranker(NamedTuple):
    signals: Signals
    catalogue: Catalogue
    forests: Forests
    verdicts: Days  # of `guard.judge`


def forest_of_rows(features: Floats) -> Ints:
    return np.where(features[:, _CART_SIZE], 2, features[:, _ORDERS] > 0)


def corrections(forests: Forests, features: Floats) -> Floats:
    totals, which = np.zeros(len(features), np.float32), forest_of_rows(features)
    for number, forest in enumerate(forests):
        rows = (which == number).nonzero()[0]
        if len(rows):
            add_predictions(forest, features, rows, totals)
    return totals


def log_shares(policy: int, features: Floats, corrected: Floats) -> Floats:
    """The logarithm of each candidate's expected share of what the buyer buys next."""
    if policy <= MIX:
        return np.asarray(features[:, _GUESS] + _TRUST[policy] * corrected)
    trend: Floats = np.log(features[:, _TREND] + np.float32(1e-9))
    if policy == TRENDING:
        return trend
    habit = features[:, _ORDERS] + 0.9 / (1 + features[:, _DAYS_SINCE] / 30)
    return np.where(features[:, _ORDERS] > 0, -1 / habit, trend - 1).astype(np.float32)
