"""Marks say which order a row is about, so that a person's rows are known even where they name nobody."""

import polars as pl

from regulars.ingest.normalize.order_numbers import HAS_OWN_NUMBER, ORDER_NUMBER
from regulars.schema import DAY

_IS_SALE = ~pl.col("credit")


def return_mark(source: pl.Expr) -> pl.Expr:
    """A return gives its sale's number, but not its day."""
    return pl.concat_str(source, "order_id", separator="\x00")


_RETURN_MARK = return_mark(pl.col("source"))
_SALE_MARK = pl.concat_str(_RETURN_MARK, DAY, separator="\x00")
MARK = pl.when(_IS_SALE).then(_SALE_MARK).otherwise(_RETURN_MARK)


def order_marks(own: pl.DataFrame, others: pl.DataFrame, unclaimed: pl.Expr) -> list[str]:
    """The marks of `own` lines. Among `others`, the `unclaimed` ones may be copies of those."""
    own = own.filter(HAS_OWN_NUMBER)
    sales = own.filter(_IS_SALE).select(_SALE_MARK).to_series().drop_nulls()
    numbers = own.select(ORDER_NUMBER)
    if "refund_id" in own:
        numbers = pl.concat([numbers, own.select("source", order_id="refund_id")])
    # Where a number also serves another's sale, nothing says whose a return is.
    others = others.join(numbers, on=ORDER_NUMBER, how="semi")
    taken = others.filter(_IS_SALE & ~(unclaimed & _SALE_MARK.is_in(sales.implode())))
    returns = numbers.join(taken, on=ORDER_NUMBER, how="anti").select(_RETURN_MARK).to_series().drop_nulls()
    return sorted({*sales, *returns})
