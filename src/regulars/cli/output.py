"""Prints a listing, or writes it to a file."""

import logging
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

import polars as pl

from regulars.cli.terminal import printable
from regulars.store.listings import write_listing, write_rows

log = logging.getLogger("regulars")

TABLE_ROWS = 60


def show(
    table: pl.DataFrame | Iterable[pl.DataFrame],
    format: str | None,
    output: Path | None,
    brief: Sequence[str] = (),
) -> None:
    """`brief` names the columns that fit a terminal."""
    if output:
        log.info("Wrote %s rows to %s.", f"{write_listing(table, output, format):,}", output)
    elif format in ("csv", "json"):
        write_rows(table, format, sys.stdout.buffer)
        sys.stdout.flush()
    else:
        table = table if isinstance(table, pl.DataFrame) else pl.concat(table)
        print_table(
            table.select(
                name
                for name in brief or table.columns
                if name in table and (name != "problem" or table[name].count())
            )
        )


def print_table(table: pl.DataFrame, *, to_stderr: bool = False) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    drawn = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name, dtype in table.schema.items():
        drawn.add_column(name, justify="right" if dtype.is_numeric() else "left", overflow="fold")
    for row in table.head(TABLE_ROWS).iter_rows(named=True):
        drawn.add_row(*(Text(cell(name, value)) for name, value in row.items()))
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


def cell(column: str, value: object) -> str:
    if isinstance(value, float):
        if column.endswith(("_share", "_rate", "loyalty", "coverage", "_next_90d")):
            return f"{value:.1%}"
        if column.startswith(
            (
                "ndcg",
                "precision",
                "recall",
                "f1",
                "map",
                "score",
                "silhouette",
                "stability",
                "balance",
                "separation",
                "auc",
                "mae",
                "rmse",
                "support",
                "confidence",
            )
        ):
            return f"{value:.3f}"
        return f"{value:,.0f}" if column in ("quantity", "units") and value.is_integer() else f"{value:,.2f}"
    if isinstance(value, list):
        return printable(", ".join(value))
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    return "" if value is None else f"{value:,}" if isinstance(value, int) else printable(str(value))
