"""A large file as pieces, each of which can be read alone as a table with the file's own row numbers."""

from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.large.cutting import cut
from regulars.ingest.large.files import File, scan
from regulars.ingest.readers.delimited import Dialect, read_grid
from regulars.ingest.readers.frames import frame_table
from regulars.ingest.readers.headers import with_header
from regulars.ingest.readers.sources import DAMAGE, damaged
from regulars.ingest.readers.table import ROW, Table, distinct_names
from regulars.schema import TEXT

HEAD_ROWS = 1_000  # the plan is made from these


@dataclass(frozen=True)
class TextPiece:
    path: Path
    encoding: str
    dialect: Dialect
    start: int
    end: int
    rows_before: int

    def read(self, name: str) -> Table:
        with self.path.open("rb") as file:
            file.seek(self.start)
            cells = read_grid(name, file.read(self.end - self.start), self.dialect, self.rows_before + 1)
        return Table(name, cells, has_header=False, encoding=self.encoding)


@dataclass(frozen=True)
class ParquetPiece:
    path: Path
    start: int
    rows: int
    rows_before: int
    instants: tuple[str, ...] = ()  # columns of microseconds since 1970

    def read(self, name: str) -> Table:
        try:
            frame = scan(self.path).slice(self.start, self.rows).collect(engine="streaming")
        except DAMAGE as error:
            raise damaged(name, error) from None
        table = frame_table(name, frame.cast(dict.fromkeys(self.instants, pl.Datetime("us", "UTC"))))
        return table.with_cells(table.cells.with_columns(pl.col(ROW) + self.rows_before))


Piece = TextPiece | ParquetPiece


@dataclass(frozen=True)
class Pieces:
    name: str
    head: Piece
    pieces: list[Piece]
    rows: int


@dataclass(frozen=True)
class Heading:
    """What the head of a file shows about the columns of all its pieces."""

    names: list[str]
    titled: int  # the others lie past the header
    first_row: int

    @classmethod
    def of(cls, head: Table) -> "Heading":
        return cls(head.header, len(head.header) - len(head.past_the_header), head.cells[ROW][0])

    def over(self, piece: Table) -> Table:
        if not piece.has_header:
            names = distinct_names([*self.names, *[""] * (len(piece.header) - len(self.names))])
            cells = piece.cells.filter(pl.col(ROW) >= self.first_row).select(
                ROW,
                *(
                    (pl.col(str(at)) if str(at) in piece.cells else pl.lit(None, TEXT)).alias(name)
                    for at, name in enumerate(names)
                ),
            )
            piece = replace(piece, cells=cells, has_header=True, past_the_header=tuple(names[self.titled :]))
        return with_header(piece) or piece


def pieces_of(file: File, encoding: str | None, scratch: Path, rows: int) -> Pieces | None:
    """None for what must be read whole."""
    if file.is_parquet:
        return _parquet_pieces(file.name, [file.path], rows)
    cuts = cut(file, encoding, scratch, rows, HEAD_ROWS)
    if cuts is None:
        return None
    head = TextPiece(cuts.path, cuts.encoding, cuts.dialect, cuts.places[0][0], cuts.head_end, 0)
    pieces: list[Piece] = [
        replace(head, start=start, end=end, rows_before=before)
        for (start, before), (end, _) in pairwise(cuts.places)
    ]
    return Pieces(file.name, head, pieces, cuts.places[-1][1])


def spark_pieces(source: Any, folder: Path, rows: int, *, shop_has_zone: bool) -> Pieces:
    """Spark's own workers write the frame out as Parquet."""
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException
    from pyspark.sql import functions

    name, frame = source if isinstance(source, tuple) else ("the data frame", source)
    names = distinct_names(frame.columns)
    try:
        frame = frame.toDF(*map(str, range(len(names))))  # Spark takes a dot in a name for a path
        timed = [position for position, kind in frame.dtypes if kind == "timestamp"]
        # Without a zone of the shop's, a time keeps the clock time that the session shows.
        times = {
            at: functions.unix_micros(at) if shop_has_zone else frame[at].cast("timestamp_ntz")
            for at in timed
        }
        frame.withColumns(times).toDF(*names).write.parquet(f"file://{folder.resolve()}")
    except (Py4JError, PySparkException) as error:
        said = " ".join(str(error).splitlines()[:2])[:500]
        raise RegularsError(
            f"Spark could not write {name} to the shop's folder. Spark said: {said}"
        ) from error
    instants = tuple(names[int(at)] for at in timed if shop_has_zone)
    return _parquet_pieces(name, sorted(folder.glob("part-*"), key=_part_number), rows, instants)


def _part_number(path: Path) -> tuple[int, str]:
    return int(path.name.split("-")[1]), path.name


def _parquet_pieces(name: str, paths: list[Path], rows: int, instants: tuple[str, ...] = ()) -> Pieces:
    pieces, before = [], 0
    for path in paths:
        height = scan(path).select(pl.len()).collect().item()
        pieces += [ParquetPiece(path, at, rows, before + at, instants) for at in range(0, height, rows)]
        before += height
    first = pieces[0] if pieces else ParquetPiece(paths[0], 0, rows, 0, instants)
    return Pieces(name, replace(first, rows=HEAD_ROWS), list(pieces), before)
