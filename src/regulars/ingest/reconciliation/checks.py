"""Compares what each order comes to, under one reading, with the figures that the file states for it."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from regulars.ingest.mapping.plan import Plan
from regulars.ingest.mapping.presets.preset import REFUNDED_UNITS, SET_ASIDE
from regulars.ingest.mapping.side_columns import EXTRAS, REMARKS
from regulars.ingest.normalize.amounts import (
    after_discounts,
    as_figures_of_orders,
    is_tip,
    stated_tax_included,
)
from regulars.ingest.normalize.readings import LISTED_TOTAL, with_readings
from regulars.ingest.readers.table import ROW
from regulars.reference.charges import GIFT_CARD
from regulars.reference.statuses import CANCELLED, SOLD
from regulars.reference.tax_rates import HIGHEST_RATE
from regulars.schema import MONEY_UNIT

_CENT = 0.0101
_ORDER_FIGURES = ("order_total", "order_subtotal", "order_discount", "order_shipping", "order_tax")
# What an order may plausibly hold for which the file has no column, in units of its currency.
_UNSTATED_SHIPPING, _UNSTATED_FEES = 50, 10
_LEAST_SHARE_PAID = 0.3  # of a list price, after a discount for which the file has no column

_LINES, _GOODS, _TOTAL, _SUBTOTAL = map(pl.col, ("lines", "goods", "order_total", "order_subtotal"))
_SHIPPING, _TAX, _OFF = map(pl.col, ("order_shipping", "order_tax", "order_discount"))


def check_orders(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """A row for each order that stands, with its figures and a verdict.

    `agrees` is null where the order's money is stated once. `fits` also allows for a `flat_rate` of shipping that has
    no column. `fails` where nothing usual explains the difference, and `line_fails` if that is between a line's
    total and its price. `goods` is what the reading gives.
    """
    lines = _line_figures(rows, plan)
    orders = _order_figures(lines).filter(~pl.col("is_void"))
    on_lines, at_all = pl.col("on_lines"), pl.col("line_discounts")
    parts = [-_OFF, on_lines, -pl.col("tips"), -pl.col("other_charges"), _TAX, -_TAX]
    extras = [_SHIPPING, _TAX, *map(pl.col, EXTRAS[:3]), -pl.col("stated_fee"), -pl.col("stated_gift_card")]
    off_shipping = -pl.min_horizontal(_OFF - (_LINES - _GOODS) - at_all, _SHIPPING).clip(0)
    orders = orders.with_columns(flat_rate=0.0 if "order_shipping" in lines else _flat_rate(orders))
    orders = orders.with_columns(
        total_fits=_adds_up(orders, _TOTAL - _GOODS, [*extras, off_shipping, pl.col("flat_rate")]),
        subtotal_agrees=_adds_up(orders, _SUBTOTAL - _LINES, parts),
        total_agrees=_adds_up(orders, _TOTAL - _GOODS, [*extras, off_shipping]),
        is_confirmed=_adds_up(orders, pl.coalesce(_SUBTOTAL, "stated_subtotal") - _LINES, parts),
    )
    if "priced" not in lines:  # the subtotal is all that is known of the goods
        agrees = _adds_up(orders, _TOTAL - _SUBTOTAL, [*extras, -_OFF])
        return orders.with_columns(agrees=agrees, fits=agrees, fails=False, line_fails=False)
    contradicts = _total_fails(plan, set(lines.columns)) | _subtotal_fails(plan, set(lines.columns))
    return orders.with_columns(
        agrees=pl.min_horizontal("line_agrees", "subtotal_agrees", "total_agrees"),
        fits=pl.min_horizontal("line_agrees", "subtotal_agrees", "total_fits"),
        fails=(contradicts | pl.col("line_fails")).fill_null(False) & ~pl.col("was_changed"),
    )


def _line_figures(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """What the file states and what the reading makes of it, in units of the currency."""
    stated = with_readings(rows, plan)
    made = after_discounts(stated, plan)
    if plan.rows_are_orders:
        stated = as_figures_of_orders(stated)

    def money(name: str) -> pl.Expr:
        return pl.col(name).fill_null(0) / MONEY_UNIT if name in made else pl.lit(0.0)

    sign = 1 - 2 * pl.col("credit").cast(pl.Int64)
    figures = made.select(
        "credit",
        goods=sign * money("amount"),
        lines=sign * (money("amount") + money("share") - money("regained")),
        on_lines=money("taken"),
        line_discounts=money("discount") - money("share"),
        is_tip=is_tip(made),
    )
    lines = pl.concat([stated.drop(figures.columns, strict=False), figures], how="horizontal")
    if SET_ASIDE in lines:  # such a row may still hold its order's figures
        lines = lines.with_columns(pl.col("goods", "lines") * pl.col(SET_ASIDE).is_null())
    if "goods" in made or "gross" not in made:
        return lines
    return lines.with_columns(priced=True, **_line_verdicts(lines, plan))


def _line_verdicts(lines: pl.DataFrame, plan: Plan) -> dict[str, pl.Expr]:
    if not {"quantity", "unit_price"} <= set(lines.columns):
        return {}
    listed = (pl.col("quantity") * pl.col("unit_price")).abs()
    if LISTED_TOTAL in lines:
        return {"line_agrees": (pl.col(LISTED_TOTAL).abs() - listed).abs() <= _CENT}
    if "line_total" not in lines:
        return {}
    tax = pl.col("tax").abs().fill_null(0) if "tax" in lines else pl.lit(0.0)
    paid, due = pl.when(pl.col("line_total") != 0).then(_LINES.abs()), listed - pl.col("line_discounts")
    rounding = pl.col("quantity").abs() * 0.005 + _CENT
    besides = pl.sum_horizontal(0, *(pl.col(n).abs() for n in ("order_shipping", *EXTRAS[:3]) if n in lines))
    most = listed * (1 + HIGHEST_RATE) + tax + rounding + besides
    is_odd = (due > 0) & ~paid.is_between(due * _LEAST_SHARE_PAID - rounding, most)
    return {
        "line_agrees": pl.min_horizontal((paid - due).abs(), ((paid - due).abs() - tax).abs()) <= _CENT,
        "line_fails": is_odd & plan.guessed("line_total"),
    }


def _order_figures(lines: pl.DataFrame) -> pl.DataFrame:
    def column(name: str, dtype: type[pl.DataType] = pl.Float64) -> pl.Expr:
        return pl.col(name) if name in lines else pl.lit(None, dtype)

    status, is_charge = column("status", pl.UInt8).fill_null(SOLD), pl.col("charge") != GIFT_CARD
    changes = [column(name).abs() > 0 for name in ("refund", "order_refund", REFUNDED_UNITS, *REMARKS)]
    stated = [*_ORDER_FIGURES, "stated_subtotal", *EXTRAS]
    money = ("goods", "lines", "on_lines", "line_discounts")
    rows = lines.select(
        *("order_key", "order_id", ROW, *money),
        *(column(name).abs().alias(name) for name in (*stated, "tax")),
        *(column(name, pl.Boolean).alias(name) for name in ("line_agrees", "line_fails")),
        tips=(_LINES * pl.col("is_tip")),
        other_charges=_LINES * (is_charge & ~pl.col("is_tip")),
        rounding=column("quantity").abs().fill_null(1) * 0.005 + _CENT,
        # The shop has rounded each line's discount to the cent.
        slack=(column("discount_rate") != 0).fill_null(False) * 0.005,
        is_void=status >= CANCELLED,
        is_credit="credit",
        was_changed=pl.any_horizontal("credit", status != SOLD, *changes).fill_null(False),
    )
    orders = rows.group_by("order_key", maintain_order=True).agg(
        pl.first("order_id", ROW),
        pl.sum(*money, "tips", "other_charges", "rounding", "slack", "tax"),
        pl.max(*stated),
        pl.min("line_agrees"),
        pl.any("line_fails"),
        pl.all("is_void", "is_credit"),
        # Without numbers, a customer's orders of one day are one here, and have several totals.
        pl.col("was_changed").any() | (_TOTAL.min() < _TOTAL.max()).fill_null(False),
    )
    return orders.with_columns(
        pl.col("order_discount", "order_shipping", *EXTRAS).fill_null(0),
        pl.col("goods", "lines") * (1 - 2 * pl.col("is_credit").cast(pl.Int64)),
        _TAX.fill_null(pl.col("tax")),
    )


def _flat_rate(orders: pl.DataFrame) -> float:
    """What a good part of the totals hold beyond their goods and tax, whatever those come to."""
    if not orders["order_total"].count():
        return 0.0
    extra = _TOTAL - _GOODS - pl.sum_horizontal(EXTRAS[:3])
    found = pl.concat(orders.select("goods", extra=(extra - tax).round(2)) for tax in (0, _TAX))
    counts = (
        found.filter(pl.col("extra") > 0).group_by("extra").agg(pl.n_unique("goods")).sort("goods", "extra")
    )
    common = counts.filter(pl.col("goods") >= max(3, orders["goods"].n_unique() / 4))
    return float(common["extra"][-1]) if common.height else 0.0


def _adds_up(orders: pl.DataFrame, difference: pl.Expr, parts: Iterable[pl.Expr]) -> pl.Series:
    """Whether the difference is, to the cent, the sum of some of the parts. Null where it is not known."""
    if not orders.select(difference.count()).item():
        return pl.repeat(None, orders.height, dtype=pl.Boolean, eager=True)
    figures = orders.select(each.alias(str(at)) for at, each in enumerate([difference, *parts]))
    left, *known = figures.cast(pl.Float64).to_numpy().T[:, None]
    for part in known:
        if np.nan_to_num(part).any():
            left = np.concatenate([left, left - part])
    return pl.Series(np.fmin.reduce(np.abs(left)), nan_to_null=True) <= orders["slack"] + _CENT


def _total_fails(plan: Plan, columns: set[str]) -> pl.Expr:
    is_added = (
        plan.tax_in_prices if stated_tax_included(plan) is None else stated_tax_included(plan)
    ) is False
    due = _GOODS + _SHIPPING + _TAX * is_added
    least = due - pl.col("stated_gift_card") - pl.col("stated_fee") - pl.col("rounding")
    # Where the subtotal bears out the lines and discounts are shown, the rest was paid by gift card or credit.
    shows_discounts = plan.preset is not None or bool(
        columns & {"discount", "discount_rate", "order_discount"}
    )
    too_low = (least > _TOTAL) & ~(pl.col("is_confirmed").fill_null(False) & shows_discounts)
    excess = _TOTAL - _GOODS - _SHIPPING - _TAX - pl.sum_horizontal(EXTRAS[:3])
    unstated = 0.6 * (_GOODS + _SHIPPING) + _UNSTATED_FEES
    if "order_shipping" not in columns:
        unstated = _GOODS + _GOODS.median() + _UNSTATED_SHIPPING
    is_flat = _GOODS.round(2).n_unique().over(excess.round(2)) > 2
    too_high = (excess > unstated) & ~is_flat & ~_at_the_edge() & ~pl.col("is_confirmed").fill_null(False)
    return (~pl.col("total_fits") & (too_low | too_high)).fill_null(False)


def _subtotal_fails(plan: Plan, columns: set[str]) -> pl.Expr:
    """The reading follows a lower subtotal, as after a discount or an edit."""
    tax = _TAX if columns & {"tax", "order_tax"} else _LINES * HIGHEST_RATE
    most = _LINES + pl.col("line_discounts") + _OFF + tax + pl.col("rounding")
    too_low = (
        (_SUBTOTAL < _LINES * _LEAST_SHARE_PAID)
        & pl.col("total_agrees").ne_missing(True)
        & (plan.preset is None)
    )
    too_high = (most < _SUBTOTAL) & ~_at_the_edge()
    return (~pl.col("subtotal_agrees") & (too_low | too_high)).fill_null(False)


def _at_the_edge() -> pl.Expr:
    """An export may be cut inside its first or last order."""
    key = pl.col("order_key")
    return (key == key.min()) | (key == key.max())
