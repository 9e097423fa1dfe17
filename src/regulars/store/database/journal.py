"""What the storefront has posted: orders, events and changes of stock. It is on disk when `add` returns."""

import json
import time
from collections import Counter
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any, NamedTuple

import polars as pl

from regulars.schema import TIME
from regulars.store.checksums import checked_json, with_checksum
from regulars.store.database.answers import record_answer
from regulars.store.database.blocklist import is_blocked, verify_blocklist
from regulars.store.database.manifest import Manifest

ORDER, STOCK = "order", "stock"
# The events that say something about a customer's taste, and what an import would call each.
TRAINING_EVENTS = {"view": "view", "click": "view", "cart": "cart", "favourite": "favourite"}
TRAINING_KINDS = (ORDER, STOCK, *TRAINING_EVENTS)

_COLUMNS = pl.Schema(
    {
        "number": pl.Int64(),
        "kind": pl.String(),
        "customer_id": pl.String(),
        "at": pl.String(),
        "received": pl.Float64(),
        "body": pl.String(),
    }
)


class Posting(NamedTuple):
    kind: str  # an order, stock, or the name of an event
    key: str  # the same key again is the same thing again
    customer_id: str | None
    at: datetime | None  # on the shop's clock; None for when it first came
    body: dict[str, Any]


class Journal:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest

    def add(self, postings: Iterable[Posting], now: datetime) -> dict[str, int]:
        """All or nothing. Counts those `added`, `replaced`, `unchanged` and `dropped` as a forgotten customer's."""
        counts = Counter(added=0, replaced=0, unchanged=0, dropped=0)
        with self._manifest.transaction() as database:
            database.execute("BEGIN IMMEDIATE")
            verify_blocklist(database)
            for kind, key, customer, at, details in postings:
                if is_blocked(database, filter(None, (customer, details.get("email")))):
                    counts["dropped"] += 1
                    continue
                held = database.execute(
                    "SELECT at, body FROM postings WHERE kind = ? AND key = ?", (kind, key)
                ).fetchone()
                if kind == ORDER and customer:
                    held_at = datetime.fromisoformat(held[0]) if held else None
                    record_answer(database, key, customer, details, ordered_at=at, held_at=held_at, now=now)
                moment = held[0] if held and at is None else (at or now).isoformat(timespec="microseconds")
                body = with_checksum(json.dumps(details), kind, customer, moment)
                # Stock is always written, since a catalogue may have said otherwise in between.
                if held and kind != STOCK and (kind != ORDER or held == (moment, body)):
                    counts["unchanged"] += 1
                    continue
                database.execute(
                    "INSERT OR REPLACE INTO postings VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                    (kind, key, customer, moment, time.time(), body),
                )
                counts["replaced" if held else "added"] += 1
        return dict(counts)

    def rows(
        self, kinds: Collection[str], after: int = 0
    ) -> list[tuple[int, str, str | None, str, float, str]]:
        """`number, kind, customer_id, at, received, body`, in the order in which they came."""
        query = f"""
            SELECT {", ".join(_COLUMNS)} FROM postings
            WHERE kind IN ({", ".join("?" * len(kinds))}) AND number > ? ORDER BY +number"""
        with self._manifest.transaction() as database:
            return [
                (number, kind, customer, at, received, checked_json(body, kind, customer, at))
                for number, kind, customer, at, received, body in database.execute(query, (*kinds, after))
            ]

    def table(self, kinds: Collection[str]) -> pl.DataFrame:
        table = pl.DataFrame(self.rows(kinds), schema=_COLUMNS, orient="row")
        return table.with_columns(pl.col("at").str.strptime(TIME, "%Y-%m-%dT%H:%M:%S%.f"))

    def events(self, kinds: Collection[str]) -> pl.DataFrame:
        """`customer_id, product_id, event, occurred_at`."""
        return as_events(self.table(kinds))

    def latest(self, kinds: Collection[str]) -> int:
        with self._manifest.transaction() as database:
            query = "SELECT COALESCE(MAX(number), 0) FROM postings WHERE kind = ?"
            return max(int(database.execute(query, (kind,)).fetchone()[0]) for kind in kinds)

    def of_customers(self, keys: Collection[str]) -> list[dict[str, Any]]:
        query = """
            SELECT kind, customer_id, at, body FROM postings
            WHERE customer_id IN (SELECT value FROM json_each(?))"""
        with self._manifest.transaction() as database:
            return [
                {"kind": kind, "at": at, **json.loads(checked_json(body, kind, customer, at))}
                for kind, customer, at, body in database.execute(query, (json.dumps(list(keys)),))
            ]


def as_events(postings: pl.DataFrame) -> pl.DataFrame:
    product = pl.col("body").str.json_decode(pl.Struct({"product_id": pl.String})).struct.field("product_id")
    return postings.select("customer_id", product, event="kind", occurred_at="at")
