"""Which connections the owner has made, and how each last went."""

import json
import math
import sqlite3
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from regulars.messages import Message
from regulars.store.database.manifest import Entry, Manifest
from regulars.store.mentions import Mentions

PARTIAL = "is partial"  # in a store's cursor, until its first sync has finished


@dataclass(frozen=True)
class Connection:
    """Times are in Unix seconds."""

    kind: str
    account: str
    notes: list[Message]
    started_at: float | None  # of the latest run
    succeeded_at: float | None
    failed_at: float | None
    error: Message | None  # None once a later run has succeeded
    is_refused: bool  # the service refused the credentials
    has_news: bool  # a webhook has come since the last sync


class Connections:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest

    def all(self) -> dict[str, Connection]:
        query = """
            SELECT kind, account, notes, started_at, succeeded_at, failed_at, error, is_refused,
                kind IN (SELECT kind FROM announced_changes)
            FROM connections ORDER BY kind"""
        return {row[0]: _restored(*row) for row in self._manifest.rows(query)}

    def is_history_partial(self, imports: Sequence[Entry]) -> bool:
        """Whether a first sync is unfinished. Once its store is disconnected, a later import takes its place."""
        return any(
            cursor.get(PARTIAL) and (kind in self.all() or kind in cursors_by_kind(imports[-1:]))
            for kind, cursor in cursors_by_kind(imports).items()
        )

    def add(self, kind: str, account: str, notes: Sequence[str]) -> None:
        statement = """
            INSERT INTO connections (kind, account, notes) VALUES (?, ?, ?) ON CONFLICT (kind) DO UPDATE
            SET account = excluded.account, notes = excluded.notes, started_at = NULL, error = NULL, is_refused = 0,
                unsubscribes_read_at = NULL"""
        self._manifest.execute(statement, kind, account, _stored(notes))

    def remove(self, kind: str) -> bool:
        self.clear_announced(kind)
        return bool(self._manifest.execute("DELETE FROM connections WHERE kind = ?", kind))

    def record_start(self, kind: str) -> None:
        self._update(kind, "started_at = ?", time.time())

    def record_success(self, kind: str, notes: Sequence[str]) -> None:
        self._update(
            kind, "succeeded_at = ?, notes = ?, error = NULL, is_refused = 0", time.time(), _stored(notes)
        )

    def record_failure(self, kind: str, error: Message, *, is_refused: bool) -> None:
        values = time.time(), json.dumps(error.to_json()), is_refused
        self._update(kind, "failed_at = ?, error = ?, is_refused = ?", *values)

    def unsubscribes_read_at(self, kind: str) -> float | None:
        query = "SELECT unsubscribes_read_at FROM connections WHERE kind = ?"
        return next(iter(self._manifest.column(query, kind)), None)

    def record_unsubscribes_read(self, kind: str, at: float) -> None:
        self._update(kind, "unsubscribes_read_at = ?", at)

    def announce(self, kind: str, subject: str) -> None:
        """Notes what a webhook says has changed. Saying it again moves it behind a sync that is under way."""
        statement = "INSERT OR REPLACE INTO announced_changes (kind, subject) VALUES (?, ?)"
        self._manifest.execute(statement, kind, subject)

    def announced(self, kind: str) -> tuple[set[str], int]:
        """Also gives the number of the last, for `clear_announced`."""
        rows = dict(self._manifest.rows("SELECT subject, number FROM announced_changes WHERE kind = ?", kind))
        return set(rows), max(rows.values(), default=0)

    def clear_announced(self, kind: str, until: float = math.inf) -> None:
        self._manifest.execute("DELETE FROM announced_changes WHERE kind = ? AND number <= ?", kind, until)

    def _update(self, kind: str, assignments: str, *values: object) -> None:
        self._manifest.execute(f"UPDATE connections SET {assignments} WHERE kind = ?", *values, kind)


def cursors_by_kind(imports: Sequence[Entry]) -> dict[str, dict[str, Any]]:
    """The latest of each kind of store that was synced."""
    cursors = (pair for entry in imports for pair in entry.details.get("cursors", {}).items())
    return {store.split()[0]: cursor for store, cursor in cursors}


def erase_from_connections(database: sqlite3.Connection, mentions: Mentions) -> None:
    """A service's error may quote a customer."""
    for kind, error in database.execute(
        "SELECT kind, error FROM connections WHERE error NOT NULL"
    ).fetchall():
        text = str(Message.from_json(json.loads(error)))
        if (blanked := mentions.without(text)) != text:
            database.execute("UPDATE connections SET error = ? WHERE kind = ?", (json.dumps(blanked), kind))


def _restored(*row: Any) -> Connection:
    kind, account, notes, started, succeeded, failed, error, is_refused, has_news = row
    notes = list(map(Message.from_json, json.loads(notes)))
    error = error and Message.from_json(json.loads(error))
    return Connection(
        kind, account, notes, started, succeeded, failed, error, bool(is_refused), bool(has_news)
    )


def _stored(notes: Sequence[str]) -> str:
    return json.dumps([Message(note).to_json() for note in notes])
