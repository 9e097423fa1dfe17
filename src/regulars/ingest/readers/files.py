"""Which files can be read in chunks, and how large they are, judged by their first bytes."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.readers.sources import (
    COMPRESSED,
    DAMAGE,
    OLD_EXCEL,
    PARQUET,
    ZIP,
    is_workbook,
    list_inputs,
    table_files,
)
from regulars.store.files import scan_parquet

_SAMPLE_BYTES = 2**20
# A line of more bytes than this counts as several, since it takes their memory.
USUAL_LINE_BYTES = 128
# Reading in chunks takes longer, and this many shards' lines take under 2 GB.
_SHARDS_READ_WHOLE = 2


@dataclass(frozen=True)
class SplittableFile:
    """Parquet, or text that may be packed once."""

    name: str
    path: Path
    lines: int  # of text, an estimate
    weight: int  # in lines of the usual width
    is_parquet: bool = False
    is_packed: bool = False

    def __fspath__(self) -> str:
        return str(self.path)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.path.open("rb") as raw, ExitStack() as stack:
            yield _unpacking(raw, self.path.name, stack)[1]


def is_spark_frame(source: Any) -> bool:
    frame = source[-1] if isinstance(source, tuple) else source
    return type(frame).__module__.startswith("pyspark.sql")


def find_inputs(sources: Sequence[Any]) -> list[list[Any]]:
    """Each source's inputs, with a `SplittableFile` for each path that is one."""
    listed = map(list_inputs, sources)
    return [[(isinstance(item, Path) and _inspect(item)) or item for item in items] for items in listed]


def is_large(inputs: list[list[Any]], lines_per_shard: int) -> bool:
    lines = sum(item.weight for items in inputs for item in items if isinstance(item, SplittableFile))
    return lines > _SHARDS_READ_WHOLE * lines_per_shard


def _inspect(path: Path) -> SplittableFile | None:
    """None also for a damaged file, whose fault `read_tables` will name."""
    try:
        with path.open("rb") as raw, ExitStack() as stack:
            name, stream, size = _unpacking(raw, path.name, stack)
            head = stream.read(_SAMPLE_BYTES)
            if head.startswith(PARQUET) and stream is raw:
                rows = scan_parquet(path).select(pl.len()).collect().item()
                return SplittableFile(name, path, rows, rows, is_parquet=True)
            if not head.strip() or head.startswith((*COMPRESSED, ZIP, OLD_EXCEL, PARQUET)):
                return None
            if len(head) < _SAMPLE_BYTES:
                size = len(head)
            size = size or path.stat().st_size * len(head) // raw.tell()
            lines = max(head.count(b"\n"), head.count(b"\r")) * size // len(head)
            weight = max(lines, size // USUAL_LINE_BYTES)
            return SplittableFile(name, path, lines, weight, is_packed=stream is not raw)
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
