"""The depth-first, vertical search for frequent itemsets: Eclat, Zaki (2000), doi:10.1109/69.846291.

Each item is the root of the itemsets in which it is the rarest. Its partners get one bit for each transaction
that holds the root, so an intersection takes a few words. As every partner is in at least as many transactions
as the root, that table has no more cells than the data has entries. Degrees are at most 1, so the count of
bits bounds a fuzzy support, and degrees are summed only where that count is enough.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from regulars.jit import Index, kernel, subkernel
from regulars.rules.transaction_index import TransactionIndex
from regulars.rules.transactions import Degrees, Floats, Items, Longs
from regulars.threads import in_threads

Words = NDArray[np.uint64]

# Fixed, so that the order of the results does not depend on the number of cores.
PARTS = 8
_ONE = np.uint64(1)


class RawItemsets(NamedTuple):
    """Itemsets with their items concatenated, each with its sum of degrees and its transaction count."""

    lengths: Items
    items: Items
    weights: Floats
    counts: Items


class _Tree(NamedTuple):
    """A node is the itemset of its parent (-1 for none) and one more item."""

    parents: Items
    items: Items
    lengths: Items
    weights: Floats
    counts: Items


class _Scratch(NamedTuple):
    # By rank: the weight shared with the root, and the row in `bits`.
    sums: Floats
    rows: Items
    # By row: the rank, and a bit and a degree for each of the root's transactions.
    partners: Items
    bits: Words
    degrees: Degrees
    # By depth: the itemset's first child, bits and degrees, the rows that extend it, and how many are untried.
    firsts: Longs
    path_bits: Words
    path_degrees: Degrees
    extensions: Items
    untried: Longs


def eclat(
    index: TransactionIndex, min_count: float, max_length: int, capacity: int, steps: int
) -> RawItemsets | None:
    """The itemsets that reach `min_count`, or None if `steps` or `capacity` itemsets of length 2+ are exceeded."""
    roots = np.flatnonzero(index.weights >= min_count)
    # An itemset this long has more subsets than there is room for, so the search need go no deeper.
    max_length = min(max_length, capacity.bit_length() + 2)
    spent: list[tuple[int, int]] = []

    def left() -> tuple[int, int]:
        return capacity - sum(used for used, _ in spent), steps - sum(taken for _, taken in spent)

    def work(part: int) -> RawItemsets | None:
        # What other parts have spent only ends a lost search sooner; the outcome depends on the totals.
        capacity_left, steps_left = left()
        if min(capacity_left, steps_left) < 0:
            return None
        own = roots[part::PARTS].copy()
        tree = _empty_tree(len(own) + capacity_left + len(index.items))
        scratch = _empty_scratch(index, own, max_length)
        size, used, taken = _depth_first_search(
            index, own, min_count, max_length, capacity_left, steps_left, scratch, tree
        )
        spent.append((used, taken))
        if min(left()) < 0:
            return None
        lengths = tree.lengths[:size].copy()
        items = np.empty(lengths.sum(), np.int32)
        _write_itemsets(tree.parents, tree.items, lengths, items)
        return RawItemsets(lengths, items, tree.weights[:size].copy(), tree.counts[:size].copy())

    parts = [found for found in in_threads(work, range(PARTS)) if found is not None]
    return RawItemsets(*map(np.concatenate, zip(*parts, strict=True))) if len(parts) == PARTS else None


def _empty_tree(size: int) -> _Tree:
    parents, items, lengths, counts = np.empty((4, size), np.int32)
    return _Tree(parents, items, lengths, np.empty(size), counts)


def _empty_scratch(index: TransactionIndex, roots: Longs, depth: int) -> _Scratch:
    ranks, fuzzy = len(index.items), len(index.degrees) > 0
    words = (np.diff(index.tid_starts)[roots] + 63) // 64
    widest, table = words.max(initial=0), (words * (roots + 1)).max(initial=0)
    return _Scratch(
        np.empty(ranks),
        np.empty(ranks, np.int32),
        np.empty(ranks, np.int32),
        np.empty(table, np.uint64),
        np.empty(64 * table * fuzzy, np.float32),
        np.empty(depth, np.int64),
        np.empty((depth, widest), np.uint64),
        np.empty((depth, 64 * widest * fuzzy), np.float32),
        np.empty((depth, ranks), np.int32),
        np.empty(depth, np.int64),
    )


@intrinsic  # type: ignore[untyped-decorator]
def _count_bits(_typing: Any, word: Any) -> Any:
    """The processor's own instruction, which Numba does not offer."""
    return word(word), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


@subkernel
def _project(index: TransactionIndex, root: Index, min_count: float, scratch: _Scratch) -> tuple[int, int]:
    """Fill the table with the root's frequent partners, then itself. Returns the partners and the steps."""
    tids = index.tids[index.tid_starts[root] : index.tid_starts[root + 1]]
    starts, ranks, degrees = index.starts, index.ranks, index.degrees
    sums, rows, bits, table = scratch.sums, scratch.rows, scratch.bits, scratch.degrees
    fuzzy, words, steps = len(degrees) > 0, (len(tids) + 63) // 64, int(root)
    for rank in range(root):
        sums[rank] = 0.0
    # Unsigned indices spare the hot loops Numba's check for negative ones.
    for column, tid in enumerate(tids):
        at = np.uint64(starts[tid])
        own = index.tid_degrees[index.tid_starts[root] + column] if fuzzy else np.float32(1)
        while ranks[at] != root:
            sums[np.uint32(ranks[at])] += min(degrees[at], own) if fuzzy else 1.0
            at += _ONE
        steps += 2 * (np.int64(at) - starts[tid] + 1)
    partners = 0
    for rank in range(root):
        if sums[rank] >= min_count and index.groups[rank] != index.groups[root]:
            scratch.partners[partners] = rank
            partners += 1
    if not partners:
        return 0, steps
    # Other items write to the root's row, which is quicker than a branch. The root comes last and overwrites.
    for rank in range(root + 1):
        rows[rank] = partners
    for row in range(partners):
        rows[scratch.partners[row]] = row
    for word in range((partners + 1) * words):
        bits[word] = 0
    for column in range(len(tids)):
        at, bit = np.uint64(starts[tids[column]]), _ONE << np.uint64(column & 63)
        while True:
            offset = rows[np.uint32(ranks[at])] * words
            bits[np.uint64(offset + (column >> 6))] |= bit
            if fuzzy:
                table[np.uint64(64 * offset + column)] = degrees[at]
            if ranks[at] == root:
                break
            at += _ONE
    return partners, steps + partners * words


@kernel
def _depth_first_search(
    index: TransactionIndex,
    roots: Longs,
    min_count: float,
    max_length: int,
    capacity: int,
    allowed: int,
    scratch: _Scratch,
    tree: _Tree,
) -> tuple[int, int, int]:
    """Returns the number of nodes, of those below the roots, and of steps. Stops once over a limit.

    `partition.py` works out the same steps from counts, so that shards meet the budget as the whole would.
    """
    _, _, partners, bits, degrees, firsts, path_bits, path_degrees, extensions, untried = scratch
    parents, items, lengths, weights, counts = tree
    fuzzy, size, used, steps = len(index.degrees) > 0, 0, 0, 0
    for root in roots:
        tids = index.tid_starts[root + 1] - index.tid_starts[root]
        parents[size], items[size], lengths[size] = -1, index.items[root], 1
        weights[size], counts[size] = index.weights[root], tids
        node, size = size, size + 1
        if max_length == 1:
            continue
        choices, taken = _project(index, root, min_count, scratch)
        steps += taken
        words, depth, row = (tids + 63) // 64, 0, choices
        partners[row] = root
        for choice in range(choices):
            extensions[0, choice] = choice
        while choices and used <= capacity and steps <= allowed:
            # The itemset `node` ends in `row`, and is tried with the first `choices` extensions of its parent.
            above = depth - 1 if depth else 0
            for word in range(words):
                own = bits[row * words + word]
                path_bits[depth, word] = own & path_bits[above, word] if depth else own
            if fuzzy:
                for column in range(tids):
                    degree = degrees[64 * row * words + column]
                    path_degrees[depth, column] = (
                        min(degree, path_degrees[above, column]) if depth else degree
                    )
                steps += tids
            firsts[depth], kept, group = size, 0, index.groups[partners[row]]
            for choice in range(choices):
                other = extensions[above, choice]
                offset, count = other * words, np.int64(0)
                for word in range(words):
                    count += np.int64(_count_bits(path_bits[depth, word] & bits[np.uint64(offset + word)]))
                if count < min_count or index.groups[partners[other]] == group:
                    continue
                weight = 0.0 if fuzzy else 1.0 * count
                if fuzzy:
                    for word in range(words):
                        both = path_bits[depth, word] & bits[offset + word]
                        while both:
                            at = np.uint64(64 * word) + _count_bits(~both & (both - _ONE))
                            weight += min(path_degrees[depth, at], degrees[np.uint64(64 * offset) + at])
                            both &= both - _ONE
                    steps += int(count)
                if weight >= min_count:
                    parents[size], items[size], lengths[size] = node, index.items[partners[other]], depth + 2
                    weights[size], counts[size] = weight, count
                    extensions[depth, kept] = other
                    size, kept = size + 1, kept + 1
            used, steps = used + kept, steps + choices * (words + 1)
            untried[depth] = kept if depth + 2 < max_length else 0
            # The first extension has none before it to be joined with.
            while depth >= 0 and untried[depth] < 2:
                depth -= 1
            if depth < 0:
                break
            untried[depth] -= 1
            choices = untried[depth]
            node, row, depth = firsts[depth] + choices, extensions[depth, choices], depth + 1
        if used > capacity or steps > allowed:
            break
    return size, used, steps


@kernel
def _write_itemsets(parents: Items, last_items: Items, lengths: Items, items: Items) -> None:
    """Write each node's items in rising order. A parent comes before its children."""
    starts = np.empty(len(lengths), np.int64)
    at = 0
    for node in range(len(lengths)):
        starts[node], item = at, last_items[node]
        for place in range(lengths[node] - 1):
            inherited = items[starts[parents[node]] + place]
            items[at + place], item = min(item, inherited), max(item, inherited)
        at += lengths[node]
        items[at - 1] = item
