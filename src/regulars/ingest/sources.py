"""Opens whatever the user gave (files, archives, folders, data frames, a database) as tables."""

import bz2
import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl

from regulars.errors import RegularsError, did_you_mean
from regulars.ingest.database import is_database, read_query
from regulars.ingest.delimited import read_text
from regulars.ingest.limits import MAX_FILES, check_columns, check_size
from regulars.ingest.options import ImportOptions
from regulars.ingest.table import Table, numbered
from regulars.schema import TEXT

TABLE_SUFFIXES = {
    *(".csv", ".tsv", ".txt", ".tab", ".jsonl", ".ndjson", ".json", ".parquet"),
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".gz", ".bz2", ".xz", ".zip"),
}
_COMPRESSED: dict[bytes, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    b"\x1f\x8b": lambda packed: gzip.GzipFile(fileobj=packed),
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
}
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_MAX_NESTING = 3


def open_source(source: Any, options: ImportOptions) -> Iterator[Table]:
    """A data frame may come as a pair of a name and the frame."""
    if not isinstance(source, str | os.PathLike):
        yield _from_frame(*source) if isinstance(source, tuple) else _from_frame("the data frame", source)
    elif is_database(source) or options.query:
        name, rows = read_query(os.fspath(source), options.query)
        yield _typed_table(name, rows)
    elif Path(source).is_dir():
        found = [path for path in sorted(Path(source).rglob("*")) if path.is_file()]
        for path in _table_files(str(source), {path.relative_to(source).as_posix(): path for path in found}):
            yield from open_source(path, options)
    else:
        path = Path(source)
        try:
            check_size(path.name, path.stat().st_size)
            tables = list(_from_bytes(path.name, path.read_bytes(), options))
        except FileNotFoundError:
            nearby = [other.name for other in path.parent.glob("*")]
            raise RegularsError(f"There is no file {path}.{did_you_mean(path.name, nearby)}") from None
        yield from tables


def _table_files(container: str, files: dict[str, Any]) -> list[Any]:
    """Without hidden files, read-me files, and the lock files and forks that Excel and macOS leave."""
    wanted = [
        file
        for name, file in files.items()
        if PurePosixPath(name).suffix.lower() in TABLE_SUFFIXES
        and not any(part.lower().startswith((".", "~$", "__macosx", "readme")) for part in name.split("/"))
    ]
    if not wanted:
        raise RegularsError(f"{container} holds no CSV, Excel, Parquet or JSON Lines file.")
    if len(wanted) > MAX_FILES:
        raise RegularsError(f"{container} holds more than the limit of {MAX_FILES:,} files.")
    return wanted


def _from_bytes(name: str, data: bytes, options: ImportOptions, depth: int = 0) -> Iterator[Table]:
    """The first bytes say what a file is; its name often lies."""
    if depth > _MAX_NESTING:
        raise RegularsError(f"{name} is packed more than {_MAX_NESTING} times over. Unpack it first.")
    if not data or data.isspace():
        raise RegularsError(f"{name} is empty.")
    unpack = next((unpack for magic, unpack in _COMPRESSED.items() if data.startswith(magic)), None)
    try:
        if unpack:
            yield from _from_bytes(name, _unpacked(name, unpack(io.BytesIO(data))), options, depth + 1)
        elif data.startswith(b"PK\x03\x04"):
            yield from _from_zip(name, data, options, depth)
        elif data.startswith(_OLD_EXCEL):
            yield from _from_workbook(name, data, options.sheet)
        elif data.startswith(b"PAR1"):
            yield _typed_table(name, pl.read_parquet(data))
        else:
            yield read_text(name, data, options.encoding)
    except (
        *(OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError),
        pl.exceptions.ComputeError,
    ) as error:
        raise RegularsError(f"{name} is damaged or cut short ({error}). Export it again.") from None


def _unpacked(name: str, stream: io.BufferedIOBase) -> bytes:
    unpacked = io.BytesIO()
    while block := stream.read(2**24):
        unpacked.write(block)
        check_size(name, unpacked.tell())
    return unpacked.getvalue()


def _from_zip(name: str, data: bytes, options: ImportOptions, depth: int) -> Iterator[Table]:
    archive = zipfile.ZipFile(io.BytesIO(data))
    # zipfile never reads past a member's declared size, so the sum can be trusted.
    check_size(name, sum(member.file_size for member in archive.infolist()))
    if {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
        yield from _from_workbook(name, data, options.sheet)
        return
    for member in _table_files(name, {member.filename: member for member in archive.infolist()}):
        if member.flag_bits & 1:
            raise RegularsError(f"{name} needs a password. Unpack it first.")
        yield from _from_bytes(f"{name}/{member.filename}", archive.read(member), options, depth + 1)


def _from_workbook(name: str, data: bytes, only_sheet: str | None) -> Iterator[Table]:
    import fastexcel

    try:
        workbook = fastexcel.read_excel(data)
        sheets = workbook.sheet_names
        if only_sheet and only_sheet not in sheets:
            raise RegularsError(f"{name} has no sheet {only_sheet!r}. It has: {', '.join(sheets)}.")
        for title in [only_sheet] if only_sheet else sheets:
            sheet = workbook.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            if sheet.height and (only_sheet or sheet.visible == "visible"):
                check_columns(name, sheet.width)
                label = f"{name}, sheet {title!r}" if len(sheets) > 1 else name
                cells = numbered(sheet.to_polars().cast(TEXT))
                yield Table(label, cells, has_header=False, numbers_are_typed=True)
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise RegularsError(
            f"{name} cannot be opened as a workbook ({reason}). If it has a password, save it without one."
        ) from None


def _from_frame(name: str, frame: Any) -> Table:
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    elif type(frame).__module__.partition(".")[0] == "pandas":
        # Column by column through Python values where needed: that takes mixed types and needs no pyarrow.
        if any(frame.index.names):
            frame = frame.reset_index(drop=set(frame.index.names) <= set(frame.columns))
        frame = {str(title): _from_pandas(column) for title, column in frame.items()}
    try:
        return _typed_table(name, pl.DataFrame(frame))
    except (TypeError, ValueError) as error:
        raise RegularsError(f"Give a path or a data frame, not {type(frame).__name__} ({error}).") from None


def _from_pandas(column: Any) -> pl.Series:
    if column.dtype.kind in "iufbM" and hasattr(column.dtype, "char"):
        return pl.Series(column.to_numpy())
    codes, distinct = column.factorize()
    texts = pl.Series([*map(str, distinct), None], dtype=pl.String)
    return texts.cast(TEXT).gather(codes)  # the code of a missing value is -1


def _typed_table(name: str, frame: pl.DataFrame) -> Table:
    check_columns(name, frame.width)
    return Table(name, numbered(frame))
