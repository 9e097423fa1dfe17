"""The Partition algorithm: mines sharded transactions, with the same result as `mine` on their union.

Pairs come from Savasere, Omiecinski and Navathe (1995), "An efficient algorithm for mining association rules in
large databases": a frequent pair reaches its share of the support in some shard, so the shards propose
candidates, and then all count them. Triples are joins of the frequent pairs, which leaves out the many that are
frequent in one shard by chance. A shard's share can be less than one transaction, so both are taken in rounds of
bounded size. The commonest items go first: they tell soonest that the support must rise.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from regulars.rules.counting import SparseCounts, count_pairs, count_triples, earlier_siblings, propose_pairs
from regulars.rules.eclat import PARTS, RawItemsets
from regulars.rules.limits import BUDGET, MiningLimits, check_limits
from regulars.rules.mining import Itemsets, check_groups, to_itemsets
from regulars.rules.transaction_index import (
    TransactionIndex,
    index_by_rank,
    item_matrix,
    pairs_per_root,
    rank_items,
)
from regulars.rules.transactions import Floats, Items, Longs, Transactions, as_items, as_transactions

Result = TypeVar("Result")

MAX_LENGTH = 3
_CANDIDATES_PER_ROUND = 2_000_000
# The shards' thresholds must not sum to more than the whole by rounding.
_ROUNDING_MARGIN = 1 - 1e-9


class MapShards(Protocol):
    """Runs `work` on each shard's transactions, perhaps in another process."""

    def __call__(self, work: Callable[[Transactions], Result], /) -> Iterable[Result]: ...


class _Candidates(NamedTuple):
    ranks: Longs  # (itemsets, length), falling
    weights: Floats
    counts: Longs
    # The smaller weight of the two pairs that a triple joins; otherwise the same as `weights`.
    parents: Floats

    def frequent(self, min_count: float) -> "_Candidates":
        """The itemsets that Eclat would weigh at `min_count`. A triple among them may still fall short."""
        kept = (self.parents >= min_count) & (self.counts >= min_count)
        return _Candidates._make(column[kept] for column in self)

    def joined(self, more: "_Candidates") -> "_Candidates":
        return _Candidates._make(map(np.concatenate, zip(self, more, strict=True)))

    def keys(self) -> Longs:
        return self.ranks[:, 0] << 32 | self.ranks[:, 1]


def mine_shards(
    map_shards: MapShards,
    exclusive: ArrayLike,
    *,
    support: float | None = None,
    max_length: int = MAX_LENGTH,
    budget: int = BUDGET,
) -> Itemsets:
    """The result of `mine` with a `max_length` of at most 3, in its order. No transaction leaves its shard."""
    check_limits(support, max_length, budget)
    miner = _Miner(map_shards, as_items(exclusive, "exclusive"), support, min(max_length, MAX_LENGTH), budget)
    miner.find_pairs()
    miner.find_triples()
    return to_itemsets(miner.found(), miner.limits)


class _Miner:
    """Work that is sent to the shards never refers to this object, which would be pickled with it."""

    def __init__(
        self, map_shards: MapShards, groups: Items, support: float | None, length: int, budget: int
    ) -> None:
        def tally(shard: Transactions) -> tuple[Longs, Floats, Longs]:
            shard = as_transactions(shard)
            check_groups(groups, shard)
            _, counts, weights = item_matrix(shard, len(groups))
            sizes = [1, len(shard.starts) - 1, len(shard.items), shard.degrees is not None]
            return counts, weights, np.array(sizes)

        counts, weights, sizes = np.zeros(len(groups), np.int64), np.zeros(len(groups)), np.zeros(4, np.int64)
        for part in map_shards(tally):
            counts, weights, sizes = counts + part[0], weights + part[1], sizes + part[2]
        self._shards, total, entries, self._fuzzy = sizes.tolist()
        self.limits = MiningLimits(total, entries, support, length, budget)
        self._map_shards, self._groups = map_shards, groups
        self._items = items = rank_items(counts, weights, self.limits.min_count)
        self._singles = _Candidates(
            np.arange(len(items))[:, None], weights[items], counts[items], weights[items]
        )
        self._pairs, self._triples = (
            _Candidates(np.empty((0, length), np.int64), np.empty(0), np.empty(0, np.int64), np.empty(0))
            for length in (2, 3)
        )
        self._pairs_per_root = sum(self._map_indexes(pairs_per_root), np.zeros(len(items)))
        self._meet_budget()

    def find_pairs(self) -> None:
        first = 0
        while self.limits.length >= 2 and (self._singles.weights[first:] >= self.limits.min_count).any():
            keys, first = self._candidate_pairs(first)
            weights, counts = self._sum_counts(count_pairs, keys, len(keys))
            counted = _Candidates(np.column_stack([keys >> 32, keys % 2**32]), weights, counts, weights)
            self._pairs = self._pairs.joined(counted.frequent(self.limits.min_count))
            self._meet_budget()

    def find_triples(self) -> None:
        first = 0
        while self.limits.length >= 3:
            pairs = _Candidates._make(column[self._pairs.ranks[:, 0] >= first] for column in self._pairs)
            keys, roots = pairs.keys(), pairs.ranks[:, 0]
            earlier = earlier_siblings(keys)
            if not earlier.any():
                return
            ends = earlier.cumsum()
            first = int(roots[min(int(ends.searchsorted(_CANDIDATES_PER_ROUND)), len(roots) - 1)]) + 1
            taken = roots.searchsorted(first)
            weights, counts = self._sum_counts(count_triples, keys[:taken], int(ends[taken - 1]))
            cells = np.flatnonzero(counts >= self.limits.min_count)
            second = ends.searchsorted(cells, side="right")
            third = second - (ends[second] - cells)
            ranks = np.column_stack([pairs.ranks[second], pairs.ranks[third, 1]])
            groups = self._groups[self._items[ranks]]
            parents = np.minimum(pairs.weights[second], pairs.weights[third]) * (groups[:, 1] != groups[:, 2])
            self._triples = self._triples.joined(_Candidates(ranks, weights[cells], counts[cells], parents))
            self._meet_budget()

    def found(self) -> RawItemsets:
        """The itemsets in Eclat's order: by part and root, then pairs, then triples from the last pair back."""
        min_count = self.limits.min_count
        levels = [self._singles, self._pairs, self._triples][: self.limits.length]
        padded = [
            np.pad(level.ranks, ((0, 0), (0, MAX_LENGTH - level.ranks.shape[1])), constant_values=-1)
            for level in levels
        ]
        weights = np.concatenate([level.weights for level in levels])
        counts = np.concatenate([level.counts for level in levels])[weights >= min_count]
        ranks, weights = np.concatenate(padded)[weights >= min_count], weights[weights >= min_count]
        lengths, (root, second, third) = (ranks >= 0).sum(axis=1, dtype=np.int32), ranks.T
        part = (np.cumsum(self._singles.weights >= min_count) - 1)[root] % PARTS
        order = np.lexsort((third, np.where(third < 0, second, -second), lengths, root, part))
        items = np.sort(np.append(self._items, np.int32(-1))[ranks[order]], axis=1)
        return RawItemsets(lengths[order], items[items >= 0], weights[order], counts[order].astype(np.int32))

    def _map_indexes(self, work: Callable[[TransactionIndex], Result]) -> Iterable[Result]:
        items, groups = self._items, self._groups

        def on_shard(shard: Transactions) -> Result:
            matrix, _, weights = item_matrix(as_transactions(shard), len(groups))
            return work(index_by_rank(matrix, items, groups, weights))

        return self._map_shards(on_shard)

    def _candidate_pairs(self, first: int) -> tuple[Longs, int]:
        """Sorted keys for the roots from `first`, and the root at which the next round begins."""
        min_count, shards, max_pairs = self.limits.min_count, self._shards, _CANDIDATES_PER_ROUND
        whole, is_root = np.maximum(self._pairs_per_root, 1), self._singles.weights >= min_count

        def propose(index: TransactionIndex) -> tuple[Longs, int]:
            # Any shares that sum to one will do. Half goes by the root's pairs in the shard, so that a shard
            # with one huge transaction asks for more than that alone can give.
            share = (1 / shards + pairs_per_root(index) / whole) / 2
            thresholds = np.where(is_root, min_count * share * _ROUNDING_MARGIN, np.inf)
            return propose_pairs(index, first, thresholds, max_pairs)

        keys, stop = np.empty(0, np.int64), len(is_root)
        for proposed, reached in self._map_indexes(propose):
            keys = np.sort(np.concatenate([keys, proposed]))
            keys = keys[np.diff(keys, prepend=-1) != 0]
            stop = min(stop, reached, int(keys[max_pairs] >> 32) + 1 if len(keys) > max_pairs else stop)
            keys = keys[: keys.searchsorted(stop << 32)]
        return keys[is_root[keys % 2**32]], stop

    def _sum_counts(
        self, count: Callable[[TransactionIndex, Longs], SparseCounts], keys: Longs, size: int
    ) -> tuple[Floats, Longs]:
        weights, counts = np.zeros(size), np.zeros(size, np.int64)
        for cells in self._map_indexes(lambda index: count(index, keys)) if size else ():
            counts[cells.indices] += cells.counts
            weights[cells.indices] += cells.counts if cells.weights is None else cells.weights
        return weights, counts

    def _meet_budget(self) -> None:
        """Tighten the limits until the itemsets so far fit. Later ones only add cost, so this never overshoots."""
        limits = self.limits
        while limits.length > 1:
            self._pairs = self._pairs.frequent(limits.min_count)
            self._triples = self._triples.frequent(limits.min_count if limits.length > 2 else np.inf)
            itemsets = len(self._pairs.counts) + np.count_nonzero(self._triples.weights >= limits.min_count)
            if itemsets <= limits.capacity and self._steps() <= limits.steps:
                return
            limits.tighten()

    def _steps(self) -> int:
        """The number of steps that `eclat` would take on the whole data to find the itemsets known so far."""
        roots = np.flatnonzero(self._singles.weights >= self.limits.min_count)
        tids = self._singles.counts[roots]
        partners = np.bincount(self._pairs.ranks[:, 0], minlength=len(self._items))[roots]
        words, is_deep = (tids + 63) // 64, self.limits.length > 2
        tried = partners * (partners + 1) // 2 if is_deep else partners
        steps = roots + 2 * (self._pairs_per_root[roots] + tids) + partners * words + tried * (words + 1)
        if not self._fuzzy:
            return int(steps.sum())
        extended = partners if is_deep else partners > 0
        return int((steps + extended * tids).sum() + self._pairs.counts.sum() + self._triples.counts.sum())
