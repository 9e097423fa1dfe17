"""Scores trails, blends the scores with those from a cart and purchases, and gives the reasons."""

from typing import NamedTuple

import numpy as np

from regulars.jit import kernel
from regulars.recommend.arrays import CsrRows, Doubles, Floats, Ints, Products
from regulars.recommend.interface import Query, Scores
from regulars.recommend.ranker.forest import Forest, add_predictions
from regulars.recommend.sessions.features import (
    FROM_TRAIL,
    POPULAR,
    TRAITS_AT,
    Feature,
    share_without_visits,
    trail_features,
)
from regulars.recommend.sessions.graph import Graph, Link, Trait

# The ways of ordering a trail's candidates that model selection chooses among.
RANKER, MIX, WITHOUT_VISITS, MOST_VIEWED = POLICIES = range(4)
# The trail's part of a list, beside earlier purchases and beside a cart.
_BESIDE_PURCHASES, _BESIDE_A_CART = 0.7, 0.5
# The first column of a blend's evidence is an entry of `Graph.links`, or one of these.
_INDIRECT, _VIEWED, _POPULAR, NOT_THE_TRAIL = -1, -2, -3, -4
_TWO_STEPS, _THREE_STEPS = FROM_TRAIL + Link.TWO_STEPS, FROM_TRAIL + Link.THREE_STEPS
_REASONS = {
    Link.NEXT: ("a visitor went on to it from ", "visitors often go on to it from "),
    Link.TOGETHER: ("has been in one visit with ", "often in the same visit as "),
    Link.BOUGHT_WITH: ("has been bought with ", "often bought with "),
    Link.ALIKE: ("similar to ", "similar to "),
}
_OTHER_REASONS = {_INDIRECT: "close to the viewed products in other visits", _VIEWED: "viewed before"}


class TrailModel(NamedTuple):
    graph: Graph
    forest: Forest
    selection: Doubles  # the policy chosen, the visits, the test cases, and each policy's mean NDCG@10


def blend(
    model: TrailModel, query: Query, trails: CsrRows, purchases: Scores, columns: Ints, trust: float
) -> Scores:
    """Rows without a trail keep their scores. The evidence is the trail's, then those `columns` of the others'.

    `trust`, up to 1, scales what the orders say about a cart.
    """
    popular = query.fallback.product[:POPULAR]
    starts, product, features, entries = trail_features(trails, query.allowed, popular, model.graph)
    shares = trail_shares(model.forest, int(model.selection[0]), starts, features)
    own, carts = CsrRows(starts, product, shares), query.batch.carts.starts
    blended = _blended(own, features, entries, *purchases, columns, carts, trust, len(query.allowed))
    return Scores(CsrRows(*blended[:3]), blended[3])


def trail_reasons(graph: Graph, evidence: Ints, names: list[str]) -> list[str | None]:
    """For the first column of `blend`'s evidence. None where the trail did not lead to the product."""
    if not len(graph.often):
        return [_OTHER_REASONS.get(code) for code in evidence.tolist()]
    links, sources = np.divmod(graph.links.starts.searchsorted(evidence, "right") - 1, len(names))
    often = graph.often.take(evidence, mode="clip")
    found = zip(evidence.tolist(), links.tolist(), sources.tolist(), often.tolist(), strict=True)
    return [
        _OTHER_REASONS.get(code) if code < 0 else _REASONS[link][is_often] + names[source]
        for code, link, source, is_often in found
    ]


@kernel
def trail_shares(forest: Forest, policy: int, starts: Ints, features: Floats) -> Floats:
    """Each candidate's expected share of the next views. A row's shares sum to 1."""
    shares = np.zeros(len(features), np.float32)
    if policy == RANKER:
        add_predictions(forest, features, np.arange(len(features)), shares)
    for row in range(len(starts) - 1):
        total = np.float32(0)
        for at in range(starts[row], starts[row + 1]):
            if policy <= MIX:
                shares[at] = np.exp(shares[at] + features[at, Feature.MIX])
            elif policy == WITHOUT_VISITS:
                shares[at] = share_without_visits(features[at]) + 1e-9
            else:
                shares[at] = features[at, TRAITS_AT + Trait.SHARE_SLOW] + 1e-9
            total += shares[at]
        for at in range(starts[row], starts[row + 1]):
            shares[at] /= total
    return shares


@kernel
def _blended(
    own: CsrRows,
    features: Floats,
    entries: Ints,
    others: CsrRows,
    other_features: Floats,
    columns: Ints,
    cart_starts: Ints,
    trust: float,
    products: int,
) -> tuple[Ints, Products, Floats, Doubles]:
    most = len(own.value) + len(others.value)
    starts, evidence = np.zeros(len(own.starts), np.int64), np.zeros((most, 1 + len(columns)))
    product, value = np.empty(most, np.int32), np.empty(most, np.float32)
    place = np.zeros(products if len(others.value) else 0, np.int32)
    size = 0
    for row in range(len(starts) - 1):
        total = 0.0
        for entry in range(others.starts[row], others.starts[row + 1]):
            total += others.value[entry]
        part = (
            1 - trust * (1 - _BESIDE_A_CART) if cart_starts[row + 1] > cart_starts[row] else _BESIDE_PURCHASES
        )
        factor = (1 - part) / total if own.starts[row + 1] > own.starts[row] else 1.0
        for entry in range(others.starts[row], others.starts[row + 1]):
            product[size], value[size] = others.product[entry], factor * others.value[entry]
            evidence[size, 0] = NOT_THE_TRAIL
            for column in range(len(columns)):
                evidence[size, 1 + column] = other_features[entry, columns[column]]
            size += 1
            place[others.product[entry]] = size
        for entry in range(own.starts[row], own.starts[row + 1]):
            at, share = size, own.value[entry] * (part if total else 1.0)
            if total and place[own.product[entry]] > starts[row]:
                at = place[own.product[entry]] - 1
            else:
                product[at], value[at] = own.product[entry], 0
                size += 1
            code = _VIEWED if features[entry, Feature.TIMES] else entries[entry]
            if code == _INDIRECT and not features[entry, _TWO_STEPS] + features[entry, _THREE_STEPS]:
                code = _POPULAR
            if not value[at] or (share > value[at] and code != _POPULAR):
                evidence[at, 0] = code
            value[at] += share
        starts[row + 1] = size
    return starts, product[:size], value[:size], evidence[:size]
