"""Turns the parsed rows of an order file into order lines, each with its place in the account."""

from datetime import datetime, timedelta

import polars as pl

from regulars.ingest.mapping.fields import CUSTOMER_FIELDS, PRICE_FIELDS, PRODUCT_FIELDS, STATUS_FIELDS
from regulars.ingest.mapping.plan import Plan, require
from regulars.ingest.mapping.presets.preset import SET_ASIDE
from regulars.ingest.normalize.amounts import with_amounts
from regulars.ingest.normalize.keys import identify
from regulars.ingest.parsers.statuses import CANCELLED, FAILED, REFUNDED, SOLD
from regulars.ingest.readers.table import ROW
from regulars.ingest.whole import Whole
from regulars.messages import Message, Option
from regulars.reference.charges import charge_kinds, usual_names
from regulars.schema import ORDER_LINES, TABLES, TEXT, conform
from regulars.store.settings import ProductSettings

_CANCELLED, _FAILED = "cancelled", "failed or never paid"
_NOT_CHARGED = "nothing was charged (stock notes, free items)"
# Lines set aside for these reasons are still a copy of their order, and replace an earlier one.
VOIDED = [_CANCELLED, _FAILED, _NOT_CHARGED]

CHARGES = "charges"
STATED = pl.Schema({**TABLES["contacts"], "phone": pl.String(), "shard_hash": pl.UInt32(), ROW: pl.Int64()})
_CONTACT_DETAILS = ("email", "phone", "customer_name", "accepts_marketing")

# The shop's clock can be a day ahead of this machine's.
CLOCK_SLACK = timedelta(hours=26)


def order_lines(
    rows: pl.DataFrame, plan: Plan, settings: ProductSettings
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Order lines with ROW, `charge` and the `reason` why a line is set aside; and the customers' contacts."""
    present = set(rows.columns)
    require_order_fields(plan, present)
    _note_what_is_missing(plan, present)
    _note_unpacked_rows(plan, rows)
    rows = identify(
        with_full_names(rows),
        source=plan.choices.source,
        status_is_the_orders=plan.preset is not None,
        notes=plan.notes,
        whole=plan.table.whole,
    )
    if plan.preset and plan.preset.adjust:
        rows = plan.preset.adjust(rows)
    rows = _with_status(_with_charges(rows, settings, plan.table.whole))
    rows = with_amounts(rows, plan)
    rows = _with_reasons(rows)
    kept = [name for name in (*ORDER_LINES, ROW, "charge", "reason") if name in rows]
    return rows.select(kept), contacts(rows)


def require_order_fields(plan: Plan, present: set[str]) -> None:
    require(plan, present, "ordered_at", what="the order's date")
    people = {*CUSTOMER_FIELDS, "customer_name"}
    require(
        plan, present, "product_id", "product_name", *people, what="the product, and none as the customer"
    )


def _note_what_is_missing(plan: Plan, present: set[str]) -> None:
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
    plan.notes.extend(note for fields, note in consequences if present.isdisjoint(fields))
    if "customer_name" in present and present.isdisjoint(CUSTOMER_FIELDS):
        plan.notes.append("There are no customer ids or emails, so customers are told apart by name.")


def _note_unpacked_rows(plan: Plan, rows: pl.DataFrame) -> None:
    if not plan.preset:
        return
    packed = plan.table.whole.count_for_note("packed rows", rows[ROW].n_unique())
    lines = plan.table.whole.count_for_note("unpacked rows", rows.height)
    if packed < lines:
        plan.notes.append(
            f"{packed:,} rows of the file hold {lines:,} order lines, and the account counts each line."
        )


def with_full_names(rows: pl.DataFrame) -> pl.DataFrame:
    parts = [pl.col(name).cast(pl.String) for name in ("first_name", "last_name") if name in rows]
    if not parts or "customer_name" in rows:
        return rows
    full = pl.concat_str(parts, separator=" ", ignore_nulls=True).replace("", None)
    return rows.with_columns(customer_name=full.cast(TEXT))


def paid_lines(rows: pl.DataFrame) -> pl.DataFrame:
    """How many paid `lines` each `product_id` has under each `product_name`."""
    keys = [pl.col(n) if n in rows else pl.lit(None, TEXT).alias(n) for n in ("product_id", "product_name")]
    prices = [pl.col(field) != 0 for field in ("unit_price", "line_total") if field in rows]
    paid = pl.any_horizontal(prices).sum() if prices else pl.len()
    return rows.with_columns(keys).group_by("product_id", "product_name").agg(lines=paid.cast(pl.Int64))


def find_charges(paid: pl.DataFrame, settings: ProductSettings) -> pl.DataFrame:
    products = usual_names(paid)
    return products.select("product_id", charge=charge_kinds(products, settings)).drop_nulls()


def _with_charges(rows: pl.DataFrame, settings: ProductSettings, whole: Whole) -> pl.DataFrame:
    charges = whole.surveyed(CHARGES, lambda: find_charges(paid_lines(rows), settings)).cast(TEXT)
    rows = rows.join(charges, on="product_id", how="left", maintain_order="left")
    return rows.with_columns(is_charge=pl.col("charge").is_not_null())


def _with_status(rows: pl.DataFrame) -> pl.DataFrame:
    """One `status` for all that the file says about a line, if it says anything."""
    statuses = [pl.col(name) for name in STATUS_FIELDS if name in rows]
    if "cancelled_at" in rows:
        statuses.append(pl.when(pl.col("cancelled_at").is_not_null()).then(CANCELLED))
    if "returned" in rows:
        statuses.append(pl.when("returned").then(REFUNDED))
    return rows.with_columns(status=pl.max_horizontal(*statuses, SOLD)) if statuses else rows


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
    """Each customer's latest name, email and answer on marketing. The phone is not stored."""
    details = [name for name in _CONTACT_DETAILS if name in rows]
    if not details:
        return pl.DataFrame(schema=STATED)
    row = pl.col(ROW) if ROW in rows else pl.int_range(pl.len()).alias(ROW)
    stated = rows.select("customer_id", "^shard_hash$", *details, row, stated_at="ordered_at")
    stated = stated.drop_nulls("customer_id").filter(pl.col("stated_at") <= datetime.now() + CLOCK_SLACK)
    return conform(latest_statements(stated), STATED)


def latest_statements(stated: pl.DataFrame) -> pl.DataFrame:
    """The time of each distinct statement is kept, so that files can be imported in any order."""
    return stated.group_by(pl.exclude("stated_at", ROW)).agg(pl.max("stated_at"), pl.min(ROW)).sort(ROW)


def storable(rows: pl.DataFrame, *also: str) -> pl.DataFrame:
    lines = rows.select(name for name in (*ORDER_LINES, *also) if name in rows)
    keep = rows.select(pl.col("reason").is_null() | pl.col("reason").is_in(VOIDED)).to_series()
    return lines if keep.all() else lines.filter(keep)
