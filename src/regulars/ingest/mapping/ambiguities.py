"""Columns of money whose header leaves their meaning open. Their values settle it, or the user is asked."""

from functools import partial

import polars as pl

from regulars.errors import QuestionError
from regulars.ingest.mapping.plan import Plan
from regulars.messages import Message, Option


def settle_discount(rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    if not plan.guessed("discount"):
        return rows
    given = rows["discount"].filter(rows["discount"] != 0)
    evidence = given.is_between(0, 1, closed="none").unique().to_frame("below_one")
    doubt = _question(plan, "discount", "discount_rate", "it could hold money or a share of the price")
    decide = partial(_are_rates, doubt if "unit_price" in rows else None)
    if not plan.table.whole.settle("discounts are rates", evidence, decide):
        return rows
    # The line's total is what was paid either way, so nothing needs asking.
    plan.columns["discount_rate"] = plan.columns.pop("discount")
    return rows.drop("discount_rate", strict=False).rename({"discount": "discount_rate"})


def _are_rates(doubt: str | None, discounts: pl.DataFrame) -> bool:
    could_be = discounts.height > 0 and discounts["below_one"].all()
    if could_be and doubt:
        raise QuestionError(doubt)
    return could_be


def refuse_repeated_figures(rows: pl.DataFrame, plan: Plan) -> None:
    whole = plan.table.whole
    for name, least_orders in (("line_total", 1), ("discount", 3), ("refund", 2)):
        if plan.vague_total if name == "line_total" else plan.guessed(name):
            doubt = "it is the same on all lines of an order, so it could be each line's or the whole order's"
            question = _question(plan, name, f"order_{name.removeprefix('line_')}", doubt)
            evidence = _repeats(rows, name, whole.any("has products", rows["product_id"].count()))
            whole.settle(f"{name} repeats", evidence, partial(_refuse_if_always, question, least_orders))


def _question(plan: Plan, name: str, other: str, doubt: str) -> str:
    header = plan.header(name)
    return Message(
        f"{plan.table.name}, column {header!r}: {doubt}. Say which with ",
        Option("map", {name: header}, {other: header}),
        ".",
    )


def _repeats(rows: pl.DataFrame, name: str, has_products: bool) -> pl.DataFrame:
    """How many `orders` of several lines have this figure, and in how many it is the `same` on each."""
    value = pl.col(name)
    used = rows.filter(value != 0)["order_key"].implode()
    orders = (
        rows.select("order_key", "product_id", name)
        .filter(pl.col("order_key").is_in(used))
        .group_by("order_key")
        .agg(
            several=pl.col("product_id").n_unique() > 1 if has_products else pl.len() > 1,
            same=value.fill_null(0).min() == value.fill_null(0).max(),
        )
    )
    return orders.filter("several").select(orders=pl.len(), same=pl.sum("same")).cast(pl.Int64)


def _refuse_if_always(question: str, least_orders: int, repeats: pl.DataFrame) -> None:
    if least_orders <= repeats["orders"].sum() == repeats["same"].sum():
        raise QuestionError(question)
