"""Works out each line's units and money: after discounts, and without tax."""

import re

import polars as pl

from regulars.ingest.mapping.fields import MONEY_FIELDS
from regulars.ingest.mapping.plan import Plan
from regulars.ingest.normalize.order_figures import (
    AMOUNT,
    CENT,
    fitted_to_lines,
    goods_of_order,
    line_weight,
    of_order,
    same_money,
    spread_by_value,
)
from regulars.ingest.normalize.readings import BEFORE_DISCOUNT, header_read_as
from regulars.ingest.normalize.refunds import with_refunds, without_refunds_of_shipping
from regulars.ingest.parsers.formats import with_discount_rate
from regulars.ingest.readers.table import POSITION, ROW
from regulars.reference.charges import FEE, GIFT_CARD
from regulars.schema import scale_money, spread, to_money

_INCLUDES_TAX = re.compile(r"incl|inkl|gross|brutto|ttc|^(total|gesamt)( amount|betrag)?$", re.IGNORECASE)
_TIP = r"(?i)\b(tip|gratuity|donation|trinkgeld|pourboire|propina)\b"
_SHARED_FIGURES = {
    "discount",
    "discount_rate",
    "refund",
    *(n for n in MONEY_FIELDS if n.startswith("order_")),
}
# What a line's figure is called when it is the whole order's.
ORDER_FIGURES = {"line_total": "order_total", "discount": "order_discount", "refund": "order_refund"}


def with_amounts(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Adds `quantity`, `credit`, `gross`, `amount` and, where known, `discount`, `refund` and `cost`.

    The rows need `order_key`, and `charge` to keep order-level money off postage. For the notes,
    `goods` is there if orders' totals were spread, and `tax_assumed` if only the header says where the tax is.
    """
    counted = "quantity" in rows
    rows = after_discounts(rows, plan)
    if "gross" in rows:
        rows = with_refunds(_less_tax(without_refunds_of_shipping(rows, plan), plan))
    units = pl.col("quantity").fill_null(1).abs()
    if "unit_cost" in rows:
        rows = rows.with_columns(cost=to_money(pl.col("unit_cost").abs() * units))
    elif "profit" in rows and "amount" in rows:
        rows = rows.with_columns(cost=AMOUNT - pl.when("credit").then(-pl.col("profit")).otherwise("profit"))
    sign = 1 - 2 * pl.col("credit").cast(pl.Int64)
    signed = [pl.col(name) * sign for name in ("amount", "cost") if name in rows]
    # Without a quantity, a credit is money only: nothing says that a unit came back.
    return rows.with_columns(*signed, quantity=units * (sign if counted else sign.clip(0)))


def stated_tax_included(plan: Plan) -> bool | None:
    """Whether the prices hold the tax, by the word of the user or else of the preset."""
    stated = plan.choices.tax_included
    return plan.preset.tax_included if stated is None and plan.preset else stated


def header_says_tax_included(plan: Plan) -> bool:
    return bool(
        _INCLUDES_TAX.search(header_read_as(plan, "line_total") or header_read_as(plan, "unit_price") or "")
    )


def after_discounts(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """The first half of `with_amounts`: `amount` still holds any tax that the prices do, and has no sign."""
    rows, per_unit = with_discount_rate(plan, rows), {"unit_price", "unit_cost"}
    rows = rows.with_columns(
        *(to_money(pl.col(name)) for name in MONEY_FIELDS if name in rows and name not in per_unit),
        quantity=pl.col("quantity") if "quantity" in rows else pl.lit(1.0),
    )
    rows = _with_gross(as_figures_of_orders(rows) if plan.rows_are_orders else rows, plan)
    if "gross" in rows and not _SHARED_FIGURES.isdisjoint(rows.columns):
        # A column, since Polars evaluates a window inside another window one order at a time.
        is_goods, key = pl.col("charge").is_null(), pl.col("order_key")
        with_both = key.filter(is_goods & key.is_in(key.filter(~is_goods).implode()))
        rows = rows.with_columns(takes_share=is_goods | ~key.is_in(with_both.implode()))
    return _less_discounts(rows, plan) if "gross" in rows else rows


def as_figures_of_orders(rows: pl.DataFrame) -> pl.DataFrame:
    """For rows that are each a whole order."""
    return rows.rename({own: name for own, name in ORDER_FIGURES.items() if own in rows and name not in rows})


def _with_gross(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Sizes are positive from here on; `credit` holds the sign."""
    negative = [pl.col(name) < 0 for name in ("quantity", "unit_price", "line_total") if name in rows]
    if "line_type" in rows:
        negative.append(pl.col("line_type"))
    rows = rows.with_columns(credit=pl.any_horizontal(negative).fill_null(False))
    totals = [pl.col("line_total").abs()] if "line_total" in rows else []
    if "unit_price" in rows:
        listed = (pl.col("quantity") * pl.col("unit_price")).abs().clip(0, 1e14)
        rows = rows.with_columns(listed=to_money(listed))
        totals.append(pl.col("listed"))
    if totals:
        rows = rows.with_columns(gross=pl.coalesce(totals))
    if ("order_subtotal" in rows or "order_total" in rows) and (
        not totals or plan.choices.totals == "follow"
    ):
        return _gross_from_orders(rows, plan)
    return rows


def _gross_from_orders(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Lines have no price, or none that is believed, so they share what the order's goods came to."""
    if is_priced := "gross" in rows:
        rows = rows.with_columns(pl.col("^tax$").sum().over("order_key"))
        rows = rows.drop("discount", "discount_rate", "listed", strict=False)
    if "tax" in rows and "order_tax" not in rows:
        rows = rows.rename({"tax": "order_tax"})
    if plan.choices.tax_included is False:
        rows = rows.drop("order_tax", strict=False)
    written = pl.coalesce(name for name in ("order_total", "order_subtotal") if name in rows)
    credit = pl.col("credit") | (written < 0).forward_fill().over("order_key").fill_null(False)
    # A refund can have the number and the day of its sale.
    order = pl.col("order_key")
    if "order_id" not in plan.fields and (plan.packing or not plan.has_products):
        # Each row of the file is an order, although a day's count as one.
        order = (pl.struct("order_key", ROW).rle_id() if plan.packing else pl.col(POSITION)).cast(pl.Int64)
    rows = rows.with_columns(credit=credit, part=2 * order + credit)

    def stated(name: str) -> pl.Expr:
        return pl.col(name).abs().max().over("part") if name in rows else pl.lit(None, pl.Int64)

    besides = [stated("order_shipping"), *(to_money(stated(name)) for name in ("stated_tip", "stated_duty"))]
    paid = stated("order_total") - pl.sum_horizontal(besides)
    subtotal, off = stated("order_subtotal"), stated("order_discount").fill_null(0)
    # A subtotal may be before the discount. The total shows whether it is; a platform's grid has it before.
    is_before = paid.is_null() | (plan.preset is not None and "order_tax" not in rows)
    subtotal -= off * is_before
    goods = pl.min_horizontal(paid - stated("order_tax").fill_null(0), subtotal).clip(0)
    units = pl.col("gross").fill_null(0) if is_priced else pl.col("quantity").fill_null(1).abs()
    weight = pl.when(units.sum().over("part") > 0).then(units).otherwise(1)
    rows = rows.with_columns(goods=goods, weight=weight, order_tax=(paid - goods).clip(0))
    gross = pl.when(pl.col("goods").is_not_null()).then(spread(pl.col("goods"), pl.col("weight"), "part"))
    rows = rows.with_columns(gross=pl.coalesce(gross, "^gross$"))
    return rows.drop("order_subtotal", "order_discount", "tax", strict=False)


def _less_discounts(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    gross = pl.col("gross")
    rows = rows.with_columns(amount=gross)
    is_separate = (
        plan.preset.discount_is_separate if plan.preset else BEFORE_DISCOUNT in plan.readings.values()
    )
    stated = [pl.col("discount").abs().replace(0, None)] if "discount" in rows else []
    if "discount_rate" in rows:
        rate = pl.col("discount_rate").abs()
        before = gross if is_separate else pl.when(rate < 1).then(gross / (1 - rate))
        base = pl.col("listed") if "listed" in rows else before
        stated.append(scale_money(base, rate))
    if stated:
        # A line's total is what was paid, unless it equals the list price although there is a discount.
        pending = same_money(gross, pl.col("listed")) if "listed" in rows else pl.lit(False)
        pending |= is_separate
        off = pl.coalesce(*stated, 0)
        rows = rows.with_columns(taken=pl.when(pending).then(off).otherwise(0), off=off)
        rows = fitted_to_lines(rows, "taken")
        discount = pl.when(pending).then("taken").otherwise("off")
        rows = rows.with_columns(amount=AMOUNT - pl.col("taken"), discount=discount)
    if "order_subtotal" not in rows and "order_discount" not in rows:
        return rows
    rows = _with_discount_of_order(rows, plan)
    rows = rows.with_columns(share=spread_by_value(rows, pl.col("rest")))
    earlier = pl.col("discount") if stated else 0
    rows = rows.with_columns(amount=AMOUNT - pl.col("share"), discount=earlier + pl.col("share"))
    return _unrounded(rows) if "order_subtotal" in rows and "line_total" not in rows else rows


def _with_discount_of_order(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Adds as `rest` the part of an order's discount that its lines do not show yet."""
    goods, off = goods_of_order(rows), of_order(rows, "order_discount").abs()
    if "order_total" in rows:
        unexplained = of_order(rows, "order_total") - goods - of_order(rows, "order_shipping")
        in_the_lines = same_money(unexplained, of_order(rows, "order_tax"))
        if stated_tax_included(plan) is not False:
            in_the_lines |= same_money(unexplained, 0)
        off = pl.when(in_the_lines).then(0).otherwise(off)
    if "order_subtotal" not in rows:
        return rows.with_columns(rest=off)
    rows = rows.with_columns(gap=goods - of_order(rows, "order_subtotal", blank=None))
    if rows["charge"].count():
        rows = rows.with_columns(gap=pl.col("gap") - _charges_outside_subtotal(rows))
    gap = pl.col("gap")
    # A preset names a subtotal only if it is after discounts; anybody else's may be before them.
    settled = (gap > _rounding(rows) + CENT) | (plan.preset is not None)
    return rows.with_columns(
        rest=pl.coalesce(pl.when(settled).then(gap.clip(0)), off + gap.clip(0).fill_null(0))
    )


def _charges_outside_subtotal(rows: pl.DataFrame) -> pl.Expr:
    """The money of the tips, or of all charges, where the figures show that the subtotal leaves these lines out."""
    gap = pl.col("gap")
    off = of_order(rows, "order_discount").abs()
    shipping = of_order(rows, "order_shipping")
    on_lines = pl.col("discount").sum().over("order_key") if "discount" in rows else pl.lit(0)
    besides = of_order(rows, "order_total", blank=None) - of_order(rows, "order_subtotal") - shipping

    def total_adds(charges: pl.Expr | int) -> pl.Expr:
        return same_money(besides, charges) | same_money(besides - of_order(rows, "order_tax"), charges)

    is_discount = same_money(gap, off) & total_adds(0) & ~same_money(off, shipping)
    found = []
    for lines in (is_tip(rows), pl.col("charge") != GIFT_CARD):
        charges = goods_of_order(rows, lines)
        fits = [same_money(gap - charges, left) for left in (0, off, off - on_lines, off - shipping)]
        is_outside = pl.any_horizontal(total_adds(charges), *fits) & charges.is_between(1, gap + CENT)
        found.append(pl.when(is_outside & ~is_discount).then(charges))
    return pl.coalesce(*found, 0)


def is_tip(rows: pl.DataFrame) -> pl.Expr:
    name = pl.coalesce("^product_name$", "product_id")
    fees = rows.filter(pl.col("charge") == FEE).select(name.cast(pl.String).unique()).to_series()
    return name.is_in(fees.filter(fees.str.contains(_TIP)).to_list()).fill_null(False)


def _rounding(rows: pl.DataFrame) -> pl.Expr:
    """How far an order's lines may be off because their unit prices are rounded to the cent."""
    return _rounded_units(rows).sum().over("order_key") * CENT / 2


def _rounded_units(rows: pl.DataFrame) -> pl.Expr:
    return pl.col("quantity").abs().fill_null(0) * (line_weight(rows) > 0) * ("line_total" not in rows)


def _unrounded(rows: pl.DataFrame) -> pl.DataFrame:
    """Gives the lines what the subtotal shows that rounded unit prices have lost."""
    lost = -pl.col("gap")
    rows = rows.with_columns(
        regained=pl.when(lost.is_between(1, _rounding(rows))).then(lost), units=_rounded_units(rows)
    )
    if not rows["regained"].count():
        return rows
    return rows.with_columns(amount=AMOUNT + spread(pl.col("regained"), pl.col("units"), "order_key"))


def _less_tax(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    stated = stated_tax_included(plan)
    if "tax" in rows:
        rows = rows.with_columns(pl.col("tax").abs().fill_null(0), charged=AMOUNT)
        included = pl.lit(stated)
        if stated is None:
            shown = _line_shows_tax_included(rows)
            is_open = plan.tax_in_prices is None
            rows = rows.with_columns(tax_assumed=(pl.col("tax") > 0) & ~shown & is_open)
            included = shown | (header_says_tax_included(plan) if is_open else bool(plan.tax_in_prices))
        return rows.with_columns(amount=(AMOUNT - pl.col("tax") * included).clip(0))
    is_told_by_totals = stated is None and "order_total" in rows and "order_total" in plan.fields
    if "order_tax" not in rows or "goods" in rows or not (stated or is_told_by_totals or plan.tax_in_prices):
        return rows
    shipping = of_order(rows, "order_shipping")
    rows = rows.with_columns(
        included=True, extra=of_order(rows, "order_total", blank=None) - goods_of_order(rows)
    )
    if is_told_by_totals:
        rows = rows.with_columns(included=_total_shows_tax_included(rows).fill_null(bool(plan.tax_in_prices)))
    if "order_shipping" not in rows:  # then it is what the total holds besides
        tips = to_money(pl.sum_horizontal(0, pl.col("^stated_(tip|duty)$")).max().over("order_key"))
        shipping = (pl.col("extra") - tips).clip(0).fill_null(0) * (not stated)
    elif not stated:
        shipping = pl.when(same_money(pl.col("extra"), 0)).then(0).otherwise(shipping)  # it was free
    taxed = goods_of_order(rows, pl.col("charge").ne_missing(GIFT_CARD), ~is_tip(rows)) + shipping
    merchandise = line_weight(rows).sum().over("order_key")
    share = (merchandise / taxed).fill_nan(0).clip(0, 1) * pl.col("included")
    rows = rows.with_columns(on_goods=scale_money(of_order(rows, "order_tax").abs(), share))
    return rows.with_columns(amount=AMOUNT - spread_by_value(rows, pl.col("on_goods")))


def _line_shows_tax_included(rows: pl.DataFrame) -> pl.Expr:
    if "listed" not in rows or "line_total" not in rows:
        return pl.lit(False)
    return same_money(
        AMOUNT - pl.col("tax"), pl.col("listed") - (pl.col("discount") if "discount" in rows else 0)
    )


def _total_shows_tax_included(rows: pl.DataFrame) -> pl.Expr:
    """True where goods and shipping alone make up the order's total. Null where it also holds duties or the like."""
    extra, tax, shipping = pl.col("extra"), of_order(rows, "order_tax"), of_order(rows, "order_shipping")
    return (
        pl.when(tax == 0).then(None)
        .when(same_money(extra, shipping + tax)).then(False)
        .when(same_money(extra, shipping) | same_money(extra, 0)).then(True)
        .when(same_money(extra, tax)).then(False)
    )  # fmt: skip
