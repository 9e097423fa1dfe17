"""Follows the signals from a buyer's products to others."""

import numpy as np
from numpy.typing import NDArray

from regulars.jit import Index, subkernel
from regulars.recommend.histories import Floats, Products
from regulars.recommend.interface import CsrRows
from regulars.recommend.ranker.columns import REACH_WIDTH, Own, Reach
from regulars.recommend.ranker.profile import REACHED, Scratch, attention, interest
from regulars.recommend.ranker.signals import Signals
from regulars.recommend.selection import keep_largest

# NumPy's integers, since Numba compiles a function again for each plain constant that it is called with.
_SOURCES, _RIDGE_SOURCES, _WORDS_FOLLOWED = np.int64(30), np.int64(80), np.int64(15)
_LATELY, _TOGETHER, _WORDED, _LOCAL = (
    np.int64(c) for c in (Reach.LATELY, Reach.TOGETHER, Reach.WORDED, Reach.LOCAL)
)


@subkernel
def follow_signals(
    held: int, worded: int, country: int, shelf: Products, signals: Signals, scratch: Scratch
) -> int:
    """Fills `reach` with each product's share of each signal, and gives the length of `reached`."""
    own, reach, items, values = scratch.own, scratch.reach, scratch.items, scratch.values
    marks, listed, together = scratch.marks, scratch.reached, signals.together
    reached = _list_all(shelf, len(shelf), marks, listed, held - held)
    reached = _list_all(signals.head, len(signals.head), marks, listed, reached)
    reached = _list_all(scratch.held, held, marks, listed, reached)
    _apply_ridge(held, signals.head, signals.head_place, signals.ridge, scratch)

    totals = np.zeros(REACH_WIDTH, np.float32)
    for at in range(held):
        items[at] = scratch.held[at]
        values[at] = interest(own, items[at]) + 100 * own[items[at], Own.IN_CART]
    sources = keep_largest(items, values, held, _SOURCES)
    for in_cart in range(2):  # the cart last, so that its partners prevail
        strongest = Reach.STRONGEST + in_cart
        for at in range(sources):
            product = np.int64(items[at])
            weight = np.float64(own[product, Own.IN_CART]) if in_cart else interest(own, items[at])
            if weight == 0:
                continue
            if not in_cart:
                reached = _pass_on(
                    signals.lately, product, weight, _LATELY, reach, marks, listed, reached, totals
                )
            reached = _pass_on(
                together, product, weight, _TOGETHER + in_cart, reach, marks, listed, reached, totals
            )
            for entry in range(together.starts[product], together.starts[product + 1]):
                other, value = together.product[entry], weight * together.value[entry]
                if value > reach[other, strongest]:
                    reach[other, strongest] = value
                    scratch.partner[other] = product + 1 if signals.often[entry] else 0
    for in_cart in range(2):
        for at in range(worded):
            items[at], values[at] = scratch.worded[at], scratch.words[scratch.worded[at], 2 * in_cart]
        for at in range(keep_largest(items, values, worded, _WORDS_FOLLOWED)):
            word, weight = np.int64(items[at]), np.float64(values[at])
            if weight > 1e-9:
                reached = _pass_on(
                    signals.by_word, word, weight, _WORDED + in_cart, reach, marks, listed, reached, totals
                )
    for row in range(len(signals.countries)):
        if signals.countries[row] == country:
            reached = _pass_on(signals.by_country, row, 1.0, _LOCAL, reach, marks, listed, reached, totals)

    for signal in range(_LATELY, _LOCAL):  # a country's row holds shares already
        if totals[signal] > 0:
            inverse = 1 / totals[signal]
            for at in range(reached):
                reach[listed[at], signal] *= inverse
    return reached


@subkernel
def _list_all(products: Products, count: int, marks: NDArray[np.int8], listed: Products, reached: int) -> int:
    for at in range(count):
        listed[reached] = products[at]
        reached += marks[products[at]] < REACHED
        marks[products[at]] |= REACHED
    return reached


@subkernel
def _pass_on(
    rows: CsrRows,
    row: Index,
    weight: float,
    signal: Index,
    reach: Floats,
    marks: NDArray[np.int8],
    listed: Products,
    reached: int,
    totals: Floats,
) -> int:
    total = np.float32(0)
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        product, value = np.uint32(rows.product[entry]), np.float32(weight) * rows.value[entry]
        listed[reached] = product
        reached += marks[product] < REACHED
        marks[product] |= REACHED
        reach[product, signal] += value
        total += value
    totals[signal] += total
    return reached


@subkernel
def _apply_ridge(held: int, head: Products, place: Products, weights: Floats, scratch: Scratch) -> None:
    own, items, values = scratch.own, scratch.items, scratch.values
    found = held - held
    for at in range(held):
        product = scratch.held[at]
        items[found] = product
        values[found] = own[product, Own.WARM] + attention(own, product) + 100 * own[product, Own.IN_CART]
        found += place[product] >= 0
    sums = np.zeros((3, len(head)), np.float32)
    for at in range(keep_largest(items, values, found, _RIDGE_SOURCES)):
        product, row = items[at], np.uint32(place[items[at]])
        for kind in range(3):
            part = np.float64(own[product, Own.IN_CART])
            if kind < 2:
                part = own[product, Own.FRESH if kind else Own.WARM] + attention(own, product)
            factor = np.float32(np.sqrt(part))
            for other in range(len(head) if factor > 0.1 else 0):
                sums[kind, other] += factor * weights[row, other]
    for kind in range(3):
        total = np.float32(0)
        for other in range(len(head)):
            total += max(sums[kind, other], np.float32(0))
        for other in range(len(head) if total > 0 else 0):
            scratch.reach[head[other], Reach.RIDGE + kind] = sums[kind, other] * (1 / total)
