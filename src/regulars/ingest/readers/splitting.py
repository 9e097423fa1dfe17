"""Finds where a text file can be split into chunks: at line ends that are outside quotation marks."""

import codecs
import csv
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from regulars.ingest.readers.delimited import (
    READ_AS_THEY_ARE,
    SAMPLE_BYTES,
    Dialect,
    as_utf8,
    csv_rows,
    find_dialect,
    find_encoding,
    unclosed,
)
from regulars.ingest.readers.files import USUAL_LINE_BYTES, SplittableFile
from regulars.ingest.readers.limits import check_packing
from regulars.ingest.readers.sources import DAMAGE, damaged
from regulars.store.writing import explaining_full_disk

BLOCK_BYTES = 2**22
_LONGEST_ROW_BYTES = 2**25
_QUOTE = ord('"')


@dataclass(frozen=True)
class SplitText:
    path: Path  # of the text as UTF-8
    encoding: str
    dialect: Dialect
    offsets: list[tuple[int, int]]  # the bytes and rows before each chunk, and before the end
    head_end: int


def split_text(
    file: SplittableFile, encoding: str | None, scratch: Path, rows: int, head_rows: int
) -> SplitText | None:
    """Plans chunks of about so many `rows`. Unpacks and converts the text into `scratch` if need be. None for JSON."""
    try:
        path = file.path.resolve()
        if file.is_packed:
            with file.open() as stream:
                path = _written(scratch, _within_limit(file, _blocks(stream)))
        with path.open("rb") as stream:
            head = stream.read(BLOCK_BYTES)
            stream.seek(0)
            encoding = encoding or find_encoding(file.name, head, _non_ascii_blocks(stream))
            if encoding.lower() not in (*READ_AS_THEY_ARE, "utf-8-sig"):
                stream.seek(0)
                path = _written(scratch, as_utf8(file.name, _blocks(stream), encoding))
        with path.open("rb") as stream:
            start = len(codecs.BOM_UTF8) * (stream.read(3) == codecs.BOM_UTF8)
            stream.seek(start)
            dialect = find_dialect(file.name, stream.read(2 * SAMPLE_BYTES))
            if dialect is None:
                return None
            stream.seek(start)
            offsets, head_end = _offsets(_row_ends(file.name, stream, dialect), start, rows, head_rows)
    except DAMAGE as error:
        raise damaged(file.name, error) from None
    return SplitText(path, encoding.lower(), dialect, offsets, head_end)


def _blocks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, BLOCK_BYTES), b"")


def _non_ascii_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """Each goes up to the end of a line, so that no character is cut in two."""
    return (block + stream.readline(BLOCK_BYTES) for block in _blocks(stream) if not block.isascii())


def _within_limit(file: SplittableFile, blocks: Iterable[bytes]) -> Iterator[bytes]:
    packed, unpacked = file.path.stat().st_size, 0
    for block in blocks:
        unpacked += len(block)
        check_packing(file.name, packed, unpacked)
        yield block


def _written(scratch: Path, blocks: Iterable[bytes]) -> Path:
    path = scratch / uuid.uuid4().hex
    with explaining_full_disk(scratch), path.open("wb") as file:
        file.writelines(blocks)
    return path


def _offsets(
    blocks: Iterable[NDArray[np.intp]], start: int, rows: int, head_rows: int
) -> tuple[list[tuple[int, int]], int]:
    offsets, seen, end, head_end = [(start, 0)], 0, start, start
    for ends in blocks:
        if seen < head_rows and head_end - start < BLOCK_BYTES:
            head_end = int(ends[: head_rows - seen][-1])
        while True:
            by_bytes = int(np.searchsorted(ends, offsets[-1][0] + rows * USUAL_LINE_BYTES))
            last = min(offsets[-1][1] + rows - seen - 1, by_bytes)
            if last >= len(ends):
                break
            offsets.append((int(ends[last]), seen + last + 1))
        seen, end = seen + len(ends), int(ends[-1])
    # A short rest joins the chunk before it, so that a footer is seen together with the table's last rows.
    if len(offsets) > 1 and seen - offsets[-1][1] < head_rows:
        offsets.pop()
    return [*offsets, (end, seen)], head_end


def _row_ends(name: str, stream: IO[bytes], dialect: Dialect) -> Iterator[NDArray[np.intp]]:
    """The byte after each row, a block's rows at a time."""
    start, rows, rest = stream.tell(), 0, b""
    for block in _blocks(stream):
        data = rest + block
        ends = ends_of_rows(name, data, dialect, rows)
        rest = data[ends[-1] :] if len(ends) else data
        if len(rest) > _LONGEST_ROW_BYTES:
            raise unclosed(name, rows + len(ends) + 1, "the row does not end")
        if len(ends):
            yield ends + start
            start, rows = start + int(ends[-1]), rows + len(ends)
    if rest:
        yield np.array([start + len(rest)])


def ends_of_rows(name: str, data: bytes, dialect: Dialect, rows_before: int = 0) -> NDArray[np.intp]:
    """`data` begins with a row, and may stop within one."""
    codes = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(codes == ord(dialect.line_end))
    if dialect.escape:
        return _ends_by_reading(name, data, dialect, rows_before)
    if not dialect.quoted or b'"' not in data:
        return ends + 1
    quotes = np.flatnonzero(codes == _QUOTE)
    opening = quotes[::2]
    before = codes[opening[opening > 0] - 1]
    # Counting quotation marks shows what is inside them, unless one is an inch mark in the middle of a field.
    if not np.isin(before, [ord(dialect.separator), ord(dialect.line_end), _QUOTE]).all():
        return _ends_by_reading(name, data, dialect, rows_before)
    return np.asarray(ends[np.searchsorted(quotes, ends) % 2 == 0] + 1)


def _ends_by_reading(name: str, data: bytes, dialect: Dialect, rows_before: int) -> NDArray[np.intp]:
    whole_lines = data[: data.rfind(dialect.line_end.encode()) + 1]
    ends: list[int] = []
    reached = 0

    def lines() -> Iterator[str]:
        nonlocal reached
        for line in whole_lines.splitlines(keepends=True):
            reached += len(line)
            yield line.decode(errors="replace")

    try:
        ends.extend(reached for _ in csv_rows(lines(), dialect))
    except csv.Error as error:
        if reached < len(whole_lines):  # otherwise the row goes on in the next block
            raise unclosed(name, rows_before + len(ends) + 1, error) from None
    return np.array(ends, np.intp)
