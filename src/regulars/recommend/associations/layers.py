"""Mines one layer of rules, and puts rules into words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regulars.recommend.histories import Floats, Histories, Ints, Products
from regulars.rules.association import Rules, find_rules
from regulars.rules.memberships import MEDIUM, TERMS, fuzzify
from regulars.rules.mining import mine
from regulars.rules.transactions import Transactions

_WORDS = ("a few ", "some ", "many ")
_LONGEST = 3


class Baskets(NamedTuple):
    """Units of each thing, by transaction. A thing is a product or a group of them."""

    starts: Ints
    things: Products
    units: Floats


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
    """From lines in any order. A negative thing is left out."""
    kept = things >= 0
    units = np.where(units > 0, units, 1)  # a line may have money and no units
    cells, at = np.unique(transaction[kept] * 2**32 + things[kept], return_inverse=True)
    starts = np.append(np.flatnonzero(np.diff(cells >> 32, prepend=-1)), len(cells))
    return Baskets(
        starts, (cells % 2**32).astype(np.int32), np.bincount(at, units[kept], len(cells)).astype(np.float32)
    )


def mine_layer(
    histories: Histories,
    lines: Ints,
    thing_of: Products,
    *,
    per_customer: bool = False,
    crisp: bool = False,
    support: float | None = None,
    confidence: float = 0.1,
) -> Layer:
    """From some `lines` of the histories. A transaction is an order, or all of a buyer's."""
    transaction = histories.buyer_of_lines() if per_customer else histories.lines.order.astype(np.int64)
    baskets = baskets_of(
        transaction[lines], thing_of[histories.lines.product[lines]], histories.lines.quantity[lines]
    )
    if crisp:
        transactions, peaks = (
            Transactions(baskets.starts, baskets.things * np.int32(TERMS) + np.int32(MEDIUM)),
            None,
        )
    else:
        fuzzified = fuzzify(baskets.starts, baskets.things, baskets.units)
        transactions, peaks = fuzzified.transactions, fuzzified.peaks
    items = TERMS * (int(baskets.things.max(initial=0)) + 1)
    itemsets = mine(transactions, support=support, max_length=_LONGEST, exclusive=np.arange(items) // TERMS)
    return Layer(
        find_rules(itemsets, confidence=confidence),
        peaks,
        len(baskets.starts) - 1,
        itemsets.support,
        itemsets.note,
    )
