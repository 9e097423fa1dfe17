"""Frequent itemsets, crisp or fuzzy, within a budget.

The support of an itemset is the mean over transactions of its smallest membership, as in Xiang and Zhang
(2020), doi:10.1155/2020/8871126. With memberships of 0 and 1 that is the share of transactions that hold it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from regulars.rules.layout import lay_out
from regulars.rules.search import search
from regulars.rules.transactions import Floats, Items, Longs, Transactions, as_items, as_transactions

BUDGET = 1_000_000
_LARGEST_BUDGET = 100_000_000
_AUTOMATIC_BUDGET = 200_000
# A step reads one entry or one word of bits. These allow a few seconds, and more for more data.
_STEPS_PER_ITEMSET = 4_000
_STEPS_PER_ENTRY = 200
_FEWEST_TRANSACTIONS = 3
_RAISE = 1.5
# So that 7 of 100 transactions meet a support of 0.07, although 0.07 * 100 > 7.
_SLACK = 1 - 1e-12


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
    _check_options(support, max_length, budget)
    groups = None if exclusive is None else as_items(exclusive, "exclusive")
    if groups is not None and len(groups) <= transactions.items.max(initial=-1):
        raise ValueError("exclusive must give a group for every item, indexed by item")
    total = len(transactions.starts) - 1
    if not total:
        none = np.empty(0, np.int32)
        return Itemsets(transactions.starts, none, np.empty(0), none, 0, support or 1.0)

    room = int(min(budget, _AUTOMATIC_BUDGET) if support is None else budget)
    steps = _STEPS_PER_ITEMSET * int(budget) + _STEPS_PER_ENTRY * len(transactions.items)
    used = float(support or min(max(_FEWEST_TRANSACTIONS, round(total**0.25)) / total, 1))
    layout = lay_out(transactions, groups, used * total * _SLACK)
    length = longest = int(max_length or len(layout.items) + 1)
    while (found := search(layout, used * total * _SLACK, length, room, steps)) is None:
        if used < 1:
            used = min(math.ceil(used * total * _RAISE * _SLACK) / total, 1.0)
        else:
            length = min(length - 1, room.bit_length())
    starts = np.concatenate([[0], np.cumsum(found.lengths, dtype=np.int64)])
    note = _note(support, used, length if length < longest else None, room)
    return Itemsets(starts, found.items, found.weights / total, found.counts, total, used, note)


def _check_options(support: float | None, max_length: int | None, budget: int) -> None:
    if support is not None and not 0 < support <= 1:
        raise ValueError(f"support must be a share above 0 and at most 1, not {support}")
    if max_length is not None and not (isinstance(max_length, int | np.integer) and max_length >= 1):
        raise ValueError(f"max_length must be a whole number of at least 1, not {max_length}")
    if not (isinstance(budget, int | np.integer) and 1 <= budget <= _LARGEST_BUDGET):
        raise ValueError(f"budget must be a whole number from 1 to {_LARGEST_BUDGET:,}, not {budget}")


def _note(asked: float | None, used: float, shortened_to: int | None, room: int) -> str | None:
    changes = []
    if asked is not None and used > asked:
        changes.append(f"the support was raised from {100 * asked:.3g}% to {100 * used:.3g}%")
    if shortened_to is not None:
        changes.append(f"their length was limited to {shortened_to}")
    return f"To stay within the budget for {room:,} itemsets, {' and '.join(changes)}." if changes else None
