"""Finds the earlier copies of lines that have no order number, customer or time.

Their made-up numbers only count a file's lines of a day, so they are compared by what they hold.
"""

import polars as pl
from regulars.ingest.normalize.order_numbers import IS_ANONYMOUS_LINE

from regulars.schema import DAY, ORDER_LINES, conform

_OF_A_DAY = ["source", "day", "credit"]
_GOODS = [*_OF_A_DAY, "goods"]
_FIGURES = ["quantity", "amount"]


def with_numbers_of_copies(stored: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Of the `stored` anonymous lines, only the copies of `new` ones stay, each under the new one's number.

    A day's lines are copies if one side has all the products of the other. Otherwise the day goes on.
    """
    earlier = _anonymous(stored)
    if earlier.is_empty():
        return stored
    later = _anonymous(new)
    pairs = _unchanged_first(earlier, later).join(
        _unchanged_first(later, earlier), on=[*_GOODS, "nth"], nulls_equal=True
    )
    pairs = pairs.filter(pl.len().over(_OF_A_DAY) == pl.min_horizontal("lines", "lines_right"))
    copies = stored.drop("order_id").join(
        pairs.select("order_key", order_id="order_id_right"), on="order_key"
    )
    return pl.concat([stored.remove(IS_ANONYMOUS_LINE), copies], how="diagonal")


def _anonymous(lines: pl.DataFrame) -> pl.DataFrame:
    anonymous = conform(lines.filter(IS_ANONYMOUS_LINE), ORDER_LINES).sort("order_key")
    anonymous = anonymous.with_columns(DAY, goods=pl.coalesce(pl.col("product_id", "amount").cast(pl.String)))
    return anonymous.with_columns(lines=pl.len().over(_OF_A_DAY), nth=_nth(*_GOODS, *_FIGURES))


def _unchanged_first(own: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """Numbers each product's lines as `nth`, the unchanged ones first, so that those pair with their own copies."""
    same = [*_GOODS, *_FIGURES, "nth"]
    marked = own.join(other.select(*same, unchanged=True), on=same, how="left", nulls_equal=True)
    return marked.sort("unchanged", *_FIGURES, "order_key", nulls_last=True).with_columns(nth=_nth(*_GOODS))


def _nth(*alike: str) -> pl.Expr:
    return pl.int_range(pl.len()).over(alike)
