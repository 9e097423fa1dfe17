"""Turns scores into lists: eligible products only, best first, filled up from the shelf."""

import numpy as np
from numpy.typing import NDArray

from regulars.jit import kernel
from regulars.recommend.histories import Floats, Ints, Lines, Products
from regulars.recommend.interface import AGAIN, NEW, CsrRows
from regulars.recommend.market import Fallback

FROM_THE_SHELF = -1
_NEVER_BOUGHT, _RETURNED, _KEPT, _TAKEN = range(4)


@kernel
def cut_lists(
    scores: CsrRows,
    lines: Lines,
    spans: Ints,
    carts: CsrRows,
    allowed: NDArray[np.bool_],
    shelf: Fallback,
    shelf_place: Ints,
    categories: Products,
    goal: int,
    n: int,
    per_category: int,
) -> tuple[Ints, Ints, Products, Floats, Ints]:
    """Each item's row, rank, product, score, and entry in `scores`."""
    most = len(spans) * min(n, len(shelf.product))
    rows, ranks, entries = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most, np.int64)
    products, values = np.empty(most, np.int32), np.empty(most, np.float32)
    state = np.zeros(len(allowed), np.int8)
    in_category = np.zeros(len(allowed) + 1 if per_category else 1, np.int32)
    size = 0
    for row in range(len(spans)):
        start, stop, first = spans[row, 0], spans[row, 1], size
        for line in range(start, stop):
            product = lines.product[line]
            state[product] = max(state[product], _KEPT if lines.undone[line] == np.inf else _RETURNED)
        for entry in range(carts.starts[row], carts.starts[row + 1]):
            state[carts.product[entry]] = _TAKEN

        offset = scores.starts[row]
        scored = scores.starts[row + 1] - offset
        best_first = np.argsort(-scores.value[offset : offset + scored].astype(np.float64), kind="mergesort")
        # For "again", only the buyer's own products need looking at.
        own_places = np.empty(stop - start if goal == AGAIN else 0)
        for at in range(len(own_places)):
            own_places[at] = shelf_place[lines.product[start + at]]
        own_order = np.argsort(own_places, kind="mergesort")
        for step in range(scored + (len(own_order) if goal == AGAIN else len(shelf.product))):
            if size - first == n:
                break
            if step < scored:
                entry = offset + best_first[step]
                product, value = scores.product[entry], scores.value[entry]
            else:
                place = int(own_places[own_order[step - scored]]) if goal == AGAIN else step - scored
                if place < 0:
                    continue
                entry, product, value = FROM_THE_SHELF, shelf.product[place], shelf.score[place]
            held = state[product]
            if not allowed[product] or held == _TAKEN:
                continue
            if (goal == NEW and held != _NEVER_BOUGHT) or (goal == AGAIN and held != _KEPT):
                continue
            if per_category and categories[product]:
                if in_category[categories[product]] == per_category:
                    continue
                in_category[categories[product]] += 1
            state[product] = _TAKEN
            rows[size], ranks[size], products[size], entries[size] = row, size - first + 1, product, entry
            values[size] = value if size == first else min(value, values[size - 1])
            size += 1

        for line in range(start, stop):
            state[lines.product[line]] = _NEVER_BOUGHT
        for entry in range(carts.starts[row], carts.starts[row + 1]):
            state[carts.product[entry]] = _NEVER_BOUGHT
        for item in range(first, size):
            state[products[item]] = _NEVER_BOUGHT
            in_category[categories[products[item]] if per_category else 0] = 0
    return rows[:size], ranks[:size], products[:size], values[:size], entries[:size]
