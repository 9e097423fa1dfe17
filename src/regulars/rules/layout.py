"""Lays transactions out for the search: frequent items only, by item and by transaction."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from regulars.rules.transactions import Degrees, Floats, Items, Longs, Transactions


class Layout(NamedTuple):
    """Items are known by rank: the one in the most transactions is 0."""

    # By rank: the item, its group, the sum of its degrees, and the transactions that hold it.
    items: Items
    groups: Items
    weights: Floats
    holder_starts: Longs
    holders: Items
    # By transaction: rising ranks, and their degrees, which are empty if crisp.
    starts: Longs
    ranks: Items
    degrees: Degrees


def lay_out(transactions: Transactions, groups: Items | None, least: float) -> Layout:
    """Keeps the items whose degrees sum to `least` or more."""
    starts, items, degrees = transactions
    shape = len(starts) - 1, int(items.max(initial=0)) + 1
    values = np.ones(len(items), np.bool_) if degrees is None else degrees
    # With 64-bit starts, SciPy would widen the items too.
    narrow = starts.astype(np.int32) if len(items) < 2**31 else starts
    by_item = csr_array((values, items, narrow), shape).tocsc()
    if not by_item.has_canonical_format:
        raise ValueError("a transaction must not hold an item twice")
    if degrees is not None:
        by_item.eliminate_zeros()
    counts = np.diff(by_item.indptr)
    weights = counts if degrees is None else np.bincount(items, degrees, shape[1])
    frequent = np.flatnonzero(weights >= least)
    ranked = frequent[np.argsort(-counts[frequent], kind="stable")].astype(np.int32)
    by_rank = by_item[:, ranked]
    rows = by_rank.tocsr()
    return Layout(
        ranked,
        ranked if groups is None else groups[ranked],
        weights[ranked].astype(np.float64),
        by_rank.indptr.astype(np.int64),
        by_rank.indices.astype(np.int32, copy=False),
        rows.indptr.astype(np.int64),
        rows.indices.astype(np.int32, copy=False),
        np.empty(0, np.float32) if degrees is None else rows.data,
    )
