"""The two layers of rules and the preference model, each as shares over the same candidates."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regulars.recommend.associations.firing import RuleBase
from regulars.recommend.associations.layers import Buyers, mine_layer, standing_lines
from regulars.recommend.histories import Days, Floats, Ints, Products, find_keys
from regulars.recommend.interface import Query, expand
from regulars.recommend.market import Market

_RULES_FROM_DAYS = 180
_FEWEST_RECENT_LINES = 20_000
_HALF_LIFE = 60
_EVENT_WEIGHTS = np.array([0.2, 0.5, 0.5])  # a view, a cart and a favourite, beside a purchase
_CART_WEIGHT = 3
_UPPER_SHARE = 0.25
_PRICE_BANDS = 5
_FROM_THE_SHELF, _PER_GROUP = 500, 5
# A buyer with this much weight in their history is half their own tastes and half the shop's.
_PRIOR = 5


class Model(NamedTuple):
    lower: RuleBase
    upper: RuleBase
    traits: Products  # (3, products): group, brand and price band, each from 1
    season: Days  # how much better a product sells now than over all time


class Parts(NamedTuple):
    """Arrays of (rows, candidates)."""

    candidates: Products
    lower: Days
    upper: Days
    preference: Days
    lower_rule: Ints
    upper_rule: Ints

    def scores(self, weight: float) -> Days:
        return weight * (self.lower + self.upper) + (1 - weight) * self.preference


def fit_model(buyers: Buyers, groups: Products, market: Market) -> Model:
    products, lately = market.products, market.now - _RULES_FROM_DAYS
    recent = sum(buyers.map(lambda histories: np.count_nonzero(standing_lines(histories, lately))))
    after = lately if recent > _FEWEST_RECENT_LINES else -np.inf
    brands = products["brand"].rank("dense").fill_null(0).to_numpy()
    bands = (products["price"].rank() * _PRICE_BANDS / products.height).ceil().fill_null(0).to_numpy()
    trend, orders = (
        market.state[name] / max(market.state[name].sum(), 1e-30) for name in ("trend", "orders")
    )
    return Model(
        RuleBase.of(
            mine_layer(buyers, np.arange(products.height, dtype=np.int32), after=after), products.height
        ),
        RuleBase.of(mine_layer(buyers, np.where(groups > 0, groups, -1), after=after), int(groups.max()) + 1),
        np.array([groups, brands, bands], np.int32),
        trend / np.maximum(orders, 1e-30),
    )


def parts_of(model: Model, query: Query, now: float) -> Parts:
    rows, shelf, groups = len(query.buyers), query.shelf, model.traits[0]
    row, order, product, units, weight = _interactions(query, now)
    by_group = np.argsort(groups[shelf.product], kind="stable")
    sorted_groups = groups[shelf.product][by_group]
    leaders = by_group[np.arange(len(by_group)) - sorted_groups.searchsorted(sorted_groups) < _PER_GROUP]
    offered = [
        shelf.product[:_FROM_THE_SHELF],
        shelf.product[leaders],
        model.lower.outcomes[query.allowed[model.lower.outcomes]],
    ]
    candidates = np.unique(np.concatenate(offered))
    # The context: what sells in this country at this time of year.
    context = np.zeros(len(groups))
    context[shelf.product] = shelf.score + 1e-9

    lower, lower_rule = _fired(model.lower, candidates, rows, row, product, units, weight)
    cells, first, at = np.unique(order * 2**32 + groups[product], return_index=True, return_inverse=True)
    group_units = np.bincount(at, units, len(cells)).astype(np.float32)
    upper, upper_rule = _fired(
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
    return Parts(
        candidates,
        (1 - _UPPER_SHARE)
        * _shares(np.sqrt(lower) * np.sqrt(model.season[candidates] * context[candidates])),
        _UPPER_SHARE * _shares(upper * within_group),
        _shares(preference) * (np.bincount(row, minlength=rows) > 0)[:, None],
        lower_rule,
        upper_rule,
    )


def _interactions(query: Query, now: float) -> tuple[Ints, Ints, Products, Floats, Days]:
    """Purchases, events and the cart, each with its row, a number for its order, its units and its weight."""
    lines, events, carts, rows = (
        query.histories.lines,
        query.histories.events,
        query.carts,
        np.arange(len(query.buyers)),
    )
    starts, line = expand(query.spans[:, 0], query.spans[:, 1])
    stands = np.isinf(lines.undone[line])
    row, line = np.repeat(rows, np.diff(starts))[stands], line[stands]
    starts, event = expand(query.spans[:, 2], query.spans[:, 3])
    others = np.concatenate([np.repeat(rows, np.diff(starts)), np.repeat(rows, np.diff(carts.starts))])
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


def _fired(
    base: RuleBase, wanted: Products, rows: int, row: Ints, thing: Products, units: Floats, weight: Days
) -> tuple[Days, Ints]:
    strength, rule = base.fire(rows, row, thing, units, weight)
    at = find_keys(base.outcomes.astype(np.int64), wanted.astype(np.int64), len(base.outcomes))
    return np.pad(strength, ((0, 0), (0, 1)))[:, at], np.pad(rule, ((0, 0), (0, 1)), constant_values=-1)[
        :, at
    ]


def _shares(values: NDArray[np.float64]) -> Days:
    return np.asarray(values / np.maximum(values.sum(axis=1, keepdims=True), 1e-300))
