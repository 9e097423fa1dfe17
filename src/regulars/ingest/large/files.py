"""Which files can be read in pieces, and how large they are, judged by their first bytes."""

import io
import os
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.readers.database import is_database
from regulars.ingest.readers.sources import (
    COMPRESSED,
    DAMAGE,
    OLD_EXCEL,
    PARQUET,
    ZIP,
    files_at,
    is_workbook,
    table_files,
)

_GLANCE_BYTES = 2**20
# A line of more bytes than this counts as several, since it takes their memory.
USUAL_LINE_BYTES = 256
# Pieces take twice as long, and this many shards' lines take about as much memory as a build does.
_SHARDS_READ_WHOLE = 3


@dataclass(frozen=True)
class File:
    """Parquet, or text that may be packed once."""

    name: str
    path: Path
    lines: int  # of text, an estimate
    weight: int  # in lines of the usual width
    is_parquet: bool = False
    is_packed: bool = False

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.path.open("rb") as raw, ExitStack() as stack:
            yield _unpacking(raw, self.path.name, stack)[1]


def is_spark_frame(source: Any) -> bool:
    frame = source[-1] if isinstance(source, tuple) else source
    return type(frame).__module__.startswith("pyspark.sql")


def members(source: Any) -> list[Any]:
    """A source's files, each as a `File` if it can be read in pieces. Anything else is left as it is."""
    if isinstance(source, list) and all(isinstance(item, str | os.PathLike) for item in source):
        return [member for item in source for member in members(item)]
    if not isinstance(source, str | os.PathLike) or is_database(os.fspath(source)):
        return [source]
    return [_glance(path) or path for path in files_at(source)]


def is_large(sources: list[list[Any]], lines_per_shard: int) -> bool:
    """`sources` are the `members` of each source."""
    lines = sum(m.weight for source in sources for m in source if isinstance(m, File))
    return lines > _SHARDS_READ_WHOLE * lines_per_shard


def _glance(path: Path) -> File | None:
    """What is wrong with a file is left for the reader of whole files to say."""
    try:
        if not path.is_file():  # a pipe can be read only once
            return None
        with path.open("rb") as raw, ExitStack() as stack:
            name, stream, size = _unpacking(raw, path.name, stack)
            head = stream.read(_GLANCE_BYTES)
            if head.startswith(PARQUET) and stream is raw:
                rows = scan(path).select(pl.len()).collect().item()
                return File(name, path.resolve(), rows, rows, is_parquet=True)
            if not head.strip() or head.startswith((*COMPRESSED, ZIP, OLD_EXCEL, PARQUET)):
                return None
            if len(head) < _GLANCE_BYTES:
                size = len(head)
            size = size or path.stat().st_size * len(head) // raw.tell()
            lines = max(head.count(b"\n"), head.count(b"\r")) * size // len(head)
            weight = max(lines, size // USUAL_LINE_BYTES)
            return File(name, path.resolve(), lines, weight, is_packed=stream is not raw)
    except (*DAMAGE, RegularsError):
        return None


def _unpacking(raw: IO[bytes], name: str, stack: ExitStack) -> tuple[str, IO[bytes], int | None]:
    """The name and bytes of what a file holds, and its size if that is known."""
    magic, size = raw.read(8), raw.seek(0, io.SEEK_END)
    raw.seek(0)
    for start, unpack in COMPRESSED.items():
        if magic.startswith(start):
            stream: Any = stack.enter_context(unpack(raw))
            return name, stream, None
    if magic.startswith(ZIP) and not is_workbook(archive := stack.enter_context(zipfile.ZipFile(raw))):
        first, *others = table_files(name, {member.filename: member for member in archive.infolist()})
        if not others and not first.flag_bits & 1:
            return f"{name}/{first.filename}", stack.enter_context(archive.open(first)), first.file_size
    raw.seek(0)
    return name, raw, size


def scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)
