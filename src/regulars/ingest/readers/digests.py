"""Recognises a file that is imported again, whatever it is called and however it is read."""

import io
import os
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import polars as pl

from regulars.ingest.readers.database import is_database
from regulars.ingest.readers.sources import Buffered
from regulars.ingest.readers.table import Table

# A larger file is sampled. One that differs only between the samples is a correction of it all the same.
_SAMPLES, _SAMPLE_BYTES = 256, 2**14


def with_digests(tables: list[Table], source: Any) -> list[Table]:
    """`source` is the input that the tables were read from. Of a frame or a query, the cells count."""
    if isinstance(source, Buffered):
        name, content = source.name, _sampled(io.BytesIO(source.data))
    elif isinstance(source, os.PathLike) and not is_database(os.fspath(source)):
        with Path(source).open("rb") as file:
            name, content = Path(source).name, _sampled(file)
    else:
        whole = [table for table in tables if not table.chunks]
        return [
            _with(table, str(table.cells.cast({pl.Categorical: pl.String}).hash_rows().sum()).encode())
            for table in whole
        ] or tables
    return [_with(table, content + table.name.removeprefix(name).encode()) for table in tables]


def _with(table: Table, content: bytes) -> Table:
    return replace(table, digest=sha256(content).hexdigest()[:24])


def _sampled(file: io.BufferedIOBase) -> bytes:
    size = file.seek(0, os.SEEK_END)
    digest = sha256(str(size).encode())
    for start in range(0, size, max(_SAMPLE_BYTES, size // _SAMPLES)):
        file.seek(start)
        digest.update(file.read(_SAMPLE_BYTES))
    return digest.digest()
