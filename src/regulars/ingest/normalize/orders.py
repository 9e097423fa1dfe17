"""Applies a plan to a bucket of parsed rows, which holds whole orders. That gives order lines."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import polars as pl

from regulars.ingest.mapping.fields import CUSTOMER_FIELDS, PRICE_FIELDS, PRODUCT_FIELDS, STATUS_FIELDS
from regulars.ingest.mapping.plan import Plan
from regulars.ingest.mapping.presets.preset import SET_ASIDE, figure
from regulars.ingest.normalize.amounts import header_says_tax_included, with_amounts
from regulars.ingest.normalize.attributes import with_packed_attributes
from regulars.ingest.normalize.keys import product_key, unambiguous, with_keys
from regulars.ingest.normalize.money_decisions import count_repeated_figures
from regulars.ingest.normalize.packed_rows import mark_summaries, share_figures_of_rows
from regulars.ingest.normalize.readings import with_readings
from regulars.ingest.readers.table import POSITION, ROW
from regulars.ingest.stats import as_strings
from regulars.messages import Message, Option
from regulars.reference.charges import usual_names
from regulars.reference.statuses import CANCELLED, FAILED, ON_DELIVERY, PENDING, REFUNDED, SOLD, TEST, UNPAID
from regulars.schema import ORDER_LINES, TABLES, TEXT, conform, to_money

_CANCELLED, _FAILED = "cancelled", "failed or never paid"
_NOT_CHARGED = "nothing was charged (stock notes, free items)"
# Lines set aside for these reasons are still a copy of their order, and replace an earlier one.
VOIDED = [_CANCELLED, _FAILED, _NOT_CHARGED]
_IS_STORABLE = pl.col("reason").is_null() | pl.col("reason").is_in(VOIDED)

CONTACTS = pl.Schema(
    {**TABLES["contacts"], "phone": pl.String(), "shard_hash": pl.UInt32(), POSITION: pl.Int64()}
)
_FOR_PAYMENTS = ("payment_reference", "order_total", "order_tax", "order_shipping")
_OF_THE_COPY = ("updated_at", "cancelled_at", "other_number", "has_order_money", *_FOR_PAYMENTS)
_CONTACT_DETAILS = ("email", "phone", "customer_name", "accepts_marketing")

# The shop's clock can be a day ahead of this machine's.
CLOCK_SLACK = timedelta(hours=26)


@dataclass(frozen=True)
class OrderLines:
    lines: pl.DataFrame  # with ROW, POSITION, `charge` and the `reason` why a line is set aside
    contacts: pl.DataFrame
    counts: Counter[str]  # for `money_notes` and `refuse_repeated_figures`


def identify(plan: Plan, rows: pl.DataFrame) -> pl.DataFrame:
    """The first half, which needs no decision on money: each row's order, customer, product, charge and status."""
    assert plan.charges is not None
    rows = with_keys(plan, with_full_names(share_figures_of_rows(plan, rows)))
    rows = with_packed_attributes(rows)
    rows = mark_summaries(plan, rows)
    if plan.preset and plan.preset.adjust:
        rows = plan.preset.adjust(rows)
    rows = rows.join(plan.charges.cast(TEXT), on="product_id", how="left", maintain_order="left")
    return _with_status(rows)


def order_lines(plan: Plan, identified: pl.DataFrame) -> OrderLines:
    """The second half: each line's money, and whether the line counts."""
    counts, identified = count_repeated_figures(plan, identified), with_readings(identified, plan)
    rows = _with_reasons(with_amounts(identified, plan))
    counts.update(
        totals_spread="goods" in rows, tax_assumed="tax_assumed" in rows and rows["tax_assumed"].any()
    )
    counts.update(_count_money(rows))
    rows = rows.with_columns(has_order_money=_has_order_money(plan, identified, rows))
    rows = _with_paid(rows) if plan.is_report else rows
    kept = [name for name in (*ORDER_LINES, ROW, POSITION, "charge", "reason", *_OF_THE_COPY) if name in rows]
    return OrderLines(rows.select(kept), contacts(rows), counts)


def _with_paid(rows: pl.DataFrame) -> pl.DataFrame:
    """The figures of `parsers.payments` as they are stored."""
    is_sale = ~pl.col("credit") & ~pl.col("void")
    of_the_order = {
        f"order_{part}": to_money(pl.col(f"paid_{part}").filter(is_sale).sum().over("order_key"))
        for part in ("tax", "shipping")
    }
    return rows.with_columns(to_money(pl.col("paid")), **of_the_order)


def _count_money(rows: pl.DataFrame) -> dict[str, bool]:
    """Whether any line has money; and if none does, whether any should. A refund may have left an order empty."""
    if "amount" in rows and (rows["amount"].min() or rows["amount"].max()):
        return {"money": True}
    stands = [pl.col("status") == SOLD] if "status" in rows else []
    stands += [pl.col(name).is_null() for name in (SET_ASIDE,) if name in rows]
    stands += [pl.col(name).fill_null(0) == 0 for name in ("order_refund",) if name in rows]
    return {
        "standing_lines": rows.select(
            pl.all_horizontal(pl.col("ordered_at").is_not_null(), *stands).any()
        ).item()
    }


def _has_order_money(plan: Plan, identified: pl.DataFrame, rows: pl.DataFrame) -> pl.Series | bool:
    """Whether a row states a figure of its whole order that changes the money of the lines."""
    names = [
        "order_discount",
        "order_refund",
        *(["order_tax"] if plan.tax_in_prices or plan.choices.tax_included else []),
    ]
    stated = [pl.col(name).fill_null(0) != 0 for name in names if name in identified]
    if "goods" in rows or not stated:
        return "goods" in rows
    return identified.select(pl.any_horizontal(stated)).to_series()


def copy_facts(lines: pl.DataFrame) -> pl.DataFrame:
    """A row of the table `copies` for each storable order, as far as its own first row says."""
    facts = {"known_at": "updated_at", "other_number": "other_number", "has_order_money": "has_order_money"}
    facts |= {name: name for name in _FOR_PAYMENTS}
    rows = lines.filter(_IS_STORABLE) if lines["reason"].count() else lines
    firsts = rows.select(
        "order_key",
        cancelled=pl.col("reason") == _CANCELLED,
        **{name: own for name, own in facts.items() if own in rows},
    ).filter(pl.col("order_key").ne_missing(pl.col("order_key").shift()))
    return (
        firsts
        if firsts["order_key"].is_sorted()
        else firsts.unique("order_key", keep="first", maintain_order=True)
    )


def money_notes(plan: Plan, counts: Counter[str]) -> list[str]:
    notes: list[str] = []
    if counts["totals_spread"] and plan.has_products and plan.choices.totals != "follow":
        notes.append("Lines have no price, so each order's total was spread over its units.")
    if counts["tax_assumed"]:
        assumed = header_says_tax_included(plan)
        taken = f"Prices were taken to be {'with' if assumed else 'without'} tax."
        notes.append(Message(taken, " If not, say so with ", Option("tax_included", not assumed), "."))
    return notes


def require_order_fields(plan: Plan) -> None:
    plan.require("ordered_at", what="the order's date")
    people = (*CUSTOMER_FIELDS, "customer_name")
    if "order_id" not in plan.fields or plan.fields.isdisjoint(PRICE_FIELDS):  # or else there are sales
        plan.require("product_id", "product_name", *people, what="the product, and none as the customer")


def missing_field_notes(plan: Plan) -> list[str]:
    consequences = (
        (PRODUCT_FIELDS, "There are no products: you get segments and sales, but no recommendations."),
        (
            {*CUSTOMER_FIELDS, "customer_name"},
            "There are no customers: you get sales and baskets, but no segments.",
        ),
        (
            PRICE_FIELDS,
            Message(
                "There are no prices: all money is 0. If a column has them, name it with ",
                Option("map", {"unit_price": "COLUMN"}),
                ".",
            ),
        ),
        ({"quantity"}, "There are no quantities: each line counts as one unit."),
    )
    notes: list[str] = [note for fields, note in consequences if plan.fields.isdisjoint(fields)]
    if "customer_name" in plan.fields and plan.fields.isdisjoint(CUSTOMER_FIELDS):
        notes.append("There are no customer ids or emails, so customers are told apart by name.")
    if "order_id" not in plan.fields:
        notes.append("There are no order numbers, so a customer's lines of one day count as one order.")
    return notes


def with_full_names(rows: pl.DataFrame) -> pl.DataFrame:
    parts = [pl.col(name).cast(pl.String) for name in ("first_name", "last_name") if name in rows]
    if not parts or "customer_name" in rows:
        return rows
    full = pl.concat_str(parts, separator=" ", ignore_nulls=True).replace("", None)
    return rows.with_columns(customer_name=full.cast(TEXT))


def product_stats(rows: pl.DataFrame) -> pl.DataFrame:
    """The `count` of paid lines that each `product_id` has under each `product_name`."""
    keys = [pl.col(n) if n in rows else pl.lit(None, TEXT).alias(n) for n in ("product_id", "product_name")]
    prices = [pl.col(field) != 0 for field in ("unit_price", "line_total") if field in rows]
    paid = pl.any_horizontal(prices).sum() if prices else pl.len()
    groups = rows.lazy().with_columns(keys).group_by("product_id", "product_name")
    return as_strings(groups.agg(count=paid.cast(pl.Int64)).collect(engine="streaming"))


def decide_products(
    plan: Plan, stats: pl.DataFrame, kinds_of: Callable[[Plan, pl.DataFrame], pl.Series]
) -> Plan:
    """`kinds_of` gives each product's kind of charge."""
    uncoded = stats.filter(pl.col("product_id").is_null())
    codes = unambiguous(stats, "product_name", "product_id").join(uncoded, on="product_name", how="semi")
    paid = stats.cast({pl.String: TEXT})
    paid = paid.with_columns(product_id=product_key(paid, codes))
    products = usual_names(paid.group_by("product_id", "product_name").agg(lines=pl.sum("count")))
    plan = replace(plan, has_products=products.height > 0, product_codes=codes)
    charges = products.select("product_id", charge=kinds_of(plan, products)).drop_nulls()
    return replace(plan, charges=as_strings(charges))


def _with_status(rows: pl.DataFrame) -> pl.DataFrame:
    """One `status` for all that the file says about a line, if it says anything."""
    statuses = [pl.col(name) for name in STATUS_FIELDS if name in rows]
    if "cancelled_at" in rows:
        statuses.append(pl.when(pl.col("cancelled_at").is_not_null()).then(CANCELLED))
    if "returned" in rows:
        statuses.append(pl.when("returned").then(REFUNDED))
    return _with_payment(rows.with_columns(status=pl.max_horizontal(*statuses, SOLD))) if statuses else rows


def _with_payment(rows: pl.DataFrame) -> pl.DataFrame:
    """Decides whether an order that is not paid yet is a sale. One that was paid by a test gateway is none."""
    status = pl.col("status")
    has_tests = "payment_method" in rows and (rows["payment_method"] == TEST).any()
    if not has_tests and not rows["status"].is_between(PENDING, UNPAID).any():
        return rows
    method, shipped = (
        figure(rows, name).max().over("order_key") for name in ("payment_method", "fulfilment")
    )
    is_open = status.is_between(PENDING, UNPAID)
    stands = (method == ON_DELIVERY) | (shipped > 0) | ((status == PENDING) & method.is_null())
    decided = (
        pl.when(method == TEST).then(FAILED).when(is_open & stands).then(SOLD).when(is_open).then(FAILED)
    )
    return rows.with_columns(status=decided.otherwise(status).cast(pl.UInt8))


def _with_reasons(rows: pl.DataFrame) -> pl.DataFrame:
    rules = []
    if SET_ASIDE in rows:
        rules.append(pl.col(SET_ASIDE).cast(TEXT))

    def rule(condition: pl.Expr, reason: str) -> None:
        rules.append(pl.when(condition).then(pl.lit(reason, TEXT)))

    rule(pl.col("ordered_at").is_null(), "no date")
    rule(pl.col("ordered_at") > datetime.now() + CLOCK_SLACK, "dated in the future")
    if "status" in rows:
        status, credit = pl.col("status"), pl.col("credit")
        rows = rows.with_columns(returned=(status == REFUNDED) & ~credit)
        cancelled_sale = (status == CANCELLED) & ~credit
        rule(cancelled_sale, _CANCELLED)
        if (
            rows["order_id"]
            .filter(rows["credit"])
            .is_in(rows.filter(cancelled_sale)["order_id"].implode())
            .any()
        ):
            # A credit is the cancellation itself, whatever its status, unless its sale is cancelled too.
            number = ("source", "order_id", "customer_id")
            nothing_stands = (cancelled_sale | credit).all().over(number)
            mirrors = cancelled_sale.any().over(number) & (nothing_stands | (status == CANCELLED))
            rule(credit & mirrors, _CANCELLED)
        rule(status == FAILED, _FAILED)
    if "gross" in rows:
        rule(pl.col("gross").is_null(), "no price or no quantity")
        rule(pl.col("gross") == 0, _NOT_CHARGED)
    else:
        rule(pl.col("quantity") == 0, "no price or no quantity")
    return rows.with_columns(reason=pl.coalesce(rules)).with_columns(void=pl.col("reason").is_not_null())


def contacts(rows: pl.DataFrame) -> pl.DataFrame:
    """Each customer's latest name, email, phone and answer on marketing."""
    details = [name for name in _CONTACT_DETAILS if name in rows]
    if not details:
        return pl.DataFrame(schema=CONTACTS)
    position = pl.col(POSITION) if POSITION in rows else pl.int_range(pl.len()).alias(POSITION)
    stated = rows.select("customer_id", "^shard_hash$", *details, position, stated_at="ordered_at")
    stated = stated.drop_nulls("customer_id").filter(pl.col("stated_at") <= datetime.now() + CLOCK_SLACK)
    return conform(latest_statements(stated), CONTACTS)


def latest_statements(stated: pl.DataFrame) -> pl.DataFrame:
    """The time of each distinct statement is kept, so that files can be imported in any order."""
    return (
        stated.group_by(pl.exclude("stated_at", POSITION))
        .agg(pl.max("stated_at"), pl.min(POSITION))
        .sort(POSITION)
    )


def storable(rows: pl.DataFrame) -> pl.DataFrame:
    """The lines that count or that are VOIDED, with the stored columns and POSITION."""
    lines = rows.select(name for name in (*ORDER_LINES, POSITION) if name in rows)
    keep = rows.select(_IS_STORABLE).to_series()
    return lines if keep.all() else lines.filter(keep)
