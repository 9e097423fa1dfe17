"""Reconciles an export on a sample of its orders, says how well they agree, and stops a reading that fails."""

from collections import Counter
from dataclasses import replace
from typing import Any

import polars as pl

from regulars.errors import QuestionError
from regulars.ingest.mapping.fields import PRICE_FIELDS
from regulars.ingest.mapping.plan import Agreement, Plan
from regulars.ingest.normalize.readings import (
    LISTED_TOTAL,
    PRICE_OF_LINE,
    UNUSED,
    header_read_as,
    with_readings,
)
from regulars.ingest.reconciliation.candidates import doubtful_price
from regulars.ingest.reconciliation.checks import check_orders
from regulars.ingest.reconciliation.choosing import Trial, try_readings, with_best_reading, with_place_of_tax
from regulars.messages import Message, Option, Part

_SAMPLED_LINES = 20_000
_FEW_ORDERS, _FEW_IN_SHARE = 3, 0.1
_LINES_SHOWN = 4
_ANYWAY = Option("totals", "ignore")


def sample_of_orders(rows: pl.DataFrame, height: int) -> pl.DataFrame:
    """Whole orders of a bucket, out of an export of `height` lines. An order's key does not depend on the buckets."""
    step = -(-height // _SAMPLED_LINES)
    if step == 1:
        return rows
    # Keys are positions, and orders of equal length would otherwise be taken all or none.
    return rows.filter(pl.col("order_key").cast(pl.UInt64) * 2_654_435_761 % 2**32 < 2**32 // step)


def reconcile(plan: Plan, sample: pl.DataFrame, height: int) -> Plan:
    """The plan with the reading that the sample bears out. Asks if no reading fits the orders' totals."""
    answer = plan.choices.totals
    unanswered = plan.with_choices(totals=None)
    trials = try_readings(unanswered, sample)
    read = with_best_reading(unanswered, trials)
    orders = next(trial.orders for trial in trials if trial.readings == read.readings)
    read = with_place_of_tax(read, sample, orders)
    if read.tax_in_prices != plan.tax_in_prices:
        orders = check_orders(sample, read)
    agreeing, failing = int(orders["agrees"].sum()), int(orders["fails"].sum())
    agreement = Agreement(orders["agrees"].count(), agreeing, failing, is_sample=height > _SAMPLED_LINES)
    if _is_too_many(failing, agreeing, agreement.checked):
        if answer is None:
            raise _question(read, sample, orders, trials)
        if answer == "ignore":
            return replace(plan, agreement=agreement)
    return replace(read, agreement=agreement).with_choices(totals=answer)


def _is_too_many(failing: int, agreeing: int, checked: int) -> bool:
    return failing > max(min(_FEW_ORDERS, max(1, agreeing)), _FEW_IN_SHARE * checked)


def _question(plan: Plan, sample: pl.DataFrame, orders: pl.DataFrame, trials: list[Trial]) -> QuestionError:
    failing = orders.filter("fails")
    order = failing.row(0, named=True)
    lines = with_readings(sample, plan).filter(order_key=order["order_key"])
    said = (
        f"{plan.name}: {failing.height:,} of {orders['agrees'].count():,} orders do not agree "
        f"with their own totals. In order {order['order_id']}, {_figures(plan, order, lines)}. "
    )
    price, total = plan.header_of("unit_price"), plan.header_of("line_total")
    ways: list[Part] = ["To share each order's total among its lines, say ", Option("totals", "follow")]
    if order["line_fails"]:
        ways = ["Say which column holds with ", Option("map", {"unit_price": price}, {"line_total": total})]
    elif doubtful_price(plan) == "unit_price" and any(_prices_may_be_of_lines(t, orders) for t in trials):
        ways = [f"If {price!r} is the whole line's, say ", Option("map", {"line_total": price}), ". ", *ways]
    return QuestionError(said, *ways, ". To import the lines as they are, say ", _ANYWAY, ".")


def _prices_may_be_of_lines(trial: Trial, orders: pl.DataFrame) -> bool:
    """Whether that reading would mend most failures, and spoil no order that agrees."""
    spoiled = orders["agrees"] & ~trial.orders["agrees"]
    return (
        trial.way("unit_price") == PRICE_OF_LINE
        and 4 * trial.failing < orders["fails"].sum()
        and not spoiled.any()
    )


def _figures(plan: Plan, order: dict[str, Any], lines: pl.DataFrame) -> str:
    if order["line_fails"]:
        line = lines.filter(pl.col("line_total") != 0).drop_nulls(["quantity", "unit_price"])
        ratio = (pl.col("line_total") / pl.col("quantity") / pl.col("unit_price")).abs().log().abs()
        units, price, total = line.top_k(1, by=ratio).select("quantity", "unit_price", "line_total").row(0)
        header = header_read_as(plan, "line_total")
        return f"{units:g} × {price:,.2f} is {units * price:,.2f}, but {header!r} is {total:,.2f}"
    listed = ""
    if {"quantity", "unit_price"} <= set(lines.columns) and "line_total" not in lines:
        shown = lines.select("quantity", "unit_price").drop_nulls().head(_LINES_SHOWN).rows()
        more = ", …" if lines.height > _LINES_SHOWN else ""
        listed = f" ({', '.join(f'{units:g} × {price:,.2f}' for units, price in shown)}{more})"
    parts = [
        f"{name} {order[f'order_{name}']:,.2f}"
        for name in ("discount", "shipping", "tax")
        if order[f"order_{name}"]
    ]
    totals = [
        f"{header_read_as(plan, n)!r} is {order[n]:,.2f}"
        for n in ("order_subtotal", "order_total")
        if order[n] is not None
    ]
    besides = f", with {' and '.join(parts)}" if parts else ""
    return f"the lines{listed} come to {order['lines']:,.2f}{besides}, but {' and '.join(totals)}"


def reconciliation_notes(plan: Plan) -> list[str]:
    if plan.fields.isdisjoint(PRICE_FIELDS):
        return []
    notes: list[str] = [
        f"{header!r} was read as the {way.replace('_', ' ')}."
        for name, way in plan.readings.items()
        if way not in (name, UNUSED, LISTED_TOTAL)
        and (header := plan.header_of(name) or plan.side_columns.get(name))
    ]
    if plan.readings.get("discount") == UNUSED:
        notes.append(f"The totals show that {plan.header_of('discount')!r} is already taken off the prices.")
    if not plan.agreement or not plan.agreement.checked:
        return [*notes, "The file states its money only once, so there are no totals to check it against."]
    checked, agreeing, failing, is_sample = plan.agreement
    said = f"{agreeing:,} of {checked:,} {'sampled ' * is_sample}orders agree with the file's own totals to the cent."
    if usual := checked - agreeing - failing:
        said += f" In {usual:,}, unlisted charges or discounts, rounding, an edit or a refund may be the difference."
    if failing:
        said += f" In {failing:,}, nothing explains the difference."
    if plan.choices.totals == "follow":
        notes.append(
            Message(
                "Each order's total was shared among its lines, as told by ", Option("totals", "follow"), "."
            )
        )
    return [*notes, said]


def refuse_no_money(plan: Plan, counts: Counter[str]) -> None:
    """`counts` say whether the export has `standing_lines`, and whether it has any `money`."""
    if plan.choices.totals == "ignore" or counts["money"] or not counts["standing_lines"]:
        return
    anyway = (" To import the file without money, say ", _ANYWAY, ".")
    if headers := [repr(header) for name, (header, *_) in plan.columns.items() if name in PRICE_FIELDS]:
        said = (
            f"{plan.name}: all money is 0, as read from {' and '.join(headers)}. Name the right column with "
        )
        raise QuestionError(said, Option("map", {"unit_price": "COLUMN"}), ".", *anyway)
    if (header := plan.unread_money) and plan.fields.isdisjoint(PRICE_FIELDS):
        said = f"{plan.name}: all money would be 0, but {header!r} looks like money. Say what it holds with "
        fields = ("unit_price", "line_total", "order_total")
        raise QuestionError(said, Option("map", *({name: header} for name in fields)), ".", *anyway)
