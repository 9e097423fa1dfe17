"""Association rules with one consequent, from crisp or fuzzy itemsets.

Redundant rules are those without improvement: Bayardo, Agrawal and Gunopulos (2000), doi:10.1023/A:1009895914772.
Significance is by Fisher's exact test, with the layered correction of Webb (2008), doi:10.1007/s10994-008-5046-x.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from regulars.jit import Index, kernel, subkernel
from regulars.rules.mining import Itemsets
from regulars.rules.transactions import Floats, Items, Longs, as_items, as_starts

# Confidences closer than this differ only by rounding.
_ROUNDING = 1e-12
_NEGLIGIBLE = 1e-16
_ABSENT = -1
_EMPTY_SET = -2
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Rules(NamedTuple):
    """Rule r is `antecedents[starts[r]:starts[r + 1]]` → `consequent[r]`. Its `p_value` is already corrected."""

    starts: Longs
    antecedents: Items
    consequent: Items
    support: Floats
    confidence: Floats
    lift: Floats
    p_value: Floats

    def strongest(self, most: int) -> Longs:
        """The rules that account for the most transactions beyond chance (their leverage), best first."""
        return np.argsort(-self.support * (1 - 1 / self.lift), kind="stable")[:most]


def find_rules(itemsets: Itemsets, *, confidence: float = 0.1, significance: float = 0.01) -> Rules:
    """The rules that reach `confidence`, are significant, and are not redundant, in the order of `itemsets`.

    A rule must be more confident than every rule with a part of its antecedent, the empty one included, so its
    lift is above 1. If items are independent, the chance of finding any rule is at most `significance`; 1 turns
    the test off. Fuzzy rules are tested on the transactions that hold their items to any degree, because the
    smallest of independent memberships exceeds their product, and would pass for a link.
    """
    if not 0 <= confidence <= 1:
        raise ValueError(f"confidence must be from 0 to 1, not {confidence}")
    if not 0 < significance <= 1:
        raise ValueError(f"significance must be above 0 and at most 1, not {significance}")
    items, counts = as_items(itemsets.items, "items"), as_items(itemsets.counts, "counts")
    starts = as_starts(itemsets.starts, len(items))
    supports, lengths = np.ascontiguousarray(itemsets.supports, np.float64), np.diff(starts)
    if not supports.shape == counts.shape == lengths.shape or not lengths.all():
        raise ValueError("each itemset must have an item, a support and a count")

    # Each entry of `items` stands for the rule that has it as consequent and the rest as antecedent.
    rests, improves = np.empty(len(items), np.int32), np.zeros(len(items), np.bool_)
    table = np.full((1 << (2 * len(lengths)).bit_length(), 2), _ABSENT)
    shortest_first = np.argsort(lengths, kind="stable")
    if not _find_improvements(
        starts, items, supports, shortest_first, table, np.empty(len(items)), rests, improves
    ):
        raise ValueError("itemsets must list their items in rising order, and include all their subsets")
    entries = np.flatnonzero(improves)
    wholes = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)[entries]
    confidences = supports[wholes] / supports[rests[entries]]
    kept = confidences >= confidence - _ROUNDING
    entries, wholes, confidences = entries[kept], wholes[kept], confidences[kept]

    singles = np.flatnonzero(lengths == 1)
    single_of = np.empty(items.max(initial=-1) + 1, np.int64)
    single_of[items[starts[singles]]] = singles
    consequents = single_of[items[entries]]
    tables = counts[wholes], counts[rests[entries]], counts[consequents]
    corrected = _p_values(*tables, lengths[wholes], total=int(itemsets.transactions), items=len(singles))
    kept = corrected <= significance
    entries, wholes, confidences = entries[kept], wholes[kept], confidences[kept]
    return Rules(
        *_take_rows(starts, items, rests[entries]),
        items[entries],
        supports[wholes],
        confidences,
        confidences / supports[consequents[kept]],
        corrected[kept],
    )


def _take_rows(starts: Longs, items: Items, rows: Items) -> tuple[Longs, Items]:
    lengths = np.diff(starts)[rows]
    gathered = np.concatenate([[0], np.cumsum(lengths)])
    return gathered, items[np.repeat(starts[rows] - gathered[:-1], lengths) + np.arange(gathered[-1])]


@subkernel
def _slot(table: Longs, prefix: Index, item: Index) -> Index:
    """The row of the hash table of (key, itemset) for the itemset `prefix` followed by `item`."""
    key, mask = (prefix << 32) + item, len(table) - 1
    slot = np.int64((np.uint64(key) * _HASH_MULTIPLIER) >> np.uint64(32)) & mask
    while table[slot, 1] != _ABSENT and table[slot, 0] != key:
        slot = (slot + 1) & mask
    table[slot, 0] = key
    return slot


@kernel
def _find_improvements(
    starts: Longs,
    items: Items,
    supports: Floats,
    shortest_first: Longs,
    table: Longs,
    best: Floats,
    rests: Items,
    improves: NDArray[np.bool_],
) -> bool:
    """For each entry, find the itemset without it, and whether its rule beats all the more general ones.

    `best` takes the highest confidence of the rule and of those. Returns False if a subset is missing.
    """
    for whole in shortest_first:
        first, last = starts[whole], starts[whole + 1] - 1
        prefix, item = np.int64(_EMPTY_SET), np.int64(items[last])
        for at in range(first, last):
            prefix = table[_slot(table, prefix, np.int64(items[at])), 1]
            if prefix == _ABSENT:
                return False
        table[_slot(table, prefix, item), 1] = whole
        rests[last] = prefix
        if first == last:
            best[first] = supports[whole]
            continue
        for at in range(first, last):
            rests[at] = table[_slot(table, np.int64(rests[starts[prefix] + at - first]), item), 1]
            if rests[at] == _ABSENT:
                return False
        for at in range(first, last + 1):
            general = 0.0
            for dropped in range(first, last + 1):
                if dropped != at:
                    general = max(general, best[starts[rests[dropped]] + at - first - (dropped < at)])
            own = supports[whole] / supports[rests[at]]
            best[at], improves[at] = max(own, general), own > general + _ROUNDING
    return True


def _p_values(both: Items, left: Items, right: Items, lengths: Longs, *, total: int, items: int) -> Floats:
    """One-sided, corrected p-values (n,) of rules of `lengths` items out of `items`.

    Of `total` transactions, `left` (n,) hold the antecedent, `right` the consequent, and `both` the two.
    Each is multiplied by the number of possible rules of its length, and not only the frequent ones, which are
    picked for their luck. Lengths 2, 3, 4... then get a half, a quarter, an eighth... of the significance.
    """
    logs = np.empty(len(both))
    _log_tails(both, left, right, total, logs)
    log_rules = gammaln(items + 1) - gammaln(items - lengths + 1) - gammaln(lengths)
    corrected: Floats = np.exp(np.minimum(logs + log_rules + (lengths - 1) * math.log(2), 0))
    return corrected


@kernel
def _log_tails(both: Items, left: Items, right: Items, total: int, logs: Floats) -> None:
    for rule in range(len(logs)):
        # The cells of the two-by-two table.
        a = 1.0 * both[rule]
        b, c = left[rule] - a, right[rule] - a
        d = total - a - b - c
        if a * d <= b * c:
            # The tail is at least a half, which any correction takes to one.
            logs[rule] = 0.0
            continue
        first = -math.lgamma(total + 1.0)
        for margin, cell in (a + b, a), (b + d, b), (a + c, c), (c + d, d):
            first += math.lgamma(margin + 1) - math.lgamma(cell + 1)
        term = tail = 1.0
        while term > _NEGLIGIBLE:
            term *= b * c / ((a + 1) * (d + 1))
            tail += term
            a, b, c, d = a + 1, b - 1, c - 1, d + 1
        logs[rule] = first + math.log(tail)
