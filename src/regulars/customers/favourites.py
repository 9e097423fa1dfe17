"""Each customer's top categories, brands, products or channels."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.jit import kernel

_TOP = 3
Ints = NDArray[np.int64]


class Favourites:
    """Ranks by net spend, then by order lines, and then by name."""

    def __init__(self, purchases: pl.DataFrame) -> None:
        """`purchases` have a `customer_id` each. Results have a row for each of `customers`."""
        codes = purchases["customer_id"].to_physical().to_numpy().astype(np.uint64)
        # The purchases by customer, so that the kernel reads them in order.
        keys = np.sort(codes << 32 | np.arange(len(codes), dtype=np.uint64))
        self._order = keys.astype(np.uint32)
        firsts = np.flatnonzero(np.diff((keys >> 32).astype(np.int64), prepend=-1))
        self._starts = np.append(firsts, len(keys))
        self.customers = purchases["customer_id"].gather(self._order[firsts])
        self._amounts = np.array(purchases["net_amount"].fill_null(0), np.int64)[self._order]

    def of(self, names: pl.Series, chosen: pl.Series) -> tuple[pl.Series, pl.Series, pl.Series]:
        """The first name, the top names, and how many there are. Each purchase has `chosen` a place in `names`."""
        if not names.count():
            blank = pl.Series(dtype=pl.String).extend_constant(None, len(self.customers))
            return blank, blank.cast(pl.List(pl.String)), blank.cast(pl.Int64)
        in_order = names.drop_nulls().unique().sort()
        rank = names.cast(pl.Enum(in_order)).to_physical().cast(pl.Int64)
        values = np.array(rank.gather(chosen).fill_null(-1), np.int64)[self._order]
        top, kinds = _top_values(self._starts, values, self._amounts, len(in_order))
        listed = pl.DataFrame({"row": np.nonzero(top >= 0)[0], "name": in_order.gather(top[top >= 0])})
        lists = listed.set_sorted("row").group_by("row", maintain_order=True).agg("name")["name"]
        at = pl.Series((kinds > 0).cumsum() - 1).set(pl.Series(kinds == 0), None)
        return lists.list.first().gather(at), lists.gather(at), pl.Series(kinds).replace(0, None)


@kernel
def _top_values(starts: Ints, values: Ints, amounts: Ints, distinct: int) -> tuple[Ints, Ints]:
    """Each customer's best values (customers, _TOP), padded with -1, and their count of values. -1 is no value."""
    customers = len(starts) - 1
    top, kinds = np.full((customers, _TOP), -1), np.zeros(customers, np.int64)
    spent, lines, met = (
        np.zeros(distinct, np.int64),
        np.zeros(distinct, np.int64),
        np.empty(distinct, np.int64),
    )
    for row in range(customers):
        for line in range(starts[row], starts[row + 1]):
            value = values[line]
            if value < 0:
                continue
            if not lines[value]:
                met[kinds[row]] = value
                kinds[row] += 1
            spent[value] += amounts[line]
            lines[value] += 1
        for at in range(kinds[row]):
            value = met[at]
            for place in range(_TOP):
                other = top[row, place]
                if other < 0 or (spent[value], lines[value], other) > (spent[other], lines[other], value):
                    top[row, place], value = value, other
                    if other < 0:
                        break
        for at in range(kinds[row]):
            spent[met[at]], lines[met[at]] = 0, 0
    return top, kinds
