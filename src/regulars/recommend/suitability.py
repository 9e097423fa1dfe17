"""Lets a product give way to the next if no variant of it suits the buyer."""

from collections.abc import Callable

import numpy as np

from regulars.recommend.arrays import CsrRows, Products
from regulars.recommend.top_n import Constraints, Items
from regulars.recommend.variants import Choice

_MOST_ROUNDS = 10  # bounds the work for a buyer in whose size hardly anything is left


def suitable_first(
    best_without: Callable[[CsrRows], tuple[Items, Choice]], left_out: CsrRows, constraints: Constraints
) -> tuple[Items, Products]:
    """The items and their variants. One in another size than the buyer's only fills a list, with a score of 0."""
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
    # Spare items were chosen beside others, so they might break a cap on categories.
    parts = [_some(items, choice.variant, choice.suits), *([] if constraints.per_category else spare)]
    items = Items._make(map(np.concatenate, zip(*(part for part, _ in parts), strict=True)))
    variants = np.concatenate([variants for _, variants in parts])
    [order] = (variants >= 0).nonzero()
    order = order[items.row[order].argsort(kind="stable")]
    place = np.arange(len(order)) - items.row[order].searchsorted(items.row[order])
    return _some(items, variants, order[place < constraints.n])


def _some(items: Items, variants: Products, which: np.ndarray) -> tuple[Items, Products]:
    return Items._make(column[which] for column in items), variants[which]
