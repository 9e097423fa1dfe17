"""What the data cannot tell about an export's orders. The user is asked once for each layout."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from regulars.errors import QuestionError
from regulars.identity.orders.matching import OTHER_CUSTOMER, OTHER_DAY, OTHER_NUMBER
from regulars.messages import Option, some_of

# The values of the import options `repeats` and `missing`.
REPLACE, ADD, KEEP, REMOVE = "replace", "add", "keep", "remove"
OTHER_LINES = "other lines"
UNNUMBERED = "unnumbered"
CANCELLED_EARLIER = "cancelled earlier"
MISSING = "missing"
PAYMENTS, LEGACY_FILE, CUT_EXPORT = "payments", "legacy file", "cut export"
_ABOUT_ONE_FILE = (LEGACY_FILE, CUT_EXPORT)  # so the answer does not hold for the next

_SAME_OR_NEW = "Are they the same orders (replace), or other sales (add)?"
_QUESTIONS = {
    OTHER_DAY: (
        f"have the number and customer of a stored order of another day. {_SAME_OR_NEW}",
        REPLACE,
        ADD,
    ),
    OTHER_CUSTOMER: (
        f"have the number and amount of a stored order of another customer or day. {_SAME_OR_NEW}",
        REPLACE,
        ADD,
    ),
    OTHER_NUMBER: (
        f"have the customer, day and amount of a stored order with another number. {_SAME_OR_NEW}",
        REPLACE,
        ADD,
    ),
    PAYMENTS: (
        "of a payment report resemble exported orders, but no number and customer show that they are those. "
        f"{_SAME_OR_NEW}",
        REPLACE,
        ADD,
    ),
    OTHER_LINES: (
        "are stored with other lines. Were they edited (replace), or was the export cut inside them (add)?",
        REPLACE,
        ADD,
    ),
    UNNUMBERED: (
        "have no order number, and resemble stored lines of the same day. "
        "Does the file repeat those (replace), or does the day go on (add)?",
        REPLACE,
        ADD,
    ),
    CANCELLED_EARLIER: (
        "are cancelled here, and sold in an export that ends later. "
        "Was this file taken after that one (replace), or before it (keep)?",
        REPLACE,
        KEEP,
    ),
    CUT_EXPORT: (
        "differ in another export, and the one that ends earlier may be a piece of a later one. "
        "Was this file taken after the other (replace), or before it (keep)?",
        REPLACE,
        KEEP,
    ),
    LEGACY_FILE: (
        "are from a file with the same headers and number of rows, which an earlier version imported. "
        "Is this that file again, to take their place (replace), or another one (add)?",
        REPLACE,
        ADD,
    ),
    MISSING: (
        "are in an earlier export of this period, and not in the later one. Some platforms leave out what was "
        "cancelled or refunded. Do they no longer count (remove), or was the export only filtered (keep)?",
        REMOVE,
        KEEP,
    ),
}


@dataclass(frozen=True)
class Answers:
    repeats: str | None = None  # as given to this import
    missing: str | None = None
    remembered: Mapping[str, str] = field(default_factory=dict)  # by doubt

    def given(self, doubt: str) -> str | None:
        answer = self.missing if doubt == MISSING else self.repeats
        return answer if answer in _QUESTIONS[doubt][1:] else None

    def to(self, doubt: str) -> str | None:
        return self.given(doubt) or (None if doubt in _ABOUT_ONE_FILE else self.remembered.get(doubt))


def question(file: str, doubt: str, numbers: Iterable[str]) -> QuestionError:
    text, *choices = _QUESTIONS[doubt]
    listed = sorted(set(numbers))
    option = Option("missing" if doubt == MISSING else "repeats", *choices)
    return QuestionError(f"{file}: some orders ({some_of(listed)}) {text} Say which with ", option, ".")
