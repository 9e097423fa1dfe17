"""The minimum support and maximum length, and how they tighten when mining exceeds its budget."""

import math

import numpy as np

BUDGET = 1_000_000
_MAX_BUDGET = 100_000_000
_AUTOMATIC_BUDGET = 200_000
# A step reads one entry or one word of bits. These allow a few seconds, and more for more data.
_STEPS_PER_ITEMSET = 4_000
_STEPS_PER_ENTRY = 200
_MIN_TRANSACTIONS = 3
_SUPPORT_FACTOR = 1.5
# So that 7 of 100 transactions meet a support of 0.07, although 0.07 * 100 > 7.
_ROUNDING_MARGIN = 1 - 1e-12


class MiningLimits:
    """Limits for `total` transactions with `entries` items. `capacity` bounds the itemsets of length 2+."""

    def __init__(self, total: int, entries: int, support: float | None, length: int, budget: int) -> None:
        self.total = total
        self.capacity = int(min(budget, _AUTOMATIC_BUDGET) if support is None else budget)
        self.steps = _STEPS_PER_ITEMSET * int(budget) + _STEPS_PER_ENTRY * entries
        automatic = max(_MIN_TRANSACTIONS, round(total**0.25)) / max(total, 1)
        self.support = float(support or min(automatic, 1))
        self.length = length
        self._asked_support, self._asked_length = support, length

    @property
    def min_count(self) -> float:
        """The sum of degrees that makes an itemset frequent."""
        return self.support * max(self.total, 1) * _ROUNDING_MARGIN

    def tighten(self) -> None:
        if self.support < 1:
            count = math.ceil(self.support * self.total * _SUPPORT_FACTOR * _ROUNDING_MARGIN)
            self.support = min(count / self.total, 1.0)
        else:
            self.length = min(self.length - 1, self.capacity.bit_length())

    def note(self) -> str | None:
        asked, changes = self._asked_support, []
        if asked is not None and self.support > asked:
            changes.append(f"the support was raised from {100 * asked:.3g}% to {100 * self.support:.3g}%")
        if self.length < self._asked_length:
            changes.append(f"their length was limited to {self.length}")
        if not changes:
            return None
        return f"To stay within the budget for {self.capacity:,} itemsets, {' and '.join(changes)}."


def check_limits(support: float | None, max_length: int | None, budget: int) -> None:
    if support is not None and not 0 < support <= 1:
        raise ValueError(f"support must be a share above 0 and at most 1, not {support}")
    if max_length is not None and not (isinstance(max_length, int | np.integer) and max_length >= 1):
        raise ValueError(f"max_length must be a whole number of at least 1, not {max_length}")
    if not (isinstance(budget, int | np.integer) and 1 <= budget <= _MAX_BUDGET):
        raise ValueError(f"budget must be a whole number from 1 to {_MAX_BUDGET:,}, not {budget}")
