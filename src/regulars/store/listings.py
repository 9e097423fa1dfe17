"""Tables as files for other programs. Users' text stays text in them."""

import io
from pathlib import Path

import polars as pl

from regulars.errors import RegularsError
from regulars.store.folder import replace_file

_EXCEL_ROWS = 1_048_575
_FORMULA = r"^([\t\r]|\s*[=+\-@])"
_FORMATS = {".csv": "csv", ".json": "json", ".parquet": "parquet", ".xlsx": "xlsx"}


def write_listing(table: pl.DataFrame, path: Path, format: str | None = None) -> None:
    """The file's ending decides the format; `format` serves other endings."""
    chosen = _FORMATS.get(path.suffix.lower(), format)
    if chosen is None or chosen not in _FORMATS.values():
        raise RegularsError(f"Give {path} one of the endings {', '.join(_FORMATS)}.")
    replace_file(path, encoded(table, chosen))


def encoded(table: pl.DataFrame, format: str) -> bytes:
    buffer = io.BytesIO()
    if format in ("csv", "xlsx"):
        table = table.with_columns(pl.col(pl.List(pl.String)).list.join("; "))
    if format == "csv":
        # A spreadsheet runs text that begins like a formula, unless an apostrophe comes first.
        inert = pl.col(pl.String).str.replace(_FORMULA, "'$1")
        headers = pl.Series(table.columns).str.replace(_FORMULA, "'$1")
        table.with_columns(inert).rename(dict(zip(table.columns, headers, strict=True))).write_csv(
            buffer, datetime_format="%Y-%m-%d %H:%M:%S", float_scientific=False
        )
    elif format == "json":
        table.write_json(buffer)
        buffer.write(b"\n")
    elif format == "parquet":
        table.write_parquet(buffer)
    else:
        _write_workbook(table, buffer)
    return buffer.getvalue()


def _write_workbook(table: pl.DataFrame, buffer: io.BytesIO) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.worksheet import Worksheet

    if table.height > _EXCEL_ROWS:
        raise RegularsError(
            f"An Excel sheet cannot hold {table.height:,} rows. Write a .csv or .parquet file."
        )
    with Workbook(buffer, {"in_memory": True, "default_date_format": "yyyy-mm-dd hh:mm"}) as workbook:
        sheet = workbook.add_worksheet()
        # Left alone, XlsxWriter turns text such as "{=1+1}" into a formula, whatever its options say.
        sheet.add_write_handler(str, Worksheet.write_string)
        sheet.write_row(0, 0, table.columns, workbook.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, table.width - 1, 18)
        for number, row in enumerate(table.iter_rows(), 1):
            sheet.write_row(number, 0, row)
