"""Mines one layer of association rules: between products, or between groups of products."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regulars.engine.running import Result
from regulars.recommend.arrays import Floats, Ints, Products
from regulars.recommend.histories import Histories, find_keys
from regulars.recommend.interface import Training
from regulars.recommend.popularity import OverShards
from regulars.rules.association import Rules, find_rules
from regulars.rules.memberships import MEDIUM, TERMS, AmountCounts, count_amounts, fuzzify, learn_peaks
from regulars.rules.mining import Itemsets, mine
from regulars.rules.partition import MAX_LENGTH, mine_shards
from regulars.rules.transactions import Transactions

_WORDS = ("a few ", "some ", "many ")


class BuyerShards(NamedTuple):
    """The buyers whose histories are mined. `map` runs a function on each shard's histories."""

    map: OverShards
    shards: int

    @classmethod
    def of(cls, training: Training) -> "BuyerShards":
        return cls(lambda work: training.map(work, "Mining rules"), training.history.shards)

    @classmethod
    def in_memory(cls, histories: Histories) -> "BuyerShards":
        return cls(lambda work: [work(histories)], 1)

    def among(self, keys: Ints) -> "BuyerShards":
        """The same buyers, with only the purchases of the customers who have these keys."""
        keys = np.sort(keys)

        def narrowed(histories: Histories) -> Histories:
            is_member = np.zeros(len(histories.spans), np.bool_)
            is_member[: len(histories.keys)] = find_keys(keys, histories.keys, -1) >= 0
            undone = np.where(is_member[histories.buyer_of_lines()], histories.lines.undone, 0)
            return histories._replace(lines=histories.lines._replace(undone=undone))

        return self._replace(map=lambda work: self.map(lambda histories: work(narrowed(histories))))


class Baskets(NamedTuple):
    """Units of each thing, by transaction. A thing is a product or a group of them."""

    starts: Ints
    things: Products
    units: Floats

    def amounts(self) -> AmountCounts:
        return count_amounts(self.things, self.units)

    def transactions(self, peaks: NDArray[np.float64] | None) -> Transactions:
        if peaks is None:
            return Transactions(self.starts, self.things * np.int32(TERMS) + np.int32(MEDIUM))
        return fuzzify(self.starts, self.things, self.units, peaks).transactions


@dataclass(frozen=True)
class Layer:
    rules: Rules  # an item is TERMS times the thing, plus its term
    peaks: NDArray[np.floating] | None  # None for crisp rules
    transactions: int
    support: float
    note: str | None

    def item_in_words(self, item: int, names: Sequence[str]) -> str:
        thing, term = divmod(item, TERMS)
        varies = self.peaks is not None and np.count_nonzero(~np.isnan(self.peaks[thing])) > 1
        return f"{_WORDS[term] if varies else ''}{names[thing]}"


def baskets_of(transaction: Ints, things: Products, units: Floats) -> Baskets:
    """Sums lines, in any order, by transaction and thing. Lines of a negative thing are left out."""
    kept = things >= 0
    units = np.where(units > 0, units, 1)[kept]  # a line may have money and no units
    cells = transaction[kept] * 2**32 + things[kept]
    if (cells[1:] <= cells[:-1]).any():  # the products of orders come sorted, and are read many times
        cells, at = np.unique(cells, return_inverse=True)
        units = np.bincount(at, units, len(cells)).astype(np.float32)
    starts = np.append(np.flatnonzero(np.diff(cells >> 32, prepend=-1)), len(cells))
    return Baskets(starts, cells.astype(np.int32), units)


def kept_lines(histories: Histories, after: float) -> NDArray[np.bool_]:
    return np.asarray(np.isinf(histories.lines.undone) & (histories.lines.day > after))


def mine_layer(
    buyers: BuyerShards,
    thing_of: Products,
    *,
    after: float = -np.inf,
    per_customer: bool = False,
    crisp: bool = False,
    support: float | None = None,
    confidence: float = 0.1,
    max_length: int = MAX_LENGTH,
) -> Layer:
    """The rules in the purchases `after` a day. A transaction is an order, or all of a buyer's orders."""
    exclusive = np.arange(TERMS * (int(thing_of.max(initial=0)) + 1)) // TERMS

    def baskets(histories: Histories) -> Baskets:
        lines, used = histories.lines, kept_lines(histories, after)
        transaction = histories.buyer_of_lines() if per_customer else lines.order.astype(np.int64)
        return baskets_of(transaction[used], thing_of[lines.product[used]], lines.quantity[used])

    def layer(itemsets: Itemsets, peaks: NDArray[np.float64] | None) -> Layer:
        rules = find_rules(itemsets, confidence=confidence)
        return Layer(rules, peaks, itemsets.transactions, itemsets.support, itemsets.note)

    def mine_whole(histories: Histories) -> Layer:
        whole = baskets(histories)
        peaks = None if crisp else learn_peaks([whole.amounts()])
        found = mine(whole.transactions(peaks), support=support, max_length=max_length, exclusive=exclusive)
        return layer(found, peaks)

    if buyers.shards == 1:
        mined: list[Layer] = list(buyers.map(mine_whole))
        return mined[0]
    peaks = None if crisp else learn_peaks(buyers.map(lambda histories: baskets(histories).amounts()))

    def over(work: Callable[[Transactions], Result]) -> Iterable[Result]:
        return buyers.map(lambda histories: work(baskets(histories).transactions(peaks)))

    return layer(mine_shards(over, exclusive, support=support, max_length=max_length), peaks)
