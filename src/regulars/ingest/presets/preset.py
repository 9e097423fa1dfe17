"""What a preset declares about one platform's export."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from regulars.ingest.table import Table

# A column that `prepare` may add: why a row is set aside, or null to keep it.
SET_ASIDE = "\x00set aside"


@dataclass(frozen=True, kw_only=True)
class Preset:
    name: str
    # Headers that are all present, whatever their case and punctuation.
    signature: tuple[str, ...]
    # Field to header; absent headers are skipped. Of several, a text field takes each row's first that is
    # not blank, and any other field takes the first that the file has.
    columns: Mapping[str, str | tuple[str, ...]]
    kind: str = "orders"
    # Words of this platform that the general vocabulary in `statuses.py` would get wrong.
    statuses: Mapping[str, int] = field(default_factory=dict)
    # `line_total` is before the line's `discount`, not what was paid.
    discount_is_separate: bool = False
    # Used where the values leave it open.
    date_order: str | None = None
    decimal: str | None = None
    # What an amount with no currency, or with a shared sign such as "$", is in.
    currency: str | None = None
    # Reshapes what cannot be declared. It sees the headers as this preset spells them.
    prepare: Callable[[Table], Table] | None = None
    notes: tuple[str, ...] = ()

    def headers_of(self, field: str) -> tuple[str, ...]:
        headers = self.columns[field]
        return (headers,) if isinstance(headers, str) else headers

    @property
    def headers(self) -> list[str]:
        return [*self.signature, *(header for field in self.columns for header in self.headers_of(field))]
