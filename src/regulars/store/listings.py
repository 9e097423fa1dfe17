"""Tables as files for other programs. Users' text stays text in them."""

import io
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

import polars as pl

from regulars.errors import RegularsError
from regulars.store.writing import Guard, replacing

_EXCEL_ROWS = 1_048_575
_FORMULA = r"^([\t\r]|\s*[=+\-@])"
_FORMATS = {".csv": "csv", ".json": "json", ".parquet": "parquet", ".xlsx": "xlsx"}


def write_listing(
    table: pl.DataFrame | Iterable[pl.DataFrame],
    path: Path,
    format: str | None = None,
    guard: Guard = nullcontext,
) -> int:
    """The file's ending decides the format; `format` serves other endings. Gives the number of rows."""
    chosen = _FORMATS.get(path.suffix.lower(), format)
    if chosen is None or chosen not in _FORMATS.values():
        raise RegularsError(f"Give {path} one of the endings {', '.join(_FORMATS)}.")
    with replacing(path, guard) as file:
        return write_rows(table, chosen, file)


def encoded(table: pl.DataFrame, format: str) -> bytes:
    write_rows(table, format, buffer := io.BytesIO())
    return buffer.getvalue()


def write_rows(table: pl.DataFrame | Iterable[pl.DataFrame], format: str, file: BinaryIO) -> int:
    """A table may come in parts, of which only one is in memory at a time."""
    heights = []

    def parts() -> Iterator[pl.DataFrame]:
        for part in [table] if isinstance(table, pl.DataFrame) else table:
            heights.append(part.height)
            if format == "xlsx" and sum(heights) > _EXCEL_ROWS:
                raise RegularsError(
                    f"An Excel sheet holds at most {_EXCEL_ROWS:,} rows. Write a .csv or .parquet file."
                )
            is_flat = format in ("csv", "xlsx")
            yield part.with_columns(pl.col(pl.List(pl.String)).list.join("; ")) if is_flat else part

    writers = {"csv": _write_csv, "json": _write_json, "parquet": _write_parquet, "xlsx": _write_workbook}
    writers[format](parts(), file)
    return sum(heights)


def _write_csv(parts: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    # A spreadsheet runs text that begins like a formula, unless an apostrophe comes first.
    inert = pl.col(pl.String).str.replace(_FORMULA, "'$1")
    for number, part in enumerate(parts):
        headers = pl.Series(part.columns).str.replace(_FORMULA, "'$1")
        part.with_columns(inert).rename(dict(zip(part.columns, headers, strict=True))).write_csv(
            buffer := io.BytesIO(),
            include_header=not number,
            datetime_format="%Y-%m-%d %H:%M:%S",
            float_scientific=False,
        )
        file.write(buffer.getbuffer())


def _write_json(parts: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    lead = b"["
    for part in parts:
        if part.height:
            file.write(lead + part.write_json()[1:-1].encode())
            lead = b","
    file.write(b"]\n" if lead == b"," else b"[]\n")


def _write_parquet(parts: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    from pyarrow.parquet import ParquetWriter

    first = next(parts).to_arrow()
    with ParquetWriter(file, first.schema, compression="zstd") as writer:
        writer.write_table(first)
        for part in parts:
            writer.write_table(part.to_arrow())


def _write_workbook(parts: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.worksheet import Worksheet

    table = pl.concat(parts)
    with Workbook(file, {"in_memory": True, "default_date_format": "yyyy-mm-dd hh:mm"}) as workbook:
        sheet = workbook.add_worksheet()
        # Left alone, XlsxWriter turns text such as "{=1+1}" into a formula, whatever its options say.
        sheet.add_write_handler(str, Worksheet.write_string)
        sheet.write_row(0, 0, table.columns, workbook.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, table.width - 1, 18)
        for number, row in enumerate(table.iter_rows(), 1):
            sheet.write_row(number, 0, row)
