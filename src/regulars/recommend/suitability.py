"""Lets a product give way to the next if no variant of it suits the buyer."""

from collections.abc import Callable

import numpy as np

from regulars.recommend.arrays import CsrRows, Ints, Products
from regulars.recommend.top_n import Constraints, Items
from regulars.recommend.variants import Choice
from regulars.sorting import stable_order

_MOST_ROUNDS = 10  # bounds the work for a buyer in whose size hardly anything is left


def suitable_first(
    best_without: Callable[[CsrRows], tuple[Items, Choice]],
    left_out: CsrRows,
    constraints: Constraints,
    *,
    fills_up: bool,
) -> tuple[Items, Products]:
    """The items and their variants. One in another size than the buyer's at most `fills_up` a list, scoring 0."""
    items, choice = best_without(left_out)
    if choice.suits.all():
        return items, choice.variant
    rows, spare = len(left_out.starts) - 1, []
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        unsuited, variants = _some(items, choice.variant, ~choice.suits)
        spare.append((unsuited._replace(score=np.zeros_like(unsuited.score)), variants))
        if not (rounds_left and len(variants)):
            break
        left_out = left_out.joined(CsrRows.of(rows, unsuited.row, unsuited.product, unsuited.score))
        items, choice = best_without(left_out)
    parts = [_some(items, choice.variant, choice.suits), *(spare if fills_up else [])]
    items = Items._make(map(np.concatenate, zip(*(part for part, _ in parts), strict=True)))
    variants = np.concatenate([variants for _, variants in parts])
    [order] = (variants >= 0).nonzero()
    if constraints.per_category:
        category = constraints.categories[items.product[order]]
        has_room = _places(items.row[order] << 32 | category) < constraints.per_category
        order = order[has_room | (category == 0) | (order < len(parts[0][1]))]
    order = order[_places(items.row[order]) < constraints.n]
    return _some(items, variants, order[stable_order(items.row[order])])


def _places(groups: Ints) -> Ints:
    """Each entry's place in its group, from 0."""
    order, places = stable_order(groups), np.empty_like(groups)
    places[order] = np.arange(len(order)) - groups[order].searchsorted(groups[order])
    return places


def _some(items: Items, variants: Products, which: np.ndarray) -> tuple[Items, Products]:
    return Items._make(column[which] for column in items), variants[which]
