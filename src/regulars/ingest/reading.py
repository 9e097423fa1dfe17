"""Takes the user's sources as far as parsed tables. Nothing here touches the shop."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.mapping.joins import Part, join_parts, link_customers
from regulars.ingest.mapping.plan import Choices, Plan, check_map, make_plan, settle_vague_header
from regulars.ingest.options import ImportOptions
from regulars.ingest.parsers.parse import Context, parse_fields
from regulars.ingest.readers.headers import with_header
from regulars.ingest.readers.sources import open_source
from regulars.ingest.readers.table import ROW, ROWS_PER_FILE, Table
from regulars.ingest.readers.trimming import trim
from regulars.ingest.whole import NotInPiecesError


def plan_sources(
    sources: Sequence[Any], options: ImportOptions, remembered: Mapping[str, Choices]
) -> list[Plan]:
    plans: list[Plan] = []
    for source in sources:
        plans += plans_of(list(open_source(source, options)), options, remembered)
    return plans


def parse_plans(plans: list[Plan], context: Context, remembered: Mapping[str, Choices]) -> list[Part]:
    """Empties `plans` as it goes, so that their cells can be freed."""
    check_map(plans, context.options.map)
    link_customers(plans)
    return parse_tables(plans, context, remembered)


def parse_tables(plans: list[Plan], context: Context, remembered: Mapping[str, Choices]) -> list[Part]:
    options = context.options
    parts: list[Part] = []
    while plans:
        plan = plans.pop(0)
        left_out, below = _trim(plan, options, remembered) if plan.kind else ([], None)
        if below:
            plans.insert(0, below)
        if plan.kind is None:
            left_out = [plan.table.cells.select(ROW, reason=pl.lit("not a table that Regulars knows"))]
            plan.columns, plan.table = {}, plan.table.with_cells(plan.table.cells.clear())
        elif plan.kind == "orders":
            settle_vague_header(plan)
        parts.append(Part(plan, parse_fields(plan, context), left_out, position=len(parts) * ROWS_PER_FILE))
        if plan.kind == "orders":  # the cells as they came are no longer needed, and may be large
            plan.table = plan.table.with_cells(plan.table.cells.clear())
    join_parts([part for part in parts if not part.plan.all_returns])
    return parts


def headed_table(table: Table, options: ImportOptions, remembered: Mapping[str, Choices]) -> Table | None:
    earlier = (name for choices in remembered.values() for name in choices.map.values())
    return with_header(table, [*options.map.values(), *earlier])


def plans_of(tables: list[Table], options: ImportOptions, remembered: Mapping[str, Choices]) -> list[Plan]:
    """A source may hold other sheets and files too, but at least one table must be of use."""
    headed = [found for table in tables if (found := headed_table(table, options, remembered))]
    if not headed:
        raise RegularsError(f"{tables[0].name if tables else 'The workbook'} is empty.")
    filled = [table for table in headed if table.cells.height]
    if not filled:
        raise RegularsError(f"{headed[0].name} has a header but no rows.")
    several = len(filled) > 1
    if several and options.kind:
        # --kind picks the tables of that kind, and does not force the others into it.
        guessed = [
            make_plan(table, replace(options, kind=None), remembered, among_others=True) for table in filled
        ]
        if any(plan.holds == options.kind for plan in guessed):
            for plan in guessed:
                plan.kind = plan.kind if options.kind in (plan.holds, "orders") else None
            return guessed
    plans = [make_plan(table, options, remembered, among_others=several) for table in filled]
    if all(plan.kind is None for plan in plans):
        max(plans, key=lambda plan: len(plan.columns)).kind = "orders"  # its error names what is missing
    return plans


def _trim(
    plan: Plan, options: ImportOptions, remembered: Mapping[str, Choices]
) -> tuple[list[pl.DataFrame], Plan | None]:
    """The rows that are not part of the table, and a plan for another table below it."""
    trimmed = trim(plan.table, {name: headers[0] for name, headers in plan.columns.items()})
    plan.table = trimmed.body
    if trimmed.below and plan.table.origin is not None:  # its rows may be in the next piece
        raise NotInPiecesError("another table below the orders")
    if trimmed.below is None or trimmed.below.cells.is_empty():
        return [trimmed.left_out], None
    below = make_plan(trimmed.below, replace(options, kind=None), remembered, among_others=True)
    # Anything else below the orders is likely to be a summary of them.
    if below.holds != "returns" and not {"ordered_at", "order_id"} <= below.columns.keys():
        below.kind = None
    return [trimmed.left_out], below
