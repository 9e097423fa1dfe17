"""The training sample's order lines, with derived columns, and views of them as of a day."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from regulars.recommend.arrays import Floats
from regulars.recommend.histories import Histories
from regulars.sorting import stable_order

# A quiet shop's half-lives are stretched by its pace, until 20 days hold this many lines.
_LINES_FOR_FULL_PACE = 600
LONGEST_PAUSE = 7  # days


def trading_days(days: NDArray[np.number]) -> int:
    """The length of the period in which orders came on these days, with gaps cut to LONGEST_PAUSE."""
    ordered_on = np.flatnonzero(np.bincount((days - days.min(initial=2**20)).astype(np.intp)))
    return int(np.diff(ordered_on).clip(max=LONGEST_PAUSE).sum()) + 1


class Interactions:
    """Columns by order line that are the same at every cut. A pair is a buyer and a product."""

    def __init__(self, histories: Histories, products: int) -> None:
        lines = self.lines = histories.lines
        self.histories = histories
        self.products = products
        self.buyer = histories.buyer_of_lines()
        self.is_guest = self.buyer >= len(histories.keys)
        self.countries, country = np.unique(histories.countries, return_inverse=True)
        self.country = country.astype(np.int16)[self.buyer]
        self.order_size = np.bincount(lines.order).astype(np.float32)[lines.order]
        self.log_price = np.log(np.maximum(lines.amount, 1e-3) / np.maximum(lines.quantity, 1e-3))
        first_line = histories.spans[self.buyer, 0]
        self.customer_since = lines.day[first_line]
        self.is_return_visit = lines.order != lines.order[first_line]

        pair = self.buyer * products + lines.product
        by_pair = stable_order(pair)
        begins = np.diff(pair[by_pair], prepend=-1) != 0
        self.pair_buyer, self.pair_product = self.buyer[by_pair[begins]], lines.product[by_pair[begins]]
        self.pair, self.is_first = np.empty(len(pair), np.int64), np.empty(len(pair), bool)
        self.gap = np.empty(len(pair), np.float32)  # days since the buyer last had the product
        self.pair[by_pair], self.is_first[by_pair] = begins.cumsum() - 1, begins
        self.gap[by_pair] = np.diff(lines.day[by_pair], prepend=0) * ~begins


class InteractionsAsOf:
    """The lines bought before a day and not returned by then. `at` has their positions among all lines."""

    def __init__(self, data: Interactions, now: float) -> None:
        self.data = data
        self.at = np.flatnonzero((data.lines.day < now) & (data.lines.undone >= now))
        self.product = data.lines.product[self.at].astype(np.intp)
        self.age = (now - data.lines.day[self.at]).astype(np.float32)
        self.order_size = data.order_size[self.at]
        # A line of a large order says less about its product than a line of a small one.
        self.damping = 1 / np.sqrt(self.order_size + 10)

    @cached_property
    def pace(self) -> float:
        lines_within = np.bincount(self.age.astype(np.intp), minlength=1).cumsum()
        return max(1.0, int(lines_within.searchsorted(min(_LINES_FOR_FULL_PACE, len(self.age)))) / 20)

    def decay(self, days: float) -> Floats:
        """Each line's weight under exponential decay, with a half-life of `days` times the pace."""
        return np.asarray(np.exp2(self.age * np.float32(-1 / (days * self.pace))))

    def by_product(self, weights: NDArray[np.number | np.bool_] | None = None) -> NDArray[np.float64]:
        return np.bincount(self.product, weights, self.data.products).astype(np.float64)
