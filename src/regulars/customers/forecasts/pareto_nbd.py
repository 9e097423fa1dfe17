"""Pareto/NBD: a customer buys at a constant rate while alive, and may drop out for good at any time.

This is the Pareto/NBD model of Schmittlein, Morrison and Colombo (1987), with the shop's mix of rates
learned on a grid by expectation-maximisation in place of two gamma distributions.
"""

from dataclasses import dataclass

import numpy as np

from regulars.customers.forecasts.features import CustomerFeatures
from regulars.customers.forecasts.purchase_days import QUARTER, YEAR, Floats, Ints

HORIZONS = np.array([0, 2, 5, 10, 20, 35, 60, QUARTER, 130, 180, 260, YEAR])

_PURCHASE_RATE, _DROPOUT_RATE = (
    grid.ravel()
    for grid in np.meshgrid(
        [1 / 20_000, 1 / 4000, *np.geomspace(1 / 1200, 1, 18)], 1 / np.array([4000, 1000, 300, 90, 20])
    )
)
_TOTAL_RATE = _PURCHASE_RATE + _DROPOUT_RATE
# For a customer who is alive: the probability of a purchase by each horizon, then the expected purchases.
_IF_ALIVE = np.column_stack(
    [
        *(_PURCHASE_RATE / _TOTAL_RATE * -np.expm1(-_TOTAL_RATE * days) for days in HORIZONS),
        *(_PURCHASE_RATE / _DROPOUT_RATE * -np.expm1(-_DROPOUT_RATE * days) for days in (QUARTER, YEAR)),
    ]
)
_EM_ITERATIONS = 60
_PRIOR_CUSTOMERS = 3  # a uniform prior over the grid, so that a small shop rules nothing out
_BLOCK_SIZE = 2048


@dataclass(frozen=True)
class ParetoForecast:
    ordered_by: Floats  # (customers, horizons): the probability of an order by then
    expected_90d: Floats  # (customers,): the expected number of purchases
    expected_365d: Floats

    def ordered_within(self, days: int) -> Floats:
        return self.ordered_by[:, HORIZONS.tolist().index(days)].clip(1e-6, 1 - 1e-6)


def fit_mixture(features: CustomerFeatures) -> Floats:
    """The mixture weights (grid,): the share of customers with each pair of purchase and dropout rates."""
    records, which = _distinct(features)
    likelihood, customers = np.add(*_likelihoods(records)), np.bincount(which)
    mixture = np.full(len(_PURCHASE_RATE), 1 / len(_PURCHASE_RATE))
    for _ in range(_EM_ITERATIONS):
        # Not `@`: the threads of BLAS crawl on shared cores.
        weights = customers / np.einsum("cg,g->c", likelihood, mixture)
        mixture = mixture * np.einsum("c,cg->g", weights, likelihood) + _PRIOR_CUSTOMERS / len(mixture)
        mixture /= mixture.sum()
    return mixture


def predict_pareto(features: CustomerFeatures, mixture: Floats) -> ParetoForecast:
    records, which = _distinct(features)
    blocks = []
    for block in np.array_split(records, len(records) // _BLOCK_SIZE + 1):
        alive, dead = _likelihoods(block)
        expected = np.einsum("cg,pg->cp", alive, np.ascontiguousarray(_IF_ALIVE.T * mixture))
        blocks.append(expected / np.einsum("cg,g->c", alive + dead, mixture)[:, None])
    table = np.concatenate(blocks)[which]
    return ParetoForecast(table[:, :-2], table[:, -2], table[:, -1])


def _distinct(features: CustomerFeatures) -> tuple[Ints, Ints]:
    """The distinct records (m, 3) of repeats, days from first to last purchase and recency; each one's row (n,)."""
    columns = (features.frequency - 1, features.tenure - features.recency, features.recency)
    keys = columns[0] << 40 | columns[1] << 20 | columns[2]
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    return np.column_stack(columns)[first], which


def _likelihoods(records: Ints) -> tuple[Floats, Floats]:
    """Unnormalised likelihoods (records, grid) of each record, with the customer alive and dropped out."""
    repeats, span, recency = records.T[:, :, None]
    logs = repeats * np.log(_PURCHASE_RATE) - span * _TOTAL_RATE
    until_last = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -200))
    quiet = np.exp(np.maximum(-recency * _TOTAL_RATE, -200))
    return until_last * quiet, until_last * (1 - quiet) * (_DROPOUT_RATE / _TOTAL_RATE)
