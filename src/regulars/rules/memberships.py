"""Fuzzifies amounts into degrees of the terms low, medium and high, learned for each product.

Xiang and Zhang (2020), doi:10.1155/2020/8871126. The terms are triangles with shoulders, and their peaks are
fuzzy c-means centres. Both are on the log scale, where one wholesale order does not take a term for itself.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from regulars.jit import kernel
from regulars.rules.transactions import Degrees, Floats, Items, Longs, Transactions, as_items, as_starts

TERMS = 3
LOW, MEDIUM, HIGH = range(TERMS)

_ROUNDS = 200
# On the log scale, so a share of the amount.
_TOLERANCE = 1e-4
# Keeps an amount that lies on a centre from dividing by zero.
_EPSILON = 1e-100
# Degrees are multiples of this, so that up to 2**29 of them have the same sum in any order.
_DEGREE_STEP = np.float32(2**-24)


class Fuzzified(NamedTuple):
    """An item is 3 * product + term. `peaks` (products, 3) are amounts, and NaN for an unused term."""

    transactions: Transactions
    peaks: Floats


class AmountCounts(NamedTuple):
    """How often each product has each amount. A key is the product, above the 32 bits of the amount."""

    keys: Longs
    counts: Longs


def fuzzify(
    starts: ArrayLike, products: ArrayLike, amounts: ArrayLike, peaks: Floats | None = None
) -> Fuzzified:
    """Learn the terms from rows (starts (rows + 1,)) of products (n,) and their positive amounts (n,).

    A product with one distinct amount has only the medium term, and one with two has low and high.
    Rows that are a part of the data are given the `peaks` of the whole.
    """
    products, amounts = _as_lines(products, amounts)
    starts = as_starts(starts, len(products))
    peaks = learn_peaks([count_amounts(products, amounts)]) if peaks is None else peaks
    degrees = _degrees(peaks, products, amounts).ravel()
    held = np.flatnonzero(degrees > 0)
    lines = held // TERMS
    items = (TERMS * (products[lines] - lines) + held).astype(np.int32)
    degrees = np.ceil(degrees[held] / _DEGREE_STEP) * _DEGREE_STEP
    return Fuzzified(Transactions(np.searchsorted(lines, starts), items, degrees), peaks)


def apply_peaks(peaks: ArrayLike, products: ArrayLike, amounts: ArrayLike) -> Degrees:
    """Degrees (n, 3) of positive amounts (n,) of products (n,). A row sums to 1, or to 0 without peaks."""
    products, amounts = _as_lines(products, amounts)
    peaks = np.asarray(peaks, np.float64)
    if peaks.ndim != 2 or peaks.shape[1] != TERMS or len(peaks) <= products.max(initial=-1):
        raise ValueError(f"peaks must have {TERMS} columns and a row for every product")
    return _degrees(peaks, products, amounts)


def _as_lines(products: ArrayLike, amounts: ArrayLike) -> tuple[Items, NDArray[np.float32]]:
    products = as_items(products, "products")
    # Single precision also makes one amount of those that differ only by rounding.
    amounts = np.ascontiguousarray(amounts, np.float32)
    if amounts.shape != products.shape or not (np.isfinite(amounts) & (amounts > 0)).all():
        raise ValueError("amounts must hold a positive, finite number for each of products")
    return products, amounts


def count_amounts(products: ArrayLike, amounts: ArrayLike) -> AmountCounts:
    products, amounts = _as_lines(products, amounts)
    # Positive floats sort as their bits do, so one sort of integers finds each product's distinct amounts.
    keys = products.astype(np.int64) << 32 | amounts.view(np.int32)
    return AmountCounts(*np.unique(keys, return_counts=True))


def learn_peaks(parts: Iterable[AmountCounts]) -> Floats:
    """Peaks (products, 3) from the amounts of all the parts of the data."""
    keys, counts = np.empty((2, 0), np.int64)
    for part in parts:
        keys, at = np.unique(np.concatenate([keys, part.keys]), return_inverse=True)
        counts = np.bincount(at, np.concatenate([counts, part.counts])).astype(np.int64)
    values = keys.astype(np.int32).view(np.float32).astype(np.float64)
    starts = np.searchsorted(keys >> 32, np.arange((keys >> 32).max(initial=-1) + 2))
    distinct = np.diff(starts)
    centres = np.full((len(distinct), TERMS), np.nan)
    _fit_centres(starts, np.log(values), counts, centres, np.empty((3, TERMS)))
    peaks: Floats = np.sort(np.exp(centres), axis=1)
    for terms in [MEDIUM], [LOW, HIGH], [LOW, MEDIUM, HIGH]:
        few = np.flatnonzero(distinct == len(terms))[:, None]
        peaks[few, terms] = values[starts[few] + np.arange(len(terms))]
    return peaks


def _degrees(peaks: Floats, products: Items, amounts: NDArray[np.float32]) -> Degrees:
    low, medium, high = np.log(peaks).T
    position = np.log(amounts, dtype=np.float64)

    def ramp(foot: Floats, top: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            share: Floats = (position - foot[products]) / (top - foot)[products]
        # Unlike clip, these turn the NaN of an unused term into zero.
        return np.fmin(np.fmax(share, 0), 1)

    degrees = np.empty((len(products), TERMS), np.float32)
    degrees[:, LOW] = lows = ramp(np.fmin(medium, high), low)
    degrees[:, HIGH] = highs = ramp(np.fmax(medium, low), high)
    degrees[:, MEDIUM] = (1 - lows - highs) * ~np.isnan(medium)[products]
    return degrees


@kernel
def _fit_centres(starts: Longs, values: Floats, counts: Longs, centres: Floats, scratch: Floats) -> None:
    """Fuzzy c-means with m = 2 for each product that has more distinct, sorted values than terms."""
    closeness, sums, masses = scratch[0], scratch[1], scratch[2]
    for product in range(len(centres)):
        first, last, own = starts[product], starts[product + 1], centres[product]
        if last - first <= TERMS:
            continue
        for term in range(TERMS):
            own[term] = values[first + (last - first) * (2 * term + 1) // (2 * TERMS)]
        for _ in range(_ROUNDS):
            for term in range(TERMS):
                sums[term] = masses[term] = 0.0
            for at in range(first, last):
                total = 0.0
                for term in range(TERMS):
                    gap = values[at] - own[term]
                    closeness[term] = 1 / (gap * gap + _EPSILON)
                    total += closeness[term]
                scale = counts[at] / (total * total)
                for term in range(TERMS):
                    weight = closeness[term] * closeness[term] * scale
                    sums[term] += weight * values[at]
                    masses[term] += weight
            moved = 0.0
            for term in range(TERMS):
                moved += abs(sums[term] / masses[term] - own[term])
                own[term] = sums[term] / masses[term]
            if moved < _TOLERANCE:
                break
