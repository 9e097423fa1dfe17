"""Sorting and searching whole numbers, faster than NumPy's general functions."""

import numpy as np
from numpy.typing import NDArray


def stable_order(keys: NDArray[np.integer]) -> NDArray[np.int64]:
    """A stable `np.argsort` of non-negative keys. Sorting them along with their positions is ten times as fast."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    return np.sort(keys.astype(np.int64) << bits | np.arange(len(keys))) & (1 << bits) - 1


def is_among(keys: NDArray[np.integer], others: NDArray[np.integer]) -> NDArray[np.bool_]:
    """`np.isin`, which takes several times as long where the keys are spread widely."""
    in_order = np.append(np.sort(others), np.iinfo(np.int64).max)
    return np.asarray(in_order[in_order.searchsorted(keys)] == keys)
