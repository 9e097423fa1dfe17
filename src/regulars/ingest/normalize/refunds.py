"""Works out each line's `refund`: its part of what was paid back, without tax and shipping.

A refund that equals the order's shipping, with or without the tax on that, leaves the goods as they are.
"""

import polars as pl

from regulars.ingest.mapping.plan import Plan
from regulars.ingest.mapping.presets.preset import REFUNDED_UNITS
from regulars.ingest.normalize.order_figures import (
    AMOUNT,
    CENT,
    fitted_to_lines,
    of_order,
    same_money,
    spread_by_value,
)
from regulars.reference.statuses import SOLD
from regulars.reference.tax_rates import HIGHEST_RATE, is_round_rate
from regulars.schema import scale_money, to_money


def without_refunds_of_shipping(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """A column that is just called "Refund" may hold what was paid back for an order's shipping."""
    if not (plan.guessed("refund") and "refund" in rows and "order_shipping" in rows):
        return rows
    refund, shipping = pl.col("refund").abs(), of_order(rows, "order_shipping")
    tax = pl.col("tax").sum().over("order_key") if "tax" in rows else of_order(rows, "order_tax")
    total = of_order(rows, "order_total")
    with_tax = scale_money(shipping, pl.when(total > tax).then(total / (total - tax)))
    is_shipping = (same_money(refund, shipping) | same_money(refund, with_tax)) & ~same_money(refund, AMOUNT)
    return rows.with_columns(refund=refund * ~is_shipping)


def with_refunds(rows: pl.DataFrame) -> pl.DataFrame:
    """A refund pays back the tax too, and that part was never revenue."""
    if "refund" in rows:
        refund = pl.when("credit").then(0).otherwise(pl.col("refund").abs().fill_null(0))
        if "tax" in rows:
            refund = scale_money(refund, (AMOUNT / pl.col("charged")).fill_nan(1))
            refund = pl.when(refund <= AMOUNT + pl.col("tax")).then(refund.clip(0, AMOUNT)).otherwise(refund)
        rows = fitted_to_lines(rows.with_columns(refund=refund), "refund")
    if "order_refund" not in rows:
        return rows
    rows = rows.with_columns(back=_already_back(rows))
    back, rest = pl.col("back"), pl.col("rest")
    if "refund" in rows:
        rows = rows.with_columns(back=pl.max_horizontal(back, "refund"))
    rows = _with_rest_of_refund(rows)
    own = pl.col("refund") if "refund" in rows else pl.lit(0)
    if "refund" in rows and "order_shipping" not in rows:  # what the lines do not name may have been shipping
        rows = rows.with_columns(rest=rest * ~(own > 0).any().over("order_key"))
    shared = back + spread_by_value(rows, rest, AMOUNT - back)
    return rows.with_columns(refund=pl.when(rest > 0).then(shared).otherwise(own))


def _with_rest_of_refund(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds as `rest` what an order's refund holds besides tax, shipping and the goods that are known to be `back`."""
    named = pl.col("back").sum().over("order_key")
    if REFUNDED_UNITS in rows:
        named += to_money(pl.col(REFUNDED_UNITS)).fill_null(0)
    figures = {name: of_order(rows, f"order_{name}").abs() for name in ("total", "tax", "shipping", "refund")}
    total, tax, shipping, refund, goods = map(pl.col, (*figures, "goods"))
    untaxed = pl.when(total > tax).then(1 - tax / total).otherwise(1)
    rest = scale_money(refund, untaxed) - goods
    # With several rates in an order, or untaxed shipping, the average rate is not that of the refunded goods.
    most_tax = pl.when(~is_round_rate(tax, total - tax, CENT)).then(
        pl.min_horizontal(tax, goods * HIGHEST_RATE)
    )
    only_goods = (rest <= CENT) | (refund <= goods + most_tax + CENT).fill_null(False)
    with_shipping = (
        same_money(rest, shipping)
        | same_money(rest, scale_money(shipping, untaxed))
        | same_money(
            refund - shipping,
            scale_money(goods, ((total - shipping) / (total - shipping - tax)).clip(1, 2).fill_nan(1)),
        )
    )
    found = pl.when(only_goods | with_shipping).then(0).otherwise(rest)
    return rows.with_columns(rest=rows.select(**figures, goods=named).select(found).to_series())


def _already_back(rows: pl.DataFrame) -> pl.Expr:
    """The money of each sale that its status or a credit line undoes. The order's refund includes it."""
    sold, back = AMOUNT * ~pl.col("credit"), pl.lit(0, pl.Int64)
    if rows["credit"].any():
        goods = ("source", "order_id", "customer_id", "product_id")
        share = (AMOUNT - sold).sum().over(goods) / sold.sum().over(goods)
        back = scale_money(sold, share.fill_nan(0).clip(0, 1))
    if "status" in rows:
        back = pl.when(pl.col("status") != SOLD).then(sold).otherwise(back)
    return back.fill_null(0)
