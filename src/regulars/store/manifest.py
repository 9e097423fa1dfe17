"""The SQLite database that says which imports and which build make up the shop."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from regulars.errors import RegularsError

FORMAT_VERSION = 1

Kind = Literal["imports", "builds"]

_TABLES = "".join(
    f"""CREATE TABLE IF NOT EXISTS {kind} (
        number INTEGER PRIMARY KEY,
        folder TEXT NOT NULL,
        created_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
        details TEXT NOT NULL
    );"""
    for kind in ("imports", "builds")
)
_TABLES += """
    CREATE TABLE IF NOT EXISTS tags (name TEXT PRIMARY KEY, definition TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS audiences (name TEXT PRIMARY KEY, definition TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS exports (
        number INTEGER PRIMARY KEY,
        audience TEXT NOT NULL,
        created_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
        as_of TEXT NOT NULL
    );
    CREATE TABLE IF NOT EXISTS recipients (
        export INTEGER NOT NULL REFERENCES exports,
        customer_id TEXT NOT NULL,
        held_out INTEGER NOT NULL
    );
    CREATE INDEX IF NOT EXISTS recipients_by_customer ON recipients (customer_id);
    CREATE TABLE IF NOT EXISTS secrets (name TEXT PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS forgotten (digest BLOB PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS unswept (mentions TEXT);
"""


@dataclass(frozen=True)
class Entry:
    """A published import or build. Its files never change."""

    number: int
    path: Path
    created_at: str
    details: dict[str, Any]


class Manifest:
    def __init__(self, path: Path) -> None:
        self.path = path

    def create(self) -> None:
        # SQLite gives its journal files the permissions of the database.
        self.path.touch(mode=0o600)
        with self.transaction() as database:
            database.execute("PRAGMA journal_mode = WAL")
            database.executescript(f"BEGIN; {_TABLES} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")

    def exists(self) -> bool:
        if not self.path.is_file():
            return False
        with self.transaction() as database:
            return bool(database.execute("PRAGMA user_version").fetchone()[0])

    def entries(self, kind: Kind) -> list[Entry]:
        """Oldest first."""
        if not self.exists():
            return []
        with self.transaction() as database:
            rows = database.execute(
                f"SELECT number, folder, created_at, details FROM {kind} ORDER BY number"
            ).fetchall()
        root = self.path.parent / kind
        return [Entry(number, root / name, at, json.loads(details)) for number, name, at, details in rows]

    def add(self, kind: Kind, folder: str, details: dict[str, Any]) -> None:
        with self.transaction() as database:
            database.execute(
                f"INSERT INTO {kind} (folder, details) VALUES (?, ?)", (folder, json.dumps(details))
            )

    def remove(self, kind: Kind, numbers: list[int]) -> None:
        with self.transaction() as database:
            database.executemany(f"DELETE FROM {kind} WHERE number = ?", [(number,) for number in numbers])

    def unswept(self) -> list[str | None]:
        """For each `forget` whose traces may remain, what is still to be taken out of the settings."""
        if not self.exists():
            return []
        with self.transaction() as database:
            return [mentions for (mentions,) in database.execute("SELECT mentions FROM unswept")]

    def finish_sweep(self) -> bool:
        """Clear deleted rows out of free pages and the log. A long reader can prevent it."""
        with self.transaction() as database:
            database.execute("UPDATE unswept SET mentions = NULL")
            database.commit()
            database.execute("VACUUM")
            busy = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            if not busy:
                database.execute("DELETE FROM unswept")
            return not busy

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=30)) as database, database:
                if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                    raise RegularsError(
                        f"{self.path.parent} was written by a newer version of Regulars. Upgrade to open it."
                    )
                yield database
        except sqlite3.DatabaseError as error:
            raise RegularsError(f"{self.path} cannot be used: {error}.") from None
