"""Takes out of a table what is not one of its rows: totals, notes, repeated headers and other tables."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.mapping.fields import PRODUCT_FIELDS
from regulars.ingest.mapping.headers import known_names, under_header
from regulars.ingest.mapping.recognition import vague_headers
from regulars.ingest.mapping.unnamed_lines import lines_among
from regulars.ingest.readers.table import ROW, SPACES, Table
from regulars.reference.charges import charge_kind

EMPTY_ROW = "empty row"
_TOTALS_ROW = "totals row"
_ID_FIELDS = (
    "order_id",
    "basket_id",
    "customer_id",
    "email",
    "product_id",
    "product_name",
    "row_type",
    "other_number",
)
_NUMBER_FIELDS = ("quantity", "unit_price", "line_total", "order_total", "price", "gross_amount")

_TOTAL_WORD = (
    r"(?i)^\W*((grand|sub)[ -]?)?(totals?|totale|totaux|sum|summe|zwischensumme|gesamt(summe|betrag|ergebnis)?"
    r"|somme|suma|合计|总计|小计)"
)
_IS_TOTAL = rf"{_TOTAL_WORD}(\W+(général|general|for .*))?\W*$"
# Also fits a product such as "Total Gym", so it is believed only of a row that lacks its date.
_BEGINS_WITH_TOTAL = rf"{_TOTAL_WORD}(\W.{{0,30}})?$"
_LIKE_A_DATE = r"[0-9]{5}|[0-9]\D+[0-9]+\D+[0-9]|[0-9]\W*\pL{3}\D*[0-9]|\pL{3}\D*[0-9]+\D+[0-9]"
_LIKE_A_NUMBER = r"^\D{0,4}[0-9][0-9.,'’\s]*\D{0,6}$"
NO_ROWS = pl.DataFrame(schema={ROW: pl.UInt32, "reason": pl.String})


@dataclass(frozen=True)
class Trimmed:
    body: Table
    left_out: pl.DataFrame  # ROW and `reason`
    below: Table | None = None  # another table, with a header that is known


@dataclass(frozen=True)
class _KeyColumns:
    """The columns that show whether a row belongs to the table."""

    date: list[str]
    numbers: list[str]
    ids: list[str]
    products: list[str]
    money_of_lines: list[str]
    quantity: str | None
    shipping: str | None

    @property
    def all(self) -> list[str]:
        return list(dict.fromkeys([*self.date, *self.numbers, *self.ids]))


def trim(table: Table, headers: Mapping[str, str], unnamed: str | None = "other") -> Trimmed:
    """`headers` gives the column of each field. `unnamed` says what rows with only figures are, if that is known."""
    prices = [headers[name] for name in ("unit_price", "line_total") if name in headers]
    keys = _KeyColumns(
        date=[headers["ordered_at"]] if "ordered_at" in headers else [],
        numbers=[headers[name] for name in _NUMBER_FIELDS if name in headers] or vague_headers(table.header),
        ids=[headers[name] for name in _ID_FIELDS if name in headers],
        products=[headers[name] for name in PRODUCT_FIELDS if name in headers],
        money_of_lines=prices or vague_headers(table.header)[:1],
        quantity=headers.get("quantity"),
        shipping=headers.get("order_shipping"),
    )
    if not keys.ids:
        return Trimmed(table, NO_ROWS)
    suspect = _suspects(table, keys)
    trimmed = (
        _without_foreign_rows(table, keys, suspect, unnamed) if suspect.any() else Trimmed(table, NO_ROWS)
    )
    _refuse_overlong_rows(trimmed.body)
    return trimmed


def _suspects(table: Table, keys: _KeyColumns) -> pl.Series:
    """Flags the rows that may not belong to the table. It is cheap, and leaves few rows to examine."""
    texts = [name for name in table.header if table.is_text(name)]
    with_few_ids = _count(table, keys.ids) <= 1
    thin = table.cells.filter(with_few_ids)
    signs = [_count(table, keys.all) < min(2, len(keys.all))]
    for name in texts if thin.height else ():
        values = thin[name].unique().cast(pl.String)
        if totals := values.filter(values.str.contains(_IS_TOTAL)).to_list():
            signs.append(with_few_ids & pl.col(name).is_in(totals))
    suspect = table.cells.select(pl.any_horizontal(signs).fill_null(False)).to_series()
    probe = (keys.date or keys.ids)[0]
    if probe not in texts:
        return suspect | table.cells[probe].is_null()
    cells = table.cells[probe]
    if keys.date and cells.dtype == pl.String and cells.str.contains(r"^[0-9]{4}-[0-9]{2}-").all():
        return suspect | cells.is_null()
    column, text = table.column_by_runs(probe), pl.col("v")
    odd = text.str.to_lowercase() == probe.lower()
    if keys.date:
        odd = ~text.str.contains(_LIKE_A_DATE) | text.str.contains(_BEGINS_WITH_TOTAL)
    return suspect | column.expand(column.derive(odd.fill_null(True)))


def _count(table: Table, names: list[str]) -> pl.Expr:
    return pl.sum_horizontal(table.filled(name).fill_null(False) for name in names)


def _without_foreign_rows(
    table: Table, keys: _KeyColumns, suspect: pl.Series, unnamed: str | None
) -> Trimmed:
    plain = [name for name in table.header if table.is_text(name) or table.cells[name].dtype.is_numeric()] + [
        name for name in keys.date if table.cells[name].dtype.is_temporal()
    ]
    texts = table.cells.filter(suspect).select(
        ROW, pl.col(plain).cast(pl.String).str.strip_chars(SPACES).replace("", None)
    )
    if not set(keys.all) <= set(plain):
        return Trimmed(table, NO_ROWS)  # the column is refused when it is read
    # Where no row is sound, there is no table for the others to be below: the values are wrong.
    has_an_end = not table.is_partial and not suspect.all()
    rows = _traits(texts, keys).with_columns(
        after_a_gap=(table.cells[ROW].diff() > 1).fill_null(False).filter(suspect),
        at_the_end=(pl.col("row") > table.cells[ROW].filter(~suspect).max()) if has_an_end else False,
    )
    end, header = _end_of_table(texts, rows) if keys.date else (None, None)
    rows = rows.with_columns(reason=_reason(keys, len(table.header)))
    above = pl.col(ROW) < (end or 2**32 - 1)
    lines = _further_lines(table.filter(above), keys, rows, unnamed)
    if lines and keys.quantity:
        is_uncounted = pl.col(ROW).is_in(lines) & table.text(keys.quantity).is_null()
        one = pl.lit("1").cast(table.cells[keys.quantity].dtype)
        units = pl.when(is_uncounted).then(one).otherwise(keys.quantity).alias(keys.quantity)
        table = table.with_columns(units)
    foreign = rows.filter(~pl.col("row").is_in(lines))
    reasons = foreign.select(pl.col("row").alias(ROW), "reason").drop_nulls()
    below = None
    if end is not None:
        rest = table.cells.filter(pl.col(ROW).is_between(end, header or 2**32 - 1))
        other = rest.select(ROW, reason=pl.lit("another table")).join(reasons, on=ROW, how="anti")
        reasons = pl.concat([reasons, other]).filter(pl.col(ROW) <= rest[ROW][-1])
        if header:
            cells = table.cells.filter(pl.col(ROW) >= header).cast(dict.fromkeys(plain, pl.String))
            below = under_header(replace(table, name=f"{table.name}, table below", cells=cells))
        table = table.filter(pl.col(ROW) < end)
    body = table.cells.filter(~pl.col(ROW).is_in(reasons[ROW].implode()))
    return Trimmed(table.with_cells(body), reasons, below)


def _further_lines(table: Table, keys: _KeyColumns, rows: pl.DataFrame, answer: str | None) -> list[int]:
    """The rows that look like totals, but go on with the order above."""
    unsure = rows.filter(pl.col("reason") == _TOTALS_ROW, ~pl.col("is_called_total"), ~pl.col("after_a_gap"))
    if unsure.is_empty() or not (keys.date and keys.products and keys.money_of_lines):
        return []
    # A row that another column calls a charge would count as merchandise.
    labels = [name for name in table.header if table.is_text(name) and name not in keys.all]
    found = table.cells.filter(pl.col(ROW).is_in(unsure["row"].implode())).select(ROW, *labels).iter_rows()
    charges = [row for row, *cells in found if any(cell and charge_kind(cell, None) for cell in cells)]
    unsure = unsure.remove(pl.col("row").is_in(charges))
    others = rows.filter(pl.col("reason").is_not_null()).join(unsure, on="row", how="anti")["row"]
    body = table.filter(~pl.col(ROW).is_in(others.implode()))
    return lines_among(
        body, unsure["row"], keys.money_of_lines, keys.quantity, keys.shipping, answer
    ).to_list()


def _traits(texts: pl.DataFrame, keys: _KeyColumns) -> pl.DataFrame:
    def any_fits(names: list[str], pattern: str) -> pl.Expr:
        fits = (pl.col(name).str.contains(pattern) for name in names)
        return pl.any_horizontal(False, *fits).fill_null(False)

    def filled(names: list[str]) -> pl.Expr:
        return pl.sum_horizontal(pl.col(names).is_not_null())

    every = texts.columns[1:]
    alike = [pl.col(name).str.to_lowercase() == name.lower() for name in keys.all]
    return texts.select(
        row=pl.col(ROW),
        cells=filled(every),
        ids=filled(keys.ids),
        has_every_key=filled(keys.all) == len(keys.all),
        has_number=any_fits(keys.numbers, _LIKE_A_NUMBER),
        has_digit=any_fits(every, "[0-9]"),
        has_bare_id=any_fits(keys.ids, r"^\S*\w\S*$"),
        says_total=any_fits(every, _BEGINS_WITH_TOTAL if keys.date else _IS_TOTAL),
        is_called_total=any_fits(every, _IS_TOTAL)
        | any_fits([name for name in every if name not in keys.products], _BEGINS_WITH_TOTAL),
        repeats_header=pl.all_horizontal(alike).fill_null(False),
    )


def _reason(keys: _KeyColumns, columns: int) -> pl.Expr:
    cells, ids, has_number = pl.col("cells"), pl.col("ids"), pl.col("has_number")
    # In a list, an id with nothing beside it is an entry.
    is_note_in_a_list = (cells == 1) & (columns > 1) & ~pl.col("has_bare_id")
    is_note = (cells == 1) | (ids == 0) if keys.date else is_note_in_a_list
    return (
        pl.when(cells == 0).then(pl.lit(EMPTY_ROW))
        .when("repeats_header").then(pl.lit("repeated header"))
        .when((pl.col("says_total") & (ids <= 1)) | (has_number & (ids == 0))).then(pl.lit(_TOTALS_ROW))
        .when(is_note & ~has_number).then(pl.lit("text outside the table"))
    )  # fmt: skip


def _end_of_table(texts: pl.DataFrame, rows: pl.DataFrame) -> tuple[int | None, int | None]:
    """The first row of whatever follows the table, and the first known header from there on."""
    is_heading = ~pl.col("has_digit") & (pl.col("cells") > 1) & ~pl.col("repeats_header")
    headings = texts.filter(rows.select(is_heading).to_series())
    header = next((row for row, *cells in headings.iter_rows() if known_names(cells, set()) > 1), None)
    # A last line with a mistyped date is still a line, and must be reported as wrong.
    is_line = pl.col("has_number") & (pl.col("ids") > 0) & ~pl.col("says_total")
    begins = (pl.col("after_a_gap") & ~is_line) | (is_heading & ~pl.col("has_every_key"))
    starts = [rows.filter("at_the_end", begins).select(pl.min("row")).item(), header]
    return min(filter(None, starts), default=None), header


def _refuse_overlong_rows(table: Table) -> None:
    """A separator inside an unquoted field moves the cells after it into the wrong columns."""
    spare = [name for name in table.past_the_header if name in table.cells]
    if table.numbers_are_typed or not spare:
        return
    overlong = table.cells.filter(pl.any_horizontal(pl.col(spare).cast(pl.String).str.contains(r"\S")))
    if overlong.height:
        raise RegularsError(
            f"{table.name}, row {overlong[ROW][0]}: it has more cells than the header. "
            "Put quotation marks around text that holds the separator, or give the last column a name."
        )
