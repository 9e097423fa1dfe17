"""Prints a listing, or writes it to a file. Libraries are imported late, for the sake of `--help`."""

import logging
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from regulars.messages import CommandLine

if TYPE_CHECKING:
    import polars as pl

log = logging.getLogger("regulars")

TABLE_ROWS = 60
_GAP, _LONGEST_WORD = 3, 40
_PERCENTAGES = re.compile(r"(_share|_rate|loyalty|margin|coverage|chance|_next_90d|_change)$")
_MEASURES = re.compile(
    "ndcg|precision|recall|f1|map|score|silhouette|stability|balance|separation|auc|mae|rmse|support|confidence"
)
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(message: object) -> str:
    """Worded for the command line, and without characters that would steer a terminal."""
    return _CONTROL.sub("\ufffd", CommandLine().render(message))


class Output(NamedTuple):
    format: str | None
    path: Path | None

    @property
    def is_for_reading(self) -> bool:
        """A table on the screen, as against all the data for another program."""
        return not self.path and self.format in (None, "table")

    def show(self, table: "pl.DataFrame | Iterable[pl.DataFrame]", brief: Sequence[str] = ()) -> None:
        """`brief` names the columns that fit a terminal."""
        import polars as pl

        from regulars.store.listings import write_listing, write_rows

        if self.path:
            log.info("Wrote %s rows to %s.", f"{write_listing(table, self.path, self.format):,}", self.path)
        elif self.format in ("csv", "json"):
            write_rows(table, self.format, sys.stdout.buffer)
            sys.stdout.flush()
        else:
            table = table if isinstance(table, pl.DataFrame) else pl.concat(table)
            names = [name for name in brief or table.columns if name in table]
            print_table(table.select(name for name in names if name != "problem" or table[name].count()))


def print_table(table: "pl.DataFrame", *, to_stderr: bool = False) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(stderr=to_stderr)
    if not console.is_terminal:
        console.width = 400
    texts = {
        name: [cell(name, value) for value in table[name].head(TABLE_ROWS).to_list()]
        for name in table.columns
    }
    widths = _widths(texts, console.width)
    drawn = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name, width in widths.items():
        header = Text(printable(name if len(name) <= width else name.replace("_", " ")))
        justify: Literal["left", "right"] = "right" if table[name].dtype.is_numeric() else "left"
        drawn.add_column(header, justify=justify, overflow="fold", max_width=width)
    for row in zip(*(texts[name] for name in widths), strict=True):
        drawn.add_row(*map(Text, row))
    console.print(drawn)
    if hidden := table.columns[len(widths) :]:
        log.info("No room for %s. Widen the window, or add --format csv.", ", ".join(hidden))
    if table.height > TABLE_ROWS:
        log.info(
            "The first %d of %s rows. For all, add --format csv or --output FILE.",
            TABLE_ROWS,
            f"{table.height:,}",
        )


def _widths(texts: dict[str, list[str]], room: int) -> dict[str, int]:
    """Of the first columns that fit without breaking a word: an id in two pieces cannot be copied."""
    from rich.cells import cell_len

    widths: dict[str, int] = {}
    room += _GAP
    for name, cells in texts.items():
        words = [*name.split("_"), *(word for text in cells for word in text.split())]
        least = min(max(map(cell_len, words)), _LONGEST_WORD)
        if widths and least + _GAP > room:
            break
        widths[name] = least
        room -= least + _GAP
    # What is left goes to the cells that want more, a share each, and then to the headers.
    for wanted in (texts, {name: [name] for name in texts}):
        wants = {name: max(map(cell_len, wanted[name]), default=0) - widths[name] for name in widths}
        for served, name in enumerate(sorted(wants, key=wants.__getitem__)):
            given = max(0, min(wants[name], room // (len(wants) - served)))
            widths[name] += given
            room -= given
    return widths


def cell(column: str, value: object) -> str:
    if isinstance(value, float):
        if _PERCENTAGES.search(column):
            return f"{value:.1%}"
        if column == "rate":
            return f"{value:.6g}"
        if _MEASURES.match(column):
            return f"{value:.3f}"
        return f"{value:,.0f}" if column in ("quantity", "units") and value.is_integer() else f"{value:,.2f}"
    if isinstance(value, list):
        return printable(", ".join(value))
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    return "" if value is None else f"{value:,}" if isinstance(value, int) else printable(str(value))
