"""The two layers of rules and the preference model, each as shares over the same candidates.

A rule fires by its confidence and its degree of match, and fades with the age of the purchase. A rule between
categories passes its weight to what sells in the category. Preference is affinity for category, brand and
price band, applied to what sells now in the country.

The paper gives no formulas for preference or for the combination, so these are ours, as is weighting an
outcome by how well it sells now.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regulars.recommend.arrays import Doubles, Floats, Ints, Products, expand
from regulars.recommend.associations.inference import RuleBase
from regulars.recommend.associations.layers import BuyerShards, kept_lines, mine_layer
from regulars.recommend.histories import find_keys
from regulars.recommend.interface import Batch, Query
from regulars.recommend.popularity import ProductStats

_RULES_FROM_DAYS = 180
_FEWEST_RECENT_LINES = 20_000
_HALF_LIFE = 60
_EVENT_WEIGHTS = np.array([0.2, 0.5, 0.5])  # a view, a cart and a favourite, beside a purchase
_CART_WEIGHT = 3
_UPPER_SHARE = 0.25
_PRICE_BANDS = 5
_FROM_THE_FALLBACK, _PER_GROUP = 500, 5
# A buyer with this much weight in their history has preferences that are half their own, half the shop's.
_PRIOR = 5


class Model(NamedTuple):
    lower: RuleBase
    upper: RuleBase
    traits: Products  # (3, products): group, brand and price band, each from 1
    season: Doubles  # how much better a product sells now than over all time


class Components(NamedTuple):
    """The candidates, and (rows, candidates) arrays: each component's scores, and each layer's strongest rule."""

    candidates: Products
    lower: Doubles
    upper: Doubles
    preference: Doubles
    lower_rule: Ints
    upper_rule: Ints

    def scores(self, weight: float) -> Doubles:
        return weight * (self.lower + self.upper) + (1 - weight) * self.preference


def fit_model(buyers: BuyerShards, groups: Products, stats: ProductStats) -> Model:
    products, lately = stats.products, stats.now - _RULES_FROM_DAYS
    recent = sum(buyers.map(lambda histories: np.count_nonzero(kept_lines(histories, lately))))
    after = lately if recent > _FEWEST_RECENT_LINES else -np.inf
    brands = products["brand"].rank("dense").fill_null(0).to_numpy()
    bands = (products["price"].rank() * _PRICE_BANDS / products.height).ceil().fill_null(0).to_numpy()
    trend, orders = (stats.state[name] / max(stats.state[name].sum(), 1e-30) for name in ("trend", "orders"))
    lower = mine_layer(buyers, np.arange(products.height, dtype=np.int32), after=after)
    upper = mine_layer(buyers, np.where(groups > 0, groups, -1), after=after)
    return Model(
        RuleBase.of(lower, products.height),
        RuleBase.of(upper, int(groups.max()) + 1),
        np.array([groups, brands, bands], np.int32),
        trend / np.maximum(orders, 1e-30),
    )


def score_components(model: Model, query: Query, now: float) -> Components:
    rows, fallback, groups = len(query.buyers), query.fallback, model.traits[0]
    row, order, product, units, weight = _interactions(query.batch, now)
    by_group = np.argsort(groups[fallback.product], kind="stable")
    sorted_groups = groups[fallback.product][by_group]
    leaders = by_group[np.arange(len(by_group)) - sorted_groups.searchsorted(sorted_groups) < _PER_GROUP]
    popular, outcomes = fallback.product[:_FROM_THE_FALLBACK], model.lower.outcomes
    candidates = np.unique(
        np.concatenate([popular, fallback.product[leaders], outcomes[query.allowed[outcomes]]])
    )
    # The context: what sells in this country at this time of year.
    context = np.zeros(len(groups))
    context[fallback.product] = fallback.score + 1e-9

    lower, lower_rule = _inferred(model.lower, candidates, rows, row, product, units, weight)
    cells, first, at = np.unique(order * 2**32 + groups[product], return_index=True, return_inverse=True)
    group_units = np.bincount(at, units, len(cells)).astype(np.float32)
    upper, upper_rule = _inferred(
        model.upper, groups[candidates], rows, row[first], groups[product][first], group_units, weight[first]
    )
    within_group = context[candidates] / np.bincount(groups, context)[groups[candidates]]

    preference = np.tile(context[candidates], (rows, 1))
    for trait in model.traits:
        usual = np.bincount(trait, context) / max(context.sum(), 1e-30)
        size = len(usual)
        own = np.bincount(row * size + trait[product], weight, rows * size).reshape(rows, size)
        wanted = trait[candidates]
        lift = (own[:, wanted] / usual[wanted] + _PRIOR) / (own.sum(axis=1, keepdims=True) + _PRIOR)
        preference *= np.sqrt(lift)
    return Components(
        candidates,
        (1 - _UPPER_SHARE)
        * _shares(np.sqrt(lower) * np.sqrt(model.season[candidates] * context[candidates])),
        _UPPER_SHARE * _shares(upper * within_group),
        _shares(preference) * (np.bincount(row, minlength=rows) > 0)[:, None],
        lower_rule,
        upper_rule,
    )


def _interactions(batch: Batch, now: float) -> tuple[Ints, Ints, Products, Floats, Doubles]:
    """Purchases, events and the cart, each with its row, a number for its order, its units and its weight."""
    lines, events, spans, carts = batch
    row, line = batch.kept_lines()
    starts, event = expand(spans[:, 2], spans[:, 3])
    others = np.concatenate([np.repeat(np.arange(len(spans)), np.diff(starts)), carts.entry_rows()])
    orders = np.cumsum((np.diff(row, prepend=-1) != 0) | (np.diff(lines.order[line], prepend=-1) != 0))
    ages = (np.maximum(now - day, 0) for day in (lines.day[line], events.day[event]))
    bought, seen = (0.5 ** (age / _HALF_LIFE) for age in ages)
    return (
        np.concatenate([row, others]),
        np.concatenate([orders, len(line) + 1 + np.arange(len(others))]),
        np.concatenate([lines.product[line], events.product[event], carts.product]),
        np.concatenate([lines.quantity[line], np.full(len(others), np.nan, np.float32)]),
        np.concatenate([bought, seen * _EVENT_WEIGHTS[events.kind[event]], carts.value * _CART_WEIGHT]),
    )


def _inferred(
    base: RuleBase, wanted: Products, rows: int, row: Ints, thing: Products, units: Floats, weight: Doubles
) -> tuple[Doubles, Ints]:
    strength, rule = base.infer(rows, row, thing, units, weight)
    at = find_keys(base.outcomes.astype(np.int64), wanted.astype(np.int64), len(base.outcomes))
    padding = (0, 0), (0, 1)
    return np.pad(strength, padding)[:, at], np.pad(rule, padding, constant_values=-1)[:, at]


def _shares(values: NDArray[np.float64]) -> Doubles:
    return np.asarray(values / np.maximum(values.sum(axis=1, keepdims=True), 1e-300))
