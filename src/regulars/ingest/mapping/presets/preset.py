"""What a preset declares about one platform's export."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from regulars.ingest.readers.table import Table
from regulars.reference.words import fold

# A column that `prepare` may add: why a row is set aside, or null to keep it.
SET_ASIDE = "\x00set aside"
# A column that `adjust` may add: the money of an order's refunded units, where its lines leave those out.
REFUNDED_UNITS = "\x00refunded units"

Headers = str | tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Preset:
    name: str
    # Headers that are all present, whatever their case and punctuation. Of a tuple, one is enough.
    signature: tuple[Headers, ...]
    # Field to header; absent headers are skipped. Of several, a text field takes each row's first that is
    # not blank, and any other field takes the first that the file has.
    columns: Mapping[str, Headers]
    kind: str = "orders"
    # Words of this platform that the general vocabulary in `reference/statuses.py` would get wrong.
    statuses: Mapping[str, int] = field(default_factory=dict)
    # Only for a payment report: likewise, for the vocabulary in `reference/row_types.py`.
    row_types: Mapping[str, str] | None = None
    # `line_total` is before the line's `discount`, not what was paid.
    discount_is_separate: bool = False
    # Whether the prices hold the tax. None leaves it to each order's total.
    tax_included: bool | None = None
    # Used where the values leave it open.
    date_order: str | None = None
    decimal: str | None = None
    # What an amount with no currency, or with a shared sign such as "$", is in.
    currency: str | None = None
    # Reshapes what cannot be declared. It sees the headers as this preset spells them.
    prepare: Callable[[Table], Table] | None = None
    # `prepare` compares rows with each other, so it cannot be given a file in chunks.
    compares_rows: bool = False
    # Reshapes what needs numbers: it sees fields, after any join, with `order_key`.
    adjust: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    # Raises a question on what the export leaves open. It gets the prepared table, and the fields that are settled.
    ask: Callable[[Table, set[str]], None] | None = None
    # For one table of a pair: what to tell the user who brings it alone. Other exports are never joined.
    if_alone: str | None = None
    notes: tuple[str, ...] = ()

    def lacks(self, folded_header: set[str]) -> int:
        """How many parts of the signature are not in the header."""
        return sum(map(folded_header.isdisjoint, self.folded_signature))

    @cached_property
    def folded_signature(self) -> list[set[str]]:
        return [set(map(fold, _each(headers))) for headers in self.signature]

    def headers_of(self, field: str) -> tuple[str, ...]:
        return _each(self.columns[field])

    @property
    def headers(self) -> list[str]:
        return [header for headers in (*self.signature, *self.columns.values()) for header in _each(headers)]


def _each(headers: Headers) -> tuple[str, ...]:
    return (headers,) if isinstance(headers, str) else headers


def cell(table: Table, *headers: str) -> pl.Expr:
    """Each row's first text under these headers; null where they are blank or the file lacks them."""
    present = {fold(name): name for name in reversed(table.header)}
    texts = [table.text(present[name]) for name in map(fold, headers) if name in present]
    return pl.coalesce(*texts, pl.repeat(None, pl.len(), dtype=pl.String))


def code(table: Table, *headers: str) -> pl.Expr:
    """Like `cell`, for a platform's codes and counts, which a spreadsheet may have saved as 1.0 or 1,200."""
    text = (
        cell(table, *headers)
        .str.to_lowercase()
        .str.strip_prefix("'")
        .str.replace(r"^(-?[0-9]+)[.,]0{1,2}$", "$1")
    )
    is_grouped = text.str.contains(r"^-?[0-9]{1,3}(?:[.,\s][0-9]{3})+$")
    return pl.when(is_grouped).then(text.str.replace_all(r"[.,\s]", "")).otherwise(text)


def number(table: Table, *headers: str) -> pl.Expr:
    """Like `cell`, as a number without its currency.

    The file's decimal mark is not decided yet, so a last comma is taken for one unless three digits follow it.
    """
    text = cell(table, *headers)
    digits = text.str.replace_all(r"^\D+|\D+$|['’\s]", "")
    has_grouping_dots = digits.str.contains(r"\.[0-9]{3}[.,]")
    digits = pl.when(has_grouping_dots).then(digits.str.replace_all(r"\.", "")).otherwise(digits)
    size = digits.str.replace(r",([0-9]{1,2}|[0-9]{4,})$", ".$1").str.replace_all(",", "")
    return size.cast(pl.Float64, strict=False) * pl.when(text.str.contains(r"^\D*[-−]")).then(-1).otherwise(1)


def figure(rows: pl.DataFrame, field: str) -> pl.Expr:
    """A field's numbers, which are null if the file lacks it."""
    return pl.col(field) if field in rows else pl.repeat(None, pl.len(), dtype=pl.Float64)
