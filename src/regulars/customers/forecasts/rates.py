"""Customers buy at a steady rate until they leave for good, which they may do at any time.

This is the Pareto/NBD model of Schmittlein, Morrison and Colombo (1987), with the shop's mix of rates
learned on a grid by expectation-maximisation in place of two gamma distributions.
"""

from dataclasses import dataclass

import numpy as np

from regulars.customers.forecasts.habits import Habits
from regulars.customers.forecasts.purchase_days import Floats, Ints

QUARTER, YEAR = 90, 365
WAITS = np.array([0, 2, 5, 10, 20, 35, 60, QUARTER, 130, 180, 260, YEAR])

_BUYING, _LEAVING = (
    grid.ravel()
    for grid in np.meshgrid(
        [1 / 20_000, 1 / 4000, *np.geomspace(1 / 1200, 1, 18)], 1 / np.array([4000, 1000, 300, 90, 20])
    )
)
_EITHER = _BUYING + _LEAVING
# For a customer who is still there: the chance of a visit within each wait, then the visits to expect.
_PROSPECTS = np.column_stack(
    [
        *(_BUYING / _EITHER * -np.expm1(-_EITHER * days) for days in WAITS),
        *(_BUYING / _LEAVING * -np.expm1(-_LEAVING * days) for days in (QUARTER, YEAR)),
    ]
)
_ROUNDS = 60
_IMAGINED_CUSTOMERS = 3  # spread over the grid, so that a small shop rules nothing out
_BLOCK = 2048


@dataclass(frozen=True)
class Prospects:
    ordered_by: Floats  # (customers, WAITS)
    quarter_visits: Floats
    year_visits: Floats

    def ordered_within(self, days: int) -> Floats:
        return self.ordered_by[:, WAITS.tolist().index(days)].clip(1e-6, 1 - 1e-6)


def fit_mix(habits: Habits) -> Floats:
    """The share of customers at each point of the grid."""
    records, which = _distinct(habits)
    likelihood, customers = np.add(*_likelihoods(records)), np.bincount(which)
    mix = np.full(len(_BUYING), 1 / len(_BUYING))
    for _ in range(_ROUNDS):
        # Not `@`: the threads of BLAS crawl on shared cores.
        weights = customers / np.einsum("cg,g->c", likelihood, mix)
        mix = mix * np.einsum("c,cg->g", weights, likelihood) + _IMAGINED_CUSTOMERS / len(mix)
        mix /= mix.sum()
    return mix


def prospects(habits: Habits, mix: Floats) -> Prospects:
    records, which = _distinct(habits)
    blocks = []
    for block in np.array_split(records, len(records) // _BLOCK + 1):
        present, gone = _likelihoods(block)
        expected = np.einsum("cg,pg->cp", present, np.ascontiguousarray(_PROSPECTS.T * mix))
        blocks.append(expected / np.einsum("cg,g->c", present + gone, mix)[:, None])
    table = np.concatenate(blocks)[which]
    return Prospects(table[:, :-2], table[:, -2], table[:, -1])


def _distinct(habits: Habits) -> tuple[Ints, Ints]:
    """Many customers have the same record, which is then worked out once."""
    columns = (habits.visits - 1, habits.tenure - habits.silence, habits.silence)
    keys = columns[0] << 40 | columns[1] << 20 | columns[2]
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    return np.column_stack(columns)[first], which


def _likelihoods(records: Ints) -> tuple[Floats, Floats]:
    """Of each record at each point of the grid, up to a factor: with the customer still there, and gone."""
    repeats, span, silence = records.T[:, :, None]
    logs = repeats * np.log(_BUYING) - span * _EITHER
    until_last = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -200))
    quiet = np.exp(np.maximum(-silence * _EITHER, -200))
    return until_last * quiet, until_last * (1 - quiet) * (_LEAVING / _EITHER)
