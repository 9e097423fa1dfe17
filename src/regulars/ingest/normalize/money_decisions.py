"""Decides how money is read where the headers leave that open: by the file's own figures, or by asking the user.

A decision that needs whole orders gets `count_orders`, which applies a function to each bucket of orders and adds
up the counts. To choose between readings, count how many orders agree under `replace(plan, ...)` for each.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import polars as pl

from regulars.errors import QuestionError
from regulars.ingest.mapping.fields import PRODUCT_FIELDS
from regulars.ingest.mapping.plan import Plan
from regulars.ingest.normalize.amounts import (
    ORDER_FIGURES,
    count_tax_evidence,
    header_says_tax_included,
    stated_tax_included,
)
from regulars.messages import Option

CountOrders = Callable[[Callable[[pl.DataFrame], Counter[str]]], Counter[str]]

_FEWEST_REPEATING_ORDERS = {"line_total": 1, "discount": 3, "refund": 2}  # for a question


def decide_money(plan: Plan, count_orders: CountOrders) -> Plan:
    for decide in (_decide_rows_are_orders, _decide_tax_in_prices):
        plan = decide(plan, count_orders)
    return plan


def decide_discount(plan: Plan, discounts: pl.Series) -> Plan:
    """`discounts` has the least and the greatest. If all are below 1, they may be rates."""
    if not (discounts.is_between(0, 1, closed="left").all() and (discounts > 0).any()):
        return plan
    if "unit_price" in plan.fields:  # otherwise the line's total is what was paid either way
        raise _question(plan, "discount", "discount_rate", "it could hold money or a share of the price")
    return plan.with_discount_as_rate()


def _decide_rows_are_orders(plan: Plan, count_orders: CountOrders) -> Plan:
    is_total = "line_total" not in plan.fields or (plan.vague_total and header_says_tax_included(plan))
    if not is_total or "unit_price" in plan.fields or plan.has_any(PRODUCT_FIELDS):
        return plan
    counts = count_orders(lambda rows: Counter(further_rows=rows.height - rows["order_key"].n_unique()))
    return replace(plan, rows_are_orders=not counts["further_rows"])


def _decide_tax_in_prices(plan: Plan, count_orders: CountOrders) -> Plan:
    """An order whose total does not show whether its prices hold the tax goes the way of most."""
    is_priced = plan.fields & {"unit_price", "line_total"}
    is_open = stated_tax_included(plan) is None and "tax" not in plan.fields
    if not (is_open and is_priced and {"order_tax", "order_total"} <= plan.fields):
        return plan
    counts = count_orders(lambda rows: count_tax_evidence(rows, plan))
    return replace(plan, tax_in_prices=2 * counts["included"] > counts["shown"])


def count_repeated_figures(plan: Plan, rows: pl.DataFrame) -> Counter[str]:
    """For each figure that may be the order's: the orders of several lines with it, and those that repeat it."""
    counts = Counter[str]()
    for name in _may_be_the_orders(plan):
        value = pl.col(name)
        used = rows.filter(value != 0)["order_key"].implode()
        orders = rows.select("order_key", "product_id", name).filter(pl.col("order_key").is_in(used))
        orders = orders.group_by("order_key").agg(
            several=pl.col("product_id").n_unique() > 1 if plan.has_products else pl.len() > 1,
            same=value.fill_null(0).min() == value.fill_null(0).max(),
        )
        same = orders.filter("several")["same"]
        counts.update({f"with {name}": len(same), f"repeating {name}": int(same.sum())})
    return counts


def refuse_repeated_figures(plan: Plan, counts: Counter[str]) -> None:
    for name in _may_be_the_orders(plan):
        if _FEWEST_REPEATING_ORDERS[name] <= counts[f"with {name}"] == counts[f"repeating {name}"]:
            reason = (
                "it is the same on all lines of an order, so it could be each line's or the whole order's"
            )
            raise _question(plan, name, ORDER_FIGURES[name], reason)


def _may_be_the_orders(plan: Plan) -> list[str]:
    return [
        name for name in ORDER_FIGURES if (plan.vague_total if name == "line_total" else plan.guessed(name))
    ]


def _question(plan: Plan, name: str, other: str, reason: str) -> QuestionError:
    header = plan.header_of(name)
    said = f"{plan.name}, column {header!r}: {reason}. Say which with "
    return QuestionError(said, Option("map", {name: header}, {other: header}), ".")
