"""Who was forgotten, as keyed hashes: they recognise an id or email that comes again, and cannot be read."""

import hmac
import secrets
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from regulars.store.checksums import insert_checked, verify_rows
from regulars.store.database.manifest import Manifest

_PHONE_DIGITS = 7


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


def block(database: sqlite3.Connection, texts: Iterable[str], phone_hashes: Iterable[str] = ()) -> None:
    secret = _made_secret(database)
    digests = [*(_digest(secret, text) for text in texts), *map(bytes.fromhex, phone_hashes)]
    insert_checked(database, "forgotten", [(digest,) for digest in digests], "OR IGNORE")


def erased_by_store(key: str) -> str:
    """The blocklist's entry that says that the store erased them, not the owner. A new order then unblocks them."""
    return f"erased by the store\x00\x00{key}"


def id_in_store(store: str, id: int) -> str:
    """A connected store's own id for a customer, which outlasts a change of their email."""
    return f"id in a store\x00\x00{store} {id}"


def unblock(manifest: Manifest, texts: Iterable[str]) -> None:
    with manifest.transaction() as database:
        secret = _secret(database)
        database.executemany("DELETE FROM forgotten WHERE digest = ?", [(_digest(secret, t),) for t in texts])


def hashing_secret(manifest: Manifest) -> bytes:
    with manifest.transaction() as database:
        verify_rows(database, "secrets")
        return _made_secret(database)


def phone_hashes(phones: pl.Series, secret: bytes) -> pl.Series:
    """What the blocklist would hold for each phone, in hex. A filler such as "0" or "n/a" is no phone."""
    texts = phones.cast(pl.String)
    distinct = texts.filter(texts.str.count_matches("[0-9]") >= _PHONE_DIGITS).unique()
    hashes = [_digest(secret, phone).hex() for phone in distinct]
    return texts.replace_strict(
        distinct, pl.Series(hashes, dtype=pl.String), default=None, return_dtype=pl.String
    )


def _made_secret(database: sqlite3.Connection) -> bytes:
    insert_checked(database, "secrets", [("forgotten", secrets.token_bytes(32))], "OR IGNORE")
    return _secret(database)


def _secret(database: sqlite3.Connection) -> bytes:
    return bytes(database.execute("SELECT value FROM secrets WHERE name = 'forgotten'").fetchone()[0])


def _digest(secret: bytes, text: str) -> bytes:
    return hmac.digest(secret, text.encode(), "sha256")
