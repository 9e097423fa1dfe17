"""An exchange is a return and a sale on a later day, under the number of an order that sold what is returned."""

from datetime import timedelta

import polars as pl

from regulars.identity.orders.numbers import ORDER_NUMBER
from regulars.schema import DAY

_LONGEST_WAIT = timedelta(days=120)
_GOODS = [*ORDER_NUMBER, "customer_id", "product_id"]
_CREDIT = pl.col("credit")


def find_exchanges(lines: pl.DataFrame) -> pl.DataFrame:
    """The `order_key, day` of each, its order's `first_key, first_at`, and if it `resells` the very same id."""
    lines = lines.select("order_key", *_GOODS, "credit", "ordered_at")
    mixed = lines.filter(pl.col("order_key").is_in(lines["order_key"].filter(lines["credit"]).implode()))
    mixed = mixed.with_columns(DAY).filter((~_CREDIT).any().over("order_key", "day"))
    returns = mixed.with_columns(resells=(~_CREDIT).any().over("order_key", "day", "product_id")).filter(
        _CREDIT
    )
    sold = lines.filter(~_CREDIT, pl.col("order_id").is_in(returns["order_id"].implode()))
    sold = sold.select(*_GOODS, first_key="order_key", first_at="ordered_at")
    sold_on = pl.col("first_at").dt.date()
    return (
        returns.join(sold, on=_GOODS, nulls_equal=True)
        .filter(pl.col("day").is_between(sold_on, sold_on + _LONGEST_WAIT, "right"))
        .sort("resells", "first_at", "first_key")
        .unique(["order_key", "day"], keep="first")
        .select("order_key", "day", "first_key", "first_at", "resells")
    )
