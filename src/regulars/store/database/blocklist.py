"""Who was forgotten, as keyed hashes: they recognise an id or email that comes again, and cannot be read."""

import hmac
import secrets
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass

from regulars.store.database.manifest import Manifest


@dataclass(frozen=True)
class Blocklist:
    secret: bytes = b""
    digests: frozenset[bytes] = frozenset()

    def __contains__(self, text: str) -> bool:
        return _digest(self.secret, text) in self.digests


def read_blocklist(manifest: Manifest) -> Blocklist:
    if not manifest.exists():
        return Blocklist()
    with manifest.transaction() as database:
        digests = frozenset(digest for (digest,) in database.execute("SELECT digest FROM forgotten"))
        return Blocklist(_secret(database), digests) if digests else Blocklist()


def is_blocked(database: sqlite3.Connection, texts: Iterable[str]) -> bool:
    """Within a transaction, so that nothing gets past a `forget` that runs at the same time."""
    if not database.execute("SELECT 1 FROM forgotten").fetchone():
        return False
    query, secret = "SELECT 1 FROM forgotten WHERE digest = ?", _secret(database)
    return any(database.execute(query, (_digest(secret, text),)).fetchone() for text in texts)


def block(database: sqlite3.Connection, texts: Iterable[str]) -> None:
    database.execute("INSERT OR IGNORE INTO secrets VALUES ('forgotten', ?)", (secrets.token_bytes(32),))
    secret = _secret(database)
    database.executemany("INSERT OR IGNORE INTO forgotten VALUES (?)", [(_digest(secret, t),) for t in texts])


def _secret(database: sqlite3.Connection) -> bytes:
    return bytes(database.execute("SELECT value FROM secrets WHERE name = 'forgotten'").fetchone()[0])


def _digest(secret: bytes, text: str) -> bytes:
    return hmac.digest(secret, text.encode(), "sha256")
