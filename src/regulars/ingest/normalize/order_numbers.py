"""What tells one order from another, and the numbers that are made up for lines without one."""

import polars as pl

from regulars.schema import DAY

ORDER_NUMBER = ["source", "order_id"]
NUMBER_AND_DAY = [*ORDER_NUMBER, "day"]
ORDER_IDENTITY = [*NUMBER_AND_DAY, "customer_id"]
# A customer's unnumbered order has its day for a number, and so has every other customer's.
HAS_OWN_NUMBER = pl.col("order_id").ne_missing(DAY.cast(pl.String))
_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
# It has no number, customer or time, and so is an order by itself.
IS_LONE_LINE = pl.col("customer_id").is_null() & pl.col("order_id").str.contains(f"^{_DATE} #[0-9]+$")


def with_made_up_numbers(rows: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    if "order_id" not in rows:
        notes.append("There are no order numbers, so a customer's lines of one day count as one order.")
        rows = rows.with_columns(order_id=pl.lit(None, pl.String))
    if not rows["order_id"].has_nulls():
        return rows
    # Nothing ties a guest's lines together, unless they share a time of day.
    moment = pl.col("ordered_at")
    unnumbered_guest = pl.col("customer_id").is_null() & pl.col("order_id").is_null()
    alone = pl.format("{} #{}", DAY, unnumbered_guest.cum_sum().over(DAY))
    guest = pl.when(moment == moment.dt.truncate("1d")).then(alone).otherwise(moment.dt.to_string("%F %T"))
    made_up = pl.when(unnumbered_guest).then(guest).otherwise(DAY.cast(pl.String))
    return rows.with_columns(pl.col("order_id").fill_null(made_up))


def day_if_made_up(numbers: pl.Series) -> pl.Series:
    return numbers.str.replace(f"^({_DATE}) (?:#[0-9]+|[0-9:]{{8}})$", "$1")
