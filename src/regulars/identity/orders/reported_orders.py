"""Lays all payment reports against all other orders, so that the order of the imports does not matter.

The result is the table `matched_payments`: the reports' rows that do not count by themselves, and the refunds that
they bring to the orders that do.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from regulars.engine.shards import shard_count
from regulars.identity.orders.exports import stored_exports
from regulars.identity.orders.payments import PARTS, match_payments, match_refunds
from regulars.identity.orders.questions import ADD
from regulars.reference.row_types import LATER_REVERSAL, REVERSALS
from regulars.schema import IS_REPORTED, MONEY_UNIT, TABLES, conform, scale_money
from regulars.store.currencies import at_current_rates
from regulars.store.imports import IS_POSTED, StoredImports, import_of
from regulars.store.settings import Settings

_KEY, _RATE = pl.col("order_key"), pl.col("rate").fill_null(1)
_AROUND = timedelta(days=400)  # a report's days, where its orders are looked for
_FIGURES = ("order_total", "order_tax", "order_shipping")


@dataclass(frozen=True)
class Matched:
    table: pl.DataFrame
    pairs: pl.DataFrame  # `order_key, by`, and their `amount, amount_right`
    doubts: pl.DataFrame  # `order_key, by, order_id`, and the `layout` of the payment's report


def match_reports(stored: StoredImports, settings: Settings, answers: Mapping[str, str]) -> Matched | None:
    """None if the shop has no report. A doubtful pair is one order, unless the `answers` for its layout say ADD."""
    reports = [export for export in stored_exports(stored.imports) if export.is_report]
    if not reports:
        return None
    # A posting supersedes a payment with its number, whose refund must still come off.
    imported = stored.without_posted(as_imported=True)
    span = min(export.first for export in reports), max(export.last for export in reports)
    lines = imported.lines_where(IS_REPORTED & ~pl.col("void"), between=span)
    undone = _undone_refunds(lines.filter("credit"), stored)
    lines = lines.join(undone, on=["order_key", "credit"], how="anti", maintain_order="left")
    lines = at_current_rates(lines, settings, stored.imports)
    payments, refunds = (_parts(lines.filter(credit=credit), stored) for credit in (False, True))
    orders = _orders(stored, settings, (span[0] - _AROUND, span[1] + _AROUND))

    layouts = {export.id: export.layout for export in reports}
    pairs = match_payments(payments, orders).join(payments.select(_KEY, "order_id", "export"), on="order_key")
    pairs = pairs.with_columns(
        layout=pl.col("export").replace_strict(layouts, default="", return_dtype=pl.String)
    )
    apart = [layout for layout, answer in answers.items() if answer == ADD]
    same = pairs.filter(pl.col("is_sure") | ~pl.col("layout").is_in(apart)).select(_KEY, "by")

    # A refund may name its payment, or only the order.
    paid_for = same.rename({"order_key": "by", "by": "order"})
    of_payments = match_refunds(refunds, payments)
    of_sales = pl.concat(
        [
            of_payments.join(paid_for, on="by", how="left").select(_KEY, by=pl.coalesce("order", "by")),
            match_refunds(refunds.join(of_payments, on="order_key", how="anti"), orders),
        ]
    )
    table = _table(lines, same, of_sales, pl.concat([orders, payments]))
    table = pl.concat([table, conform(undone.with_columns(by=_KEY), TABLES["matched_payments"])])
    amounts = same.join(payments.select(_KEY, "amount"), on="order_key").join(
        orders.select("amount", by="order_key"), on="by"
    )
    return Matched(table, amounts, pairs.remove("is_sure").select(_KEY, "by", "order_id", "layout"))


def payment_answers(stored: StoredImports) -> dict[str, str]:
    """By the layout of the report."""
    given = (entry.details.get("payment_answers", {}) for entry in stored.imports)
    return {layout: answer for answers in given for layout, answer in answers.items()}


def _undone_refunds(refunds: pl.DataFrame, stored: StoredImports) -> pl.DataFrame:
    """`order_key, credit`. Each reversal undoes the latest refund before it that has its number and its amount."""
    reversals = stored.table("set_aside", pl.col("reason").is_in(REVERSALS))
    # Exports overlap. Only the first copy of a reversal knows whether its refund was already left out.
    reversals = reversals.unique(["order_id", "ordered_at", "paid"], keep="first", maintain_order=True)
    undone: list[int] = []
    if reversals.height and refunds.height:
        numbers = pl.concat_str("order_id", "payment_reference", separator=" ", ignore_nulls=True)
        refunds = _parts(refunds.with_columns(rate=1.0), stored).with_columns(paid=pl.col("total").abs())
        own, theirs = (
            side.with_row_index("line")
            .with_columns(number=numbers.str.split(" "))
            .explode("number", empty_as_null=False)
            for side in (reversals, refunds)
        )
        pairs = (
            own.remove(number="")
            .join(theirs, on=["number", "paid"])
            .filter(
                pl.col("ordered_at_right") <= pl.col("ordered_at"),
                (pl.col("reason") == LATER_REVERSAL) | (import_of(_KEY) != pl.col("import")),
            )
        )
        pairs = pairs.sort(
            "ordered_at", "line", "ordered_at_right", _KEY, descending=[False, False, True, False]
        )
        for keys in pairs.group_by("line", maintain_order=True).agg(_KEY)["order_key"]:
            undone += [key for key in keys if key not in undone][:1]
    return pl.DataFrame({"order_key": undone}, {"order_key": pl.Int64}).with_columns(credit=True)


def _orders(stored: StoredImports, settings: Settings, span: tuple[datetime, datetime]) -> pl.DataFrame:
    """An order that was never paid does not hide its payment, but a cancelled one does."""
    shards, found = shard_count(stored.line_count, settings.lines_per_shard), []
    for shard in range(shards):
        lines = stored.shard(shard, shards, between=span).filter(~IS_REPORTED, ~pl.col("credit"))
        found.append(_parts(at_current_rates(lines, settings, stored.imports), stored))
    return pl.concat(found).filter(~pl.col("void") | pl.col("cancelled") | IS_POSTED)


def _parts(lines: pl.DataFrame, stored: StoredImports) -> pl.DataFrame:
    """`PARTS`, with what else is known of each order."""
    parts = lines.group_by("order_key").agg(
        pl.col("source", "order_id", "customer_id").first().cast(pl.String),
        pl.min("ordered_at"),
        pl.sum("amount"),
        pl.all("void"),
        paid=pl.when(IS_REPORTED.any()).then(pl.sum("paid")),
        rate=_RATE.first(),
    )
    facts = stored.table("copies", _KEY.is_in(parts["order_key"].implode()))
    facts = facts.group_by("order_key").agg(
        pl.col("export", "other_number", "payment_reference", *_FIGURES).last(ignore_nulls=True),
        pl.any("cancelled"),
    )
    customers = parts["customer_id"].drop_nulls().unique()
    contacts = stored.table("contacts", pl.col("customer_id").is_in(customers.implode()))
    names = pl.concat(
        [
            contacts.unpivot(["email", "customer_name"], index="customer_id").drop("variable").drop_nulls(),
            pl.DataFrame({"customer_id": customers, "value": customers}),
        ]
    )
    names = names.group_by("customer_id").agg(names=pl.col("value").str.to_lowercase().unique())
    parts = parts.join(facts, on="order_key", how="left").join(names, on="customer_id", how="left")
    parts = parts.with_columns(pl.col("names").fill_null([]), total=pl.coalesce("paid", "order_total"))
    parts = parts.with_columns(scale_money(pl.col("amount", "total", *_FIGURES), _RATE))
    return parts.select(*PARTS, "void", "cancelled", "export", "rate", "order_tax", "order_shipping")


def _table(
    lines: pl.DataFrame, same: pl.DataFrame, of_sales: pl.DataFrame, sales: pl.DataFrame
) -> pl.DataFrame:
    """A report states a refund as a row, or in the payment's status or column. Where it does both, the rows count."""
    lines = lines.with_columns(scale_money(pl.col("amount", "paid", "refund").abs(), _RATE))
    rows = lines.filter("credit").join(of_sales, on="order_key")
    payments = lines.remove("credit").join(same, on="order_key")
    stated = payments.with_columns(paid=pl.when("returned").then("paid").otherwise("refund")).filter(
        pl.col("paid") > 0
    )
    in_rows = rows.group_by("by").agg(in_rows=pl.sum("paid"))
    stated = stated.group_by("by").agg(
        pl.min("order_key"),
        pl.sum("paid"),
        ordered_at=pl.coalesce("refunded_at", "ordered_at").max(),
        credit=False,
    )
    stated = stated.join(in_rows, on="by", how="left").with_columns(
        pl.col("paid") - pl.col("in_rows").fill_null(0)
    )
    refunds = pl.concat([rows, stated.filter(pl.col("paid") > 0).with_columns(amount="paid")], how="diagonal")
    orders = sales.select(
        "total", "order_tax", "order_shipping", by="order_key", goods="amount", its_rate="rate"
    )
    received = payments.group_by("by").agg(received=pl.sum("paid"))
    refunds = refunds.join(orders, on="by").join(received, on="by", how="left")
    refunds = refunds.select(
        _KEY,
        "credit",
        "by",
        "product_id",
        pl.col("quantity").abs(),
        refund=scale_money(_goods_refunded(), 1 / pl.col("its_rate")),
        refunded_at="ordered_at",
    )
    parts = [same.with_columns(credit=False), refunds]
    table = pl.concat(conform(part, TABLES["matched_payments"]) for part in parts)
    return table.sort(pl.all())


def _goods_refunded() -> pl.Expr:
    """A refund pays back the tax too, and one that equals the shipping is of the shipping."""
    paid, goods, total = pl.col("paid"), pl.col("goods"), pl.coalesce("total", "received")
    untaxed = (1 - pl.col("order_tax") / total).fill_nan(None).fill_null(1)
    shipping = pl.col("order_shipping")
    is_shipping = pl.any_horizontal(
        (money - shipping).abs() <= MONEY_UNIT // 100 for money in (paid, paid * untaxed)
    )
    # The rate of a foreign currency has moved since the sale.
    is_whole = (paid >= 0.98 * total) & pl.col("rate").ne_missing(pl.col("its_rate")) & (pl.col("rate") != 1)
    return (
        pl.when(is_whole).then(goods)
        .when(pl.col("amount") != paid).then("amount")
        .when(is_shipping & (paid < total)).then(0)
        .otherwise(paid * untaxed)
    )  # fmt: skip
