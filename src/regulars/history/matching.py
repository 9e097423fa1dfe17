"""Finds the sale that each return undoes."""

from datetime import timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.days import ORDERED_BY
from regulars.jit import kernel

# How long after a sale a credit of exactly its amount, under another code, is taken to undo it.
CREDIT_WINDOW = timedelta(days=30)

_SAME_GOODS = ["owner", "product", "variant", "currency"]
_TIME = pl.col("ordered_at")


def match_returns(sales: pl.DataFrame, returns: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Lower the `net_quantity` and `net_amount` of both by what matches, and set the sales' `credited_at`.

    A return takes from the same buyer's earlier sales of the product: first from the order whose number it
    has, then from a line that it mirrors exactly, then from one at its price, and otherwise from the latest.
    """
    if returns.is_empty():
        return sales, returns
    returns = returns.sort("ordered_at", maintain_order=True)
    touched = sales.with_row_index("line").join(returns, on=_SAME_GOODS, how="semi", nulls_equal=True)
    if touched.is_empty():
        return sales, returns
    touched = touched.sort(
        "owner", "product", "variant", pl.col("currency").to_physical(), "ordered_at", "line"
    )
    spans = touched.with_row_index("at").group_by(_SAME_GOODS).agg(start=pl.min("at"), stop=pl.max("at") + 1)
    spans = returns.join(spans, on=_SAME_GOODS, how="left", nulls_equal=True, maintain_order="left")

    sold, sold_units = _arrays(touched, _TIME)
    back, back_units = _arrays(spans, ORDERED_BY)
    last_return = np.full(touched.height, -1)
    bounds = np.ascontiguousarray(
        spans.select(pl.col("start", "stop").fill_null(0).cast(pl.Int64)).to_numpy()
    )
    _take_back(sold, sold_units, back, back_units, bounds, last_return)

    at, was_hit = touched["line"], last_return >= 0
    sales = sales.with_columns(
        sales["net_amount"].clone().scatter(at, sold[:, _MONEY]),
        sales["net_quantity"].clone().scatter(at, sold_units),
        sales["credited_at"]
        .clone()
        .scatter(at.filter(was_hit), returns["ordered_at"].gather(last_return[was_hit])),
    )
    return sales, returns.with_columns(net_amount=back[:, _MONEY], net_quantity=back_units)


_MOMENT, _NUMBER, _MONEY = range(3)


def _arrays(lines: pl.DataFrame, moment: pl.Expr) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    whole = lines.select(
        moment.dt.epoch("us"), pl.col("order_id").hash().reinterpret(signed=True), "net_amount"
    )
    return np.array(whole.to_numpy(), order="C"), np.array(lines["net_quantity"].to_numpy())


@kernel
def _take_back(
    sold: NDArray[np.int64],
    sold_units: NDArray[np.float64],
    back: NDArray[np.int64],
    back_units: NDArray[np.float64],
    bounds: NDArray[np.int64],
    last_return: NDArray[np.int64],
) -> None:
    for r in range(len(back)):
        while back_units[r] > 0 or back[r, _MONEY] > 0:
            units, money = back_units[r], back[r, _MONEY]
            best, best_fit = -1, -1
            for s in range(bounds[r, 0], bounds[r, 1]):
                if sold[s, _MOMENT] > back[r, _MOMENT]:
                    break
                if (sold_units[s] if units > 0 else sold[s, _MONEY]) <= 0:
                    continue
                same_price = abs(sold[s, _MONEY] * units - money * sold_units[s]) <= units + sold_units[s]
                fit = 4 * (sold[s, _NUMBER] == back[r, _NUMBER]) + 2 * (sold[s, _MONEY] == money) + same_price
                if fit >= best_fit:
                    best, best_fit = s, fit
            if best < 0:
                break
            last_return[best] = r
            # Less than half the price back is an allowance on goods that the customer keeps.
            if units == 0 or 2 * money * sold_units[best] < sold[best, _MONEY] * units:
                taken, paid = 0.0, min(money, sold[best, _MONEY])
                back_units[r] = 0
            else:
                taken = min(units, sold_units[best])
                paid = round(money * (taken / units))
            sold[best, _MONEY] -= paid
            back[r, _MONEY] -= paid
            # Rounded, so that 0.3 kg less 0.1 and 0.2 leaves nothing.
            sold_units[best] = np.rint((sold_units[best] - taken) * 1e6) / 1e6
            back_units[r] = np.rint((back_units[r] - taken) * 1e6) / 1e6


def match_credits(sales: pl.DataFrame, credits: pl.DataFrame) -> tuple[pl.DataFrame, list[int]]:
    """Undo the recent line or order whose amount a credit equals. Also gives the `key` of each credit used."""
    if credits.is_empty():
        return sales, []
    standing = (
        sales.with_row_index("line").join(credits, on="owner", how="semi").filter(pl.col("net_amount") > 0)
    )
    if standing.is_empty():
        return sales, []
    same = ["owner", "currency"]
    lines = standing.select(*same, "net_amount", sold_at="ordered_at", lines=pl.concat_list("line"))
    orders = standing.group_by(*same, "order_key").agg(
        pl.sum("net_amount"), sold_at=_TIME.max(), lines=pl.col("line").sort()
    )
    fitting = (
        credits.join(pl.concat([lines, orders.drop("order_key")]), on=[*same, "net_amount"], nulls_equal=True)
        .filter(pl.col("sold_at").is_between(_TIME - CREDIT_WINDOW, ORDERED_BY))
        .sort(
            "ordered_at", "key", "sold_at", pl.col("lines").list.max(), descending=[False, False, True, True]
        )
    )
    used: dict[int, None] = {}
    undone = {}
    for key, credited_at, its_lines in fitting.select("key", "ordered_at", "lines").iter_rows():
        if key not in used and not any(line in undone for line in its_lines):
            used[key] = None
            undone.update(dict.fromkeys(its_lines, credited_at))
    if not undone:
        return sales, []
    at = sorted(undone)
    return sales.with_columns(
        sales["net_amount"].clone().scatter(at, 0),
        sales["net_quantity"].clone().scatter(at, 0),
        sales["credited_at"].clone().scatter(at, [undone[line] for line in at]),
    ), list(used)
