"""Decides how money is read where the headers leave that open: by the file's own figures, or by asking the user.

`count_orders` applies a function to each bucket of whole orders, and adds up the counts.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import polars as pl

from regulars.errors import QuestionError
from regulars.ingest.mapping.fields import PRODUCT_FIELDS
from regulars.ingest.mapping.plan import Plan
from regulars.ingest.normalize.amounts import ORDER_FIGURES, header_says_tax_included
from regulars.messages import Option

CountOrders = Callable[[Callable[[pl.DataFrame], Counter[str]]], Counter[str]]

_FEWEST_REPEATING_ORDERS = {"line_total": 1, "discount": 3, "refund": 2}  # for a question


def decide_discount(plan: Plan, discounts: pl.Series) -> Plan:
    """`discounts` has the least and the greatest. If all are below 1, they may be rates."""
    if plan.readings.get("discount", "discount") != "discount" or not (discounts != 0).any():
        return plan
    could_be_rates = "discount_rate" in plan.possible_fields.get("discount", {"discount_rate"})
    if not (could_be_rates and discounts.is_between(0, 1, closed="left").all()):
        return plan.with_choices(discount_is_money=True)
    if plan.choices.discount_is_money:
        return plan
    if "unit_price" in plan.fields:  # otherwise the line's total is what was paid either way
        raise _question(plan, "discount", "discount_rate", "it could hold money or a share of the price")
    return plan.with_discount_as_rate()


def decide_rows_are_orders(plan: Plan, count_orders: CountOrders) -> Plan:
    is_total = "line_total" not in plan.fields or (plan.vague_total and header_says_tax_included(plan))
    if not is_total or "unit_price" in plan.fields or plan.has_any(PRODUCT_FIELDS):
        return plan
    counts = count_orders(lambda rows: Counter(further_rows=rows.height - rows["order_key"].n_unique()))
    return replace(plan, rows_are_orders=not counts["further_rows"])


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
    """Leaves out what the totals have settled, in this file or an earlier one."""
    return [
        name
        for name in ORDER_FIGURES
        if (plan.vague_total if name == "line_total" else plan.guessed(name))
        and plan.readings.get(name, name) == name
        and name not in plan.choices.readings
        and any(field.startswith("order_") for field in plan.possible_fields.get(name, ["order_"]))
    ]


def _question(plan: Plan, name: str, other: str, reason: str) -> QuestionError:
    header = plan.header_of(name)
    said = f"{plan.name}, column {header!r}: {reason}. Say which with "
    return QuestionError(said, Option("map", {name: header}, {other: header}), ".")
