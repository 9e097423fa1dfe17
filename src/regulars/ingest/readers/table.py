"""A table of unparsed cells, and its columns as distinct values, so that each value is parsed only once."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import polars as pl

from regulars.errors import QuestionError, RegularsError
from regulars.ingest.readers.limits import MAX_FIELD_CHARACTERS
from regulars.messages import Message
from regulars.schema import TEXT

ROW = "\x00row"  # no header can have this name
POSITION = "\x00position"  # counts lines from 0, of which a preset may make several from one row
SPACES = " \t\r\n\u00a0\u202f\u3000\ufeff\u200b\x00"
_TRIMMED = pl.col("v").str.strip_chars(SPACES).replace("", None)
_IS_LONG = (pl.col("v").str.len_bytes() > MAX_FIELD_CHARACTERS).alias("is_long")
_CODES = (pl.col("v").to_physical() + 1).fill_null(0)
_BEGINS_A_RUN = pl.col("v").ne_missing(pl.col("v").shift())


class Chunk(Protocol):
    """Consecutive rows of a large file, which can be read alone and keep the file's row numbers."""

    @property
    def height(self) -> int: ...
    def read(self) -> "Table": ...


@dataclass(frozen=True)
class Table:
    name: str
    cells: pl.DataFrame  # with the column ROW: row numbers as a spreadsheet shows them
    has_header: bool = True  # otherwise the header is still somewhere among the rows
    numbers_are_typed: bool = False  # 1.234 came from a number cell, so its point is a decimal point
    encoding: str | None = None
    digest: str | None = None
    past_the_header: tuple[str, ...] = ()  # the columns to the right of the last that has a title
    is_partial: bool = False  # more rows follow in the file
    chunks: tuple[Chunk, ...] = ()  # all of a large file, of which `cells` are only the first rows

    @property
    def header(self) -> list[str]:
        return [name for name in self.cells.columns if name != ROW]

    def with_cells(self, cells: pl.DataFrame) -> "Table":
        return replace(self, cells=cells)

    def with_columns(self, *columns: pl.Expr | pl.Series, **named: pl.Expr) -> "Table":
        return self.with_cells(self.cells.with_columns(*columns, **named))

    def filter(self, keep: pl.Expr) -> "Table":
        return self.with_cells(self.cells.filter(keep))

    def column(self, name: str) -> "Column":
        return Column(self, name)

    def column_by_runs(self, name: str) -> "Column":
        """For times and order numbers. `values` may repeat, since finding the distinct ones costs too much."""
        return Column(self, name, by_runs=self.cells[name].dtype == pl.String)

    def is_text(self, name: str) -> bool:
        return self.cells[name].dtype in (pl.String, pl.Categorical)

    def text(self, name: str) -> pl.Expr:
        """The column's cells, trimmed, with null for a blank."""
        return pl.col(name).cast(pl.String).str.strip_chars(SPACES).replace("", None)

    def filled(self, name: str) -> pl.Expr:
        return pl.col(name) != "" if self.is_text(name) else pl.col(name).is_not_null()


def numbered(cells: pl.DataFrame, first: int = 1) -> pl.DataFrame:
    return cells.with_row_index(ROW, first)


def distinct_names(titles: Iterable[str]) -> list[str]:
    """A name for each column that Polars takes literally, and that no other column has."""
    names: dict[str, None] = {}
    for position, title in enumerate(titles, 1):
        title = title.strip(SPACES) or f"column {position}"
        # To Polars, * is every column and ^...$ is a pattern; with a space after them they are names.
        name = f"{title} " if title == "*" or (title[0], title[-1]) == ("^", "$") else title
        while name in names:
            name = f"{name} {position}"
        names[name] = None
    return list(names)


@dataclass(frozen=True)
class ColumnLocation:
    """Names a column in errors about its `Column.examples`."""

    table: str
    column: str

    @staticmethod
    def first(examples: pl.DataFrame) -> tuple[int, str]:
        row, text = examples.sort("row").select("row", pl.col("text").fill_null("")).row(0)
        return row, text if len(text) <= 60 else f"{text[:57]}..."

    def refuse(self, examples: pl.DataFrame, problem: str) -> None:
        """Raises an error about the first of the examples, if there is any."""
        if examples.height:
            row, text = self.first(examples)
            error = QuestionError if Message(problem).options else RegularsError
            raise error(f"{self.table}, row {row}, column {self.column!r}: {text!r} ", problem, ".")


class Column:
    """`values` are the distinct texts, trimmed, with null for a blank. `expand` gives each row its result."""

    def __init__(self, table: Table, name: str, *, by_runs: bool = False, refuses_long: bool = True) -> None:
        self.table = table
        self.name = name
        self._cells = cells = table.cells[name] if by_runs else self._as_text(table.cells[name])
        rows, self._index = _runs(cells) if by_runs else _distinct(cells)
        self._written = cells.gather(rows).cast(pl.String)
        self.values, is_long = self._written.to_frame("v").select(_TRIMMED, _IS_LONG)
        if refuses_long and is_long.any():
            self.refuse(
                self.values.str.len_chars() > MAX_FIELD_CHARACTERS,
                f"is longer than the limit of {MAX_FIELD_CHARACTERS:,} characters",
            )

    def derive(self, expression: pl.Expr) -> pl.Series:
        """An expression of `pl.col("v")`, for each distinct value."""
        return self.values.to_frame().select(expression).to_series()

    def expand(self, per_value: pl.Series) -> pl.Series:
        if per_value.dtype != pl.String:
            return per_value.gather(self._index)
        if per_value.equals(self._written):
            return self._cells
        return per_value.cast(self._cells.dtype).gather(self._index)

    def expand_valid(
        self, readings: Mapping[str, pl.Series], invalid: Mapping[str, pl.Series]
    ) -> dict[str, pl.Series]:
        """`expand` for each reading without an `invalid` value. If they all agree, or none is valid, for just one."""
        first, *others = [name for name in readings if not invalid[name].any()] or list(readings)[:1]
        differing = [name for name in others if not readings[name].equals(readings[first])]
        return {name: self.expand(readings[name]) for name in (first, *differing)}

    def examples(self, traits: pl.DataFrame) -> pl.DataFrame:
        """Each distinct row of the values' `traits`, with the first `row` and `text` that has those traits."""
        index = self._index.to_numpy()
        first = np.zeros(len(self.values), np.uint32)
        first[index[::-1]] = np.arange(len(index), dtype=np.uint32)[::-1]
        found = traits.with_columns(row=self.table.cells[ROW].gather(first), text=self.values)
        return found.sort("row").unique(traits.columns, keep="first", maintain_order=True)

    def refuse(self, flagged: pl.Series, problem: str) -> None:
        if flagged.any():
            examples = self.examples(flagged.to_frame("flagged")).filter("flagged")
            ColumnLocation(self.table.name, self.name).refuse(examples, problem)

    def _as_text(self, cells: pl.Series) -> pl.Series:
        if cells.dtype == TEXT:
            return cells
        if cells.dtype == pl.List(pl.String):
            cells = cells.list.join(";")
        if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Duration, pl.Binary):
            raise RegularsError(
                f"{self.table.name}, column {self.name!r}: it holds {cells.dtype}, not plain values."
            )
        if cells.dtype.is_float():
            cells = cells.fill_nan(None)
            if ((cells == cells.round()) & (cells.abs() < 2**53)).all():
                cells = cells.cast(pl.Int64)
        rows, index = _runs(cells)  # an order's lines repeat its fields
        return cells.gather(rows).cast(pl.String).cast(TEXT).gather(index)


def _distinct(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """A row for each distinct value, and for every row the position of its value among them."""
    codes = cells.to_frame("v").select(_CODES).to_series().to_numpy().astype(np.intp)
    a_row_with = np.full(int(codes.max(initial=0)) + 1, -1, np.int32)
    a_row_with[codes] = np.arange(len(codes), dtype=np.int32)
    # In order of position, so that nothing depends on the codes that Polars happened to give.
    rows = np.sort(a_row_with[a_row_with >= 0])
    position = np.zeros(len(a_row_with), np.uint32)
    position[codes[rows]] = np.arange(len(rows), dtype=np.uint32)
    return pl.Series(rows), pl.Series(position.take(codes))


def _runs(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    begins = cells.to_frame("v").select(_BEGINS_A_RUN).to_series()
    begins = begins.scatter(0, True) if len(begins) else begins
    return begins.arg_true(), begins.cum_sum() - 1
