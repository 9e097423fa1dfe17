"""Works out each line's units and money: after discounts, without tax, and with its share of refunds."""

import re

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.fields import MONEY_FIELDS
from regulars.ingest.plan import Plan
from regulars.schema import MONEY_UNIT, scale_money, spread, to_money

_CENT = MONEY_UNIT // 100
_INCLUDES_TAX = re.compile(r"incl|inkl|gross|brutto|ttc|^(total|gesamt)( amount|betrag)?$", re.IGNORECASE)
_AMOUNT = pl.col("amount")


def with_amounts(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Adds `quantity`, `credit`, `gross`, `amount` and, where known, `discount`, `refund` and `cost`.

    The rows need `order_key`, and `is_charge` to keep order-level money off postage.
    """
    rows = _settle_discount(rows, plan)
    _refuse_repeated_figures(rows, plan)
    counted = "quantity" in rows
    units = pl.col("quantity") if counted else pl.lit(1.0)
    per_unit = {"unit_price", "unit_cost"}
    rows = rows.with_columns(
        *(to_money(pl.col(name)) for name in MONEY_FIELDS if name in rows and name not in per_unit),
        quantity=units,
    )
    rows = _with_gross(rows, plan)
    if "gross" in rows:
        rows = _less_tax(_less_discounts(rows, plan), plan)
        rows = _with_refunds(rows)
    units = pl.col("quantity").fill_null(1).abs()
    if "unit_cost" in rows:
        rows = rows.with_columns(cost=to_money(pl.col("unit_cost").abs() * units))
    elif "profit" in rows and "amount" in rows:
        rows = rows.with_columns(cost=_AMOUNT - pl.when("credit").then(-pl.col("profit")).otherwise("profit"))
    sign = 1 - 2 * pl.col("credit").cast(pl.Int64)
    signed = [pl.col(name) * sign for name in ("amount", "cost") if name in rows]
    # Without a quantity, a credit is money only: nothing says that a unit came back.
    return rows.with_columns(*signed, quantity=units * (sign if counted else sign.clip(0)))


def _with_gross(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Sizes are positive from here on; `credit` holds the sign."""
    quantity = pl.col("quantity")
    negative = [pl.col(name) < 0 for name in ("quantity", "unit_price", "line_total") if name in rows]
    if "line_type" in rows:
        negative.append(pl.col("line_type"))
    totals = [pl.col("line_total").abs()] if "line_total" in rows else []
    if "unit_price" in rows:
        rows = rows.with_columns(listed=to_money((quantity * pl.col("unit_price")).abs().clip(0, 1e14)))
        totals.append(pl.col("listed"))
    if not totals and ("order_subtotal" in rows or "order_total" in rows):
        extras = [_of_order(name).abs() for name in ("order_shipping", "order_tax") if name in rows]
        stated = _of_order("order_subtotal" if "order_subtotal" in rows else "order_total", blank=None)
        goods = stated.abs() - (0 if "order_subtotal" in rows else pl.sum_horizontal(0, *extras))
        share = spread(goods.clip(0), quantity.fill_null(1).abs(), "order_key")
        totals.append(pl.when(stated.is_not_null()).then(share))
        negative.append(stated < 0)
        rows = rows.with_columns(gross=totals[0], credit=pl.any_horizontal(negative).fill_null(False))
        if rows["product_id"].is_not_null().any():
            plan.notes.append("Lines have no price, so each order's total was spread over its units.")
        if "order_subtotal" not in rows:  # both are out of the amount already
            rows = rows.drop("order_discount", "order_tax", strict=False)
        return rows.drop("order_subtotal", "order_discount", strict=False)
    gross = {"gross": pl.coalesce(totals)} if totals else {}
    return rows.with_columns(**gross, credit=pl.any_horizontal(negative).fill_null(False))


def _less_discounts(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    gross = pl.col("gross")
    rows = rows.with_columns(amount=gross)
    off = pl.col("discount").abs().fill_null(0) if "discount" in rows else None
    if "discount_rate" in rows:
        rate = pl.col("discount_rate").abs().fill_null(0)
        base = pl.col("listed") if "listed" in rows else pl.when(rate < 1).then(gross / (1 - rate))
        off = scale_money(base, rate).fill_null(0)
    if off is not None:
        # A line's total is what was paid, unless it equals the list price although there is a discount.
        pending = (gross - pl.col("listed")).abs() <= _CENT if "listed" in rows else pl.lit(False)
        pending = pending.fill_null(False) | (plan.preset is not None and plan.preset.discount_is_separate)
        rows = _fitted_to_lines(
            rows.with_columns(taken=pl.when(pending).then(off).otherwise(0), off=off), "taken"
        )
        discount = pl.when(pending).then("taken").otherwise("off")
        rows = rows.with_columns(amount=_AMOUNT - pl.col("taken"), discount=discount)
    if "order_subtotal" in rows:
        sold = _AMOUNT.filter(~pl.col("credit")).sum() - _AMOUNT.filter("credit").sum()
        rest = (sold.over("order_key") - _of_order("order_subtotal", blank=None)).clip(0).fill_null(0)
    elif "order_discount" in rows:
        rest = _of_order("order_discount").abs()
    else:
        return rows
    rows = rows.with_columns(share=_spread_by_value(rest))
    earlier = pl.col("discount") if off is not None else 0
    return rows.with_columns(amount=_AMOUNT - pl.col("share"), discount=earlier + pl.col("share"))


def _less_tax(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    stated = plan.choices.tax_included
    if "tax" in rows:
        tax = pl.col("tax").abs().fill_null(0)
        if stated is None and {"listed", "line_total"} <= set(rows.columns):
            off = pl.col("discount") if "discount" in rows else 0
            included = (_AMOUNT - tax - (pl.col("listed") - off)).abs() <= _CENT
        else:
            header = plan.header("line_total") or plan.header("unit_price") or ""
            assumed = stated if stated is not None else not plan.preset and bool(_INCLUDES_TAX.search(header))
            if stated is None and (rows["tax"] != 0).any():
                other = "--tax-added" if assumed else "--tax-included"
                plan.notes.append(
                    f"Prices were taken to be {'with' if assumed else 'without'} tax. If not, add {other}."
                )
            included = pl.lit(assumed)
        return rows.with_columns(amount=pl.when(included).then((_AMOUNT - tax).clip(0)).otherwise(_AMOUNT))
    if "order_tax" not in rows or (stated is None and "order_total" not in rows):
        return rows
    # Prices include the tax where goods and shipping alone make up the order's total.
    goods = _AMOUNT.sum().over("order_key")
    charged = goods + (_of_order("order_shipping") if "order_shipping" in rows else 0)
    included = pl.lit(stated) if stated is not None else (charged - _of_order("order_total")).abs() <= _CENT
    on_goods = scale_money(_of_order("order_tax").abs(), (goods / charged).fill_nan(0))
    rows = rows.with_columns(share=_spread_by_value(pl.when(included).then(on_goods).otherwise(0)))
    return rows.with_columns(amount=_AMOUNT - pl.col("share"))


def _with_refunds(rows: pl.DataFrame) -> pl.DataFrame:
    if "order_refund" in rows and "refund" not in rows:
        refund = _of_order("order_refund").abs()
        if {"order_tax", "order_total"} <= set(rows.columns):  # a refund pays back the tax too
            total = _of_order("order_total")
            refund = scale_money(
                refund, pl.when(total > 0).then(1 - _of_order("order_tax") / total).otherwise(1)
            )
        return rows.with_columns(refund=_spread_by_value(refund))
    if "refund" not in rows:
        return rows
    refund = pl.when("credit").then(0).otherwise(pl.col("refund").abs().fill_null(0))
    return _fitted_to_lines(rows.with_columns(refund=refund), "refund")


def _fitted_to_lines(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    """Money that is more than its line is worth belongs to the whole order."""
    too_much = pl.col(name) > _AMOUNT
    if not rows.select(too_much.any()).item():
        return rows
    shared = _spread_by_value(pl.col(name).sum().over("order_key"))
    return rows.with_columns(
        pl.when(too_much.any().over("order_key")).then(shared).otherwise(name).alias(name)
    )


def _spread_by_value(total: pl.Expr) -> pl.Expr:
    """Over the order's merchandise, or its charges if it has none; never more than they are worth."""
    counts = ~pl.col("credit") & (~pl.col("is_charge") | pl.col("is_charge").all().over("order_key"))
    weight = pl.when(counts).then(_AMOUNT.fill_null(0)).otherwise(0)
    return spread(pl.min_horizontal(total, weight.sum().over("order_key")), weight, "order_key")


def _of_order(name: str, blank: int | None = 0) -> pl.Expr:
    """An order's own figure, whether the file repeats it on each line or writes it once."""
    figure = pl.col(name).max_by(pl.col(name).abs().fill_null(-1)).over("order_key")
    return figure if blank is None else figure.fill_null(blank)


def _settle_discount(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    if not plan.guessed("discount"):
        return rows
    given = rows["discount"].filter(rows["discount"] != 0)
    if given.is_empty() or not given.is_between(0, 1, closed="none").all():
        return rows
    if "unit_price" in rows:
        raise _question(plan, "discount", "discount_rate", "it could hold money or a share of the price")
    # The line's total is what was paid either way, so nothing needs asking.
    plan.columns["discount_rate"] = plan.columns.pop("discount")
    return rows.drop("discount_rate", strict=False).rename({"discount": "discount_rate"})


def _refuse_repeated_figures(rows: pl.DataFrame, plan: Plan) -> None:
    for name, least_orders in (("line_total", 1), ("discount", 3), ("refund", 2)):
        vague = plan.vague_total if name == "line_total" else plan.guessed(name)
        if vague and _repeats_in_every_order(rows, name, least_orders):
            doubt = "it is the same on all lines of an order, so it could be each line's or the whole order's"
            raise _question(plan, name, f"order_{name.removeprefix('line_')}", doubt)


def _question(plan: Plan, name: str, other: str, doubt: str) -> RegularsError:
    header = plan.header(name)
    return RegularsError(
        f"{plan.table.name}, column {header!r}: {doubt}. "
        f'Say which: --map "{name}={header}" or --map "{other}={header}".'
    )


def _repeats_in_every_order(rows: pl.DataFrame, name: str, least_orders: int) -> bool:
    value = pl.col(name)
    orders = rows.group_by("order_key").agg(
        several=pl.col("product_id").n_unique() > 1 if rows["product_id"].count() else pl.len() > 1,
        same=value.fill_null(0).min() == value.fill_null(0).max(),
        used=(value != 0).any(),
    )
    telling = orders.filter("several", "used")
    return telling.height >= least_orders and telling["same"].all()
