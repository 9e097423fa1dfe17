"""Finds the earlier copies of lines that have no order number, customer or time.

Their made-up numbers only count a file's lines of a day, so they are compared by what they hold.
"""

import polars as pl

from regulars.ingest.normalize.order_numbers import IS_LONE_LINE
from regulars.schema import DAY, ORDER_LINES, conform

_OF_A_DAY = ["source", "day", "credit"]
_GOODS = [*_OF_A_DAY, "goods"]
_FIGURES = ["quantity", "amount"]


def numbered_like(held: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Of the `held` lone lines, only the copies of `new` ones stay, each under the new one's number.

    A day's lines are copies if one side has all the products of the other. Otherwise the day goes on.
    """
    earlier = _lone(held)
    if earlier.is_empty():
        return held
    later = _lone(new)
    pairs = _twins_first(earlier, later).join(
        _twins_first(later, earlier), on=[*_GOODS, "nth"], nulls_equal=True
    )
    pairs = pairs.filter(pl.len().over(_OF_A_DAY) == pl.min_horizontal("lines", "lines_right"))
    copies = held.drop("order_id").join(pairs.select("order_key", order_id="order_id_right"), on="order_key")
    return pl.concat([held.remove(IS_LONE_LINE), copies], how="diagonal")


def _lone(lines: pl.DataFrame) -> pl.DataFrame:
    lone = conform(lines.filter(IS_LONE_LINE), ORDER_LINES).sort("order_key")
    lone = lone.with_columns(DAY, goods=pl.coalesce(pl.col("product_id", "amount").cast(pl.String)))
    return lone.with_columns(lines=pl.len().over(_OF_A_DAY), nth=_nth(*_GOODS, *_FIGURES))


def _twins_first(own: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """Counts each product's lines so that an unchanged one meets itself."""
    same = [*_GOODS, *_FIGURES, "nth"]
    marked = own.join(other.select(*same, twin=True), on=same, how="left", nulls_equal=True)
    return marked.sort("twin", *_FIGURES, "order_key", nulls_last=True).with_columns(nth=_nth(*_GOODS))


def _nth(*alike: str) -> pl.Expr:
    return pl.int_range(pl.len()).over(alike)
