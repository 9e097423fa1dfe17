"""What the user can say about an import."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from regulars.errors import RegularsError, require_choice
from regulars.messages import Option
from regulars.reference.row_types import ANSWERS

KINDS = ("orders", "products", "customers", "events", "ratings", "returns")
DEMO_SOURCE = "made-up demo"
DATE_ORDERS = ("dmy", "mdy", "ymd")


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """Everything is optional. `regulars import --help` describes each."""

    kind: str | None = None
    map: Mapping[str, str] = field(default_factory=dict)
    source: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    query: str | None = None
    date_order: str | None = None
    decimal: str | None = None
    currency: str | None = None
    shop_currency: str | None = None
    rates: Mapping[str, float] = field(default_factory=dict)
    tax_included: bool | None = None
    types: Mapping[str, str] = field(default_factory=dict)
    totals: str | None = None
    repeats: str | None = None
    missing: str | None = None

    def __post_init__(self) -> None:
        if self.kind:
            require_choice("kind of file", self.kind, KINDS)
        if self.date_order:
            require_choice("date order", self.date_order, DATE_ORDERS)
        for answer in self.types.values():
            require_choice("meaning of a type", answer, ANSWERS)
        if self.totals:
            require_choice("answer on totals", self.totals, ("follow", "ignore"))
        if self.repeats:
            require_choice("answer on repeats", self.repeats, ("replace", "add", "keep"))
        if self.missing:
            require_choice("answer on missing orders", self.missing, ("remove", "keep"))
        if self.decimal not in (None, ".", ","):
            raise RegularsError(Option("decimal"), " takes the mark before the cents: '.' or ','.")
        for currency, rate in self.rates.items():
            if not 0 < rate < float("inf"):
                raise RegularsError(f"The rate of {currency} must be a number above zero.")
