"""What tells one order from another, and the numbers that are made up for lines without one."""

import polars as pl

from regulars.schema import DAY

ORDER_NUMBER = ["source", "order_id"]
NUMBER_AND_DAY = [*ORDER_NUMBER, "day"]
ORDER_IDENTITY = [*NUMBER_AND_DAY, "customer_id"]
# A customer's unnumbered order has its day for a number, and so has every other customer's.
HAS_OWN_NUMBER = pl.col("order_id").ne_missing(DAY.cast(pl.String))
_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
IS_UNNUMBERED = pl.col("order_id").str.contains(f"^{_DATE}(?: #[0-9]+| [0-9:]{{8}})?$")
# A line with no number, customer or time is an order by itself.
IS_ANONYMOUS_LINE = pl.col("customer_id").is_null() & pl.col("order_id").str.contains(f"^{_DATE} #[0-9]+$")


def with_made_up_numbers(rows: pl.DataFrame) -> pl.DataFrame:
    if "order_id" not in rows:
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


def return_reference(source: pl.Expr) -> pl.Expr:
    """How a return refers to its order: by the sale's number, without the sale's day."""
    return pl.concat_str(source, "order_id", separator="\x00")


_IS_SALE = ~pl.col("credit")
_OF_RETURN = return_reference(pl.col("source"))
_OF_SALE = pl.concat_str(_OF_RETURN, DAY, separator="\x00")
# Says which order a line is about, so that a person's lines are known even where they name nobody.
ORDER_REFERENCE = pl.when(_IS_SALE).then(_OF_SALE).otherwise(_OF_RETURN)


def order_references(own: pl.DataFrame, others: pl.DataFrame, unclaimed: pl.Expr) -> list[str]:
    """The references to the orders of `own` lines. Among `others`, the `unclaimed` ones may be copies of those."""
    own = own.filter(HAS_OWN_NUMBER)
    sales = own.filter(_IS_SALE).select(_OF_SALE).to_series().drop_nulls()
    numbers = own.select(ORDER_NUMBER)
    if "refund_id" in own:
        numbers = pl.concat([numbers, own.select("source", order_id="refund_id")])
    # Where a number also serves another's sale, nothing says whose a return is.
    others = others.join(numbers, on=ORDER_NUMBER, how="semi")
    taken = others.filter(_IS_SALE & ~(unclaimed & _OF_SALE.is_in(sales.implode())))
    returns = numbers.join(taken, on=ORDER_NUMBER, how="anti").select(_OF_RETURN).to_series().drop_nulls()
    return sorted({*sales, *returns})
