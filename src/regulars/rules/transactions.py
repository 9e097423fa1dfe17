"""Transactions as the rows of a CSR matrix, and their validation."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Longs = NDArray[np.int64]
Items = NDArray[np.int32]
Degrees = NDArray[np.float32]
Floats = NDArray[np.float64]


class Transactions(NamedTuple):
    """Transaction t holds `items[starts[t]:starts[t + 1]]`, in any order and each at most once.

    Items are numbered from zero. `degrees` are their memberships, from 0 to 1; None means that all are 1.
    """

    starts: Longs
    items: Items
    degrees: Degrees | None = None


def as_items(values: ArrayLike, name: str) -> Items:
    array = np.asarray(values)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise ValueError(f"{name} must be a one-dimensional array of integers")
    if array.size and not 0 <= array.min() <= array.max() < np.iinfo(np.int32).max:
        raise ValueError(f"{name} must be numbered from zero, and fit 32 bits")
    return np.ascontiguousarray(array, np.int32)


def as_starts(values: ArrayLike, entries: int) -> Longs:
    array = np.asarray(values)
    if array.ndim != 1 or not array.size or array.dtype.kind not in "iu":
        raise ValueError("starts must be a one-dimensional array of integers, one longer than the rows")
    if array[0] != 0 or array[-1] != entries or (array[1:] < array[:-1]).any():
        raise ValueError(f"starts must rise from 0 to the number of entries, {entries}")
    return np.ascontiguousarray(array, np.int64)


def as_transactions(transactions: Transactions) -> Transactions:
    items = as_items(transactions.items, "items")
    starts = as_starts(transactions.starts, len(items))
    if transactions.degrees is None:
        return Transactions(starts, items)
    degrees = np.ascontiguousarray(transactions.degrees, np.float32)
    if degrees.shape != items.shape or not ((degrees >= 0) & (degrees <= 1)).all():
        raise ValueError("degrees must hold a number from 0 to 1 for each of items")
    return Transactions(starts, items, degrees)
