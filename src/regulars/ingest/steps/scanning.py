"""The second step: scans each chunk once, decides each file's formats, and sends rows to their order's bucket."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import polars as pl

from regulars.ingest.mapping.plan import Plan
from regulars.ingest.mapping.trimming import Trimmed
from regulars.ingest.normalize.conversion import count_currencies
from regulars.ingest.normalize.forgotten import Forgotten
from regulars.ingest.normalize.joins import join_tables, may_be_joined, missing_table_notes
from regulars.ingest.normalize.keys import continues_order, with_numbers_from_above
from regulars.ingest.normalize.orders import product_stats, require_order_fields
from regulars.ingest.parsers.formats import ParsedTable, apply_formats, decide_formats
from regulars.ingest.parsers.scan import READING, scan_table
from regulars.ingest.readers.table import POSITION, ROW
from regulars.ingest.stats import Stats, merge_stats
from regulars.ingest.steps.blocks import Block, sorted_by, stacked
from regulars.ingest.steps.opening import OpenTable
from regulars.ingest.steps.shop_state import ShopState
from regulars.ingest.steps.shuffle import BucketRows, Shuffle
from regulars.schema import DAY


@dataclass(frozen=True)
class ScannedFile:
    number: int  # among the import's tables
    plan: Plan
    notes: tuple[str, ...]
    left_out: pl.DataFrame
    stats: Stats
    height: int  # in lines
    currencies: Counter[str]  # as `count_currencies` gives them
    rows: BucketRows  # in the file's formats
    blocks: list[Block]  # those in the scratch folder


@dataclass(frozen=True)
class _ScannedChunk:
    # With several buckets, a further slot holds the rows whose bucket depends on other chunks.
    block: Block
    schema: pl.Schema
    height: int
    left_out: pl.DataFrame
    last_number: list[str | None]  # of the last row, unless every row continues an order of an earlier chunk
    has_undecided: bool


def scan_files(
    tables: list[OpenTable], shop: ShopState, shuffle: Shuffle
) -> tuple[list[ScannedFile], dict[int, ParsedTable]]:
    """The files of order lines; and the other tables, by their number."""
    in_memory = {number: table for number, table in enumerate(tables) if table.is_in_memory}
    files = _scan(in_memory, shop, Shuffle())
    files += _scan({n: table for n, table in enumerate(tables) if n not in in_memory}, shop, shuffle)
    files.sort(key=lambda file: file.number)
    is_joined = may_be_joined([file.plan for file in files])
    whole = {
        file.number: ParsedTable(file.plan, file.rows(0), file.notes, (file.left_out,))
        for file in files
        if is_joined or not file.plan.holds_lines
    }
    if is_joined:
        whole = dict(zip(whole, join_tables(list(whole.values())), strict=True))
        files = [_after_join(file, whole[file.number], shop) for file in files]
    files = [replace(file, notes=(*file.notes, *missing_table_notes(file.plan))) for file in files]
    others = {number: table for number, table in whole.items() if not table.plan.holds_lines}
    return [file for file in files if file.plan.holds_lines], others


def _scan(tables: dict[int, OpenTable], shop: ShopState, shuffle: Shuffle) -> list[ScannedFile]:
    tasks = [
        partial(_scan_chunk, t.plan, chunk, shop, shuffle) for t in tables.values() for chunk in t.chunks
    ]
    results = shuffle.in_pairs(lambda task: tasks[task](), len(tasks), "Reading")
    files = []
    above: dict[str, str | None] = {}  # an export that was cut by row count goes on in the next file like it
    for number, table in tables.items():
        chunks, numbers_above = [], []
        stats: Stats = {}
        for chunk, found in islice(results, len(table.chunks)):
            stats = merge_stats(stats, found)
            chunks.append(chunk)
            numbers_above.append(above.get(table.plan.layout))
            above.update((table.plan.layout, last) for last in chunk.last_number)
        plan, notes = decide_formats(table.plan, stats, shop.options, shop.currency)
        plan = replace(plan, fields=frozenset(apply_formats(plan, chunks[0].schema.to_frame()).columns))
        late = _route_undecided(plan, chunks, numbers_above, shuffle)
        loader = partial(_bucket_rows, plan, chunks[0].schema, [(c.block, c.height) for c in chunks], late)
        left_out, height = pl.concat(c.left_out for c in chunks), sum(c.height for c in chunks)
        blocks = [*(c.block for c in chunks), *late.values()] if shuffle.scratch else []
        all_notes, currencies, rows = (*table.notes, *notes), _currencies(plan, stats), shuffle.cached(loader)
        files.append(ScannedFile(number, plan, all_notes, left_out, stats, height, currencies, rows, blocks))
    return files


def _scan_chunk(
    plan: Plan, read: Callable[[], Trimmed], shop: ShopState, shuffle: Shuffle
) -> tuple[_ScannedChunk, Stats]:
    trimmed = read()
    rows, stats = scan_table(plan, trimmed.body, shop.options.date_order, shop.settings.timezone)
    rows, left_out = rows.with_row_index(POSITION), trimmed.left_out
    del trimmed  # the cells are large
    if plan.kind == "orders":
        stats = {**stats, "products": product_stats(rows), "customers": _customer_stats(rows, shop)}
    if plan.preset or plan.packing:
        stats = {**stats, "rows": pl.DataFrame({"of": ["file"], "count": [rows[ROW].n_unique()]})}
    if shuffle.buckets == 1:
        return _ScannedChunk(shuffle.send(rows), rows.schema, rows.height, left_out, [], False), stats
    require_order_fields(replace(plan, fields=frozenset(rows.columns)))
    undecided, last_number = pl.repeat(False, rows.height, eager=True), []
    if "order_id" in rows:
        undecided = rows.select(continues_order(rows).cum_min()).to_series()
        rows = with_numbers_from_above(rows)
        last_number = [] if undecided.all() else [rows["order_id"][-1]]
    if any(name.startswith(f"ordered_at{READING}") for name in rows.columns):
        undecided |= rows["order_id"].is_null() if "order_id" in rows else True
    slots = _buckets(rows, shuffle).set(undecided, shuffle.buckets)
    block = shuffle.send(rows, shuffle.buckets + 1, lambda: slots)
    return _ScannedChunk(block, rows.schema, rows.height, left_out, last_number, undecided.any()), stats


def _buckets(rows: pl.DataFrame, shuffle: Shuffle) -> pl.Series:
    """Without a number, a line belongs with the others of its day."""
    if "order_id" in rows and not rows["order_id"].has_nulls():
        return shuffle.bucket_of(rows["order_id"])
    return shuffle.bucket_of(rows.select(pl.coalesce("^order_id$", DAY.cast(pl.String))).to_series())


def _route_undecided(
    plan: Plan, chunks: list[_ScannedChunk], numbers_above: list[str | None], shuffle: Shuffle
) -> dict[int, Block]:
    """Sends on the rows that waited for the order number of an earlier chunk, or for the file's date order."""
    waiting = {at: chunk.block for at, chunk in enumerate(chunks) if chunk.has_undecided}

    def route(task: int) -> Block:
        at = list(waiting)[task]
        rows = waiting[at].rows(shuffle.buckets)
        assert rows is not None
        if "order_id" in rows:
            above = pl.when(continues_order(rows).cum_min()).then(pl.lit(numbers_above[at], pl.String))
            rows = rows.with_columns(pl.col("order_id").fill_null(above))
        slots = _buckets(apply_formats(plan, rows), shuffle)
        return shuffle.send(rows, shuffle.buckets, lambda: slots)

    return dict(zip(waiting, shuffle.in_pairs(route, len(waiting), "Reading"), strict=True))


def _bucket_rows(
    plan: Plan, schema: pl.Schema, blocks: list[tuple[Block, int]], late: dict[int, Block], bucket: int
) -> pl.DataFrame:
    found, start = [], 0
    for at, (block, height) in enumerate(blocks):
        rows = stacked([late[at].rows(bucket) if at in late else None, block.rows(bucket)])
        if rows is not None:
            found.append(sorted_by(rows, POSITION).with_columns(pl.col(POSITION) + start))
        start += height
    rows = stacked(found)
    return apply_formats(plan, schema.to_frame() if rows is None else rows)


def _customer_stats(rows: pl.DataFrame, shop: ShopState) -> pl.DataFrame:
    """Whether some row's customer depends on other orders: by the id 0, or by an email that is bare or forgotten."""
    has_zero = by_email = False
    if "customer_id" in rows:
        has_zero = (rows["customer_id"] == "0").any()
        if "email" in rows:
            has_no_id = rows["customer_id"].is_null() & rows["email"].is_not_null()
            by_email = has_no_id.any() or Forgotten(shop.blocklist).among(rows["email"]).any()
    return pl.DataFrame({"has_zero": [has_zero], "by_email": [by_email]})


def _currencies(plan: Plan, stats: Stats) -> Counter[str]:
    counts = Counter[str]()
    for written, count in stats["currency"].select("currency", "count").rows() if "currency" in stats else ():
        if code := (plan.currency_codes or {}).get(written) or plan.default_currency:
            counts[code] += count
    return counts


def _after_join(file: ScannedFile, table: ParsedTable, shop: ShopState) -> ScannedFile:
    stats = {**file.stats, "customers": _customer_stats(table.rows, shop)}
    file = replace(file, plan=table.plan, notes=table.notes, rows=lambda _: table.rows)
    return replace(file, stats=stats, currencies=count_currencies(table.rows))
