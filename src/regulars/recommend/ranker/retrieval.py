"""Candidate retrieval: scores the products that each signal leads to from a buyer's profile."""

import numpy as np
from numpy.typing import NDArray

from regulars.jit import Index, subkernel
from regulars.recommend.arrays import CsrRows, Floats, Products
from regulars.recommend.pruning import keep_largest
from regulars.recommend.ranker.columns import SIGNAL_WIDTH, Own, Signal
from regulars.recommend.ranker.profile import RETRIEVED, Workspace, attention, interest
from regulars.recommend.ranker.signals import Signals

# NumPy's integers, since Numba compiles a function again for each plain constant that it is called with.
_SOURCES, _EASE_SOURCES, _WORDS_FOLLOWED = np.int64(30), np.int64(80), np.int64(15)
_TAIL, _CO_PURCHASE = np.int64(Signal.TAIL), np.int64(Signal.CO_PURCHASE)
_BY_WORD, _BY_COUNTRY = np.int64(Signal.BY_WORD), np.int64(Signal.BY_COUNTRY)


@subkernel
def retrieve(
    n_history: int, n_terms: int, country: int, popular: Products, signals: Signals, work: Workspace
) -> int:
    """Fills `scores` with each product's share of each signal. Returns the length of `retrieved`."""
    own, scores, items, values = work.own, work.scores, work.items, work.values
    marks, listed, co_purchase = work.marks, work.retrieved, signals.co_purchase
    size = _list_all(popular, len(popular), marks, listed, n_history - n_history)
    size = _list_all(signals.head, len(signals.head), marks, listed, size)
    size = _list_all(work.history, n_history, marks, listed, size)
    _apply_ease(n_history, signals.head, signals.head_place, signals.ease, work)

    totals = np.zeros(SIGNAL_WIDTH, np.float32)
    for at in range(n_history):
        items[at] = work.history[at]
        values[at] = interest(own, items[at]) + 100 * own[items[at], Own.IN_CART]
    sources = keep_largest(items, values, n_history, _SOURCES)
    for in_cart in range(2):  # the cart last, so that its partners prevail
        strongest = Signal.STRONGEST + in_cart
        for at in range(sources):
            product = np.int64(items[at])
            weight = np.float64(own[product, Own.IN_CART]) if in_cart else interest(own, items[at])
            if weight == 0:
                continue
            if not in_cart:
                size = _add_row(signals.tail, product, weight, _TAIL, scores, marks, listed, size, totals)
            size = _add_row(
                co_purchase, product, weight, _CO_PURCHASE + in_cart, scores, marks, listed, size, totals
            )
            for entry in range(co_purchase.starts[product], co_purchase.starts[product + 1]):
                other, value = co_purchase.product[entry], weight * co_purchase.value[entry]
                if value > scores[other, strongest]:
                    scores[other, strongest] = value
                    work.partner[other] = product + 1 if signals.often[entry] else 0
    for in_cart in range(2):
        for at in range(n_terms):
            items[at], values[at] = work.terms[at], work.words[work.terms[at], 2 * in_cart]
        for at in range(keep_largest(items, values, n_terms, _WORDS_FOLLOWED)):
            word, weight = np.int64(items[at]), np.float64(values[at])
            if weight > 1e-9:
                size = _add_row(
                    signals.by_word, word, weight, _BY_WORD + in_cart, scores, marks, listed, size, totals
                )
    for row in range(len(signals.countries)):
        if signals.countries[row] == country:
            size = _add_row(signals.by_country, row, 1.0, _BY_COUNTRY, scores, marks, listed, size, totals)

    for signal in range(_TAIL, _BY_COUNTRY):  # a country's row holds shares already
        if totals[signal] > 0:
            inverse = 1 / totals[signal]
            for at in range(size):
                scores[listed[at], signal] *= inverse
    return size


@subkernel
def _list_all(products: Products, count: int, marks: NDArray[np.int8], listed: Products, size: int) -> int:
    for at in range(count):
        listed[size] = products[at]
        size += marks[products[at]] < RETRIEVED
        marks[products[at]] |= RETRIEVED
    return size


@subkernel
def _add_row(
    rows: CsrRows,
    row: Index,
    weight: float,
    signal: Index,
    scores: Floats,
    marks: NDArray[np.int8],
    listed: Products,
    size: int,
    totals: Floats,
) -> int:
    """Adds a weighted row to one column of `scores`. Returns the new length of `listed`."""
    total = np.float32(0)
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        product, value = np.uint32(rows.product[entry]), np.float32(weight) * rows.value[entry]
        listed[size] = product
        size += marks[product] < RETRIEVED
        marks[product] |= RETRIEVED
        scores[product, signal] += value
        total += value
    totals[signal] += total
    return size


@subkernel
def _apply_ease(n_history: int, head: Products, place: Products, weights: Floats, work: Workspace) -> None:
    own, items, values = work.own, work.items, work.values
    found = n_history - n_history
    for at in range(n_history):
        product = work.history[at]
        items[found] = product
        values[found] = own[product, Own.WARM] + attention(own, product) + 100 * own[product, Own.IN_CART]
        found += place[product] >= 0
    sums = np.zeros((3, len(head)), np.float32)
    for at in range(keep_largest(items, values, found, _EASE_SOURCES)):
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
            work.scores[head[other], Signal.EASE + kind] = sums[kind, other] * (1 / total)
