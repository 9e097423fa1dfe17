"""Parses a chunk's cells as far as that needs no decision, and gathers the statistics for the decisions.

Where a chunk's numbers or dates can be read in several ways, each further reading is a column of its own, from
which `formats.apply_formats` picks later. So no cell is read or parsed twice.
"""

from functools import partial

import polars as pl

from regulars.errors import QuestionError
from regulars.ingest.mapping.fields import (
    MONEY_FIELDS,
    PRODUCT_FIELDS,
    REPORT_FIELDS,
    STATUS_FIELDS,
    URL_FIELDS,
    headers_in,
)
from regulars.ingest.mapping.header_words import meanings
from regulars.ingest.mapping.plan import Plan
from regulars.ingest.mapping.presets.preset import SET_ASIDE
from regulars.ingest.mapping.row_types import MEANING
from regulars.ingest.mapping.side_columns import STATED_FIGURES
from regulars.ingest.mapping.tables import MONEY_OR_UNITS
from regulars.ingest.parsers.attributes import ATTRIBUTE, scan_attributes
from regulars.ingest.parsers.dates import scan_dates, utc_offsets, with_clock
from regulars.ingest.parsers.numbers import read_any_numbers, scan_numbers
from regulars.ingest.parsers.texts import (
    read_countries,
    read_country_lists,
    read_flags,
    read_ids,
    read_statuses,
    read_words,
    translate,
)
from regulars.ingest.parsers.urls import read_urls
from regulars.ingest.parsers.variants import with_variant
from regulars.ingest.readers.table import ROW, Table
from regulars.ingest.stats import Stats
from regulars.messages import Option
from regulars.reference.statuses import (
    CANCELLED,
    REFUNDED,
    SOLD,
    is_credit_type,
    is_shipped,
    may_lower_total,
    payment_kind,
    unpaid_statuses,
)
from regulars.reference.words import fold
from regulars.threads import run_together

NUMBER_FIELDS = (
    *MONEY_FIELDS,
    "quantity",
    "discount_rate",
    "price",
    "cost",
    "stock",
    "rating",
    *REPORT_FIELDS[1:],
)
DATE_FIELDS = (
    "ordered_at",
    "occurred_at",
    "returned_at",
    "refunded_at",
    "cancelled_at",
    "updated_at",
    "added_at",
)
_PERSON_FIELDS = ("customer_id", "customer_id_in_orders", "email", "phone")
ID_FIELDS = (
    *("order_id", "other_number", "parent_order_id", "product_id", "parent_id", "session_id"),
    *_PERSON_FIELDS,
)
_PREFERRED_IDS = {"other_number": {"order_id"}, "phone": {"customer_id", "email"}}
_FLAG_FIELDS = ("accepts_marketing", "available", "returned")
READING = "\x00read as "  # between a field and a decimal mark or date order, in the name of a further reading
_STATUS_OF_ANSWER = {"sale": SOLD, "refund": REFUNDED, "other": CANCELLED}
_FEWEST_ROWS_FOR_THREADS = 10_000
_LIKE_MONEY = r"\p{Sc}|[.,][0-9]{2}\b|[.,][1-9]\b"


def scan_table(
    plan: Plan, table: Table, date_order: str | None, timezone: str | None
) -> tuple[pl.DataFrame, Stats]:
    """ROW and a column for each field of the plan; and the statistics."""
    fields = {name: table.cells[name] for name in (ROW, SET_ASIDE, MEANING) if name in table.cells}
    stats: dict[str | tuple[str, str], pl.DataFrame] = {}
    signs: dict[str, pl.Series] = {}
    figures = [(n, header) for n, (header, *_) in plan.columns.items() if n in (*NUMBER_FIELDS, *DATE_FIELDS)]
    texts = [name for name in plan.columns if name not in (*NUMBER_FIELDS, *DATE_FIELDS, "time_of_day")]
    columns = [(name, header) for name in texts for header in plan.columns[name]]
    in_parallel = table.cells.height >= _FEWEST_ROWS_FOR_THREADS

    def scan_figures(name: str, header: str) -> tuple[dict[str, pl.Series], pl.DataFrame, pl.Series | None]:
        if name in NUMBER_FIELDS:
            numbers = scan_numbers(table, header, counts_units=name in ("quantity", "stock"))
            return numbers.readings, numbers.examples, numbers.currency_signs
        readings, examples = scan_dates(table, header, chosen=date_order, timezone=timezone)
        if name == "ordered_at" and (clock := plan.header_of("time_of_day")):
            readings = {order: with_clock(days, table.column(clock)) for order, days in readings.items()}
        return readings, examples, None

    scanned = run_together(*(partial(scan_figures, *column) for column in figures), at_once=in_parallel)
    for (name, header), (readings, examples, currency_signs) in zip(figures, scanned, strict=True):
        stats[name, header] = examples
        if currency_signs is not None:
            signs[header] = currency_signs
        first, *further = readings
        fields |= {name: readings[first], **{f"{name}{READING}{way}": readings[way] for way in further}}

    fields |= _scan_side_columns(plan, table)
    if "ordered_at" in fields and not timezone:
        stats["utc offsets"] = utc_offsets(table.cells[plan.columns["ordered_at"][0]], fields["ordered_at"])

    scans = (partial(_scan_text, plan, table, *column) for column in columns)
    parsed = run_together(*scans, at_once=in_parallel)
    for (name, header), (values, found) in zip(columns, parsed, strict=True):
        fields[name] = pl.select(pl.coalesce(fields[name], values)).to_series() if name in fields else values
        if found is not None:
            stats[name, header] = found

    fields = with_variant(fields)

    if plan.has_legacy_encoding and parsed:
        cells = pl.concat(values.unique().cast(pl.String) for values, _ in parsed)
        stats["beyond ASCII"] = (
            cells.filter(cells.str.contains("[^[:ascii:]]")).unique().sort().head(3).to_frame("v")
        )

    if plan.kind == "customers":
        mapped = headers_in(plan.columns)
        own = [
            name for name in table.header if name not in mapped and not table.cells[name].dtype.is_nested()
        ]
        fields |= {ATTRIBUTE + name: read_words(table.column(name)) for name in own}
    if plan.kind in ("orders", "products"):
        written = ({plan.columns["currency"][0]: fields["currency"]} if "currency" in fields else {}) | signs
        if written:
            fields["currency"] = pl.select(pl.coalesce(written.values())).to_series()
        stats["currency"] = _currency_stats(table, written, fields.get("currency"))
        if plan.kind == "orders" and _total_may_be_units(plan):
            is_money = table.column(plan.columns["line_total"][0]).derive(
                pl.col("v").str.contains(_LIKE_MONEY)
            )
            stats["money or units"] = pl.DataFrame({"is_money": [is_money.any()]})
    attributes, seen = scan_attributes(plan, table)
    return pl.DataFrame(fields | attributes), {**stats, **seen}


def _scan_side_columns(plan: Plan, table: Table) -> dict[str, pl.Series]:
    fields = {}
    for role, header in plan.side_columns.items():
        if role not in STATED_FIGURES:
            meaning = {"fulfilment": is_shipped, "payment_method": payment_kind}.get(role, may_lower_total)
            column = table.column(header)
            fields[role] = column.expand(translate(column, meaning, pl.UInt8()))
        else:
            point, *comma = read_any_numbers(table, header).values()
            fields |= {role: point, **{f"{role}{READING},": numbers for numbers in comma}}
    return fields


def _scan_text(plan: Plan, table: Table, name: str, header: str) -> tuple[pl.Series, pl.DataFrame | None]:
    is_spare = plan.has_any(_PREFERRED_IDS.get(name, set()))
    if name in ("order_id", "other_number", "parent_order_id"):
        numbers, examples = read_ids(table.column_by_runs(header), is_spare=is_spare)
        return numbers.cast(pl.String), examples
    if name in URL_FIELDS:
        return read_urls(table.cells[header])
    column = table.column(header)
    if name in ID_FIELDS:
        return read_ids(column, of_people=name in _PERSON_FIELDS, is_spare=is_spare)
    if name in STATUS_FIELDS:
        return read_statuses(column, _own_statuses(plan, table, name, header))
    if name == "country":
        return read_countries(column)
    if name == "line_type":
        return column.expand(translate(column, is_credit_type, pl.Boolean())), None
    if name in ("ships_to", "not_ships_to"):
        return read_country_lists(column), None
    return read_flags(column) if name in _FLAG_FIELDS else read_words(column), None


def _own_statuses(plan: Plan, table: Table, name: str, header: str) -> dict[str, int]:
    """What the column's header, the preset and the user say of statuses. Asks about those that are only ids."""
    known = unpaid_statuses(header) if name == "payment_status" else {}
    known |= plan.preset.statuses if plan.preset else {}
    if "id" not in meanings(header):
        return known
    known |= {status: _STATUS_OF_ANSWER[answer] for status, answer in plan.choices.types.items()}
    place = (
        pl.format("order {}", table.text(plan.columns["order_id"][0])) if "order_id" in plan.columns else None
    )
    ids = table.cells.select(id=table.text(header), place=pl.coalesce(place, pl.format("row {}", ROW)))
    ids = ids.unique("id", keep="first", maintain_order=True).filter(pl.col("id").str.contains("[0-9]"))
    if unknown := {status: place for status, place in ids.rows() if status not in known}:
        asked = list(unknown)[:20]
        raise QuestionError(
            f"{plan.name}, column {header!r}: the statuses are ids "
            f"({', '.join(f'{status} as in {unknown[status]}' for status in asked)}). "
            "Is each a sale, a refunded order, or other, such as cancelled or unpaid? Say which with ",
            Option("types", *(dict.fromkeys(asked, answer) for answer in _STATUS_OF_ANSWER)),
            ".",
        )
    return known


def _currency_stats(
    table: Table, written: dict[str, pl.Series], currencies: pl.Series | None
) -> pl.DataFrame:
    """The `count` of each code or sign, null included, with its first `row` and, as `text`, that cell's header."""
    if currencies is None:
        return pl.select(
            currency=pl.lit(None, pl.String),
            row=0,
            text=pl.lit(""),
            count=pl.lit(table.cells.height, pl.Int64),
        )
    codes = currencies.to_physical()
    first = codes.arg_unique()
    headers = [next((h for h, column in written.items() if column[at] is not None), "") for at in first]
    return pl.select(
        currency=currencies.gather(first).cast(pl.String),
        row=table.cells[ROW].gather(first),
        text=pl.Series(headers, dtype=pl.String),
        count=codes.unique_counts().cast(pl.Int64),
    )


def _total_may_be_units(plan: Plan) -> bool:
    is_vague = plan.vague_total and fold(plan.columns["line_total"][0]) in MONEY_OR_UNITS
    return is_vague and "quantity" not in plan.columns and plan.has_any(PRODUCT_FIELDS)
