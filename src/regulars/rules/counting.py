"""Candidate pairs, and counts of pairs and triples, in one shard. Items are numbered by global rank.

A pair is a root and a partner of lower rank, and its key is `root << 32 | partner`.
"""

from typing import NamedTuple

import numpy as np

from regulars.jit import kernel
from regulars.rules.transaction_index import TransactionIndex
from regulars.rules.transactions import Floats, Items, Longs


class SparseCounts(NamedTuple):
    """The non-zero entries of a vector of counts. `weights` are sums of degrees, or None if crisp."""

    indices: Items
    counts: Items
    weights: Floats | None


def propose_pairs(
    index: TransactionIndex, first: int, thresholds: Floats, max_pairs: int
) -> tuple[Longs, int]:
    """Keys of the pairs that reach their root's threshold, from root `first` until there are `max_pairs`.

    Also returns the first root that was not looked at.
    """
    ranks = len(index.items)
    keys = np.empty(max_pairs + ranks, np.int64)
    size, stop = _propose(index, first, thresholds, max_pairs, np.full(ranks, -1), np.empty(ranks), keys)
    return keys[:size].copy(), stop


def count_pairs(index: TransactionIndex, pairs: Longs) -> SparseCounts:
    """The count of each pair, given as sorted keys."""
    return _sparse_counts(index, pairs, np.empty(0, np.int64), len(pairs))


def count_triples(index: TransactionIndex, pairs: Longs) -> SparseCounts:
    """The count of each triple that joins a pair with an earlier pair of the same root, in key order."""
    earlier = earlier_siblings(pairs)
    return _sparse_counts(index, pairs, earlier.cumsum() - earlier, int(earlier.sum()))


def earlier_siblings(pairs: Longs) -> Longs:
    return np.arange(len(pairs)) - pairs.searchsorted(pairs >> 32 << 32)


def _sparse_counts(index: TransactionIndex, pairs: Longs, offsets: Longs, size: int) -> SparseCounts:
    ranks = len(index.items)
    counts, weights = np.zeros(size, np.int32), np.zeros(size)
    firsts = pairs.searchsorted(np.arange(ranks + 1) << 32)
    scratch = np.full(ranks, -1), np.empty(ranks, np.int64), np.empty(ranks)
    _count(index, firsts, pairs % 2**32, offsets, *scratch, counts, weights)
    indices = np.flatnonzero(counts)
    return SparseCounts(
        indices.astype(np.int32), counts[indices], weights[indices] if len(index.degrees) else None
    )


@kernel
def _propose(
    index: TransactionIndex,
    first: int,
    thresholds: Floats,
    max_pairs: int,
    met_by: Longs,
    sums: Floats,
    keys: Longs,
) -> tuple[int, int]:
    starts, ranks, degrees = index.starts, index.ranks, index.degrees
    fuzzy, size = len(degrees) > 0, 0
    for root in range(first, len(thresholds)):
        if size >= max_pairs:
            return size, root
        threshold = thresholds[root]
        if threshold == np.inf:
            continue
        for entry in range(index.tid_starts[root], index.tid_starts[root + 1]):
            at = starts[index.tids[entry]]
            while ranks[at] != root:
                partner = ranks[at]
                before = sums[partner] if met_by[partner] == root else 0.0
                met_by[partner] = root
                sums[partner] = before + (min(degrees[at], index.tid_degrees[entry]) if fuzzy else 1.0)
                if before < threshold <= sums[partner] and index.groups[partner] != index.groups[root]:
                    keys[size] = root << 32 | partner
                    size += 1
                at += 1
    return size, len(thresholds)


@kernel
def _count(
    index: TransactionIndex,
    firsts: Longs,
    partners: Longs,
    offsets: Longs,
    pair_of: Longs,
    held: Longs,
    held_degrees: Floats,
    counts: Items,
    weights: Floats,
) -> None:
    """Counts triples if there are `offsets`, and otherwise pairs."""
    starts, ranks, degrees = index.starts, index.ranks, index.degrees
    fuzzy = len(degrees) > 0
    for root in range(len(firsts) - 1):
        first = firsts[root]
        if first == firsts[root + 1]:
            continue
        for pair in range(first, firsts[root + 1]):
            pair_of[partners[pair]] = pair
        for tid in index.tids[index.tid_starts[root] : index.tid_starts[root + 1]]:
            at, size = starts[tid], 0
            while ranks[at] != root:
                # What earlier roots left in `pair_of` is below `first`.
                if pair_of[ranks[at]] >= first:
                    held[size], held_degrees[size] = pair_of[ranks[at]], degrees[at] if fuzzy else 1.0
                    size += 1
                at += 1
            for second in range(size):
                degree = min(held_degrees[second], degrees[at] if fuzzy else 1.0)
                if not len(offsets):
                    counts[held[second]] += 1
                    weights[held[second]] += degree
                    continue
                row = offsets[held[second]] - first
                for third in range(second):
                    counts[row + held[third]] += 1
                    if fuzzy:
                        weights[row + held[third]] += min(degree, held_degrees[third])
