"""Numbers as people write them. The decimal mark is decided from all of a column's values."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.parsers.currencies import CURRENCY_SIGN
from regulars.ingest.readers.limits import MAX_NUMBER
from regulars.ingest.readers.table import ROW, Column, ColumnLocation, Table
from regulars.messages import Message, Option

BLANKS = ["na", "n/a", "#n/a", "nan", "null", "none", "\\n", "<na>", "nat", "-", "--", "–", "—"]
MARKS = (".", ",")

_PARTS = (
    rf"^(?P<lead>[-+(]?) ?(?P<before>{CURRENCY_SIGN})? ?(?P<sign>[-(]?) ?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?(?:[eE][-+]?[0-9]+)?)"
    rf"\)? ?(?P<after>{CURRENCY_SIGN}|%)? ?(?P<trail>[-)]?)$"
)
_PLAIN = r"^-?[0-9]+(?:\.[0-9]{1,2})?$"  # such a point cannot be a thousands mark
_NO_CENTS = r"([0-9])[.,]--?"  # 12,- is twelve, not minus twelve
_UNITS = r"(?i)^x ?| ?(x|pcs?|pieces?|units?|ea|each|stk?|stück|uds?|件|个)\.?$"
_PLAIN_TRAITS = dict.fromkeys(("invalid .", "invalid ,", "differs", "percent", "float32"), False)
_IS_FILLED = pl.col("v").is_not_null() & ~pl.col("v").str.to_lowercase().is_in(BLANKS)
_IS_EXTREME = {
    mark: values.eq_missing(values.min()) | values.eq_missing(values.max()) | (values.abs() >= MAX_NUMBER)
    for mark, values in zip(MARKS, map(pl.col, MARKS), strict=True)
}
# Of a text `v`, its `sign`, and its value under each mark.
_TRAITS = (
    *(pl.when(_IS_EXTREME[mark]).then(mark) for mark in MARKS),
    *((_IS_FILLED & pl.col(mark).is_null()).alias(f"invalid {mark}") for mark in MARKS),
    (pl.col(".") != pl.col(",")).alias("differs"),
    (pl.col("sign") == "%").alias("percent"),
)


@dataclass(frozen=True)
class ScannedNumbers:
    readings: dict[str, pl.Series]  # by decimal mark, as `Column.expand_valid` gives them
    # With `_PLAIN_TRAITS`, and under each mark the least, the greatest and any too large number.
    examples: pl.DataFrame
    currency_signs: pl.Series | None = None  # written with each amount, if any is


def scan_numbers(table: Table, header: str, *, counts_units: bool) -> ScannedNumbers:
    cells = table.cells[header]
    if cells.dtype.is_numeric() and cells.dtype != pl.Float32:
        values = cells.cast(pl.Float64).fill_nan(None)
        rows = pl.DataFrame({"row": table.cells[ROW], **dict.fromkeys(MARKS, values)})
        examples = rows.filter(_IS_EXTREME["."]).unique(".", keep="first", maintain_order=True)
        return ScannedNumbers({".": values}, examples.with_columns(**_PLAIN_TRAITS, text=pl.lit("")))
    column = table.column(header)
    signs, readings = _readings(column, counts_units)
    found = pl.DataFrame({**readings, "v": column.values, "sign": signs})
    traits = found.select(*_TRAITS, float32=cells.dtype == pl.Float32)
    invalid = {mark: traits[f"invalid {mark}"] for mark in MARKS}
    column.refuse(invalid["."] & invalid[","], "is not a number. Mend it or leave it blank")
    currencies = signs.replace("%", None) if signs.count() else signs
    return ScannedNumbers(
        column.expand_valid(readings, invalid),
        column.examples(traits),
        column.expand(currencies) if currencies.count() else None,
    )


def read_any_numbers(table: Table, header: str) -> dict[str, pl.Series]:
    """The column under a decimal point and, if that differs, a decimal comma. What is no number is blank."""
    if (cells := table.cells[header]).dtype.is_numeric():
        return {".": cells.cast(pl.Float64).fill_nan(None).clip(-MAX_NUMBER, MAX_NUMBER)}
    column = table.column(header)
    signs, readings = _readings(column, counts_units=False)
    point, comma = (
        found.set((found.abs() >= MAX_NUMBER) | (signs == "%"), None) for found in readings.values()
    )
    marks = {".": point} if comma.fill_null(point).equals(point) else {".": point, ",": comma}
    return {mark: column.expand(found) for mark, found in marks.items()}


def decide_decimal_marks(
    columns: Mapping[ColumnLocation, pl.DataFrame], chosen: str | None, remembered: str | None, *, typed: bool
) -> tuple[dict[ColumnLocation, str], str | None]:
    """From each column's examples, its mark; and the mark that the table shows. One column may settle another.

    `chosen` is the user's word, and `remembered` settles only what the values leave open. In a `typed` table,
    numbers came from number cells.
    """
    valid = {location: _valid_marks(location, examples) for location, examples in columns.items()}
    shown = {marks[0] for marks in valid.values() if len(marks) == 1}
    likely = shown.pop() if len(shown) == 1 else remembered
    decided = {}
    for location, examples in columns.items():
        marks = valid[location]
        mark = "." if examples["float32"].any() or (typed and marks == ["."]) else chosen
        if mark:
            location.refuse(
                examples.filter(f"invalid {mark}"), f"is not a number with the decimal mark {mark!r}"
            )
        mark = mark or (marks[0] if len(marks) == 1 else "." if typed else likely)
        if mark is None:
            problem = "could have a decimal mark or a thousands mark. Name the decimal mark with "
            location.refuse(examples.filter("differs"), Message(problem, Option("decimal", ".", ",")))
        decided[location] = mark = mark or "."
        for row, value in examples.filter(pl.col(mark).abs() >= MAX_NUMBER).select("row", mark).iter_rows():
            raise RegularsError(
                f"{location.table}, row {row}, column {location.column!r}: "
                f"{value:g} is past the limit of {MAX_NUMBER:,.0f}. Is it a bar code?"
            )
    return decided, chosen or likely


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


def _valid_marks(location: ColumnLocation, examples: pl.DataFrame) -> list[str]:
    """The decimal marks under which every value is a number."""
    marks = [mark for mark in MARKS if not examples[f"invalid {mark}"].any()]
    if not marks:
        row, example = location.first(examples.filter("invalid ,"))
        location.refuse(
            examples.filter("invalid ."),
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
