"""Decides a file's formats from the statistics of its columns, and applies them to scanned rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import polars as pl

from regulars.errors import QuestionError, RegularsError
from regulars.ingest.mapping.fields import (
    CUSTOMER_FIELDS,
    MONEY_FIELDS,
    PRICE_FIELDS,
    STATUS_FIELDS,
    URL_FIELDS,
)
from regulars.ingest.mapping.plan import Plan
from regulars.ingest.options import ImportOptions
from regulars.ingest.parsers.attributes import decide_attributes, without_refused
from regulars.ingest.parsers.currencies import (
    SIGNS,
    WITHOUT_DECIMALS,
    currency_code,
    currency_in_header,
    decide_currency_codes,
)
from regulars.ingest.parsers.dates import decide_date_order
from regulars.ingest.parsers.numbers import decide_decimal_marks
from regulars.ingest.parsers.payments import payment_lines
from regulars.ingest.parsers.scan import DATE_FIELDS, ID_FIELDS, NUMBER_FIELDS, READING
from regulars.ingest.parsers.texts import check_rounded_ids
from regulars.ingest.readers.table import ColumnLocation
from regulars.ingest.stats import Stats
from regulars.messages import Message, Option, some_of
from regulars.schema import TEXT

Decided = tuple[Plan, list[str]]  # the plan with more decisions in it, and notes on those


@dataclass(frozen=True)
class ParsedTable:
    """A table that is in memory whole: one that is joined to others, or that has no orders."""

    plan: Plan
    rows: pl.DataFrame
    notes: tuple[str, ...]
    left_out: tuple[pl.DataFrame, ...]  # ROW, `reason` and any ids

    def with_rows(self, rows: pl.DataFrame, *notes: str) -> "ParsedTable":
        plan = replace(self.plan, fields=frozenset(rows.columns))
        return ParsedTable(plan, rows, (*self.notes, *notes), self.left_out)


def decide_formats(plan: Plan, stats: Stats, options: ImportOptions, shop_currency: str | None) -> Decided:
    """Raises an error where the values cannot be read, and a question where they can in several ways."""
    if "money or units" in stats and not stats["money or units"]["is_money"].any():
        header = plan.header_of("line_total")
        raise QuestionError(
            f"{plan.name}, column {header!r}: it could hold money or units. Say which with ",
            Option("map", {"line_total": header}, {"quantity": header}),
            ".",
        )
    plan, on_numbers = _decide_numbers(plan, stats, options.decimal)
    plan, on_dates = _decide_dates(plan, stats, options.date_order)
    on_texts = _check_texts(plan, stats)
    plan, on_returns = _decide_returns(plan, stats)
    plan, on_currency = _decide_currency(plan, stats, options, shop_currency)
    plan, on_attributes = decide_attributes(plan, stats)
    notes = [*on_numbers, *on_dates, *on_texts, *on_returns, *on_currency, *on_attributes]
    return _decide_percentages(plan, stats), notes


def apply_formats(plan: Plan, rows: pl.DataFrame) -> pl.DataFrame:
    """Scanned rows, of any chunks of the file, with one column for each field."""
    chosen = {
        name: f"{name}{READING}{way}" for name, way in {**plan.decimal_marks, **plan.date_orders}.items()
    }
    rows = rows.with_columns(
        pl.coalesce(way, name).alias(name) for name, way in chosen.items() if way in rows
    )
    rows = with_discount_rate(plan, rows.drop(name for name in rows.columns if READING in name))
    rows = without_refused(plan, rows)
    if plan.rates_in_percent:
        rows = rows.with_columns(pl.col("discount_rate") / 100)
    rows = rows.drop({"tax", "added_at"} - plan.columns.keys(), strict=False)
    if plan.is_report:
        rows = payment_lines(rows)
    if plan.every_row_is_a_return:
        rows = rows.with_columns(line_type=True)
    if plan.currency_codes is None and plan.default_currency is None:
        return rows
    currency = pl.lit(None, TEXT)
    if plan.currency_codes and "currency" in rows:
        currency = pl.col("currency").replace_strict(
            plan.currency_codes, default=None, return_dtype=pl.String
        )
    return rows.with_columns(currency=currency.cast(TEXT).fill_null(pl.lit(plan.default_currency, TEXT)))


def with_discount_rate(plan: Plan, rows: pl.DataFrame) -> pl.DataFrame:
    if plan.discount_is_rate and "discount" in rows:
        return rows.drop("discount_rate", strict=False).rename({"discount": "discount_rate"})
    return rows


def extremes(plan: Plan, stats: Stats, name: str) -> pl.Series:
    """Some of a field's numbers, among them the least and the greatest."""
    return stats[name, plan.columns[name][0]][plan.decimal_marks[name]].drop_nulls().alias(name)


def _columns(plan: Plan, names: tuple[str, ...]) -> dict[str, ColumnLocation]:
    return {n: ColumnLocation(plan.name, headers[0]) for n, headers in plan.columns.items() if n in names}


def _decide_numbers(plan: Plan, stats: Stats, chosen: str | None) -> Decided:
    columns = _columns(plan, NUMBER_FIELDS)
    examples = {location: stats[name, location.column] for name, location in columns.items()}
    usual = plan.choices.decimal or (plan.preset.decimal if plan.preset else None)
    usual = usual or _mark_of_whole_amounts(plan, stats, examples.values())
    marks, shown = decide_decimal_marks(examples, chosen, usual, typed=plan.numbers_are_typed)
    by_field = dict.fromkeys(plan.side_columns, shown or ".") | {n: marks[at] for n, at in columns.items()}
    plan = replace(plan, decimal_marks=by_field).with_choices(decimal=shown)
    return plan, ["Numbers were read with a decimal comma."] if shown == "," else []


def _mark_of_whole_amounts(plan: Plan, stats: Stats, examples: Iterable[pl.DataFrame]) -> str | None:
    """In a currency without decimals, the mark in 50.000 is for thousands. Gives the other one."""
    written = set(stats["currency"]["currency"].drop_nulls()) if "currency" in stats else set()
    codes = {SIGNS.get(sign, sign) for sign in written or [plan.choices.currency or ""]}
    if not codes <= WITHOUT_DECIMALS:
        return None
    return "," if any("." in text for found in examples for text in found.filter("differs")["text"]) else "."


def _decide_percentages(plan: Plan, stats: Stats) -> Plan:
    in_percent = set()
    for name, location in _columns(plan, NUMBER_FIELDS).items():
        if (examples := stats[name, location.column].filter("percent")).height:
            in_percent.add(name)
            if name not in ("discount", "discount_rate", "tax"):
                location.refuse(examples, "is a percentage, not an amount")
    if "tax" in in_percent:  # a rate, so the prices are without it or it is not known
        plan = plan.without_column("tax")
    if "discount" in in_percent:
        return replace(plan.with_discount_as_rate(), rates_in_percent=True)
    if "discount_rate" not in plan.columns:
        return plan
    rates = extremes(plan, stats, "discount_rate")
    says_percent = "%" in plan.columns["discount_rate"][0] and not plan.numbers_are_typed
    too_large = (rates.abs() > 1).any() or (says_percent and (rates == 1).any())
    return replace(plan, rates_in_percent="discount_rate" in in_percent or too_large)


def _decide_dates(plan: Plan, stats: Stats, chosen: str | None) -> Decided:
    notes: list[str] = []
    columns, orders, latest = _columns(plan, DATE_FIELDS), {}, plan.choices.date_order
    for name in (name for name in DATE_FIELDS if name in columns):
        location, usual = columns[name], latest or (plan.preset.date_order if plan.preset else None)
        try:
            order = decide_date_order(location, stats[name, location.column], chosen, usual)
        except RegularsError as error:
            if name != "added_at" or name in plan.choices.map:
                raise
            # A catalogue is of use without these dates.
            plan = plan.without_column(name)
            notes.append(Message("The dates on which products were added are not used. ", error.message))
            continue
        if order:
            orders[name] = latest = order
            first = {"dmy": "day", "mdy": "month", "ymd": "year"}[order]
            notes.append(f"{location.column!r} was read with the {first} first.")
    offsets = stats["utc offsets"].sort(pl.all()).rows() if "utc offsets" in stats else []
    plan = replace(plan, utc_offsets={day.isoformat(): minutes for day, minutes in offsets})
    return replace(plan, date_orders=orders).with_choices(date_order=latest), notes


def _check_texts(plan: Plan, stats: Stats) -> list[str]:
    notes, sold = [], set[str]()
    if "beyond ASCII" in stats and (cells := sorted(set(stats["beyond ASCII"]["v"]))[:3]):
        notes.append(
            f"As {plan.encoding}, it has words such as {', '.join(repr(cell[:40]) for cell in cells)}."
        )
    for name, header in ((name, header) for name, headers in plan.columns.items() for header in headers):
        found = stats.get((name, header))
        if found is None or found.is_empty():
            continue
        if name in ID_FIELDS:
            notes += check_rounded_ids(ColumnLocation(plan.name, header), found)
        elif name in STATUS_FIELDS:
            sold.update(found["v"])
        elif name == "country":
            notes.append(f"Not a country, and taken as unknown: {some_of(sorted(set(found['v'])))}.")
        elif name in URL_FIELDS:
            urls = some_of(found["v"].to_list(), 3)
            notes.append(
                f"Left out of {header!r}, since an address starts with https://, http:// or /: {urls}."
            )
    return [*notes, f"Statuses that count as sold: {some_of(sorted(sold))}."] if sold else notes


def _decide_returns(plan: Plan, stats: Stats) -> Decided:
    """In a file of returns that has negative numbers, only those rows are returns."""
    signed = (extremes(plan, stats, name) < 0 for name in ("quantity", *PRICE_FIELDS) if name in plan.columns)
    if plan.kind != "orders" or not plan.is_returns_file or any(found.any() for found in signed):
        return plan, []
    taken = "Every row was taken as a return. If these are sales, say so with "
    notes: list[str] = [Message(taken, Option("kind", "orders"), ".")]
    if not plan.has_any(CUSTOMER_FIELDS):
        notes.append("They name no customer, so they lower the shop's revenue but no customer's.")
    return replace(plan, every_row_is_a_return=True), notes


def _decide_currency(plan: Plan, stats: Stats, options: ImportOptions, shop: str | None) -> Decided:
    if plan.kind not in ("orders", "products"):
        return plan, []
    given = plan.choices.currency or (plan.preset.currency if plan.preset else None)
    given = currency_code(given) if given else None
    is_remembered = plan.choices.currency and not options.currency
    notes = [f"Remembered from an earlier file like it: the currency {given}."] if is_remembered else []
    written = stats["currency"].drop_nulls("currency")
    if written.height or "currency" in plan.columns:
        codes = decide_currency_codes(plan.name, written, given=given, shop=shop)
        return replace(plan, currency_codes=codes, default_currency=given), notes
    headers = " ".join(plan.columns[name][0] for name in (*MONEY_FIELDS, "price") if name in plan.columns)
    return replace(plan, default_currency=given or currency_in_header(headers)), notes
