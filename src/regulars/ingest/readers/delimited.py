"""Reads text files: CSV, its relatives and JSON Lines."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice, zip_longest

import chardet
import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.readers.json_records import read_records
from regulars.ingest.readers.limits import MAX_FIELD_CHARACTERS, check_columns
from regulars.ingest.readers.table import Table, numbered
from regulars.messages import Option
from regulars.schema import TEXT

USUAL_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "gb18030", "cp932"),
)
READ_AS_THEY_ARE = ("ascii", "utf-8")  # by Polars, without a copy
SEPARATORS = [",", ";", "\t", "|"]
SAMPLE_BYTES = 16_000
ROWS_AT_ONCE = 50_000
_BLOCKS_SHOWN = 64
_LONG_WORD = re.compile(r"([\w.-]{100})[\w.-]+")
_NOT_UTF8_TEXT = re.compile("[\x00-\x08\x0e-\x1f\ufffd]")
_DATE = re.compile(r"\d[-/.]\d\d?[-/.]\d")
_TIME_OF_DAY = re.compile(r"\d:\d\d:\d\d")
# In Chinese and Japanese encodings, a | can be the second byte of a character.
_CELL_END = re.compile(rb'[,;\t"\r\n]|(?<![\x80-\xff])\|')


@dataclass(frozen=True)
class Dialect:
    """How a file's first rows are written."""

    separator: str
    quoted: bool
    spaced: bool  # a space comes between the separator and a quotation mark
    escape: str | None
    line_end: str
    recurring: list[bool]  # for each column, whether its values recur


def read_text(name: str, data: bytes, encoding: str | None) -> Table:
    encoding = (encoding or find_encoding(name, data, [data])).lower()
    if encoding not in READ_AS_THEY_ARE:
        data = b"".join(as_utf8(name, [data], encoding))
    data = data.removeprefix(codecs.BOM_UTF8)
    if dialect := find_dialect(name, data):
        return Table(name, read_grid(name, data, dialect), has_header=False, encoding=encoding)
    try:
        return Table(name, read_records(name, data.decode()), numbers_are_typed=True, encoding=encoding)
    except UnicodeError as error:
        raise _undecodable(name, error) from None


def find_dialect(name: str, data: bytes) -> Dialect | None:
    """None for JSON."""
    sample = data[:SAMPLE_BYTES].decode(errors="ignore").replace("\x00", "")
    if re.match(r"(?i)\s*<(\?xml|!doctype|html|table)", sample):
        raise RegularsError(
            f"{name} is a web page or XML. Open it in a spreadsheet, and save it as xlsx or CSV."
        )
    if re.match(r'\s*(\[\s*)?\{\s*"', sample) or name.lower().endswith((".jsonl", ".ndjson", ".json")):
        return None
    whole_lines = sample if len(data) <= SAMPLE_BYTES else sample.rpartition("\n")[0] or sample
    check_columns(name, max(max(map(line.count, SEPARATORS)) for line in sample.splitlines() or [""]) + 1)
    _refuse_spaces_as_separator(name, [line.strip() for line in whole_lines.splitlines() if line.strip()])
    separator, has_quotes, has_escapes = _find_marks(whole_lines)
    rows = list(csv.reader(io.StringIO(sample, newline=None), delimiter=separator))
    # A sample may happen to hold no quoted field, so quotes count unless tabs make them needless.
    quoted = separator != "\t" or has_quotes
    spaced = f'{separator} "' in sample and f'{separator}"' not in sample
    escape = "\\" if has_escapes and '\\"' in sample else None
    line_end = "\r" if "\n" not in sample and "\r" in sample else "\n"
    return Dialect(separator, quoted, spaced, escape, line_end, _recurring(rows))


def _find_marks(lines: str) -> tuple[str, bool, bool]:
    """The separator, and whether the text has quoted fields and backslash escapes."""
    rows = io.StringIO(lines, newline=None).readlines()
    in_header = [mark for mark in SEPARATORS if rows and mark in rows[0]]
    # The usual case. CleverCSV takes longer to load than a small file takes to import.
    if len(in_header) == 1 and len(rows) > 1 and '\\"' not in lines and not ("\t" in lines and '"' in lines):
        widths = set(map(len, csv.reader(rows, delimiter=in_header[0])))
        if len(widths) == 1 and widths.pop() > 2:
            return in_header[0], '"' in lines, False
    from clevercsv import Detector

    # Its test for a web address takes minutes over one very long word.
    dialect = Detector().detect(_LONG_WORD.sub(r"\1", lines), delimiters=SEPARATORS)
    if not dialect:
        return ",", False, False
    return (
        dialect.delimiter or ",",
        bool(dialect.quotechar),
        dialect.escapechar == "\\",
    )  # one column has none


def _refuse_spaces_as_separator(name: str, lines: list[str]) -> None:
    """Names hold spaces too, so such columns cannot be told apart safely."""
    with_separators = [line for line in lines if max(map(line.count, SEPARATORS)) > 1]
    bare = [line for line in lines if not any(separator in line for separator in SEPARATORS)]
    is_aligned = 2 * sum(len(re.findall("  +", line)) > 1 for line in lines) > len(lines)
    is_spaced = 2 * sum(bool(line.count(" ") > 2 and _DATE.search(line)) for line in bare) >= len(lines)
    if (
        (is_aligned or is_spaced)
        and 2 * len(with_separators) < len(lines)
        and any(" " in line for line in bare)
    ):
        raise RegularsError(
            f"{name}: its columns seem to be separated by spaces. The separator must be a comma, a semicolon, "
            "a tab or |. Export it as CSV, or open it in a spreadsheet as text of fixed width and save it as xlsx."
        )


def read_grid(name: str, data: bytes, dialect: Dialect, first_row: int = 1) -> pl.DataFrame:
    cells = None if dialect.spaced or dialect.escape else _strict_grid(data, dialect)
    return numbered(_lenient_grid(name, data, dialect, first_row) if cells is None else cells, first_row)


def csv_rows(lines: Iterable[str], dialect: Dialect) -> Iterator[list[str]]:
    return csv.reader(
        lines,
        delimiter=dialect.separator,
        quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
        escapechar=dialect.escape,
        skipinitialspace=True,
        strict=True,
    )


def find_encoding(name: str, head: bytes, blocks: Iterable[bytes]) -> str:
    """`blocks` hold all that is not ASCII in the file, and are read only as far as needed."""
    shown = _non_ascii_sample(head, blocks)
    # Chardet would say the same, after loading its models of languages.
    if not shown.isascii() and not _NOT_UTF8_TEXT.search(shown.decode(errors="replace")):
        return "utf-8-sig" if shown.startswith(codecs.BOM_UTF8) else "utf-8"
    encoding = chardet.detect(shown, include_encodings=USUAL_ENCODINGS, max_bytes=len(shown) + 1)["encoding"]
    if not encoding:
        raise RegularsError(
            f"{name} is not a table. Give a CSV, Excel, Parquet or JSON Lines file, or name its encoding with ",
            Option("encoding"),
            ".",
        )
    return encoding


def as_utf8(name: str, blocks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    try:
        "".encode(encoding)  # refuses codecs such as hex, which do not give text
        yield from (text.encode(errors="replace") for text in codecs.iterdecode(blocks, encoding))
    except (ValueError, LookupError) as error:
        raise _undecodable(name, error) from None


def _non_ascii_sample(data: bytes, blocks: Iterable[bytes]) -> bytes:
    """The distinct cells beyond ASCII. Among ids, dates and English headers, a few words would drown."""
    if b"\x00" in data[:SAMPLE_BYTES]:  # UTF-16, or no text at all
        return data
    non_ascii = (found for block in blocks if not block.isascii() for found in _non_ascii_blocks(block))
    cells = (
        cell
        for block in islice(non_ascii, _BLOCKS_SHOWN)
        for line in block.splitlines()
        if not line.isascii()
        for cell in _CELL_END.split(line)
    )
    return b" ".join(dict.fromkeys(cell for cell in cells if not cell.isascii())) or data[:SAMPLE_BYTES]


def _non_ascii_blocks(data: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(data):
        boundary = _CELL_END.search(data, start + SAMPLE_BYTES)
        end = boundary.end() if boundary else len(data)
        if not (block := data[start:end]).isascii():
            yield block
        start = end


def _undecodable(name: str, error: Exception) -> RegularsError:
    return RegularsError(
        f"{name} cannot be read as text ({error}). Name its encoding with ", Option("encoding"), "."
    )


def _recurring(sample: list[list[str]]) -> list[bool]:
    """Which columns to read as categorical. That saves time and memory, except for order numbers and times."""
    recurring = []
    for cells in zip_longest(*sample):
        runs, distinct = len(list(groupby(cells))), len(set(cells))
        is_of_the_order = 0.8 * runs < distinct and 3 < runs < 0.8 * len(cells)
        is_time = any(cell and _TIME_OF_DAY.search(cell) for cell in cells)
        recurring.append(not is_time and not is_of_the_order)
    return recurring or [True]


def _strict_grid(data: bytes, dialect: Dialect) -> pl.DataFrame | None:
    """Polars reads well-formed CSV many times faster, and refuses the rest.

    Every column is read, because Polars notices a row that is too long only then.
    """
    try:
        return pl.read_csv(
            data,
            has_header=False,
            separator=dialect.separator,
            quote_char='"' if dialect.quoted else None,
            eol_char=dialect.line_end,
            schema={str(at): TEXT if recurs else pl.String() for at, recurs in enumerate(dialect.recurring)},
            missing_columns="insert",
        )
    except pl.exceptions.PolarsError:
        return None


def _lenient_grid(name: str, data: bytes, dialect: Dialect, first_row: int) -> pl.DataFrame:
    """For inch marks in unquoted fields, and rows of uneven length."""
    reader = csv_rows(io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""), dialect)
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
        raise unclosed(name, sum(part.height for part in parts) + len(rows) + first_row, error) from None


def unclosed(name: str, row: int, cause: object) -> RegularsError:
    return RegularsError(
        f"{name}, row {row}: a quotation mark is not closed properly, or a field is longer than the "
        f"limit of {MAX_FIELD_CHARACTERS:,} characters ({cause}). Mend the row, or export the file again."
    )
