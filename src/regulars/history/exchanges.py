"""An exchange is a return and a sale on a later day, under the number of an order that had the returned product."""

from datetime import timedelta

import polars as pl

from regulars.identity.orders.numbers import ORDER_NUMBER
from regulars.schema import DAY

_LONGEST_WAIT = timedelta(days=120)
_VISIT = ["order_key", "day"]
_CREDIT, _PRODUCT = pl.col("credit"), pl.col("product")


def with_exchanges_in_their_orders(lines: pl.DataFrame) -> pl.DataFrame:
    """Both halves take the order's date, so that an exchange is no further order and moves no money in time."""
    has_credits = pl.col("order_key").is_in(lines["order_key"].filter(lines["credit"]).implode())
    goods = lines.lazy().with_row_index("line").filter(pl.col("charge").is_null())
    goods = goods.select("line", "order_key", *ORDER_NUMBER, "owner", "product", "credit", "ordered_at")
    mixed = goods.filter(has_credits).with_columns(DAY).collect()
    if mixed["credit"].all():
        return lines
    mixed = mixed.filter((_CREDIT.any() & ~_CREDIT.all()).over(_VISIT))
    sold = goods.filter(~_CREDIT, pl.col("order_id").is_in(mixed["order_id"].implode())).collect()
    sold_on = pl.col("ordered_at_sold").dt.date()
    orders = (
        mixed.filter(_CREDIT)
        .join(sold, on=[*ORDER_NUMBER, "owner", "product"], suffix="_sold")
        .filter(pl.col("day").is_between(sold_on, sold_on + _LONGEST_WAIT, "right"))
        .sort("ordered_at_sold", "order_key_sold")
        .unique(_VISIT, keep="first")
    )
    # Of several returns on that day, only those that were replaced belong to the exchange.
    is_replaced = (~_CREDIT).any().over(*_VISIT, _PRODUCT)
    moved = (
        mixed.join(orders.select(*_VISIT, "order_key_sold", "ordered_at_sold"), on=_VISIT)
        .with_columns(is_replaced=is_replaced)
        .filter(pl.col("is_replaced") | ~(_CREDIT & pl.col("is_replaced")).any().over(_VISIT))
    )
    return lines.with_columns(
        lines[name].clone().scatter(moved["line"], moved[f"{name}_sold"])
        for name in (("order_key", "ordered_at") if moved.height else ())
    )
