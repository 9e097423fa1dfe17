"""Who was forgotten, as keyed hashes: they recognise an id or email that comes again, and cannot be read."""

import hmac
import secrets
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass

from regulars.store.checksums import insert_checked, verify_rows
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
        verify_blocklist(database)
        digests = frozenset(digest for (digest,) in database.execute("SELECT digest FROM forgotten"))
        return Blocklist(_secret(database), digests) if digests else Blocklist()


def verify_blocklist(database: sqlite3.Connection) -> None:
    """A changed digest or secret would let a forgotten customer back in."""
    verify_rows(database, "forgotten", "secrets")


def is_blocked(database: sqlite3.Connection, texts: Iterable[str]) -> bool:
    """Within a transaction, so that nothing gets past a `forget` that runs at the same time."""
    if not database.execute("SELECT 1 FROM forgotten").fetchone():
        return False
    query, secret = "SELECT 1 FROM forgotten WHERE digest = ?", _secret(database)
    return any(database.execute(query, (_digest(secret, text),)).fetchone() for text in texts)


def block(database: sqlite3.Connection, texts: Iterable[str]) -> None:
    insert_checked(database, "secrets", [("forgotten", secrets.token_bytes(32))], "OR IGNORE")
    secret = _secret(database)
    insert_checked(database, "forgotten", [(_digest(secret, text),) for text in texts], "OR IGNORE")


def _secret(database: sqlite3.Connection) -> bytes:
    return bytes(database.execute("SELECT value FROM secrets WHERE name = 'forgotten'").fetchone()[0])


def _digest(secret: bytes, text: str) -> bytes:
    return hmac.digest(secret, text.encode(), "sha256")
