"""Significance of rules: Fisher's exact test, corrected for multiple comparisons.

The correction is that of Webb (2008), "Layered critical values", doi:10.1007/s10994-008-5046-x.
"""

import math

import numpy as np
from scipy.special import gammaln

from regulars.jit import kernel
from regulars.rules.transactions import Floats, Items, Longs

_NEGLIGIBLE = 1e-16


def p_values(both: Items, left: Items, right: Items, lengths: Longs, *, total: int, items: int) -> Floats:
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
