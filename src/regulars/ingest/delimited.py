"""Reads text files: CSV, its relatives and JSON Lines."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from itertools import groupby, islice, zip_longest

import chardet
import polars as pl
from clevercsv import Detector

from regulars.errors import RegularsError
from regulars.ingest.json_records import read_records
from regulars.ingest.limits import MAX_FIELD_CHARACTERS, check_columns
from regulars.ingest.table import Table, numbered
from regulars.schema import TEXT

USUAL_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "gb18030", "cp932"),
)
SEPARATORS = [",", ";", "\t", "|"]
SAMPLE_BYTES = 16_000
ROWS_AT_ONCE = 50_000
_BLOCKS_SHOWN = 64
_TIME_OF_DAY = re.compile(r"\d:\d\d:\d\d")
# In Chinese and Japanese encodings, a | can be the second byte of a character.
_CELL_END = re.compile(rb'[,;\t"\r\n]|(?<![\x80-\xff])\|')


def read_text(name: str, data: bytes, encoding: str | None) -> Table:
    data, encoding = _as_utf8(name, data, encoding)
    sample = data[:SAMPLE_BYTES].decode(errors="ignore").replace("\x00", "")
    if re.match(r"(?i)\s*<(\?xml|!doctype|html|table)", sample):
        raise RegularsError(
            f"{name} is a web page or XML. Open it in a spreadsheet, and save it as xlsx or CSV."
        )
    if re.match(r'\s*(\[\s*)?\{\s*"', sample) or name.lower().endswith((".jsonl", ".ndjson", ".json")):
        return Table(
            name, read_records(name, _decoded(name, data, "utf-8")), numbers_are_typed=True, encoding=encoding
        )
    whole_lines = sample if len(data) <= SAMPLE_BYTES else sample.rpartition("\n")[0] or sample
    check_columns(name, max(max(map(line.count, SEPARATORS)) for line in sample.splitlines() or [""]) + 1)
    dialect = Detector().detect(whole_lines, delimiters=SEPARATORS)
    separator = (dialect and dialect.delimiter) or ","  # a single column has none
    rows = list(csv.reader(io.StringIO(sample, newline=None), delimiter=separator))
    # A sample may happen to hold no quoted field, so quotes count unless tabs make them needless.
    quoted = separator != "\t" or bool(dialect and dialect.quotechar)
    spaced = f'{separator} "' in sample and f'{separator}"' not in sample
    escape = dialect.escapechar if dialect and dialect.escapechar == "\\" and '\\"' in sample else None
    cells = None if spaced or escape else _strict_grid(data, separator, _grid_schema(rows), quoted, sample)
    if cells is None:
        cells = _forgiving_grid(name, data, separator, quoted, escape)
    return Table(name, numbered(cells), has_header=False, encoding=encoding)


def _as_utf8(name: str, data: bytes, encoding: str | None) -> tuple[bytes, str]:
    if not encoding:
        shown = _telling_bytes(data)
        encoding = chardet.detect(shown, include_encodings=USUAL_ENCODINGS, max_bytes=len(shown))["encoding"]
    if not encoding:
        raise RegularsError(
            f"{name} is not a table. Give a CSV, Excel, Parquet or JSON Lines file, or add --encoding."
        )
    if encoding.lower() not in ("ascii", "utf-8"):  # Polars reads these as they are, without a copy
        data = _decoded(name, data, encoding).encode()
    return data.removeprefix(codecs.BOM_UTF8), encoding.lower()


def _telling_bytes(data: bytes) -> bytes:
    """The distinct cells beyond ASCII. Among ids, dates and English headers, a few words would drown."""
    if b"\x00" in data[:SAMPLE_BYTES]:  # UTF-16, or no text at all
        return data
    cells = (
        cell
        for block in islice(_blocks_beyond_ascii(data), _BLOCKS_SHOWN)
        for line in block.splitlines()
        if not line.isascii()
        for cell in _CELL_END.split(line)
    )
    return b" ".join(dict.fromkeys(cell for cell in cells if not cell.isascii())) or data[:SAMPLE_BYTES]


def _blocks_beyond_ascii(data: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(data):
        boundary = _CELL_END.search(data, start + SAMPLE_BYTES)
        end = boundary.end() if boundary else len(data)
        if not (block := data[start:end]).isascii():
            yield block
        start = end


def _decoded(name: str, data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except (UnicodeError, LookupError) as error:
        raise _undecodable(name, error) from None


def _undecodable(name: str, error: Exception) -> RegularsError:
    return RegularsError(f"{name} cannot be read as text ({error}). Name its encoding with --encoding.")


def _grid_schema(sample: list[list[str]]) -> pl.Schema:
    """Dictionaries save time and memory, except for what changes with each order and then hardly recurs."""
    schema = pl.Schema({"0": TEXT})
    for position, cells in enumerate(zip_longest(*sample)):
        runs, distinct = len(list(groupby(cells))), len(set(cells))
        is_of_the_order = 0.8 * runs < distinct and 3 < runs < 0.8 * len(cells)
        is_time = any(cell and _TIME_OF_DAY.search(cell) for cell in cells)
        schema[str(position)] = pl.String() if is_time or is_of_the_order else TEXT
    return schema


def _strict_grid(
    data: bytes, separator: str, schema: pl.Schema, quoted: bool, sample: str
) -> pl.DataFrame | None:
    """Polars reads well-formed CSV many times faster, and refuses the rest.

    Every column is read, because Polars notices a row that is too long only then.
    """
    try:
        return pl.read_csv(
            data,
            has_header=False,
            separator=separator,
            quote_char='"' if quoted else None,
            eol_char="\r" if "\n" not in sample and "\r" in sample else "\n",
            schema=schema,
            missing_columns="insert",
        )
    except pl.exceptions.PolarsError:
        return None


def _forgiving_grid(name: str, data: bytes, separator: str, quoted: bool, escape: str | None) -> pl.DataFrame:
    """For inch marks in unquoted fields, and rows of uneven length."""
    reader = csv.reader(
        io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        escapechar=escape,
        skipinitialspace=True,
        strict=True,
    )
    parts = [pl.DataFrame(schema={"0": TEXT})]
    rows: list[list[str]] = []
    try:
        while True:
            rows = []
            rows.extend(islice(reader, ROWS_AT_ONCE))
            if not rows:
                return pl.concat(parts, how="diagonal")
            width = max(1, *map(len, rows))
            check_columns(name, width)
            fields = pl.Series(rows, dtype=pl.List(pl.String))
            columns = {
                str(at): fields.list.get(at, null_on_oob=True).replace("", None) for at in range(width)
            }
            parts.append(pl.DataFrame(columns).cast(TEXT))
    except UnicodeError as error:
        raise _undecodable(name, error) from None
    except csv.Error as error:
        row = sum(part.height for part in parts) + len(rows) + 1
        raise RegularsError(
            f"{name}, row {row}: a quotation mark is not closed properly, or a field is longer than the "
            f"limit of {MAX_FIELD_CHARACTERS:,} characters ({error}). Mend the row, or export the file again."
        ) from None
