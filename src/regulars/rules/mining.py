"""Frequent itemsets, crisp or fuzzy, within a budget.

The support of an itemset is the mean over transactions of its smallest membership, as in Xiang and Zhang
(2020), doi:10.1155/2020/8871126. With memberships of 0 and 1 that is the share of transactions that hold it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from regulars.rules.eclat import RawItemsets, eclat
from regulars.rules.limits import BUDGET, MiningLimits, check_limits
from regulars.rules.transaction_index import build_index
from regulars.rules.transactions import Floats, Items, Longs, Transactions, as_items, as_transactions


class Itemsets(NamedTuple):
    """Itemset i is `items[starts[i]:starts[i + 1]]`, in rising order. All its subsets are listed too.

    `counts` are how many of the `transactions` hold each one to any degree. `support` is the least support
    that was used, and `note` says what was changed to meet the budget.
    """

    starts: Longs
    items: Items
    supports: Floats
    counts: Items
    transactions: int
    support: float
    note: str | None = None


def mine(
    transactions: Transactions,
    *,
    support: float | None = None,
    max_length: int | None = None,
    exclusive: ArrayLike | None = None,
    budget: int = BUDGET,
) -> Itemsets:
    """Every itemset of up to `max_length` items whose support is at least the share `support`.

    No itemset holds two items of a group, where `exclusive[item]` is the item's group; its shape is (largest
    item + 1,) or longer.

    `budget` bounds the itemsets of two or more items, and the work in proportion. The support is raised by half
    until it is met; if a support of 1 is not enough, itemsets are shortened. An automatic support starts at the
    fourth root of the number of transactions, or at 3 of them, and is raised to leave at most 200,000 itemsets.
    """
    transactions = as_transactions(transactions)
    check_limits(support, max_length, budget)
    groups = None if exclusive is None else as_items(exclusive, "exclusive")
    if groups is not None:
        check_groups(groups, transactions)
    total, entries = len(transactions.starts) - 1, len(transactions.items)
    limits = MiningLimits(total, entries, support, int(max_length or entries + 1), budget)
    index = build_index(transactions, groups, limits.min_count)
    while (found := eclat(index, limits.min_count, limits.length, limits.capacity, limits.steps)) is None:
        limits.tighten()
    return to_itemsets(found, limits)


def check_groups(groups: Items, transactions: Transactions) -> None:
    if len(groups) <= transactions.items.max(initial=-1):
        raise ValueError("exclusive must give a group for every item, indexed by item")


def to_itemsets(found: RawItemsets, limits: MiningLimits) -> Itemsets:
    starts = np.concatenate([[0], np.cumsum(found.lengths, dtype=np.int64)])
    supports = found.weights / limits.total
    return Itemsets(starts, found.items, supports, found.counts, limits.total, limits.support, limits.note())
