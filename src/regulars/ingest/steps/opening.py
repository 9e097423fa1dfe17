"""The first step: opens the inputs, maps their columns, and gives each table as chunks of its own rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any

import polars as pl

from regulars.engine.running import Engine
from regulars.engine.shards import shard_count
from regulars.errors import RegularsError
from regulars.ingest.mapping.attributes import with_attributes, without_refusals
from regulars.ingest.mapping.headers import HeaderRow
from regulars.ingest.mapping.plan import Plan
from regulars.ingest.mapping.row_types import sort_rows
from regulars.ingest.mapping.side_columns import with_side_columns
from regulars.ingest.mapping.tables import (
    MappedTable,
    check_map,
    map_table,
    map_tables,
    prepared_for,
    settled,
)
from regulars.ingest.mapping.trimming import Trimmed, trim
from regulars.ingest.mapping.unnamed_lines import UNNAMED
from regulars.ingest.normalize.joins import may_be_joined
from regulars.ingest.readers.chunks import ChunkedFile, split_file, split_spark_frame
from regulars.ingest.readers.digests import with_digests
from regulars.ingest.readers.files import SplittableFile, is_spark_frame
from regulars.ingest.readers.sources import read_tables
from regulars.ingest.readers.table import ROW, Chunk, Table
from regulars.ingest.steps.shop_state import ShopState
from regulars.ingest.steps.shuffle import Shuffle
from regulars.store.imports import KEYS_PER_IMPORT

FEWEST_ROWS = 1_000  # in a chunk or a bucket; fewer would only cost time
_MOST_ROWS = KEYS_PER_IMPORT - 1


class NeedsWholeFilesError(RegularsError):
    """The files cannot be read in chunks. The message names what they hold."""


@dataclass(frozen=True)
class OpenTable:
    plan: Plan
    notes: tuple[str, ...]
    height: int
    chunks: list[Callable[[], Trimmed]]  # one that is in memory can be taken only once, and is then freed
    is_in_memory: bool


def map_inputs(inputs: list[list[Any]], shop: ShopState, shuffle: Shuffle) -> list[MappedTable]:
    """With a `scratch` folder, files of orders are split into chunks, and only their first rows are read."""
    split = _split(list(chain(*inputs)), shop, shuffle.scratch, shuffle.engine) if shuffle.scratch else {}
    numbers = count()
    mapped = []
    for source in inputs:
        items = {next(numbers): item for item in source}
        tables = {
            n: [split[n].first_rows()] if n in split else read_tables(items[n], shop.options) for n in items
        }
        found = _mapped(tables, items, shop)
        orders = [table.table.chunks for table in found if table.plan.kind == "orders"]
        if others := [n for n in items if n in split and split[n].chunks not in orders]:
            tables |= {n: _read_whole(items[n], split[n], shop) for n in others}
            found = _mapped(tables, items, shop)
        mapped += found
    return mapped


def _mapped(tables: dict[int, list[Table]], inputs: dict[int, Any], shop: ShopState) -> list[MappedTable]:
    # A sync that finds the same rows as an earlier one did is news, and no file that is imported again.
    found = [t for n, read in tables.items() for t in (read if shop.store else with_digests(read, inputs[n]))]
    return map_tables(found, shop.options, shop.remembered)


def open_tables(mapped: list[MappedTable], shop: ShopState) -> list[OpenTable]:
    """Also the tables that are found below others. Empties `mapped`, so that the cells can be freed."""
    plans, opened = [found.plan for found in mapped], []
    check_map(plans, without_refusals(shop.options.map, plans))
    while mapped:
        found = mapped.pop(0)
        (plan, notes), table = settled(found, plans), found.table
        plan = with_attributes(with_side_columns(plan, table), shop.settings.attributes, shop.kept_attributes)
        if table.chunks:
            read = partial(_read_chunk, plan, found.header_row)
            chunks = [partial(read, chunk, is_last=chunk is table.chunks[-1]) for chunk in table.chunks]
            opened.append(OpenTable(plan, notes, sum(c.height for c in table.chunks), list(chunks), False))
            continue
        if plan.kind:
            trimmed = _trim(plan, table)
        else:
            unknown = table.cells.select(ROW, reason=pl.lit("not a table that Regulars knows"))
            plan, trimmed = replace(plan, columns={}), Trimmed(table.with_cells(table.cells.clear()), unknown)
        if trimmed.below and trimmed.below.cells.height:
            mapped.insert(0, _map_below(trimmed.below, shop))
        opened.append(OpenTable(plan, notes, table.cells.height, [[trimmed].pop], True))
    return opened


def size_shuffle(tables: list[OpenTable], shop: ShopState, shuffle: Shuffle) -> Shuffle:
    """With the numbers of buckets and shards that the tables need."""
    lines_per_shard = shop.settings.lines_per_shard
    rows = sum(table.height for table in tables if table.plan.kind == "orders")
    customers = sum(table.height for table in tables if table.plan.kind == "customers")
    shards = shard_count(max(rows, customers), lines_per_shard)
    if shuffle.scratch is None:
        return Shuffle(shards=shards)
    _require_chunkable(tables)
    if rows > _MOST_ROWS:
        raise RegularsError(f"The files have more than the limit of {_MOST_ROWS // 10**6:,} million rows.")
    # A bucket may meet as many of the shop's lines as it has new ones.
    buckets = -(-max(rows, shop.stored.line_count, 1) // max(FEWEST_ROWS, lines_per_shard // 2))
    return replace(shuffle, buckets=buckets, shards=shards)


def _split(inputs: list[Any], shop: ShopState, scratch: Path, engine: Engine) -> dict[int, ChunkedFile]:
    # Cells take several times the memory of the lines that are made of them.
    rows, encoding = max(FEWEST_ROWS, shop.settings.lines_per_shard // 4), shop.options.encoding
    numbers = [number for number, item in enumerate(inputs) if isinstance(item, SplittableFile)]
    files = [inputs[number] for number in numbers]
    split = engine.map(
        lambda n: split_file(files[n], encoding, scratch, rows), len(files), "Looking through the files"
    )
    found = {number: file for number, file in zip(numbers, split, strict=True) if file}
    for number, item in enumerate(inputs):
        if is_spark_frame(item):
            zoned = bool(shop.settings.timezone)
            found[number] = split_spark_frame(item, scratch / f"frame-{number}", rows, shop_has_zone=zoned)
    return found


def _read_whole(item: Any, file: ChunkedFile, shop: ShopState) -> list[Table]:
    if not is_spark_frame(item):
        return read_tables(item, shop.options)
    tables = [chunk.read() for chunk in file.chunks]
    return [tables[0].with_cells(pl.concat(table.cells for table in tables))]


def _read_chunk(plan: Plan, header_row: HeaderRow, chunk: Chunk, *, is_last: bool) -> Trimmed:
    table = replace(header_row.put_on(chunk.read()), is_partial=not is_last)
    table = plan.packing.unpack(table) if plan.packing else table
    trimmed = _trim(plan, prepared_for(table, plan.preset) if plan.preset else table)
    if trimmed.below:  # its rows may be in the next chunk
        raise NeedsWholeFilesError("another table below the orders")
    return trimmed


def _trim(plan: Plan, table: Table) -> Trimmed:
    certain = (name for name in plan.columns if not (name == "line_total" and plan.vague_total))
    headers = {name: plan.columns[name][0] for name in certain}
    if not plan.is_report:
        return trim(table, headers, plan.choices.types.get(UNNAMED))
    trading, others = sort_rows(plan, table)
    trimmed = trim(trading, headers)
    return replace(trimmed, left_out=pl.concat([others, trimmed.left_out]))


def _map_below(table: Table, shop: ShopState) -> MappedTable:
    """Anything below the orders but returns or more orders is likely to be a summary of them."""
    table = replace(table, digest=table.digest and f"{table.digest} below")
    below = map_table(table, replace(shop.options, kind=None), shop.remembered, among_others=True)
    is_of_use = below.plan.named_kind == "returns" or {"ordered_at", "order_id"} <= below.plan.columns.keys()
    return below if is_of_use else below.as_kind(None)


def _require_chunkable(tables: list[OpenTable]) -> None:
    if may_be_joined([table.plan for table in tables]):
        raise NeedsWholeFilesError("orders that are joined from several tables")
    for table in (table for table in tables if table.plan.kind == "orders"):
        if table.is_in_memory:
            raise NeedsWholeFilesError(f"orders that are not in a CSV or Parquet file ({table.plan.name})")
        if table.plan.rows_continue:
            raise NeedsWholeFilesError("rows that take their order from the row above")
        if (preset := table.plan.preset) and preset.compares_rows:
            raise NeedsWholeFilesError(f"orders in the layout of {preset.name}")
