"""Applies a plan: each mapped column becomes a typed field."""

from dataclasses import dataclass

import polars as pl

from regulars.ingest.mapping.fields import (
    ADDRESS_FIELDS,
    CUSTOMER_FIELDS,
    MONEY_FIELDS,
    PRICE_FIELDS,
    STATUS_FIELDS,
)
from regulars.ingest.mapping.plan import Plan
from regulars.ingest.mapping.presets.preset import SET_ASIDE
from regulars.ingest.options import ImportOptions
from regulars.ingest.parsers.currencies import currency_code, currency_in_header, read_currencies
from regulars.ingest.parsers.dates import read_dates, with_clock
from regulars.ingest.parsers.numbers import read_numbers
from regulars.ingest.parsers.statuses import read_credit_types, read_statuses
from regulars.ingest.parsers.texts import read_countries, read_flags, read_ids, read_words
from regulars.ingest.parsers.urls import read_addresses
from regulars.ingest.readers.table import ROW
from regulars.messages import Message, Option, some_of
from regulars.schema import TEXT
from regulars.threads import in_threads

NUMBER_FIELDS = (*MONEY_FIELDS, "quantity", "discount_rate", "price", "stock", "rating")
_DATE_FIELDS = ("ordered_at", "occurred_at", "returned_at", "refunded_at", "cancelled_at")
_PERSON_FIELDS = ("customer_id", "customer_id_in_orders", "email", "phone")
_FLAG_FIELDS = ("accepts_marketing", "available", "returned")


@dataclass(frozen=True)
class Context:
    """What reading a file needs to know beyond the file."""

    options: ImportOptions
    timezone: str | None
    shop_currency: str | None


def parse_fields(plan: Plan, context: Context) -> pl.DataFrame:
    """A column for each field of the plan, with ROW. Formats that were settled go into the plan's choices."""
    fields = {ROW: plan.table.cells[ROW]}
    if SET_ASIDE in plan.table.cells:
        fields[SET_ASIDE] = plan.table.cells[SET_ASIDE]
    numbers, currency_marks = _numbers(plan, context)
    fields |= numbers | _dates(plan, context)
    taken_as_sold: set[str] = set()

    def text_field(name: str) -> pl.Series:
        choices = [_text_field(plan, name, header, taken_as_sold) for header in plan.columns[name]]
        return pl.select(pl.coalesce(choices)).to_series() if len(choices) > 1 else choices[0]

    texts = [name for name in plan.columns if name not in (*NUMBER_FIELDS, *_DATE_FIELDS, "time_of_day")]
    fields |= zip(texts, in_threads(text_field, texts), strict=True)
    if statuses := plan.table.whole.distinct("statuses", taken_as_sold, only_for_notes=True):
        plan.notes.append(f"Statuses that count as sold: {some_of(statuses)}.")
    frame = pl.DataFrame(fields)
    if plan.kind != "orders":
        return frame
    return _with_currency(
        _as_returns(frame, plan) if plan.all_returns else frame, currency_marks, plan, context
    )


def _as_returns(frame: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    signed = any((frame[name] < 0).any() for name in ("quantity", *PRICE_FIELDS) if name in frame)
    if plan.table.whole.any("signs", signed):
        return frame  # the signs say which rows are returns
    plan.notes.append(
        Message(
            "Every row was taken as a return. If these are sales, say so with ", Option("kind", "orders"), "."
        )
    )
    if not plan.has_any(CUSTOMER_FIELDS):
        plan.notes.append("They name no customer, so they lower the shop's revenue but no customer's.")
    return frame.with_columns(line_type=True)


def _text_field(plan: Plan, name: str, header: str, taken_as_sold: set[str]) -> pl.Series:
    if name in ("order_id", "parent_order_id"):
        return read_ids(plan.table.column_by_runs(header)).cast(pl.String)
    if name in ADDRESS_FIELDS:
        return read_addresses(plan.table.cells[header], plan.notes)
    column = plan.table.column(header)
    if name in (*_PERSON_FIELDS, "product_id"):
        return read_ids(column, of_people=name in _PERSON_FIELDS)
    if name in STATUS_FIELDS:
        return read_statuses(column, dict(plan.preset.statuses) if plan.preset else {}, taken_as_sold)
    if name in _FLAG_FIELDS:
        return read_flags(column)
    if name == "line_type":
        return read_credit_types(column)
    return read_countries(column, plan.notes) if name == "country" else read_words(column)


def _numbers(plan: Plan, context: Context) -> tuple[dict[str, pl.Series], dict[str, pl.Series]]:
    headers = {name: headers[0] for name, headers in plan.columns.items() if name in NUMBER_FIELDS}
    usual = plan.choices.decimal or (plan.preset.decimal if plan.preset else None)
    read, plan.choices.decimal = read_numbers(plan.table, headers, context.options.decimal, usual)
    if plan.choices.decimal == ",":
        plan.notes.append("Numbers were read with a decimal comma.")
    if "discount" in read and read["discount"].is_percent:
        read["discount_rate"] = read.pop("discount")
        plan.columns["discount_rate"] = plan.columns.pop("discount")
    values = {name: numbers.values for name, numbers in read.items()}
    for name, numbers in read.items():
        if name == "discount_rate":
            says_percent = "%" in plan.columns[name][0] and not plan.table.numbers_are_typed
            too_large = (numbers.values.abs() > 1).any() or (says_percent and (numbers.values == 1).any())
            if numbers.is_percent or plan.table.whole.any("rates in percent", too_large):
                values[name] = numbers.values / 100
        elif numbers.is_percent and name == "tax":
            del values[name], plan.columns[name]  # a rate, so the prices are without it or it is not known
        elif numbers.is_percent:
            column = plan.table.column(headers[name])
            column.refuse(column.derive(pl.col("v").str.contains("%")), "is a percentage, not an amount")
    marks = {headers.get(name, name): numbers.currency_marks for name, numbers in read.items()}
    return values, {header: signs for header, signs in marks.items() if signs is not None}


def _dates(plan: Plan, context: Context) -> dict[str, pl.Series]:
    table, dates = plan.table, {}
    for name in (name for name in _DATE_FIELDS if name in plan.columns):
        header = plan.columns[name][0]
        clock = plan.header("time_of_day") if name == "ordered_at" else None
        dates[name], order = read_dates(
            table,
            header,
            chosen=context.options.date_order,
            remembered=plan.choices.date_order or (plan.preset.date_order if plan.preset else None),
            timezone=context.timezone,
        )
        if order:
            plan.choices.date_order = order
            first = {"dmy": "day", "mdy": "month", "ymd": "year"}[order]
            plan.notes.append(f"{header!r} was read with the {first} first.")
        if clock:
            dates[name] = with_clock(dates[name], table.column(clock))
    return dates


def _with_currency(
    frame: pl.DataFrame, marks: dict[str, pl.Series], plan: Plan, context: Context
) -> pl.DataFrame:
    given = plan.choices.currency or (plan.preset.currency if plan.preset else None)
    given = given and currency_code(given)
    if plan.choices.currency and not context.options.currency:
        plan.notes.append(f"Remembered from an earlier file like it: the currency {given}.")
    written = ({plan.columns["currency"][0]: frame["currency"]} if "currency" in frame else {}) | marks
    if written:
        codes = read_currencies(plan.table, written, given=given, shop=context.shop_currency)
        frame = frame.with_columns(currency=codes)
    else:
        headers = " ".join(plan.columns[name][0] for name in MONEY_FIELDS if name in plan.columns)
        given = given or currency_in_header(headers)
    if given:
        own = pl.col("currency") if written else pl.lit(None, TEXT)
        frame = frame.with_columns(currency=own.fill_null(pl.lit(given, TEXT)))
    return frame
