"""Joins orders that are spread over several tables: one of lines, one of orders, and perhaps one of customers."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from regulars.errors import QuestionError, RegularsError
from regulars.ingest.mapping.fields import PRICE_FIELDS, PRODUCT_FIELDS
from regulars.ingest.mapping.plan import Plan
from regulars.ingest.mapping.presets.preset import SET_ASIDE
from regulars.ingest.parsers.attributes import ATTRIBUTE
from regulars.ingest.parsers.formats import ParsedTable
from regulars.ingest.readers.table import POSITION, ROW
from regulars.messages import Option

# In a table of orders, these are the whole order's.
_ORDER_LEVEL = {
    "line_total": "order_total",
    "discount": "order_discount",
    "tax": "order_tax",
    "refund": "order_refund",
}
_PARENT = "parent_order_id"  # of a refund that has a number of its own


def may_be_joined(plans: list[Plan]) -> bool:
    """By their headers alone. The rows may yet show that the tables share no order."""
    joinable = [plan for plan in plans if _is_joinable(plan)]
    both_halves = len({plan.has_any(PRODUCT_FIELDS) for plan in joinable}) == 2
    return both_halves or any(plan.has_any({"customer_id_in_orders", _PARENT}) for plan in plans)


def _is_joinable(plan: Plan) -> bool:
    return (
        plan.kind == "orders"
        and "order_id" in plan.columns
        and not plan.is_returns_file
        and not (plan.preset and not plan.preset.if_alone)
    )


def join_tables(tables: list[ParsedTable]) -> list[ParsedTable]:
    """The same tables, with the fields of orders and customers added to the tables of lines."""
    joinable = {at: table for at, table in enumerate(tables) if _is_joinable(table.plan)}
    lines = {at: table for at, table in joinable.items() if table.plan.has_any(PRODUCT_FIELDS)}
    orders = {at: t for at, t in joinable.items() if at not in lines and _shares_orders(t, lines.values())}
    lines = {at: table for at, table in lines.items() if _shares_orders(table, orders.values())}
    by_layout = defaultdict(list)
    for table in orders.values():
        by_layout[table.plan.layout].append(table)
    for alike in by_layout.values():
        fields, names = _order_fields(alike), ", ".join(table.plan.name for table in alike)
        lines = {at: _with_order_fields(table, fields, names) for at, table in lines.items()}
    joinable |= lines | {at: _only_with_lines(table, lines.values()) for at, table in orders.items()}
    tables = [_with_refund_ids(joinable[at]) if at in joinable else table for at, table in enumerate(tables)]
    for people in [table for table in tables if "customer_id_in_orders" in table.rows]:
        tables = [_with_persons(table, people) for table in tables]
    return tables


def missing_table_notes(plan: Plan) -> list[str]:
    """For one table of a platform's pair that came alone. Refuses the table if it is of no use alone."""
    advice, has_lines = plan.preset and plan.preset.if_alone, plan.has_any(PRODUCT_FIELDS)
    if not advice or plan.joined_as or not _is_joinable(plan):
        return []
    if has_lines and not plan.has_any({"ordered_at", "customer_id"}):
        raise RegularsError(f"{plan.name}: {advice}")
    if (
        has_lines
        and plan.preset
        and "status" in plan.preset.columns.keys() - {*plan.columns, *plan.choices.map}
    ):
        said = f"{plan.name}: {advice} Or name a column of statuses, or none to count every order, with "
        raise QuestionError(said, Option("map", {"status": "COLUMN"}, {"status": ""}), ".")
    return [] if has_lines and "status" in plan.columns else [advice]  # the user may have joined them already


def _with_refund_ids(table: ParsedTable) -> ParsedTable:
    if _PARENT not in table.rows or not table.plan.holds_lines:
        return table
    sale = _refunded_order(table.rows)
    refund_id = pl.when(sale.is_not_null()).then("order_id")
    return table.with_rows(
        table.rows.with_columns(order_id=pl.coalesce(sale, "order_id"), refund_id=refund_id)
    )


def _with_persons(table: ParsedTable, people: ParsedTable) -> ParsedTable:
    if not table.plan.holds_lines or table.plan.is_returns_file or "customer_id" not in table.rows:
        return table
    persons = people.rows.select(person="customer_id", customer_id="customer_id_in_orders").drop_nulls()
    persons = persons.unique("customer_id", keep="last")
    rows = table.rows.join(persons, on="customer_id", how="left", maintain_order="left")
    rows = rows.with_columns(customer_id=pl.coalesce("person", "customer_id")).drop("person")
    return table.with_rows(
        rows, f"The customer is {people.plan.header_of('customer_id')!r} of {people.plan.name}."
    )


def _shares_orders(table: ParsedTable, others: Iterable[ParsedTable]) -> bool:
    return any(table.rows["order_id"].is_in(other.rows["order_id"].implode()).any() for other in others)


def _refunded_order(rows: pl.DataFrame) -> pl.Expr:
    """The parent order of each negative row. A marketplace's sub-orders have a parent too, but are no refunds."""
    negative = [pl.col(name) < 0 for name in ("quantity", *PRICE_FIELDS) if name in rows]
    return pl.when((pl.col(_PARENT) != "0") & pl.any_horizontal(False, *negative)).then(_PARENT)


def _with_refunds_of_children(orders: pl.DataFrame) -> pl.DataFrame:
    """A refund need not have lines, so its money is also written on the order that it refunds."""
    orders = orders.with_columns(_refunded_order(orders))
    refunds = orders.group_by(order_id=_PARENT).agg(
        order_refund=pl.sum("line_total"), refunded_at=pl.max("ordered_at")
    )
    return orders.join(refunds, on="order_id", how="left", maintain_order="left")


def _order_fields(tables: list[ParsedTable]) -> pl.DataFrame:
    """One row for each order of these tables, which have one layout."""
    for table in tables:
        _refuse_repeats(table)
    orders = pl.concat([table.rows for table in tables], how="diagonal_relaxed")
    orders = orders.drop(ROW, POSITION, SET_ASIDE, strict=False).drop_nulls("order_id")
    orders = orders.unique("order_id", keep="last", maintain_order=True)
    if {_PARENT, "line_total", "ordered_at"} <= set(orders.columns):
        orders = _with_refunds_of_children(orders)
    orders = orders.rename({a: b for a, b in _ORDER_LEVEL.items() if a in orders and b not in orders})
    return orders.drop(*_ORDER_LEVEL, "unit_price", "quantity", "profit", strict=False)


def _with_order_fields(lines: ParsedTable, orders: pl.DataFrame, names: str) -> ParsedTable:
    rows = lines.rows.join(orders, on="order_id", how="left", maintain_order="left", suffix="\x00")
    shared = [name for name in orders.columns if f"{name}\x00" in rows]
    # A status in either table counts; other fields are the line's where it has them.
    merged = [(pl.max_horizontal if "status" in n else pl.coalesce)(n, f"{n}\x00") for n in shared]
    rows = rows.with_columns(merged).drop(f"{name}\x00" for name in shared)
    joined = lines.with_rows(rows, f"Joined on the order number with {names}.")
    return replace(joined, plan=replace(joined.plan, joined_as="lines"))


def _only_with_lines(orders: ParsedTable, lines: Iterable[ParsedTable]) -> ParsedTable:
    with_lines, rows = pl.concat([table.rows["order_id"] for table in lines]).unique().implode(), orders.rows
    numbers = [pl.col("order_id"), *([_refunded_order(rows)] if _PARENT in rows else [])]
    used = pl.any_horizontal(number.is_in(with_lines) for number in numbers).fill_null(False)
    buyer = [name for name in ("customer_id", "email") if name in rows]
    named = {"customer_id": pl.coalesce(buyer)} if buyer else {}
    unused = rows.filter(~used).select(ROW, "order_id", **named, reason=pl.lit("order without lines"))
    plan = replace(orders.plan, joined_as="orders")
    return replace(orders, plan=plan, rows=rows.filter(used), left_out=(*orders.left_out, unused))


def _refuse_repeats(orders: ParsedTable) -> None:
    distinct = orders.rows.drop_nulls("order_id").unique(
        pl.exclude(ROW, POSITION, f"^{ATTRIBUTE}.*$"), maintain_order=True
    )
    repeated = distinct.filter(~pl.col("order_id").is_first_distinct())
    if repeated.height:
        raise RegularsError(
            f"{orders.plan.name}, row {repeated[ROW][0]}: order {repeated['order_id'][0]} is there twice "
            "with different values, so the table cannot be joined to the order lines. Leave this table out."
        )
