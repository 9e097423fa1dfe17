"""The SQLite database that says which imports and which build make up the shop."""

import json
import shutil
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import polars as pl

from regulars.errors import StorageError
from regulars.schema import TIME
from regulars.store.checksums import CHECKED_COLUMNS, checked_json, row_checksum, verify_rows, with_checksum
from regulars.store.database.migrations import FORMAT_VERSION, migrate
from regulars.store.writing import no_room

Kind = Literal["imports", "builds"]

# The shop's own folders, in case the user keeps files beside them.
FOLDER_NAME_GLOB = "[0-9a-f]" * 32
IN_LIST = "IN (SELECT value FROM json_each(?))"
_WAIT_SECONDS = 30
_IMPOSSIBLE = "is damaged (a record has an impossible value)"
_LEAST_ROOM = 2**20
_LOG_BYTES = 2**22  # beyond which the write-ahead log is copied into the database


@dataclass(frozen=True)
class Entry:
    """A published import or build. Its files never change."""

    number: int
    path: Path
    created_at: str
    details: dict[str, Any]


def as_list(values: Iterable[object]) -> str:
    """The parameter of `IN_LIST`. Unlike a `?` for each value, it has no limit on their number."""
    return json.dumps(list(values))


def drop_builds(database: sqlite3.Connection) -> None:
    """With the figures that were cached for them."""
    database.execute("DELETE FROM builds")
    database.execute("DELETE FROM kept")


def relist_import(database: sqlite3.Connection, number: int, folder: str, details: dict[str, Any]) -> None:
    change = "UPDATE imports SET folder = ?, details = ? WHERE number = ?"
    database.execute(change, (folder, with_checksum(json.dumps(details), folder), number))


class Manifest:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.log_path = Path(f"{path.resolve()}-wal")
        self._thread = threading.local()
        self._stays_open = False

    def stay_open(self) -> None:
        """Keep a connection for each thread, as a server should."""
        self._stays_open = True

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """This thread's transactions within the block share a connection. Opening one costs more than most."""
        was_keeping, self._thread.is_keeping = getattr(self._thread, "is_keeping", False), True
        try:
            yield
        finally:
            self._thread.is_keeping = was_keeping
            if idle := vars(self._thread).pop("idle", None):
                self._release(idle)

    def version(self) -> int:
        """A number that changes when another thread or process changes the database. Needs `stay_open`."""
        return int(self.column("PRAGMA data_version")[0])

    def create(self) -> None:
        # SQLite gives its journal files the permissions of the database.
        self.path.touch(mode=0o600)
        with self.transaction() as database:
            database.execute("PRAGMA journal_mode = WAL")
            migrate(database)

    def exists(self) -> bool:
        """Whether there is a database. Import folders without one are an error, since a sweep would delete them."""
        if self._is_created():
            return True
        if not any((self.path.parent / "imports").glob(FOLDER_NAME_GLOB)):
            return False
        if not self._is_created():  # by a first import, a moment ago
            raise self._lost("is missing or empty")
        return True

    def _is_created(self) -> bool:
        return self.path.is_file() and bool(self.column("PRAGMA user_version")[0])

    def check(self) -> None:
        """Reads the whole database, for damage that a query would take for an absence of rows."""
        with self.transaction() as database:
            if database.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
                raise sqlite3.DatabaseError("its pages do not fit together")
            verify_rows(database, *CHECKED_COLUMNS)

    def verify(self, *tables: str, where: str = "1") -> None:
        """Compares rows with their checksums."""
        with self.transaction() as database:
            verify_rows(database, *tables, where=where)

    def entries(self, kind: Kind) -> list[Entry]:
        """Oldest first."""
        if not self.exists():
            return []
        root = (self.path.parent / kind).resolve()  # it may be a link to storage that a cluster shares
        query = f"SELECT number, folder, datetime(created_at), details FROM {kind} ORDER BY number"
        with self.transaction() as database:
            entries = [
                Entry(number, root / str(name), at, json.loads(checked_json(details, name)))
                for number, name, at, details in database.execute(query)
            ]
        if not all(entry.created_at for entry in entries):
            raise self._lost(_IMPOSSIBLE)
        return entries

    def add(self, kind: Kind, folder: str, details: dict[str, Any]) -> None:
        stored = with_checksum(json.dumps(details), folder)
        self.execute(f"INSERT INTO {kind} (folder, details) VALUES (?, ?)", folder, stored)

    def remove(self, kind: Kind, numbers: list[int]) -> None:
        self.execute(f"DELETE FROM {kind} WHERE number {IN_LIST}", as_list(numbers))

    def merge_imports(self, entries: Sequence[Entry], folder: str, details: dict[str, Any]) -> None:
        """Lists one folder in place of these imports, under the last one's number."""
        *earlier, last = (entry.number for entry in entries)
        with self.transaction() as database:
            database.execute(f"DELETE FROM imports WHERE number {IN_LIST}", (as_list(earlier),))
            relist_import(database, last, folder, details)

    @contextmanager
    def editing_imports(self) -> Iterator[dict[str, dict[str, Any]]]:
        """The details of each import, by its folder's name. What the block changes in them is stored."""
        with self.writing() as database:
            rows = database.execute("SELECT number, folder, details FROM imports").fetchall()
            details = {folder: json.loads(checked_json(stored, folder)) for _, folder, stored in rows}
            yield details
            for number, folder, stored in rows:
                if with_checksum(json.dumps(details[folder]), folder) != stored:
                    relist_import(database, number, folder, details[folder])

    def execute(self, statement: str, *values: object) -> int:
        """Run one statement as a transaction of its own. Returns the number of rows that it changed."""
        with self.transaction() as database:
            return database.execute(statement, values).rowcount

    def rows(self, query: str, *values: object) -> list[Any]:
        with self.transaction() as database:
            return database.execute(query, values).fetchall()

    def column(self, query: str, *values: object) -> list[Any]:
        return [value for (value,) in self.rows(query, *values)]

    def table(self, query: str, values: Sequence[object], schema: pl.Schema) -> pl.DataFrame:
        """A query's rows. Times are stored as text."""
        rows = self.rows(query, *values)
        times = [name for name, kind in schema.items() if kind == TIME]
        try:
            table = pl.DataFrame(rows, {**schema, **dict.fromkeys(times, pl.String())}, orient="row")
            return table.with_columns(pl.col(times).str.replace(" ", "T").str.strptime(TIME, "%FT%T%.f"))
        except pl.exceptions.PolarsError:
            raise self._lost(_IMPOSSIBLE) from None

    def unswept(self) -> list[str | None]:
        """For each `forget` whose traces may remain, what is still to be taken out of the settings."""
        return self.column("SELECT mentions FROM unswept") if self.exists() else []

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
            database = vars(self._thread).pop("idle", None) or self._connect()
            try:
                changes = database.total_changes
                with database:
                    yield database
                if database.total_changes > changes:
                    self._checkpoint_long_log(database)
            finally:
                self._release(database)
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:  # the second, from a damaged schema
            raise self._explained(error) from None

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """A transaction whose queries all see the database as of one moment."""
        with self.transaction() as database:
            database.execute("BEGIN")
            yield database

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction that keeps other writers out from its start, so that what it reads still holds."""
        with self.transaction() as database:
            database.execute("BEGIN IMMEDIATE")
            yield database

    @contextmanager
    def unchanging(self, build: Entry) -> Iterator[sqlite3.Connection]:
        """Keeps all other writers out, so that what was worked out from a build can be handed over.

        It refuses a build that `forget` or `undo` has dropped. Other transactions may read meanwhile.
        """
        with Manifest(self.path).writing() as database:
            if not database.execute("SELECT 1 FROM builds WHERE folder = ?", (build.path.name,)).fetchone():
                raise StorageError("The shop changed in the meantime, so nothing was written. Try again.")
            yield database

    def _checkpoint_long_log(self, database: sqlite3.Connection) -> None:
        """Takes the place of SQLite's automatic checkpoint, and keeps other writers out meanwhile.

        Before 3.51.3, a commit that coincides with a checkpoint can be lost: sqlite.org/wal.html#walresetbug.
        The other checkpoints, `TRUNCATE` and that of the last connection to close, keep writers out themselves.
        """
        with suppress(OSError, sqlite3.OperationalError):  # the commit stands, and the next one tries again
            if self.log_path.stat().st_size > _LOG_BYTES:
                with closing(sqlite3.connect(self.path, timeout=0)) as guard:
                    guard.execute("BEGIN IMMEDIATE")
                    database.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def _release(self, database: sqlite3.Connection) -> None:
        """A transaction within another has a connection of its own. The outer one's is kept, for `version`."""
        if inner := vars(self._thread).pop("idle", None):
            inner.close()
        if self._stays_open or getattr(self._thread, "is_keeping", False):
            self._thread.idle = database
        else:
            database.close()

    def _explained(self, error: Exception) -> StorageError:
        code = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_").partition("_")[0]
        if code in ("BUSY", "LOCKED", "PROTOCOL"):
            return StorageError(f"Another program is holding {self.path}. Try again when it has finished.")
        if code not in ("FULL", "IOERR", "CANTOPEN", "READONLY", "PERM"):
            return self._lost(f"is damaged ({ascii(str(error)[:80])[1:-1]})")
        if code == "FULL" or (self.path.exists() and shutil.disk_usage(self.path).free < _LEAST_ROOM):
            return no_room(self.path, error)
        return StorageError(
            f"{self.path} cannot be used: {error}. Check that its disk works and has room, "
            "and that you may write to its folder."
        )

    def _lost(self, problem: str) -> StorageError:
        return StorageError(
            f"{self.path} {problem}. Restore a backup, or import your exports into a new folder."
        )

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self.path, timeout=_WAIT_SECONDS)
        version = database.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            database.close()
            raise StorageError(
                f"{self.path.parent} was written by a newer version of Regulars: its format is {version}, "
                f"and this version reads up to {FORMAT_VERSION}. Upgrade to open it. Nothing was changed."
            )
        database.execute("PRAGMA synchronous = FULL")  # some builds of SQLite do not sync a commit to the log
        database.execute("PRAGMA fullfsync = ON")  # on macOS, a plain sync stops at the drive's cache
        database.execute("PRAGMA wal_autocheckpoint = 0")
        database.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES}")  # so a longer log is one that is due
        database.create_function("row_checksum", -1, row_checksum, deterministic=True)
        if 0 < version < FORMAT_VERSION:
            migrate(database)
        return database
