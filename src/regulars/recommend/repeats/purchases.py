"""Each buyer's purchases of each product, in order of time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regulars.recommend.arrays import CsrRows, Doubles, Ints, Products
from regulars.recommend.histories import Histories
from regulars.recommend.interface import Batch
from regulars.recommend.repeats.rates import SAME_VISIT
from regulars.sorting import stable_order


class Purchases(NamedTuple):
    """Purchases that were kept, by pair of a buyer and a product and then by time. Each field is (purchases,)."""

    pair: Ints  # counts up from zero
    row: Ints  # a position among the buyers asked for
    product: Products
    day: Doubles
    quantity: Doubles
    amount: Doubles

    @classmethod
    def of(cls, histories: Histories, buyers: Ints, products: NDArray[np.bool_]) -> "Purchases":
        """Of the products in a mask. Orders of one visit are one purchase, on the day of the last."""
        lines = histories.lines
        row, line = Batch.of(histories, buyers, CsrRows.empty(len(buyers))).kept_lines()
        wanted = products[lines.product[line]] & (lines.quantity[line] > 0)
        row, line = row[wanted], line[wanted]
        key = row * len(products) + lines.product[line]
        order = stable_order(key)
        key, row, line = key[order], row[order], line[order]
        day, ends_pair = lines.day[line], np.diff(key, append=-1) != 0
        ends = ends_pair | (np.diff(day, append=np.inf) >= SAME_VISIT)
        quantity, amount = (
            np.bincount(ends.cumsum() - ends, column[line]).astype(np.float64)
            for column in (lines.quantity, lines.amount)
        )
        pair = ends_pair.cumsum() - ends_pair
        return cls(pair[ends], row[ends], lines.product[line[ends]], day[ends], quantity, amount)

    @property
    def is_last(self) -> NDArray[np.bool_]:
        return np.asarray(np.diff(self.pair, append=-1) != 0)

    @property
    def earlier(self) -> Ints:
        """How often the buyer had bought the product before."""
        return np.arange(len(self.pair)) - np.flatnonzero(np.diff(self.pair, prepend=-1))[self.pair]

    def gaps(self) -> tuple[Ints, Doubles]:
        """The positions of the purchases that another followed, and the logarithm of the days until then."""
        at = np.flatnonzero(~self.is_last)
        return at, np.log(self.day[at + 1] - self.day[at])
