"""The first rows of a large file, for a preview."""

from collections.abc import Iterator
from dataclasses import replace

from regulars.ingest.large.cutting import BLOCK_BYTES, as_utf8, ends_of_rows
from regulars.ingest.large.files import File
from regulars.ingest.large.pieces import ParquetPiece
from regulars.ingest.options import ImportOptions
from regulars.ingest.readers.delimited import find_dialect, find_encoding, read_grid
from regulars.ingest.readers.sources import DAMAGE, damaged, open_source
from regulars.ingest.readers.table import Table

_PARQUET_ROWS = 20_000


def first_rows(file: File, options: ImportOptions) -> Iterator[Table]:
    if file.is_parquet:
        head = ParquetPiece(file.path, 0, _PARQUET_ROWS, 0).read(file.name)
        yield replace(head, goes_on=file.lines > _PARQUET_ROWS)
        return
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
        yield from open_source(file.path, options)
    else:
        cells = read_grid(file.name, data[: ends[-1]], dialect)
        yield Table(file.name, cells, has_header=False, encoding=encoding.lower(), goes_on=True)
