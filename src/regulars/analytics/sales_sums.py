"""Sums the shop's sales, returns and charges by a key, a shard at a time."""

from datetime import date
from functools import cached_property

import polars as pl

from regulars.analytics.line_filter import LineFilter
from regulars.analytics.periods import ALL_TIME, Period
from regulars.history.history import Shard

_CUSTOMER, _STANDS, _NET = pl.col("customer_id"), pl.col("undone_at").is_null(), pl.col("net_amount")
_NO_PRODUCT = dict.fromkeys(("product", "variant"), pl.lit(None, pl.Int32))


class ChosenLines:
    """One shard's lines that meet a condition. Several tables may be summed from them."""

    def __init__(self, shard: Shard, since: date, where: LineFilter | None) -> None:
        self._shard = shard

        def chosen(lines: pl.DataFrame) -> pl.DataFrame:
            lines = lines if since == date.min else lines.filter(Period(since, date.max).holds)
            return where.apply(lines) if where else lines

        self._tables = [
            chosen(lines) for lines in (shard.sales, shard.returns, shard.charges.with_columns(**_NO_PRODUCT))
        ]

    def of(self, period: Period) -> list[pl.DataFrame]:
        """Sales, returns and charges."""
        return self._tables if period == ALL_TIME else [lines.filter(period.holds) for lines in self._tables]

    @cached_property
    def first_orders(self) -> pl.DataFrame:
        """Whatever the condition."""
        return (
            self._shard.sales.lazy()
            .filter(_STANDS)
            .group_by(_CUSTOMER)
            .agg(first=pl.min("ordered_at"))
            .collect()
        )


def all_sums(
    chosen: ChosenLines,
    period: Period,
    key: pl.Expr,
    cost: pl.Expr,
    new_since: pl.Expr | None,
    *,
    charges: bool,
) -> pl.DataFrame:
    """Several rows for each `key`, to be added. A line is a new customer's if they had none before `new_since`."""
    (sales, returned, charged), is_new = chosen.of(period), pl.lit(False)
    if new_since is not None:
        sales = sales.join(chosen.first_orders, on="customer_id", how="left")
        is_new = (pl.col("first").dt.date() >= new_since).fill_null(True) & _CUSTOMER.is_not_null()
    lines = sales.lazy().with_columns(key=key, is_new=is_new, profit=_NET - cost)
    money = lines.select(
        "key",
        "profit",
        sales="amount",
        returns=pl.col("amount") - _NET,
        units="net_quantity",
        new_revenue=_NET * pl.col("is_new"),
        returning_revenue=_NET * (~pl.col("is_new") & _CUSTOMER.is_not_null()),
        guest_revenue=_NET * _CUSTOMER.is_null(),
        costed=_NET * pl.col("profit").is_not_null(),
        costed_lines=pl.col("profit").is_not_null().cast(pl.Int64),
    )
    orders = lines.filter(_STANDS).select("key", "order_key", _CUSTOMER.to_physical(), "is_new").unique()
    buyers = orders.group_by("key", _CUSTOMER, "is_new").agg(orders=pl.len())
    counts = buyers.group_by("key").agg(
        pl.sum("orders").cast(pl.Int64),
        customers=_CUSTOMER.count().cast(pl.Int64),
        new_customers=pl.sum("is_new").cast(pl.Int64),
    )
    parts = [
        *pl.collect_all([money.group_by("key").sum(), counts]),
        returned.with_columns(key=key)
        .group_by("key")
        .agg(
            returns=pl.sum("unmatched_amount"),
            units=-pl.sum("unmatched_quantity"),
            refunds_issued=pl.sum("amount"),
        ),
        (charged if charges else charged.clear())
        .with_columns(key=key)
        .group_by("key")
        .agg(charges=pl.sum("amount")),
    ]
    return pl.concat(parts, how="diagonal_relaxed")


def main_sums(chosen: ChosenLines, period: Period, key: pl.Expr) -> pl.DataFrame:
    """Only `key, net_revenue, orders`, for a period that is compared with."""
    sales, returned, _ = (lines.lazy().with_columns(key=key) for lines in chosen.of(period))
    parts = [
        sales.group_by("key").agg(net_revenue=_NET.sum()),
        sales.filter(_STANDS).group_by("key").agg(orders=pl.n_unique("order_key").cast(pl.Int64)),
        returned.group_by("key").agg(net_revenue=-pl.sum("unmatched_amount")),
    ]
    return pl.concat(pl.collect_all(parts), how="diagonal_relaxed")
