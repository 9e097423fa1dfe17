"""Numbers as people write them. The decimal mark is decided from all of a column's values."""

from dataclasses import dataclass
from functools import partial

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.parsers.currencies import CURRENCY_MARK
from regulars.ingest.readers.limits import MAX_NUMBER
from regulars.ingest.readers.table import ROW, Column, Place, Table
from regulars.messages import Message, Option

BLANKS = ["na", "n/a", "#n/a", "nan", "null", "none", "\\n", "<na>", "nat", "-", "--", "–", "—"]
MARKS = (".", ",")

_PARTS = (
    rf"^(?P<lead>[-+(]?) ?(?P<before>{CURRENCY_MARK})? ?(?P<sign>[-(]?) ?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?(?:[eE][-+]?[0-9]+)?)"
    rf"\)? ?(?P<after>{CURRENCY_MARK}|%)? ?(?P<trail>[-)]?)$"
)
_PLAIN = r"^-?[0-9]+(?:\.[0-9]{1,2})?$"  # such a point cannot be a thousands mark
_NO_CENTS = r"([0-9])[.,]--?"  # 12,- is twelve, not minus twelve
_UNITS = r"(?i)^x ?| ?(x|pcs?|pieces?|units?|ea|each|stk?|stück|uds?|件|个)\.?$"


@dataclass(frozen=True)
class Numbers:
    values: pl.Series
    currency_marks: pl.Series | None = None  # the sign written with each amount, if any is
    is_percent: bool = False


class NumberColumn:
    def __init__(self, table: Table, name: str, *, counts_units: bool) -> None:
        self._table = table
        self._name = name
        self.marks = set(MARKS)  # the decimal marks under which every value is a number
        self._column: Column | None = None
        cells = table.cells[name]
        if cells.dtype.is_numeric() and cells.dtype != pl.Float32:
            return
        self._column = column = table.column(name)
        self._signs, self._readings = _readings(column, counts_units)
        filled = column.derive(pl.col("v").is_not_null() & ~pl.col("v").str.to_lowercase().is_in(BLANKS))
        self._invalid = {mark: filled & reading.is_null() for mark, reading in self._readings.items()}
        column.refuse(self._invalid["."] & self._invalid[","], "is not a number. Mend it or leave it blank")
        evidence = column.witnesses(pl.DataFrame(self._invalid))
        self.marks = table.whole.settle(f"marks of {name}", evidence, partial(_marks, column.place))

    def read(self, chosen: str | None, likely: str | None) -> Numbers:
        """`chosen` is the user's word; `likely` settles only what the values leave open."""
        column = self._column
        if column is None:
            return Numbers(self._checked(self._table.cells[self._name].cast(pl.Float64).fill_nan(None)))
        if self._table.cells[self._name].dtype == pl.Float32 or (
            self._table.numbers_are_typed and self.marks == {"."}
        ):
            chosen = "."
        if chosen:
            column.refuse(self._invalid[chosen], f"is not a number with the decimal mark {chosen!r}")
        mark = chosen or (next(iter(self.marks)) if len(self.marks) == 1 else likely)
        if mark is None:
            column.refuse(
                self._readings["."] != self._readings[","],
                Message(
                    "could have a decimal mark or a thousands mark. Name the decimal mark with ",
                    Option("decimal", ".", ","),
                ),
            )
        signs = self._signs
        currencies = signs.replace("%", None)
        whole = self._table.whole
        has_currency = whole.any(f"currency in {self._name}", currencies.is_not_null().any())
        return Numbers(
            self._checked(column.expand(self._readings[mark or "."])),
            column.expand(currencies) if has_currency else None,
            whole.any(f"percent in {self._name}", (signs == "%").any()),
        )

    def _checked(self, values: pl.Series) -> pl.Series:
        too_large = (values.abs() >= MAX_NUMBER).arg_true()
        if len(too_large):
            raise RegularsError(
                f"{self._table.name}, row {self._table.cells[ROW][too_large[0]]}, column {self._name!r}: "
                f"{values[too_large[0]]:g} is past the limit of {MAX_NUMBER:,.0f}. Is it a bar code?"
            )
        return values


def _readings(column: Column, counts_units: bool) -> tuple[pl.Series, dict[str, pl.Series]]:
    """The sign of a currency or of percent beside each value, and the value under each decimal mark."""
    text = pl.col("v")
    if column.derive(text.str.contains(_PLAIN)).all():  # the usual case, at a fraction of the cost
        values = column.values.cast(pl.Float64)
        has_point = column.values.str.contains(".", literal=True).fill_null(False)
        return column.values.clear(len(values)), {".": values, ",": values.set(has_point, None)}
    text = text.str.normalize("NFKC").str.replace_many({"−": "-", "–": "-", "’": "'"})
    text = text.str.replace(r'^(?:="(.*)"|\'(.*))$', "$1$2").str.replace(_NO_CENTS, "$1")
    text = text.str.replace(_UNITS, "") if counts_units else text
    parts = column.derive(text.str.extract_groups(_PARTS)).struct.unnest()
    signs = parts["after"].fill_null(parts["before"])  # in "$5 CAD" the code says more
    return signs, {mark: parts.select(_reading(mark)).to_series() for mark in MARKS}


def _marks(place: Place, invalid: pl.DataFrame) -> set[str]:
    marks = {mark for mark in MARKS if not invalid[mark].any()}
    if not marks:
        row, example = place.first(invalid.filter(","))
        place.refuse(
            invalid.filter("."),
            f"has a decimal comma, but {example!r} in row {row} has a decimal point. Write both alike",
        )
    return marks


def _reading(mark: str) -> pl.Expr:
    """Each value under one decimal mark; null where it is then not a number."""
    thousands = "[,' ]" if mark == "." else "[.' ]"
    # Groups of two are India's lakhs and crores.
    whole = (
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:(?:,[0-9]{{2}})*|(?:{thousands}[0-9]{{3}})*){thousands}[0-9]{{3}})"
    )
    digits = pl.col("digits")
    valid = digits.str.contains(rf"^{whole}(?:[{mark}][0-9]*)?(?:[eE][-+]?[0-9]+)?$")
    size = digits.str.replace_all(thousands, "").str.replace(mark, ".", literal=True)
    negative = pl.concat_str("lead", "sign", "trail").str.contains("[-(]")
    return pl.when(valid).then(size.cast(pl.Float64, strict=False) * pl.when(negative).then(-1).otherwise(1))


def read_numbers(
    table: Table, columns: dict[str, str], chosen: str | None, remembered: str | None
) -> tuple[dict[str, Numbers], str | None]:
    """Each field's numbers, and the decimal mark that the table shows. Columns settle each other's doubts."""
    parsed = {
        field: NumberColumn(table, name, counts_units=field in ("quantity", "stock"))
        for field, name in columns.items()
    }
    shown = {mark for column in parsed.values() if len(column.marks) == 1 for mark in column.marks}
    likely = shown.pop() if len(shown) == 1 else remembered
    fallback = "." if table.numbers_are_typed else likely
    return {field: column.read(chosen, fallback) for field, column in parsed.items()}, chosen or likely
