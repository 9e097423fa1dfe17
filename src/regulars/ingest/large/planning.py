"""Plans a call's tables: order files from their first rows, and the lists beside them from all of theirs."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from regulars.engine.running import over_shards
from regulars.ingest.intake import Intake
from regulars.ingest.large.files import File, is_spark_frame
from regulars.ingest.large.pieces import Heading, Piece, Pieces, pieces_of, spark_pieces
from regulars.ingest.large.rounds import Share
from regulars.ingest.large.shuffle import plain
from regulars.ingest.mapping.joins import Part, link_customers, may_be_joined
from regulars.ingest.mapping.plan import Plan, as_preset_wants, check_map
from regulars.ingest.readers.sources import open_source
from regulars.ingest.readers.table import ROW, Table
from regulars.ingest.reading import headed_table, parse_tables, plans_of
from regulars.ingest.whole import NotInPiecesError, Whole

FEWEST_ROWS = 1_000  # in a piece or a bucket; fewer would only cost time


@dataclass(frozen=True)
class OrderFile:
    plan: Plan  # as it was before parsing
    source: Pieces
    heading: Heading
    position: int

    def parse(self, piece: Piece, intake: Intake, share: Share) -> Part:
        table = self.heading.over(piece.read(self.source.name))
        table = as_preset_wants(table, self.plan.preset) if self.plan.preset else table
        goes_on = piece is not self.source.pieces[-1] and piece is not self.source.head
        plan = copy_of(self.plan, replace(table, goes_on=goes_on, origin=self.plan.table.origin), share)
        del table  # the cells go as soon as they are parsed
        [part] = parse_tables([plan], intake.context, intake.remembered)
        part.position = self.position
        return part


def copy_of(plan: Plan, table: Table, whole: Whole) -> Plan:
    """Parsing writes on a plan, so each piece has its own."""
    choices, columns, notes = plan.choices.model_copy(), dict(plan.columns), list(plan.notes)
    return replace(plan, table=replace(table, whole=whole), choices=choices, columns=columns, notes=notes)


def without_cells(plan: Plan) -> Plan:
    return copy_of(plan, plan.table.with_cells(plain(plan.table.cells.clear())), Whole())


def plan_call(
    sources: Sequence[list[Any]], intake: Intake, scratch: Path
) -> tuple[list[OrderFile], list[Part]]:
    """`sources` are the `members` of each source. The lists come parsed."""
    options = intake.context.options
    members = [member for source in sources for member in source]
    if any(isinstance(member, io.IOBase) for member in members):  # it could not be read a second time
        raise NotInPiecesError("an open stream")
    found = _in_pieces(members, intake, scratch)
    plans: list[Plan] = []
    first = 0
    for source in sources:
        numbers = range(first, first := first + len(source))
        tables = {n: _head(found[n], n) if n in found else _whole(members[n], None, intake) for n in numbers}
        planned = plans_of([t for n in numbers for t in tables[n]], options, intake.remembered)
        orders = {plan.table.origin for plan in planned if plan.kind == "orders"}
        if lists := [n for n in numbers if n in found and n not in orders]:
            tables |= {n: _whole(members[n], found[n], intake) for n in lists}
            planned = plans_of([t for n in numbers for t in tables[n]], options, intake.remembered)
        plans += planned
    check_map(plans, options.map)
    link_customers(plans)
    _refuse_rare_shapes(plans)

    files, parts, position = [], [], 0
    for plan in plans:
        if plan.table.origin is None:
            rows = plan.table.cells.height and plan.table.cells[ROW][-1]
            for part in parse_tables([plan], intake.context, intake.remembered):
                if part.holds_lines:
                    raise NotInPiecesError("orders below another table")
                part.position, position = position, position + rows + 1
                parts.append(part)
        elif head := headed_table(
            (pieces := found[plan.table.origin]).head.read(pieces.name), options, intake.remembered
        ):
            files.append(OrderFile(without_cells(plan), pieces, Heading.of(head), position))
            position += pieces.rows + 1
    return files, parts


def _in_pieces(members: list[Any], intake: Intake, scratch: Path) -> dict[int, Pieces]:
    # Cells take several times the memory of the lines that are made of them.
    rows = max(FEWEST_ROWS, intake.settings.lines_per_shard // 4)
    files = {number: member for number, member in enumerate(members) if isinstance(member, File)}
    cut = partial(_cut, list(files.values()), intake.context.options.encoding, scratch, rows)
    found = dict(zip(files, over_shards(cut, len(files), "Looking through the files"), strict=True))
    for number, member in enumerate(members):
        if is_spark_frame(member):
            zoned = bool(intake.settings.timezone)
            found[number] = spark_pieces(member, scratch / f"frame-{number}", rows, shop_has_zone=zoned)
    return {number: pieces for number, pieces in found.items() if pieces}


def _cut(files: list[File], encoding: str | None, scratch: Path, rows: int, number: int) -> Pieces | None:
    return pieces_of(files[number], encoding, scratch, rows)


def _head(pieces: Pieces, origin: int) -> list[Table]:
    return [replace(pieces.head.read(pieces.name), origin=origin)]


def _whole(member: Any, pieces: Pieces | None, intake: Intake) -> list[Table]:
    if pieces and not isinstance(member, File):
        tables = [piece.read(pieces.name) for piece in pieces.pieces or [pieces.head]]
        return [tables[0].with_cells(pl.concat(table.cells for table in tables))]
    return list(open_source(member.path if isinstance(member, File) else member, intake.context.options))


def _refuse_rare_shapes(plans: list[Plan]) -> None:
    if may_be_joined(plans):
        raise NotInPiecesError("orders that are joined from several tables")
    for plan in plans:
        if plan.kind == "orders" and plan.table.origin is None:
            raise NotInPiecesError(f"orders that are not in a CSV or Parquet file ({plan.table.name})")
        if plan.kind == "orders" and plan.preset and plan.preset.compares_rows:
            raise NotInPiecesError(f"orders in the layout of {plan.preset.name}")
