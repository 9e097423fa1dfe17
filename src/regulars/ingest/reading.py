"""Takes the user's sources as far as parsed tables. Nothing here touches the shop."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.joins import Part, join_parts, link_customers
from regulars.ingest.layout import trim, with_header
from regulars.ingest.options import ImportOptions
from regulars.ingest.parse import Context, parse_fields
from regulars.ingest.plan import Choices, Plan, check_map, make_plan, settle_vague_header, vague_headers
from regulars.ingest.sources import open_source
from regulars.ingest.table import ROW, Table


def read_parts(sources: Sequence[Any], context: Context, remembered: Mapping[str, Choices]) -> list[Part]:
    options = context.options
    plans: list[Plan] = []
    for source in sources:
        plans += _plans_of(list(open_source(source, options)), options, remembered)
    check_map(plans, options.map)
    link_customers(plans)
    parts = []
    while plans:
        plan = plans.pop(0)
        left_out, below = _trim(plan, options, remembered) if plan.kind == "orders" else ([], None)
        if below:
            plans.insert(0, below)
        if plan.kind is None:
            left_out = [plan.table.cells.select(ROW, reason=pl.lit("not a table that Regulars knows"))]
            plan.columns, plan.table = {}, plan.table.with_cells(plan.table.cells.clear())
        elif plan.kind == "orders":
            settle_vague_header(plan)
        parts.append(Part(plan, parse_fields(plan, context), left_out))
        if plan.kind == "orders":  # the cells as they came are no longer needed, and may be large
            plan.table = plan.table.with_cells(plan.table.cells.clear())
    join_parts(parts)
    return parts


def _plans_of(tables: list[Table], options: ImportOptions, remembered: Mapping[str, Choices]) -> list[Plan]:
    """A source may hold other sheets and files too, but at least one table must be of use."""
    named = [
        *options.map.values(),
        *(name for choices in remembered.values() for name in choices.map.values()),
    ]
    headed = [found for table in tables if (found := with_header(table, named))]
    if not headed:
        raise RegularsError(f"{tables[0].name if tables else 'The workbook'} is empty.")
    filled = [table for table in headed if table.cells.height]
    if not filled:
        raise RegularsError(f"{headed[0].name} has a header but no rows.")
    if len(filled) > 1 and options.kind:
        # --kind picks the tables of that kind, and does not force the others into it.
        guessed = [make_plan(table, replace(options, kind=None), remembered) for table in filled]
        if any(plan.kind == options.kind for plan in guessed):
            for plan in guessed:
                plan.kind = plan.kind if options.kind in (plan.kind, "orders") else None
            return guessed
    plans = [make_plan(table, options, remembered) for table in filled]
    if all(plan.kind is None for plan in plans):
        max(plans, key=lambda plan: len(plan.columns)).kind = "orders"  # its error names what is missing
    return plans


def _trim(
    plan: Plan, options: ImportOptions, remembered: Mapping[str, Choices]
) -> tuple[list[pl.DataFrame], Plan | None]:
    """The rows that are not part of the table, and a plan for a table of use below it."""

    def headers(*fields: str) -> list[str]:
        return [plan.columns[name][0] for name in fields if name in plan.columns]

    numbers = headers("quantity", "unit_price", "line_total", "order_total") or vague_headers(
        plan.table.header
    )
    ids = headers("order_id", "customer_id", "email", "product_id", "product_name")
    if not ids:
        return [], None
    trimmed = trim(plan.table, date=plan.header("ordered_at"), numbers=numbers, ids=ids)
    plan.table = trimmed.body
    if trimmed.below is None:
        return [trimmed.reasons], None
    rest, below = trimmed.below.cells, None
    table = with_header(replace(trimmed.below, name=f"{plan.table.name}, table below"), known_only=True)
    if table and table.cells.height:
        below = make_plan(table, replace(options, kind=None), remembered)
        if below.kind == "returns" or (
            below.kind == "orders" and {"ordered_at", "order_id"} <= set(below.columns)
        ):
            rest = rest.filter(pl.col(ROW) < table.cells[ROW][0])
        else:
            below = None
    return [trimmed.reasons, rest.select(ROW, reason=pl.lit("another table"))], below
