"""The plan: every decision on how one table is read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

import polars as pl
from pydantic import BaseModel

from regulars.errors import QuestionError
from regulars.ingest.mapping.presets.preset import Preset
from regulars.ingest.mapping.shapes.detection import Packing
from regulars.messages import Option
from regulars.reference.attributes import AttributeColumn
from regulars.reference.exchange_rates import UserRates


class Choices(BaseModel, frozen=True):
    """What was settled for a layout, and is remembered for the next file with that layout."""

    map: dict[str, str] = {}
    kind: str | None = None
    source: str | None = None
    date_order: str | None = None
    decimal: str | None = None
    currency: str | None = None
    tax_included: bool | None = None
    types: dict[str, str] = {}  # what the user said of a report's types of rows
    totals: str | None = None
    # What the figures of earlier files showed, for a file that is too small to show it.
    readings: dict[str, str] = {}
    tax_in_prices: bool | None = None
    discount_is_money: bool = False
    answers: dict[str, str] = {}  # to the doubts of `identity.questions`


class Agreement(NamedTuple):
    """Counts of the orders whose money is stated twice."""

    checked: int
    agreeing: int  # to the cent
    failing: int  # the others differ in a usual way
    is_sample: bool


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Each group of fields is decided for the whole file, by a function that returns a new plan.

    Code that applies a plan decides nothing, so a row's result does not depend on the chunk that holds the row.
    """

    # From the header and the first rows, by `mapping.tables`.
    name: str
    header: tuple[str, ...]
    digest: str | None  # the same whenever this table is read from the same file
    encoding: str | None
    numbers_are_typed: bool
    kind: str | None  # None for a table that is left out
    layout: str  # the same for every file with these headers
    choices: Choices
    columns: Mapping[str, tuple[str, ...]]  # the headers of each field
    preset: Preset | None
    is_returns_file: bool  # its order lines are returns, although their numbers may be positive
    attributes: Mapping[str, AttributeColumn] = field(default_factory=dict)  # the further columns to keep
    vague_total: bool = False  # `line_total` has a header such as "Total"
    undecided: tuple[dict[str, str], ...] = ()  # values of `map` to choose from, where columns fit equally
    packing: Packing | None = None  # how a row holds several items
    shared_by_items: tuple[str, ...] = ()  # the figures that such a row states once, for all of its items
    # Some rows go on with the order above, although they have a date, or the file has no order numbers.
    rows_continue: bool = False
    side_columns: Mapping[str, str] = field(default_factory=dict)  # by role; see `mapping.side_columns`
    unread_money: str | None = None  # a header that looks like money, in a table without prices

    # From the statistics of the columns, by `parsers.formats`.
    decimal_marks: Mapping[str, str] = field(default_factory=dict)  # by field
    date_orders: Mapping[str, str] = field(default_factory=dict)
    utc_offsets: Mapping[str, int] = field(default_factory=dict)  # minutes by day, of times kept as written
    currency_codes: Mapping[str, str | None] | None = None  # by what is written; None if the rows write none
    default_currency: str | None = None
    discount_is_rate: bool = False
    rates_in_percent: bool = False
    every_row_is_a_return: bool = False

    # From the other tables of the import, by `normalize.joins`.
    joined_as: Literal["lines", "orders"] | None = None
    fields: frozenset[str] = frozenset()  # that the parsed rows have, after any join

    # From the statistics of products and customers, by `steps.planning`.
    has_products: bool = False  # some line names a product
    product_codes: pl.DataFrame | None = None  # `product_name, product_id`, for lines that have only the name
    charges: pl.DataFrame | None = None  # `product_id, charge`, for what is not merchandise
    zero_is_a_guest: bool = False

    # From counts over whole orders, by `reconciliation`, `normalize.money_decisions` and `normalize.conversion`.
    rows_are_orders: bool = False  # so a row's total, discount and refund are its order's
    tax_in_prices: bool | None = None  # for an order whose own total does not show whether it is
    readings: Mapping[str, str] = field(default_factory=dict)  # by column; see `normalize.readings`
    possible_fields: Mapping[str, set[str]] = field(default_factory=dict)  # that fit the totals, by column
    agreement: Agreement | None = None
    shop_currency: str | None = None
    rates: UserRates = field(default_factory=UserRates)

    @property
    def named_kind(self) -> str | None:
        """The kind as the user would name it."""
        return "returns" if self.is_returns_file else self.kind

    @property
    def is_report(self) -> bool:
        """Whether it lists payments, among which only some rows are the shop's trading."""
        return self.preset is not None and self.preset.row_types is not None

    @property
    def has_legacy_encoding(self) -> bool:
        """Whether the text is outside Unicode, where a file does not say how it is encoded."""
        return self.encoding is not None and not self.encoding.startswith(("ascii", "utf"))

    @property
    def holds_lines(self) -> bool:
        return self.kind == "orders" and self.joined_as != "orders"

    @property
    def all_columns(self) -> Mapping[str, tuple[str, ...]]:
        """The headers of each field, and of each attribute."""
        attributes = {
            name: found.headers for name, found in self.attributes.items() if name not in self.columns
        }
        return {**self.columns, **attributes}

    def header_of(self, name: str) -> str | None:
        return self.columns[name][0] if name in self.columns else None

    def has_any(self, names: set[str]) -> bool:
        return not names.isdisjoint(self.columns)

    def guessed(self, name: str) -> bool:
        """Whether the field was recognised only by its header's wording, and not by a preset or the user."""
        return name in self.columns and self.preset is None and name not in self.choices.map

    def with_choices(self, **changes: object) -> Self:
        return replace(self, choices=self.choices.model_copy(update=changes))

    def without_column(self, name: str) -> Self:
        return replace(self, columns={own: headers for own, headers in self.columns.items() if own != name})

    def with_discount_as_rate(self) -> Self:
        columns = dict(self.columns)
        columns["discount_rate"] = columns.pop("discount")
        return replace(self, columns=columns, discount_is_rate=True)

    def require(self, *names: str, what: str) -> None:
        """Asks for the column of `names[0]`, unless the rows have one of these fields."""
        if self.fields.isdisjoint(names):
            raise QuestionError(
                f"{self.name}: no column was recognised as {what} ({names[0]}). Name it with ",
                Option("map", {names[0]: "COLUMN"}),
                f". The columns are: {listed_columns(self.header)}.",
            )


def listed_columns(header: Iterable[str]) -> str:
    return ", ".join(name[:40] for name in list(header)[:100] if not name.startswith("\x00"))
