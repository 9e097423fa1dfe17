"""What an import would make of some files, without importing them."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import polars as pl
from pydantic import BaseModel

from regulars.errors import RegularsError
from regulars.ingest.intake import Intake
from regulars.ingest.large.files import File, is_large, members
from regulars.ingest.large.heads import first_rows
from regulars.ingest.mapping.plan import Plan
from regulars.ingest.options import ImportOptions
from regulars.ingest.readers.sources import open_source
from regulars.ingest.reading import parse_plans, plan_sources, plans_of
from regulars.messages import Message, Note
from regulars.store.folder import ShopFolder

_SAMPLES = 3
_ROWS_SAMPLED = 2_000
_LONGEST_SAMPLE = 40


class ColumnPreview(BaseModel):
    header: str
    field: str | None = None
    samples: list[str]


class TablePreview(BaseModel):
    name: str
    kind: str | None  # None for a table that would be left out
    preset: str | None
    rows: int
    columns: list[ColumnPreview]
    notes: list[Note] = []


class Preview(BaseModel):
    tables: list[TablePreview] = []
    # The first thing that stops the files from being read. Checks of the money come later, in the import.
    problem: Message | None = None


def preview(folder: ShopFolder, sources: Sequence[Any], options: ImportOptions) -> Preview:
    found, plans = Preview(), list[Plan]()
    try:
        intake = Intake.of(folder, options)
        context, remembered = intake.context, intake.remembered
        files = [members(source) for source in sources]
        if is_large(files, intake.settings.lines_per_shard):
            plans, rows = _plans_of_heads(files, intake)
        else:
            plans, rows = plan_sources(sources, options, remembered), {}
        found.tables = [_described(plan, rows) for plan in plans]
        parse_plans(list(plans), context, remembered)
    except RegularsError as error:
        found.problem = error.message
    # Parsing settles vague headers, so the fields are read off afterwards.
    for table, plan in zip(found.tables, plans, strict=True):
        fields = {header: name for name, headers in plan.columns.items() for header in headers}
        table.notes = plan.notes
        for column in table.columns:
            column.field = fields.get(column.header)
    return found


def _plans_of_heads(sources: list[list[Any]], intake: Intake) -> tuple[list[Plan], dict[str, int]]:
    """Also gives about how many rows each file has."""
    options, plans, rows = intake.context.options, list[Plan](), dict[str, int]()
    for source in sources:
        rows |= {member.name: member.lines for member in source if isinstance(member, File)}
        opened = [first_rows(m, options) if isinstance(m, File) else open_source(m, options) for m in source]
        plans += plans_of(list(chain(*opened)), options, intake.remembered)
    for plan in plans:
        if plan.table.goes_on:
            plan.notes.append("Only the first rows were looked at, so the count of rows may be an estimate.")
    return plans, rows


def _described(plan: Plan, rows: dict[str, int]) -> TablePreview:
    cells = plan.table.cells
    headers = [header for header in plan.table.header if not header.startswith("\x00")]
    return TablePreview(
        name=plan.table.name,
        kind=plan.kind,
        preset=plan.preset.name if plan.preset else None,
        rows=rows[plan.table.name] if plan.table.goes_on else cells.height,
        columns=[ColumnPreview(header=header, samples=_samples(cells[header])) for header in headers],
    )


def _samples(cells: pl.Series) -> list[str]:
    texts = dict.fromkeys(str(value).strip() for value in cells.head(_ROWS_SAMPLED).drop_nulls().to_list())
    chosen = [text for text in texts if text][:_SAMPLES]
    return [text if len(text) <= _LONGEST_SAMPLE else f"{text[: _LONGEST_SAMPLE - 1]}…" for text in chosen]
