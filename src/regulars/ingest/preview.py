"""What an import would make of some files, without importing them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import polars as pl
from pydantic import BaseModel

from regulars.errors import RegularsError
from regulars.ingest.mapping.plan import Plan
from regulars.ingest.mapping.tables import MappedTable, map_tables
from regulars.ingest.options import ImportOptions
from regulars.ingest.readers.chunks import peek
from regulars.ingest.readers.files import SplittableFile, find_inputs, is_large
from regulars.ingest.readers.sources import read_tables
from regulars.ingest.steps.opening import open_tables
from regulars.ingest.steps.scanning import scan_files
from regulars.ingest.steps.shop_state import ShopState
from regulars.ingest.steps.shuffle import Shuffle
from regulars.messages import Message, Note
from regulars.store.folder import ShopFolder

_SAMPLES = 3
_ROWS_SAMPLED = 2_000
_LONGEST_SAMPLE = 40
_ONLY_FIRST_ROWS = "Only the first rows were looked at, so the count of rows may be an estimate."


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
    """Takes an import's first steps, on the first rows of each file if the files are large."""
    found = Preview()
    try:
        shop, inputs = ShopState.read(folder, options), find_inputs(sources)
        mapped = _map_inputs(inputs, shop)
        lines = {item.name: item.lines for item in chain(*inputs) if isinstance(item, SplittableFile)}
        found.tables = [_described(table, lines) for table in mapped]
        _update(found, [(table.plan, table.notes) for table in mapped])
        tables = open_tables(mapped, shop)
        _update(found, [(table.plan, table.notes) for table in tables])
        files, others = scan_files(tables, shop, Shuffle())
        _update(found, [*((f.plan, f.notes) for f in files), *((t.plan, t.notes) for t in others.values())])
    except RegularsError as error:
        found.problem = error.message
        asked = {header for choice in error.choices if error.option == "map" for header in choice.values()}
        for column in (c for table in found.tables for c in table.columns if c.header in asked):
            column.field = None
    return found


def _map_inputs(inputs: list[list[Any]], shop: ShopState) -> list[MappedTable]:
    large, mapped = is_large(inputs, shop.settings.lines_per_shard), []
    for items in inputs:
        tables = [
            (peek if large and isinstance(i, SplittableFile) else read_tables)(i, shop.options) for i in items
        ]
        mapped += map_tables(list(chain(*tables)), shop.options, shop.remembered)
    return [replace(m, notes=(*m.notes, _ONLY_FIRST_ROWS)) if m.table.is_partial else m for m in mapped]


def _described(mapped: MappedTable, lines: dict[str, int]) -> TablePreview:
    plan, cells = mapped.plan, mapped.table.cells
    headers = [header for header in plan.header if not header.startswith("\x00")]
    return TablePreview(
        name=plan.name,
        kind=plan.kind,
        preset=plan.preset.name if plan.preset else None,
        rows=lines[plan.name] if mapped.table.is_partial else cells.height,
        columns=[ColumnPreview(header=header, samples=_samples(cells[header])) for header in headers],
    )


def _update(found: Preview, planned: list[tuple[Plan, tuple[str, ...]]]) -> None:
    """Shows the fields and notes of the plans as far as they have come."""
    for table in found.tables:
        for plan, notes in planned:
            if plan.name == table.name and {column.header for column in table.columns} <= set(plan.header):
                fields = {header: name for name, headers in plan.all_columns.items() for header in headers}
                table.notes = list(notes)
                for column in table.columns:
                    column.field = fields.get(column.header)


def _samples(cells: pl.Series) -> list[str]:
    texts = dict.fromkeys(str(value).strip() for value in cells.head(_ROWS_SAMPLED).drop_nulls().to_list())
    chosen = [text for text in texts if text][:_SAMPLES]
    return [text if len(text) <= _LONGEST_SAMPLE else f"{text[: _LONGEST_SAMPLE - 1]}…" for text in chosen]
