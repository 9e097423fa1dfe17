"""Orders that are spread over several tables: one of lines, one of orders, and perhaps one of customers."""

from dataclasses import dataclass, field

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.mapping.fields import PRICE_FIELDS, PRODUCT_FIELDS
from regulars.ingest.mapping.plan import Plan
from regulars.ingest.mapping.presets.preset import SET_ASIDE
from regulars.ingest.readers.table import ROW

# In a table of orders, these are the whole order's.
_ORDER_LEVEL = {
    "line_total": "order_total",
    "discount": "order_discount",
    "tax": "order_tax",
    "refund": "order_refund",
}
_PARENT = "parent_order_id"  # of a refund that has a number of its own


@dataclass
class Part:
    """A parsed table on its way into the shop."""

    plan: Plan
    rows: pl.DataFrame
    left_out: list[pl.DataFrame] = field(default_factory=list)  # ROW and `reason`
    joined: bool = False  # its rows went into another table's
    position: int = 0  # with ROW, a row's place among all the rows of a call

    @property
    def holds_lines(self) -> bool:
        return self.plan.kind == "orders" and not self.joined


def link_customers(plans: list[Plan]) -> None:
    """A table of customers may give the person behind the ids that the orders use."""
    used = {plan.header("customer_id") for plan in plans if plan.kind == "orders"}
    for plan in plans:
        links = [name for name in plan.table.header if name in used and name != plan.header("customer_id")]
        if plan.kind == "customers" and links and "customer_id" in plan.columns:
            plan.columns["customer_id_in_orders"] = (links[0],)


def may_be_joined(plans: list[Plan]) -> bool:
    """By their headers alone. The rows may yet show that the tables share no order."""
    joinable = [plan for plan in plans if _is_joinable(plan) and not plan.all_returns]
    both_halves = len({plan.has_any(PRODUCT_FIELDS) for plan in joinable}) == 2
    return both_halves or any(plan.has_any({"customer_id_in_orders", _PARENT}) for plan in plans)


def _is_joinable(plan: Plan) -> bool:
    return (
        plan.kind == "orders"
        and "order_id" in plan.columns
        and not (plan.preset and not plan.preset.if_alone)
    )


def join_parts(parts: list[Part]) -> None:
    joinable = [part for part in parts if _is_joinable(part.plan)]
    lines = [part for part in joinable if part.plan.has_any(PRODUCT_FIELDS)]
    headers = [
        part for part in joinable if not part.plan.has_any(PRODUCT_FIELDS) and _shares_orders(part, lines)
    ]
    lines = [part for part in lines if _shares_orders(part, headers)]
    if headers:
        _join_orders(lines, headers)
    for part in joinable:
        if not any(part is other for other in (*lines, *headers)):
            _tell_of_missing_table(part)
        if _PARENT in part.rows and not part.joined:
            sale = _refunded_order(part.rows)
            part.rows = part.rows.with_columns(
                order_id=pl.coalesce(sale, "order_id"), refund_id=pl.when(sale.is_not_null()).then("order_id")
            )
    _join_customers(parts)


def _tell_of_missing_table(part: Part) -> None:
    plan = part.plan
    advice = plan.preset and plan.preset.if_alone
    has_lines = plan.has_any(PRODUCT_FIELDS)
    if advice and has_lines and not plan.has_any({"ordered_at", "customer_id"}):
        raise RegularsError(f"{plan.table.name}: {advice}")
    if advice and not (has_lines and "status" in plan.columns):  # unless the user has joined them already
        plan.notes.append(advice)


def _join_customers(parts: list[Part]) -> None:
    for people in (part for part in parts if "customer_id_in_orders" in part.rows):
        persons = people.rows.select(person="customer_id", customer_id="customer_id_in_orders").drop_nulls()
        persons = persons.unique("customer_id", keep="last")
        for part in parts:
            if part.plan.kind == "orders" and "customer_id" in part.rows and not part.joined:
                rows = part.rows.join(persons, on="customer_id", how="left", maintain_order="left")
                part.rows = rows.with_columns(customer_id=pl.coalesce("person", "customer_id")).drop("person")
                part.plan.notes.append(
                    f"The customer is {people.plan.header('customer_id')!r} of {people.plan.table.name}."
                )


def _shares_orders(part: Part, others: list[Part]) -> bool:
    numbers = part.rows["order_id"]
    return any(numbers.is_in(other.rows["order_id"].implode()).any() for other in others)


def _refunded_order(rows: pl.DataFrame) -> pl.Expr:
    """Marketplaces split an order into children too, but those are not negative."""
    negative = [pl.col(name) < 0 for name in ("quantity", *PRICE_FIELDS) if name in rows]
    return pl.when((pl.col(_PARENT) != "0") & pl.any_horizontal(False, *negative)).then(_PARENT)


def _with_refunds_of_children(orders: pl.DataFrame) -> pl.DataFrame:
    """A refund need not have lines, so its money is also written on the order that it refunds."""
    orders = orders.with_columns(_refunded_order(orders))
    refunds = orders.group_by(order_id=_PARENT).agg(
        order_refund=pl.sum("line_total"), refunded_at=pl.max("ordered_at")
    )
    return orders.join(refunds, on="order_id", how="left", maintain_order="left")


def _join_orders(lines: list[Part], headers: list[Part]) -> None:
    layouts = {
        part.plan.layout: [p for p in headers if p.plan.layout == part.plan.layout] for part in headers
    }
    for alike in layouts.values():
        for part in alike:
            _refuse_repeats(part)
        orders = pl.concat([part.rows for part in alike], how="diagonal_relaxed").drop(
            ROW, SET_ASIDE, strict=False
        )
        orders = orders.drop_nulls("order_id").unique("order_id", keep="last", maintain_order=True)
        if {_PARENT, "line_total", "ordered_at"} <= set(orders.columns):
            orders = _with_refunds_of_children(orders)
        orders = orders.rename({a: b for a, b in _ORDER_LEVEL.items() if a in orders and b not in orders})
        orders = orders.drop(*_ORDER_LEVEL, "unit_price", "quantity", "profit", strict=False)
        for part in lines:
            rows = part.rows.join(orders, on="order_id", how="left", maintain_order="left", suffix="\x00")
            shared = [name for name in orders.columns if f"{name}\x00" in rows]
            # A status in either table counts; other fields are the line's where it has them.
            merged = [(pl.max_horizontal if "status" in n else pl.coalesce)(n, f"{n}\x00") for n in shared]
            part.rows = rows.with_columns(merged).drop(f"{name}\x00" for name in shared)
            part.plan.notes.append(
                f"Joined on the order number with {', '.join(p.plan.table.name for p in alike)}."
            )
    with_lines = pl.concat([part.rows["order_id"] for part in lines]).unique().implode()
    for part in headers:
        numbers = [pl.col("order_id"), *([_refunded_order(part.rows)] if _PARENT in part.rows else [])]
        used = pl.any_horizontal(number.is_in(with_lines) for number in numbers).fill_null(False)
        buyer = [name for name in ("customer_id", "email") if name in part.rows]
        named = {"customer_id": pl.coalesce(buyer)} if buyer else {}
        part.left_out.append(
            part.rows.filter(~used).select(ROW, "order_id", **named, reason=pl.lit("order without lines"))
        )
        part.rows, part.joined = part.rows.filter(used), True


def _refuse_repeats(orders: Part) -> None:
    distinct = orders.rows.drop_nulls("order_id").unique(pl.exclude(ROW), maintain_order=True)
    repeated = distinct.filter(~pl.col("order_id").is_first_distinct())
    if repeated.height:
        raise RegularsError(
            f"{orders.plan.table.name}, row {repeated[ROW][0]}: order {repeated['order_id'][0]} is there twice "
            "with different values, so the table cannot be joined to the order lines. Leave this table out."
        )
