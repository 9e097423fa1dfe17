"""Pareto/NBD: a customer buys at a constant rate while alive, and may drop out for good at any time.

This is the Pareto/NBD model of Schmittlein, Morrison and Colombo (1987), with the shop's mix of rates
learned on a grid by expectation-maximisation in place of two gamma distributions.
"""

from dataclasses import dataclass

import numpy as np

from regulars.customers.forecasts.features import CustomerFeatures
from regulars.customers.forecasts.purchase_days import Floats, Ints

_PURCHASE_RATE, _DROPOUT_RATE = (
    grid.ravel()
    for grid in np.meshgrid(
        [1 / 20_000, 1 / 4000, *np.geomspace(1 / 1200, 1, 18)], 1 / np.array([4000, 1000, 300, 90, 20])
    )
)
_TOTAL_RATE = _PURCHASE_RATE + _DROPOUT_RATE
_EM_ITERATIONS = 60
_PRIOR_CUSTOMERS = 3  # the weight of the prior, so that a small shop rules nothing out
_RARE_REPEATS = 1 / 300  # a day, for each customer
_BLOCK_SIZE = 2048


@dataclass(frozen=True)
class ParetoForecast:
    ordered_by: Floats  # (customers, horizons): the probability of an order by then
    expected: Floats  # (customers, horizons): the expected number of purchases


def fit_mixture(features: CustomerFeatures) -> Floats:
    """The mixture weights (grid,): the share of customers with each pair of purchase and dropout rates."""
    records, which = _distinct(features)
    likelihood, customers = np.add(*_likelihoods(records)), np.bincount(which)
    mixture = prior = _prior(features)
    for _ in range(_EM_ITERATIONS):
        # Not `@`: the threads of BLAS crawl on shared cores.
        weights = customers / np.einsum("cg,g->c", likelihood, mixture)
        mixture = mixture * np.einsum("c,cg->g", weights, likelihood) + _PRIOR_CUSTOMERS * prior
        mixture /= mixture.sum()
    return mixture


def _prior(features: CustomerFeatures) -> Floats:
    """Uniform, unless repeats are rare. Then they mostly come soon after the first order, or never.

    So few cases cannot rule out frequent buyers, or a stay far longer than the history, and the prior has to.
    """
    rate = ((features.frequency - 1).sum() + 1) / features.tenure.sum()
    rarity = np.log(_RARE_REPEATS / rate).clip(0, 1)
    by_rate = np.minimum(10 * rate / _PURCHASE_RATE, 1) ** 2
    by_stay = np.minimum(_DROPOUT_RATE * features.tenure.max(), 1)
    weights: Floats = (by_rate * by_stay) ** rarity
    return weights / float(weights.sum())


def predict_pareto(features: CustomerFeatures, mixture: Floats, horizons: Floats) -> ParetoForecast:
    if_alive = np.vstack(
        [
            _PURCHASE_RATE / rate * -np.expm1(-rate * horizons[:, None])
            for rate in (_TOTAL_RATE, _DROPOUT_RATE)
        ]
    )
    records, which = _distinct(features)
    blocks = []
    for block in np.array_split(records, len(records) // _BLOCK_SIZE + 1):
        alive, dead = _likelihoods(block)
        expected = np.einsum("cg,pg->cp", alive, if_alive * mixture)
        blocks.append(expected / np.einsum("cg,g->c", alive + dead, mixture)[:, None])
    ordered_by, expected = np.hsplit(np.concatenate(blocks), 2)
    return ParetoForecast(ordered_by.clip(1e-6, 1 - 1e-6)[which], expected[which])


def _distinct(features: CustomerFeatures) -> tuple[Ints, Ints]:
    """The distinct records (m, 3) of repeats, days from first to last purchase and recency; each one's row (n,)."""
    days = (features.tenure - features.recency, features.recency)
    columns = (features.frequency - 1, *(np.round(each).astype(np.int64) for each in days))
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
