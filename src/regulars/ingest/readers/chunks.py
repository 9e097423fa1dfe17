"""Reads a large file, or a Spark data frame, as its first rows and a list of chunks."""

from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.options import ImportOptions
from regulars.ingest.readers.delimited import Dialect, as_utf8, find_dialect, find_encoding, read_grid
from regulars.ingest.readers.files import SplittableFile
from regulars.ingest.readers.frames import frame_table
from regulars.ingest.readers.sources import DAMAGE, damaged, read_tables
from regulars.ingest.readers.splitting import BLOCK_BYTES, ends_of_rows, split_text
from regulars.ingest.readers.table import ROW, Chunk, Table, distinct_names
from regulars.store.files import scan_parquet

HEAD_ROWS = 1_000  # the header and the kind are taken from these
_PARQUET_ROWS_PREVIEWED = 20_000


@dataclass(frozen=True)
class TextChunk:
    name: str
    path: Path
    encoding: str
    dialect: Dialect
    start: int
    end: int
    rows_before: int = 0
    height: int = 0

    def read(self) -> Table:
        with self.path.open("rb") as file:
            file.seek(self.start)
            cells = read_grid(self.name, file.read(self.end - self.start), self.dialect, self.rows_before + 1)
        return Table(self.name, cells, has_header=False, encoding=self.encoding)


@dataclass(frozen=True)
class ParquetChunk:
    name: str
    path: Path
    start: int
    height: int
    rows_before: int = 0
    instants: tuple[str, ...] = ()  # columns of microseconds since 1970

    def read(self) -> Table:
        try:
            frame = scan_parquet(self.path).slice(self.start, self.height).collect(engine="streaming")
        except DAMAGE as error:
            raise damaged(self.name, error) from None
        table = frame_table(self.name, frame.cast(dict.fromkeys(self.instants, pl.Datetime("us", "UTC"))))
        return table.with_columns(pl.col(ROW) + self.rows_before)


@dataclass(frozen=True)
class ChunkedFile:
    head: Chunk
    chunks: tuple[Chunk, ...]

    def first_rows(self) -> Table:
        return replace(self.head.read(), chunks=self.chunks)


def split_file(file: SplittableFile, encoding: str | None, scratch: Path, rows: int) -> ChunkedFile | None:
    """Chunks of about so many `rows`. None for JSON, which must be read whole."""
    if file.is_parquet:
        return _split_parquet(file.name, [file.path.resolve()], rows)
    text = split_text(file, encoding, scratch, rows, HEAD_ROWS)
    if text is None:
        return None
    head = TextChunk(file.name, text.path, text.encoding, text.dialect, text.offsets[0][0], text.head_end)
    chunks = (
        replace(head, start=start, end=end, rows_before=before, height=after - before)
        for (start, before), (end, after) in pairwise(text.offsets)
    )
    return ChunkedFile(head, tuple(chunks))


def split_spark_frame(source: Any, folder: Path, rows: int, *, shop_has_zone: bool) -> ChunkedFile:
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
    return _split_parquet(name, sorted(folder.glob("part-*"), key=_part_number), rows, instants)


def _part_number(path: Path) -> tuple[int, str]:
    return int(path.name.split("-")[1]), path.name


def _split_parquet(name: str, paths: list[Path], rows: int, instants: tuple[str, ...] = ()) -> ChunkedFile:
    chunks, before = [], 0
    for path in paths:
        height = scan_parquet(path).select(pl.len()).collect().item()
        for at in range(0, height, rows):
            chunks.append(ParquetChunk(name, path, at, min(rows, height - at), before + at, instants))
        before += height
    chunks = chunks or [ParquetChunk(name, paths[0], 0, 0, 0, instants)]
    return ChunkedFile(replace(chunks[0], height=HEAD_ROWS), tuple(chunks))


def peek(file: SplittableFile, options: ImportOptions) -> list[Table]:
    """The first rows of a large file, without looking through the rest."""
    if file.is_parquet:
        head = ParquetChunk(file.name, file.path, 0, _PARQUET_ROWS_PREVIEWED).read()
        return [replace(head, is_partial=file.lines > _PARQUET_ROWS_PREVIEWED)]
    try:
        with file.open() as stream:
            data = stream.read(BLOCK_BYTES)
            is_all = not stream.read(1)
    except DAMAGE as error:
        raise damaged(file.name, error) from None
    encoding = options.encoding or find_encoding(file.name, data, [data[: data.rfind(b"\n") + 1]])
    # Only the first text is taken: the decoder would object to a last character that is cut short.
    data = next(as_utf8(file.name, [data], encoding), b"").removeprefix("\ufeff".encode())
    dialect = None if is_all else find_dialect(file.name, data)
    if dialect is None or not len(ends := ends_of_rows(file.name, data, dialect)):
        return read_tables(file, options)
    cells = read_grid(file.name, data[: ends[-1]], dialect)
    return [Table(file.name, cells, has_header=False, encoding=encoding.lower(), is_partial=True)]
