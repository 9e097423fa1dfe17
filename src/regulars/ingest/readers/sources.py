"""Opens whatever the user gave (files, archives, folders, data frames, a database) as tables."""

import bz2
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

import polars as pl

from regulars.errors import RegularsError, did_you_mean
from regulars.ingest.options import ImportOptions
from regulars.ingest.readers.database import is_database, read_query
from regulars.ingest.readers.delimited import read_text
from regulars.ingest.readers.frames import frame_table
from regulars.ingest.readers.limits import MAX_FILES, check_size
from regulars.ingest.readers.table import Table
from regulars.ingest.readers.workbooks import check_extent, read_workbook

TABLE_SUFFIXES = {
    *(".csv", ".tsv", ".txt", ".tab", ".dat", ".jsonl", ".ndjson", ".json", ".parquet"),
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".gz", ".bz2", ".xz", ".zip"),
}
COMPRESSED: dict[bytes, Callable[[IO[bytes]], io.BufferedIOBase]] = {
    b"\x1f\x8b": lambda packed: gzip.GzipFile(fileobj=packed),
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
}
DAMAGE = (
    OSError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    NotImplementedError,
    pl.exceptions.ComputeError,
)
ZIP, PARQUET = b"PK\x03\x04", b"PAR1"
OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_MAX_NESTING = 3


@dataclass(frozen=True)
class Buffered:
    """The content of a stream or a pipe, kept because an import may have to start again."""

    name: str
    data: bytes


def list_inputs(source: Any) -> list[Any]:
    """The files of a path, folder or list of paths. A data frame or a database is one input."""
    if isinstance(source, io.IOBase):
        content = source.read()
        return [Buffered("the stream", content.encode() if isinstance(content, str) else content)]
    if isinstance(source, list) and all(isinstance(item, str | os.PathLike) for item in source):
        return [found for item in source for found in list_inputs(item)]
    if not isinstance(source, str | os.PathLike) or is_database(os.fspath(source)):
        return [source]
    path = Path(source).expanduser()
    if not path.is_dir():
        return [path if path.is_file() else Buffered(path.name, _read_file(path))]
    found = {file.relative_to(path).as_posix(): file for file in path.rglob("*") if file.is_file()}
    return table_files(str(source), found)


def read_tables(source: Any, options: ImportOptions) -> list[Table]:
    """All the rows of one of `list_inputs`. A data frame may come as a pair of a name and the frame."""
    if isinstance(source, Buffered):
        return list(_from_bytes(source.name, source.data, options))
    if not isinstance(source, str | os.PathLike):
        return [frame_table(*source) if isinstance(source, tuple) else frame_table("the data frame", source)]
    if is_database(os.fspath(source)):
        return [read_query(os.fspath(source), options.query)]
    return list(_from_bytes(Path(source).name, _read_file(Path(source)), options))


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return bool({"[Content_Types].xml", "content.xml"} & set(archive.namelist()))


def _read_file(path: Path) -> bytes:
    try:
        check_size(path.name, path.stat().st_size)
        return path.read_bytes()
    except FileNotFoundError:
        nearby = [other.name for other in path.parent.glob("*")]
        raise RegularsError(f"There is no file {path}.{did_you_mean(path.name, nearby)}") from None
    except OSError as error:
        raise RegularsError(f"{path} cannot be read: {error.strerror}.") from None


def table_files(container: str, files: dict[str, Any]) -> list[Any]:
    """Without hidden files, read-me files, and the lock files and forks that Excel and macOS leave."""
    names = sorted(files, key=lambda name: re.sub("[0-9]+", lambda n: n[0].zfill(20), name))  # 2 before 10
    wanted = [
        files[name]
        for name in names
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
    unpack = next((unpack for magic, unpack in COMPRESSED.items() if data.startswith(magic)), None)
    try:
        if unpack:
            yield from _from_bytes(name, _unpacked(name, unpack(io.BytesIO(data))), options, depth + 1)
        elif data.startswith(ZIP):
            yield from _from_zip(name, data, options, depth)
        elif data.startswith(OLD_EXCEL):
            yield from read_workbook(name, data, options.sheet)
        elif data.startswith(PARQUET):
            yield frame_table(name, pl.read_parquet(data))
        else:
            yield read_text(name, data, options.encoding)
    except DAMAGE as error:
        raise damaged(name, error) from None


def damaged(name: str, error: Exception) -> RegularsError:
    return RegularsError(f"{name} is damaged or cut short ({error}). Export it again.")


def _unpacked(name: str, stream: io.BufferedIOBase) -> bytes:
    unpacked = io.BytesIO()
    while block := stream.read(2**20):
        unpacked.write(block)
        check_size(name, unpacked.tell())
    return unpacked.getvalue()


def _from_zip(name: str, data: bytes, options: ImportOptions, depth: int) -> Iterator[Table]:
    archive = zipfile.ZipFile(io.BytesIO(data))
    # zipfile never reads past a member's declared size, so the sum can be trusted.
    check_size(name, sum(member.file_size for member in archive.infolist()))
    if is_workbook(archive):
        check_extent(name, archive)
        yield from read_workbook(name, data, options.sheet)
        return
    for member in table_files(name, {member.filename: member for member in archive.infolist()}):
        if member.flag_bits & 1:
            raise RegularsError(f"{name} needs a password. Unpack it first.")
        yield from _from_bytes(f"{name}/{member.filename}", archive.read(member), options, depth + 1)
