"""Reads CSV, its relatives and JSON Lines."""

import codecs
import csv
import io
import json
import re
from itertools import islice

import chardet
import polars as pl
from clevercsv import Detector

from regulars.errors import RegularsError
from regulars.ingest.limits import MAX_FIELD_CHARACTERS, check_columns
from regulars.ingest.table import ROW, Table, numbered
from regulars.schema import TEXT

USUAL_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "gb18030", "cp932"),
)
SEPARATORS = [",", ";", "\t", "|"]
SAMPLE_BYTES = 16_000
ROWS_AT_ONCE = 50_000


def read_text(name: str, data: bytes, encoding: str | None) -> Table:
    data, encoding = _as_utf8(name, data, encoding)
    sample = data[:SAMPLE_BYTES].decode(errors="ignore")
    if "\x00" in sample:
        raise RegularsError(f"{name} is not a table. Give a CSV, Excel, Parquet or JSON Lines file.")
    if re.match(r'\s*(\[\s*)?\{\s*"', sample):
        return Table(name, _json_records(name, data), numbers_are_typed=True, encoding=encoding)
    # Excel's hint, "sep=;", names the separator.
    hint = re.match(r'"?sep=([,;|\t])', sample)
    whole_lines = sample if len(data) <= SAMPLE_BYTES else sample.rpartition("\n")[0] or sample
    check_columns(name, max(max(map(line.count, SEPARATORS)) for line in sample.splitlines() or [""]) + 1)
    dialect = Detector().detect(whole_lines, delimiters=[hint[1]] if hint else SEPARATORS)
    separator = (dialect and dialect.delimiter) or max(SEPARATORS, key=sample.count)
    width = max(map(len, csv.reader(io.StringIO(sample, newline=None), delimiter=separator)), default=1)
    # A sample may happen to hold no quoted field, so quotes count unless tabs make them needless.
    quoted = separator != "\t" or bool(dialect and dialect.quotechar)
    spaced = f'{separator} "' in sample and f'{separator}"' not in sample
    escape = dialect.escapechar if dialect and dialect.escapechar == "\\" and '\\"' in sample else None
    cells = None if spaced or escape else _strict_grid(data, separator, width, quoted, sample)
    if cells is None:
        cells = _forgiving_grid(name, data, separator, quoted, escape)
    return Table(name, numbered(cells), has_header=False, encoding=encoding)


def _as_utf8(name: str, data: bytes, encoding: str | None) -> tuple[bytes, str]:
    if not encoding:
        detected = chardet.detect(data, include_encodings=USUAL_ENCODINGS, max_bytes=len(data))
        encoding = detected["encoding"] or "utf-8"
    try:
        if codecs.lookup(encoding).name not in ("ascii", "utf-8"):
            data = data.decode(encoding).encode()
    except (UnicodeError, LookupError) as error:
        raise _undecodable(name, error) from None
    return data.removeprefix(codecs.BOM_UTF8), encoding.lower()


def _undecodable(name: str, error: Exception) -> RegularsError:
    return RegularsError(f"{name} cannot be read as text ({error}). Name its encoding with --encoding.")


def _strict_grid(data: bytes, separator: str, width: int, quoted: bool, sample: str) -> pl.DataFrame | None:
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
            schema={str(position): TEXT for position in range(max(width, 1))},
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


def _json_records(name: str, data: bytes) -> pl.DataFrame:
    """Numbers stay text as they were written, so ids keep their digits and a column may mix both."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
    row = 1
    try:
        text = data.decode()
        if text.lstrip().startswith("["):
            records = list(enumerate(decoder.decode(text), 1))
        else:
            records = []
            for row, line in enumerate(text.split("\n"), 1):
                if line.strip():
                    records.append((row, decoder.decode(line)))
        keys = list(dict.fromkeys(key for _, record in records for key in record.keys()))  # noqa: SIM118
    except (ValueError, AttributeError, RecursionError) as error:
        raise RegularsError(f"{name}, row {row}: not a JSON object ({error}).") from None
    check_columns(name, len(keys))
    columns = {key: [_json_text(record.get(key)) for _, record in records] for key in keys}
    rows = pl.Series(ROW, [row for row, _ in records], pl.UInt32)
    return pl.DataFrame(columns, schema=dict.fromkeys(keys, TEXT)).with_columns(rows)


def _json_text(value: object) -> str | None:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ";".join(value)
    return value if value is None or isinstance(value, str) else json.dumps(value)
