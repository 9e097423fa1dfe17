"""What one shard says about pairs and triples. Items go by their ranks in all the shards together.

A pair is a root and a partner of lower rank, and its key is `root << 32 | partner`.
"""

from typing import NamedTuple

import numpy as np

from regulars.jit import kernel
from regulars.rules.layout import Layout
from regulars.rules.transactions import Floats, Items, Longs


class Cells(NamedTuple):
    """The cells of a table that are not zero. `weights` is None if crisp."""

    places: Items
    counts: Items
    weights: Floats | None


def reach(layout: Layout) -> Floats:
    """For each root, how many pairs its transactions hold."""
    before = np.arange(len(layout.ranks)) - np.repeat(layout.starts[:-1], np.diff(layout.starts))
    return np.bincount(layout.ranks, before, len(layout.items)).astype(np.float64)


def propose_pairs(layout: Layout, first: int, thresholds: Floats, most: int) -> tuple[Longs, int]:
    """Keys of the pairs that reach their root's threshold, for roots from `first` until there are `most`.

    Also returns the first root that was not looked at.
    """
    ranks = len(layout.items)
    keys = np.empty(most + ranks, np.int64)
    size, stop = _propose(layout, first, thresholds, most, np.full(ranks, -1), np.empty(ranks), keys)
    return keys[:size].copy(), stop


def count_pairs(layout: Layout, pairs: Longs) -> Cells:
    """A cell for each of the sorted keys."""
    return _cells(layout, pairs, np.empty(0, np.int64), len(pairs))


def count_triples(layout: Layout, pairs: Longs) -> Cells:
    """For each of the sorted keys in turn, a cell for each earlier pair of its root: the two joined."""
    earlier = earlier_siblings(pairs)
    return _cells(layout, pairs, earlier.cumsum() - earlier, int(earlier.sum()))


def earlier_siblings(pairs: Longs) -> Longs:
    return np.arange(len(pairs)) - pairs.searchsorted(pairs >> 32 << 32)


def _cells(layout: Layout, pairs: Longs, offsets: Longs, size: int) -> Cells:
    ranks = len(layout.items)
    counts, weights = np.zeros(size, np.int32), np.zeros(size)
    firsts = pairs.searchsorted(np.arange(ranks + 1) << 32)
    scratch = np.full(ranks, -1), np.empty(ranks, np.int64), np.empty(ranks)
    _count(layout, firsts, pairs % 2**32, offsets, *scratch, counts, weights)
    places = np.flatnonzero(counts)
    return Cells(places.astype(np.int32), counts[places], weights[places] if len(layout.degrees) else None)


@kernel
def _propose(
    layout: Layout, first: int, thresholds: Floats, most: int, met_by: Longs, sums: Floats, keys: Longs
) -> tuple[int, int]:
    starts, ranks, degrees = layout.starts, layout.ranks, layout.degrees
    fuzzy, size = len(degrees) > 0, 0
    for root in range(first, len(thresholds)):
        if size >= most:
            return size, root
        threshold = thresholds[root]
        if threshold == np.inf:
            continue
        for entry in range(layout.holder_starts[root], layout.holder_starts[root + 1]):
            at = starts[layout.holders[entry]]
            while ranks[at] != root:
                partner = ranks[at]
                before = sums[partner] if met_by[partner] == root else 0.0
                met_by[partner] = root
                sums[partner] = before + (min(degrees[at], layout.holder_degrees[entry]) if fuzzy else 1.0)
                if before < threshold <= sums[partner] and layout.groups[partner] != layout.groups[root]:
                    keys[size] = root << 32 | partner
                    size += 1
                at += 1
    return size, len(thresholds)


@kernel
def _count(
    layout: Layout,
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
    starts, ranks, degrees = layout.starts, layout.ranks, layout.degrees
    fuzzy = len(degrees) > 0
    for root in range(len(firsts) - 1):
        first = firsts[root]
        if first == firsts[root + 1]:
            continue
        for pair in range(first, firsts[root + 1]):
            pair_of[partners[pair]] = pair
        for holder in layout.holders[layout.holder_starts[root] : layout.holder_starts[root + 1]]:
            at, size = starts[holder], 0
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
