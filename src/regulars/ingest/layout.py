"""Finds the table in a sheet: below a title, and above totals, notes or another table."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.fields import KNOWN_HEADERS, spellings
from regulars.ingest.presets import find_preset
from regulars.ingest.table import ROW, SPACES, Table
from regulars.ingest.words import fold

HEADER_WITHIN_ROWS = 100
_TOTAL = (
    r"(?i)^\W*((grand|sub) ?)?(totals?|totale|totaux|sum|summe|gesamt(summe|betrag)?|somme|suma|合计|总计|小计)"
    r"(\W.{0,30})?$"
)


@dataclass(frozen=True)
class Trimmed:
    body: Table
    reasons: pl.DataFrame  # ROW and `reason` of the rows taken out
    below: Table | None  # what begins with another table's header


def with_header(table: Table, mapped: Iterable[str] = (), *, known_only: bool = False) -> Table | None:
    """The table under its header, without empty rows. None if there is no header, or no known one."""
    cells = table.cells.filter(pl.any_horizontal(False, *(_filled(table, name) for name in table.header)))
    if table.has_header:
        return table.with_cells(cells)
    rows = cells.head(HEADER_WITHIN_ROWS).drop(ROW).rows()
    named = {fold(name) for name in mapped}
    scores = [_known_names(row, named) for row in rows]
    if not rows or (known_only and max(scores) < 2):
        return None
    if max(scores) < 2:
        scores = [sum(bool(cell) for cell in row) for row in rows]
    at = next(at for at, score in enumerate(scores) if score >= (2 if known_only else max(scores)))
    titles = [(cell or "").strip(SPACES) for cell in rows[at]]
    body = cells.slice(at + 1)
    if not (table.numbers_are_typed or known_only):
        _refuse_overlong_rows(table.with_cells(body), titles)
    seen: Counter[str] = Counter()
    names = {}
    for position, (name, title) in enumerate(zip(table.header, titles, strict=True), 1):
        title = title or f"column {position}"
        seen[title] += 1
        names[name] = title if seen[title] == 1 else f"{title} {seen[title]}"
    return replace(table, cells=body.rename(names), has_header=True)


def _filled(table: Table, name: str) -> pl.Expr:
    column = pl.col(_exactly(name))
    return column != "" if table.cells.schema[name] in (pl.String, pl.Categorical) else column.is_not_null()


def _exactly(name: str) -> str:
    """Polars reads a name between ^ and $ as a pattern, and * as every column."""
    return f"^{pl.escape_regex(name)}$" if name == "*" or name.startswith("^") else name


def _known_names(row: tuple[str | None, ...], named: set[str]) -> int:
    cells = [cell for cell in row if cell and len(cell) < 100]
    if find_preset(cells):
        return len(cells)
    return len({fold(c) for c in cells if fold(c) in named or not KNOWN_HEADERS.isdisjoint(spellings(c))})


def _refuse_overlong_rows(body: Table, titles: list[str]) -> None:
    """A separator inside an unquoted field moves the cells after it into the wrong columns."""
    width = max((position for position, title in enumerate(titles, 1) if title), default=0)
    beyond = [pl.col(name) != "" for name in body.header[width:]]
    overlong = body.cells.filter(pl.any_horizontal(False, *beyond))
    if overlong.height:
        raise RegularsError(
            f"{body.name}, row {overlong[ROW][0]}: it has more cells than the header's {width}. "
            "Put quotation marks around text that holds the separator, or give the last column a name."
        )


def trim(table: Table, *, date: str | None, numbers: list[str], ids: list[str]) -> Trimmed:
    """Take out the rows that are no order lines. The arguments name the columns that show which are."""
    key_columns = list(dict.fromkeys(filter(None, [date, *numbers, *ids])))
    filled = pl.sum_horizontal(_filled(table, name).fill_null(False) for name in key_columns)
    suspect = table.cells.select(filled < min(2, len(key_columns))).to_series()
    witness = date or next(iter(numbers), None)
    if witness and not (
        table.cells.schema[witness].is_temporal() or table.cells.schema[witness].is_numeric()
    ):
        column = table.column(witness)
        plausible = column.derive(pl.col("v").str.contains("[0-9]") & ~pl.col("v").str.contains(_TOTAL))
        suspect |= ~column.expand(plausible.fill_null(False))
    elif witness:
        suspect |= table.cells[witness].is_null()
    if not suspect.any():
        return Trimmed(table, pl.DataFrame(schema={ROW: pl.UInt32, "reason": pl.String}), None)

    plain = [name for name in table.header if not table.cells.schema[name].is_nested()]
    rows = table.cells.filter(suspect).with_columns(
        pl.col(_exactly(name)).cast(pl.String).str.strip_chars(SPACES).replace("", None) for name in plain
    )
    cells = [pl.col(_exactly(name)) for name in plain]
    count = pl.sum_horizontal(cell.is_not_null() for cell in cells)
    has_number = pl.any_horizontal(False, *(pl.col(name).str.contains("[0-9]") for name in numbers))
    has_number = has_number.fill_null(False)
    no_digits = ~pl.any_horizontal(cell.str.contains("[0-9]") for cell in cells).fill_null(False)
    id_count = pl.sum_horizontal(0, *(pl.col(name).is_not_null() for name in ids))
    repeats_header = pl.all_horizontal(pl.col(name) == name for name in key_columns).fill_null(False)
    says_total = pl.any_horizontal(cell.str.contains(_TOTAL) for cell in cells) & (id_count <= 1)
    at_the_end = pl.col(ROW) > (table.cells[ROW].filter(~suspect).max() or 0)

    headings = rows.filter(no_digits & (count > 1) & ~repeats_header).select(
        ROW, at_the_end.alias("\x00"), *cells
    )
    next_table = next(
        (row for row, last, *texts in headings.iter_rows() if last or _known_names(tuple(texts), set()) > 1),
        None,
    )
    if suspect.all():
        next_table = None  # there is no table above it; the values are simply wrong
    reason = (
        pl.when(count == 0).then(pl.lit("empty row"))
        .when(repeats_header).then(pl.lit("repeated header"))
        .when(says_total | (has_number & (id_count == 0) & bool(ids))).then(pl.lit("totals row"))
        .when(~has_number & (count == 1)).then(pl.lit("text outside the table"))
        .when(~has_number & at_the_end & (bool(numbers) and not suspect.all()) & (id_count <= 1))
        .then(pl.lit("text outside the table"))
    )  # fmt: skip
    above = pl.lit(True) if next_table is None else pl.col(ROW) < next_table
    reasons = rows.filter(above).select(ROW, reason=reason).drop_nulls()
    body = table.cells.filter(above & ~pl.col(ROW).is_in(reasons[ROW].implode()))
    below = None if next_table is None else replace(table, cells=table.cells.filter(~above), has_header=False)
    return Trimmed(table.with_cells(body), reasons, below)
