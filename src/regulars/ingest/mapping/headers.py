"""Finds a table's header below any title, and gives every column a name of its own."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.mapping.fields import KNOWN_HEADERS, spellings
from regulars.ingest.mapping.header_words import Fit, fits, meanings
from regulars.ingest.mapping.presets import find_preset
from regulars.ingest.readers.limits import MAX_FIELD_CHARACTERS
from regulars.ingest.readers.table import ROW, SPACES, Table, distinct_names
from regulars.reference.words import fold
from regulars.schema import TEXT

HEADER_WITHIN_ROWS = 100


@dataclass(frozen=True)
class HeaderRow:
    """The header that the first rows of a file showed, for naming the columns of all its chunks."""

    names: list[str]
    titled: int  # the other columns lie past the header
    first_row: int  # of those below it

    @classmethod
    def of(cls, head: Table) -> "HeaderRow":
        return cls(head.header, len(head.header) - len(head.past_the_header), head.cells[ROW][0])

    def put_on(self, chunk: Table) -> Table:
        """The chunk under this header, without empty rows."""
        if not chunk.has_header:
            names = distinct_names([*self.names, *[""] * (len(chunk.header) - len(self.names))])
            columns = [
                (pl.col(str(at)) if str(at) in chunk.cells else pl.lit(None, TEXT)).alias(name)
                for at, name in enumerate(names)
            ]
            cells = chunk.cells.filter(pl.col(ROW) >= self.first_row).select(ROW, *columns)
            chunk = replace(chunk, cells=cells, has_header=True, past_the_header=tuple(names[self.titled :]))
        return with_header(chunk) or chunk


def with_header(table: Table, mapped: Iterable[str] = ()) -> Table | None:
    """The table under its header, without empty rows. None if there is nothing in it."""
    cells = table.cells.filter(pl.any_horizontal(False, *map(table.filled, table.header)))
    if table.has_header:
        return table.with_cells(cells)
    rows = cells.head(HEADER_WITHIN_ROWS).drop(ROW).rows()
    if not rows:
        return None
    named = {fold(name) for name in mapped}
    scores = [known_names(row, named) + _worded_names(row) for row in rows]
    if max(scores) < 2:
        scores = [sum(map(bool, row)) for row in rows]
    return under_header(table.with_cells(cells.slice(scores.index(max(scores)))))


def under_header(table: Table) -> Table:
    """The table with its first row as the header."""
    titles = [(cell or "").strip(SPACES) for cell in table.cells.drop(ROW).row(0)]
    if max(map(len, titles)) > MAX_FIELD_CHARACTERS:
        raise RegularsError(
            f"{table.name}, row {table.cells[ROW][0]}: a header is longer than the limit of "
            f"{MAX_FIELD_CHARACTERS:,} characters."
        )
    names = distinct_names(titles)
    width = max((position for position, title in enumerate(titles, 1) if title), default=0)
    cells = table.cells.slice(1).rename(dict(zip(table.header, names, strict=True)))
    return replace(table, cells=cells, has_header=True, past_the_header=tuple(names[width:]))


def known_names(row: Sequence[str | None], mapped: set[str]) -> int:
    """How many of a row's cells look like headers."""
    cells = [cell for cell in row if cell and len(cell) < 100]
    if find_preset(cells):
        return len(cells)
    return len({fold(c) for c in cells if fold(c) in mapped or not KNOWN_HEADERS.isdisjoint(spellings(c))})


def _worded_names(row: Sequence[str | None]) -> int:
    """How many of a row's other cells name a field in several known words."""
    cells = {cell for cell in row if cell and len(cell) < 100 and KNOWN_HEADERS.isdisjoint(spellings(cell))}
    return sum(len(meanings(c)) > 1 and min(fits(c).values(), default=Fit.WRONG) <= Fit.PLAIN for c in cells)
