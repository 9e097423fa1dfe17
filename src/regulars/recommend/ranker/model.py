"""The re-ranker: turns candidates' features into scores."""

from typing import NamedTuple

import numpy as np

from regulars.jit import kernel, subkernel
from regulars.recommend.arrays import Doubles, Floats, Ints
from regulars.recommend.interface import AGAIN
from regulars.recommend.ranker.columns import FEATURES
from regulars.recommend.ranker.forest import Forest, add_predictions
from regulars.recommend.ranker.profile import Catalogue
from regulars.recommend.ranker.signals import Signals
from regulars.recommend.repeats.rates import SAME_VISIT

# The ways of ordering candidates that model selection chooses among.
POLICIES = ("ranker", "blend", "mix", "trending", "most-bought")
RANKER, BLEND, MIX, TRENDING, MOST_BOUGHT = range(len(POLICIES))
_TREE_WEIGHTS = np.array([1, 0.5, 0], np.float32)  # in the trees, under the first three
# Four weeks' share of lines that are halved every 60 days.
_LINES_TO_COME = 28 * np.log(2) / 60
# Where people do not rebuy a product, its owners' share of it is cut to a thousandth.
_NOT_REBOUGHT = np.log(1e-3)

_BASE_SCORE, _ORDERS, _DAYS_SINCE, _TREND, _CART_SIZE, _ACTIVITY = (
    FEATURES.index(name) for name in ("BASE_SCORE", "ORDERS", "DAYS_SINCE", "TREND", "CART_SIZE", "ACTIVITY")
)
_REBUY_RATE, _OWN_GAP, _SAVED = (FEATURES.index(name) for name in ("REBUY_RATE", "OWN_GAP", "SAVED"))


class Forests(NamedTuple):
    new: Forest
    again: Forest
    basket: Forest


class Ranker(NamedTuple):
    signals: Signals
    catalogue: Catalogue
    forests: Forests
    selection: Doubles  # (tasks, 2 + policies); see `select_policies`


class EarlierModel(NamedTuple):
    """The trees and their selection, as they stood before they saw any purchase after the moment `day`."""

    day: float
    forests: Forests
    selection: Doubles


@kernel
def forest_of_rows(features: Floats) -> Ints:
    """For each candidate, the position in `Forests` of the forest that scores it."""
    which = np.empty(len(features), np.int64)
    for row in range(len(features)):
        which[row] = 2 if features[row, _CART_SIZE] else int(features[row, _ORDERS] > 0)
    return which


@kernel
def corrections(forests: Forests, features: Floats) -> Floats:
    """For each candidate, what the trees add to its base score, in log-odds."""
    totals, which = np.zeros(len(features), np.float32), forest_of_rows(features)
    rows = np.empty(len(features), np.int64)
    for number in range(len(forests)):
        size = 0
        for row in range(len(features)):
            rows[size] = row
            size += which[row] == number
        if size:
            add_predictions(forests[number], features, rows[:size], totals)
    return totals


@kernel
def log_shares(goal: int, policy: int, cart_policy: int, features: Floats, corrected: Floats) -> Floats:
    """The logarithm of each candidate's expected share of what the buyer buys next."""
    shares = np.empty(len(features), np.float32)
    for row in range(len(features)):
        chosen, orders = cart_policy if features[row, _CART_SIZE] else policy, features[row, _ORDERS]
        has_no_use = goal != AGAIN and orders > 0 and _is_bought_once(features[row])
        if chosen <= MIX:
            shares[row] = features[row, _BASE_SCORE] + _TREE_WEIGHTS[chosen] * corrected[row]
        elif chosen == MOST_BOUGHT and orders and not has_no_use:
            shares[row] = -1 / (orders + 0.9 / (1 + features[row, _DAYS_SINCE] / 30))
        else:
            shares[row] = np.log(features[row, _TREND] + 1e-9) - (chosen == MOST_BOUGHT)
        shares[row] += has_no_use * _NOT_REBOUGHT
    return shares


@subkernel
def _is_bought_once(candidate: Floats) -> bool:
    """Whether people do not rebuy the product, and this buyer has neither done so nor saved it again."""
    shows_interest = candidate[_OWN_GAP] >= SAME_VISIT or candidate[_SAVED] > 0
    return bool(candidate[_REBUY_RATE] == 0 and not shows_interest)


@kernel
def score_candidates(forests: Forests, goal: int, policy: int, cart_policy: int, features: Floats) -> Floats:
    """A score from 0 to 1 for each candidate. Scaled by the buyer's activity, scores compare between buyers."""
    scores = log_shares(goal, policy, cart_policy, features, corrections(forests, features))
    for row in range(len(features)):
        expected = 1.0 if features[row, _CART_SIZE] else features[row, _ACTIVITY] * _LINES_TO_COME + 0.05
        odds = np.exp(scores[row]) * expected
        scores[row] = odds / (1 + odds)
    return scores
