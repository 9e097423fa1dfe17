"""Prints a listing, or writes it to a file."""

import io
import logging
import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import polars as pl

from regulars.cli.terminal import printable
from regulars.errors import RegularsError
from regulars.store.folder import replace_file

log = logging.getLogger("regulars")

TABLE_ROWS = 60
_EXCEL_ROWS = 1_048_575
_FORMATS = {".csv": "csv", ".json": "json", ".parquet": "parquet", ".xlsx": "xlsx"}


def show(table: pl.DataFrame, format: str | None, output: Path | None, brief: Sequence[str] = ()) -> None:
    """`brief` names the columns that fit a terminal."""
    if output:
        chosen = _FORMATS.get(output.suffix.lower(), format)
        if chosen in (None, "table"):
            raise RegularsError(
                f"Give {output} one of the endings {', '.join(_FORMATS)}, or add --format csv."
            )
        replace_file(output, _encoded(table, str(chosen)))
        log.info("Wrote %s rows to %s.", f"{table.height:,}", output)
    elif format in ("csv", "json"):
        sys.stdout.buffer.write(_encoded(table, format))
        sys.stdout.flush()
    else:
        print_table(table.select(name for name in brief or table.columns if name in table))


def print_table(table: pl.DataFrame, *, to_stderr: bool = False) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    drawn = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name, dtype in table.schema.items():
        drawn.add_column(name, justify="right" if dtype.is_numeric() else "left", overflow="fold")
    for row in table.head(TABLE_ROWS).iter_rows(named=True):
        drawn.add_row(*(Text(_cell(name, value)) for name, value in row.items()))
    console = Console(stderr=to_stderr)
    if not console.is_terminal:
        console.width = 400
    console.print(drawn)
    if table.height > TABLE_ROWS:
        log.info(
            "The first %d of %s rows. For all, add --format csv or --output FILE.",
            TABLE_ROWS,
            f"{table.height:,}",
        )


def _cell(column: str, value: object) -> str:
    if isinstance(value, float):
        if column.endswith(("_share", "_rate")):
            return f"{value:.1%}"
        if column.startswith(("ndcg", "precision", "recall", "f1", "map", "coverage", "score", "silhouette")):
            return f"{value:.3f}"
        return f"{value:,.0f}" if column in ("quantity", "units") and value.is_integer() else f"{value:,.2f}"
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    return "" if value is None else f"{value:,}" if isinstance(value, int) else printable(str(value))


def _encoded(table: pl.DataFrame, format: str) -> bytes:
    buffer = io.BytesIO()
    if format == "csv":
        # A spreadsheet runs text that begins like a formula, unless an apostrophe comes first.
        inert = pl.col(pl.String).str.replace(r"^([\t\r]|\s*[=+\-@])", "'$1")
        table.with_columns(inert).write_csv(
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
