"""What each campaign has sent to its destination, and has yet to send.

A person's latest delivery also says what the destination should hold on them, and what it may hold now.
"""

import json
import logging
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import polars as pl
from filelock import FileLock, Timeout

from regulars.schema import TIME
from regulars.store.database.manifest import IN_LIST, Manifest, as_list
from regulars.store.mentions import Mentions

log = logging.getLogger("regulars")

JOIN, UPDATE, LEAVE = "join", "update", "leave"
PENDING, SENT, FAILED = "pending", "sent", "failed"
LATEST = pl.Schema(
    {
        "number": pl.Int64(),
        "campaign": pl.String(),
        "destination": pl.String(),
        "customer_id": pl.String(),
        "email": pl.String(),
        "run": pl.Int64(),
        "action": pl.String(),
        "properties": pl.String(),  # JSON, with products by their numbers
        "listed_run": pl.Int64(),  # the run for which they may be on the list; null if they surely are not
        "state": pl.String(),
        "is_final": pl.Int64(),  # it failed, and is not tried again
        "is_started": pl.Int64(),
        "amendments": pl.Int64(),  # of a join's properties, since it may have arrived
    }
)
_NEW = list(LATEST)[1:-4]
_HISTORY = pl.Schema(
    {
        "customer_id": pl.String(),
        "run": pl.Int64(),
        **dict.fromkeys(("action", "state", "error"), pl.String()),
        "at": TIME,
    }
)
_THEIRS = f"(customer_id {IN_LIST} OR email {IN_LIST})"
_FAILS = "state = 'failed', error = ?, at = CURRENT_TIMESTAMP"
_IS_PAST = "NOT is_latest AND at < datetime('now', '-30 days')"
_IS_DUE = "state != 'sent' AND NOT is_final"


class Deliveries:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Staging, sending and forgetting take turns. Whoever also needs the write lock takes that first."""
        queue, lock = (
            FileLock(self._manifest.path.with_name(f"{name}.lock"), mode=0o600)
            for name in ("deliveries-queue", "deliveries")
        )
        with queue:  # whoever waits goes next, though a sender asks again at once
            try:
                turn = lock.acquire(timeout=1)
            except Timeout:
                log.info("Waiting for a campaign to be sent.")
                turn = lock.acquire()
        with turn:
            yield

    def latest(self, campaign: str) -> pl.DataFrame:
        return self._latest("campaign = ?", campaign)

    def due(self, campaign: str, destination: str, *, after: int, limit: int) -> pl.DataFrame:
        condition = f"campaign = ? AND destination = ? AND {_IS_DUE} AND number > ? ORDER BY number LIMIT ?"
        return self._latest(condition, campaign, destination, after, limit)

    def numbers_due(self, campaign: str, destination: str) -> list[int]:
        query = f"SELECT number FROM deliveries WHERE is_latest AND campaign = ? AND destination = ? AND {_IS_DUE}"
        return self._manifest.column(query, campaign, destination)

    def latest_joins(self, destination: str, emails: Iterable[str]) -> dict[str, tuple[str, bool]]:
        """The campaign that each may have joined last, and whether that was within a day."""
        query = f"""
            SELECT email, campaign, MAX(at) > datetime('now', '-1 day') FROM deliveries
            WHERE destination = ? AND action = 'join' AND listed_run = run AND email {IN_LIST} GROUP BY email"""
        rows = self._manifest.rows(query, destination, as_list(emails))
        return {email: (campaign, bool(is_recent)) for email, campaign, is_recent in rows}

    def wanted_among(self, keys: Collection[str]) -> pl.DataFrame:
        """The latest deliveries of those with one of these ids or emails who are on a list, or on their way."""
        is_wanted = "action != 'leave' AND (listed_run NOT NULL OR NOT is_final)"
        return self._latest(f"{_THEIRS} AND {is_wanted}", *[as_list(keys)] * 2)

    def lists_due(self) -> list[tuple[str, str]]:
        """Each campaign and destination with something to send, the longest waiting first."""
        query = f"SELECT campaign, destination FROM deliveries WHERE is_latest AND {_IS_DUE}"
        return self._manifest.rows(f"{query} GROUP BY 1, 2 ORDER BY MIN(number)")

    def last_joins(self) -> dict[int, datetime]:
        """When each run's last join was sent, in UTC."""
        query = "SELECT run, MAX(at) FROM deliveries WHERE action = 'join' AND state = 'sent' GROUP BY run"
        return {run: datetime.fromisoformat(at) for run, at in self._manifest.rows(query)}

    def campaigns(self) -> list[str]:
        """Those that have members."""
        return self._manifest.column("SELECT DISTINCT campaign FROM deliveries WHERE is_latest")

    def has_members(self) -> bool:
        return bool(self._manifest.rows("SELECT 1 FROM deliveries WHERE is_latest LIMIT 1"))

    def states_of(self, numbers: Iterable[int]) -> list[str]:
        return self._manifest.column(f"SELECT state FROM deliveries WHERE number {IN_LIST}", as_list(numbers))

    def history(self, campaign: str) -> pl.DataFrame:
        query = f"SELECT {', '.join(_HISTORY)} FROM deliveries WHERE campaign = ? AND NOT ({_IS_PAST})"
        return self._manifest.table(f"{query} ORDER BY number", [campaign], _HISTORY)

    def of_person(self, keys: Collection[str]) -> list[dict[str, Any]]:
        names = ["campaign", "destination", "email", "run", "action", "state", "error", "at", "properties"]
        query = f"SELECT {', '.join(names)} FROM deliveries WHERE {_THEIRS} ORDER BY number"
        rows = self._manifest.rows(query, *[as_list(keys)] * 2)
        products = self.products() if rows else {}
        return [
            dict(zip(names, [*row, with_products(properties, products)], strict=True))
            for *row, properties in rows
        ]

    def reached(self, keys: Collection[str]) -> list[tuple[str, str, str | None, int]]:
        """Each destination, campaign and email under which these people may be held, and if a call is unconfirmed."""
        query = f"""
            SELECT DISTINCT destination, campaign, email, state != 'sent' FROM deliveries
            WHERE {_THEIRS} AND is_started ORDER BY destination"""
        return self._manifest.rows(query, *[as_list(keys)] * 2)

    def replace(self, old: pl.DataFrame, new: pl.DataFrame, reason: str) -> None:
        """The `old` deliveries give way to the `new`. A join that is then never sent fails, for that `reason`."""
        with self._manifest.transaction() as database:
            numbers = as_list(old["number"])
            database.execute(
                f"DELETE FROM deliveries WHERE number {IN_LIST} AND action != 'join'", (numbers,)
            )
            database.execute(
                f"UPDATE deliveries SET {_FAILS} WHERE number {IN_LIST} AND {_IS_DUE}", (reason, numbers)
            )
            database.execute(
                f"UPDATE deliveries SET is_latest = 0, properties = NULL WHERE number {IN_LIST}", (numbers,)
            )
            database.executemany(
                f"INSERT INTO deliveries ({', '.join(_NEW)}) VALUES ({', '.join('?' * len(_NEW))})",
                new.select(_NEW).iter_rows(),
            )

    def prune(self) -> None:
        """Of past deliveries, one stays for each person and list, by which `forget` knows where they went."""
        self._manifest.execute(f"""
            DELETE FROM deliveries WHERE {_IS_PAST} AND number NOT IN (
                SELECT MAX(number) FROM deliveries WHERE is_started AND action = 'join'
                GROUP BY campaign, destination, customer_id, email)""")

    def skip_numbers(self) -> None:
        """For a copy of a shop. A webhook drops a number that it has seen, and the original goes on counting."""
        with self._manifest.transaction() as database:
            query = "SELECT COALESCE(MAX(seq), 0) FROM sqlite_sequence WHERE name = 'deliveries'"
            last = max(database.execute(query).fetchone()[0], time.time_ns() // 1000)
            database.execute("DELETE FROM sqlite_sequence WHERE name = 'deliveries'")
            database.execute("INSERT INTO sqlite_sequence VALUES ('deliveries', ?)", (last,))

    def amend(self, changed: pl.DataFrame) -> None:
        """Gives joins that are not yet sent their newer properties."""
        with self._manifest.transaction() as database:
            statement = """
                UPDATE deliveries SET customer_id = ?, properties = ?, amendments = amendments + (listed_run IS run)
                WHERE number = ?"""
            database.executemany(statement, changed.select("customer_id", "properties", "number").iter_rows())

    def record_start(self, numbers: Iterable[int]) -> None:
        self._update("is_started = 1", numbers)

    def record_removed(self, numbers: Iterable[int]) -> None:
        self._update("listed_run = NULL", numbers)

    def record_adding(self, numbers: Iterable[int]) -> None:
        """Call it before asking the destination to add them, since its answer may be lost."""
        self._update("listed_run = run, is_started = 1, at = CURRENT_TIMESTAMP", numbers)

    def record_sent(self, numbers: Iterable[int]) -> None:
        is_done = "state = 'sent', error = NULL, at = CURRENT_TIMESTAMP, is_latest = action != 'leave'"
        self._update(f"{is_done}, listed_run = CASE action WHEN 'leave' THEN NULL ELSE run END", numbers)

    def record_failed(self, errors: dict[int, str], *, is_final: bool) -> None:
        statement = (
            f"UPDATE deliveries SET {_FAILS}, is_final = ? WHERE number = ? AND is_latest AND {_IS_DUE}"
        )
        if not errors:
            return
        with self._manifest.transaction() as database:
            database.executemany(statement, [(error, is_final, number) for number, error in errors.items()])

    def product_numbers(self, products: list[str]) -> list[int]:
        """A product, as JSON, is stored once for all who are offered it."""
        with self._manifest.transaction() as database:
            statement = "INSERT OR IGNORE INTO offered_products (product) VALUES (?)"
            database.executemany(statement, [(product,) for product in products])
            numbers = dict(database.execute("SELECT product, number FROM offered_products"))
        return [numbers[product] for product in products]

    def products(self) -> dict[int, dict[str, Any]]:
        rows = self._manifest.rows("SELECT number, product FROM offered_products")
        return {number: json.loads(product) for number, product in rows}

    def _latest(self, condition: str, *values: object) -> pl.DataFrame:
        query = f"SELECT {', '.join(LATEST)} FROM deliveries WHERE is_latest AND {condition}"
        return self._manifest.table(query, values, LATEST).sort("number")

    def _update(self, assignments: str, numbers: Iterable[int]) -> None:
        if listed := list(numbers):
            self._manifest.execute(
                f"UPDATE deliveries SET {assignments} WHERE number {IN_LIST}", as_list(listed)
            )


def with_products(properties: str | None, products: dict[int, dict[str, Any]]) -> dict[str, Any]:
    """Stored properties, with each product in place of its number."""
    found: dict[str, Any] = json.loads(properties or "{}")
    return found and found | {"products": [products[number] for number in found["products"]]}


def erase_deliveries(database: sqlite3.Connection, mentions: Mentions) -> None:
    """A service's error on one customer is also stored with the others of its batch."""
    for (error,) in database.execute("SELECT DISTINCT error FROM deliveries WHERE error NOT NULL").fetchall():
        if (blanked := mentions.without(error)) != error:
            database.execute("UPDATE deliveries SET error = ? WHERE error = ?", (blanked, error))
    database.execute(f"DELETE FROM deliveries WHERE {_THEIRS}", [as_list(mentions.keys)] * 2)
