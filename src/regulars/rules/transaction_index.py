"""The frequent items of the transactions, indexed vertically (tid-lists) and horizontally (CSR rows)."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array

from regulars.rules.transactions import Degrees, Floats, Items, Longs, Transactions


class TransactionIndex(NamedTuple):
    """Items are numbered by rank of frequency, the commonest being 0. A tid is a transaction's number."""

    # By rank: the item, its group, the sum of its degrees, the transactions that hold it, and its degree in each.
    items: Items
    groups: Items
    weights: Floats
    tid_starts: Longs
    tids: Items
    tid_degrees: Degrees
    # By transaction: rising ranks, and their degrees, which are empty if crisp.
    starts: Longs
    ranks: Items
    degrees: Degrees


def build_index(transactions: Transactions, groups: Items | None, min_count: float) -> TransactionIndex:
    """Index the items whose membership degrees sum to `min_count` or more."""
    matrix, counts, weights = item_matrix(transactions, int(transactions.items.max(initial=0)) + 1)
    return index_by_rank(matrix, rank_items(counts, weights, min_count), groups, weights)


def item_matrix(transactions: Transactions, width: int) -> tuple[csc_array, Longs, Floats]:
    """The matrix (transactions, width), boolean if crisp, and each item's count and sum of degrees."""
    starts, items, degrees = transactions
    values = np.ones(len(items), np.bool_) if degrees is None else degrees
    # With 64-bit starts, SciPy would widen the items too.
    narrow = starts.astype(np.int32) if len(items) < 2**31 else starts
    matrix = csr_array((values, items, narrow), (len(starts) - 1, width)).tocsc()
    if not matrix.has_canonical_format:
        raise ValueError("a transaction must not hold an item twice")
    if degrees is not None:
        matrix.eliminate_zeros()
    counts = np.diff(matrix.indptr).astype(np.int64)
    weights = counts if degrees is None else np.bincount(items, degrees, width)
    return matrix, counts, weights.astype(np.float64)


def rank_items(counts: Longs, weights: Floats, min_count: float) -> Items:
    frequent = np.flatnonzero(weights >= min_count)
    return frequent[np.argsort(-counts[frequent], kind="stable")].astype(np.int32)


def index_by_rank(
    matrix: csc_array, ranked: Items, groups: Items | None, weights: Floats
) -> TransactionIndex:
    by_rank = matrix[:, ranked]
    rows, is_crisp, none = by_rank.tocsr(), matrix.dtype == np.bool_, np.empty(0, np.float32)
    return TransactionIndex(
        ranked,
        ranked if groups is None else groups[ranked],
        weights[ranked],
        by_rank.indptr.astype(np.int64),
        by_rank.indices.astype(np.int32, copy=False),
        none if is_crisp else by_rank.data,
        rows.indptr.astype(np.int64),
        rows.indices.astype(np.int32, copy=False),
        none if is_crisp else rows.data,
    )


def pairs_per_root(index: TransactionIndex) -> Floats:
    """The number (ranks,) of pair occurrences in which each item is the root, that is, the rarer of the two."""
    before = np.arange(len(index.ranks)) - np.repeat(index.starts[:-1], np.diff(index.starts))
    return np.bincount(index.ranks, before, len(index.items)).astype(np.float64)
