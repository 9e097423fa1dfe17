"""The shop's merchandising rules, as they were typed."""

import json
from dataclasses import asdict, dataclass
from datetime import date

from regulars.store.checksums import checked_json, with_checksum
from regulars.store.database.manifest import Manifest

ACTIONS = PIN, BOOST, BURY, HIDE, RESERVE = "pin", "boost", "bury", "hide", "reserve"
PLACEMENTS = HOME, PRODUCT, CART, EMAIL = "home", "product", "cart", "email"


@dataclass(frozen=True)
class Rule:
    """It has a condition or hand-picked `products`. Without placements, countries or days, it holds for all."""

    name: str
    action: str
    where: str = ""
    products: tuple[str, ...] = ()
    goes_with: tuple[str, ...] = ()  # a pin holds only while one of these is in view or in the cart
    places: int | None = None  # the most that a pin takes
    factor: float | None = None  # of a boost
    share: float | None = None  # of all places, to reserve
    placements: tuple[str, ...] = ()
    countries: tuple[str, ...] = ()
    since: str = ""  # this and the next are ISO days, and both count
    until: str = ""
    on: bool = True

    def holds_on(self, day: date) -> bool:
        return self.since <= day.isoformat() <= (self.until or date.max.isoformat())

    def holds_for(self, placement: str | None) -> bool:
        return not self.placements or placement in self.placements


def rule_key(name: str) -> str:
    """Names are kept as typed, and found whatever their case."""
    return name.strip().casefold()


class RuleStore:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._read: tuple[list[tuple[str, str]], tuple[Rule, ...]] = [], ()

    def rules(self) -> tuple[Rule, ...]:
        """Oldest first. It is the same object until a rule changes."""
        with self._manifest.transaction() as database:
            rows = database.execute("SELECT key, definition FROM merchandising ORDER BY number").fetchall()
            if rows != (read := self._read)[0]:
                read = self._read = rows, tuple(_rule(checked_json(text, key)) for key, text in rows)
        return read[1]

    def save(self, rule: Rule, former_name: str | None = None) -> None:
        """A renamed rule keeps its place in the order."""
        change = """
            INSERT INTO merchandising (key, definition) VALUES (?, ?)
            ON CONFLICT (key) DO UPDATE SET definition = excluded.definition"""
        key = rule_key(rule.name)
        with self._manifest.transaction() as database:
            former = rule_key(former_name or rule.name)
            database.execute("UPDATE merchandising SET key = ? WHERE key = ?", (key, former))
            database.execute(change, (key, with_checksum(json.dumps(asdict(rule)), key)))

    def remove(self, name: str) -> None:
        self._manifest.execute("DELETE FROM merchandising WHERE key = ?", rule_key(name))


def _rule(stored: str) -> Rule:
    fields = json.loads(stored)
    return Rule(**fields | {name: tuple(value) for name, value in fields.items() if isinstance(value, list)})
