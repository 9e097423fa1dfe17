"""Who may call the server: API keys, login links and the dashboard's sessions. Only their hashes are stored.

A public key stands in every page anyway. It is derived from its signing secret, so that it can be shown again.
"""

import hmac
import secrets
import sqlite3
import time
from dataclasses import dataclass
from hashlib import sha256

import polars as pl

from regulars.errors import NotFoundError, RegularsError
from regulars.messages import Action, Hint
from regulars.schema import TIME
from regulars.store.checksums import CHECKED_COLUMNS, insert_checked
from regulars.store.database.manifest import Manifest

SECRET, PUBLIC, LOGIN, SESSION = "secret", "public", "login", "session"
_PREFIXES = {SECRET: "sk_", PUBLIC: "pk_", LOGIN: "", SESSION: ""}
_SIGNING = "hash of the signing secret of "
_DAY = 86_400
LIFETIMES = {LOGIN: _DAY, SESSION: 30 * _DAY}
_UNEXPIRED = "(expires IS NULL OR expires > ?)"


@dataclass(frozen=True)
class Key:
    id: str
    kind: str
    signing_secret: str | None = None
    expires: float | None = None


@dataclass(frozen=True)
class NewKey:
    """A key with its token. Only a public key's can be had again."""

    id: str
    token: str
    signing_secret: str | None  # of a public key: the shop signs its customers' ids with it


class Keys:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest

    def create(self, kind: str, name: str = "", id: str | None = None) -> NewKey:
        signing_secret = secrets.token_hex(32) if kind == PUBLIC else None
        token = _public_token(signing_secret) if signing_secret else _PREFIXES[kind] + secrets.token_hex(24)
        key = NewKey(id or secrets.token_hex(4), token, signing_secret)
        expires = time.time() + LIFETIMES[kind] if kind in LIFETIMES else None
        with self._manifest.transaction() as database:
            database.execute("DELETE FROM keys WHERE expires < ?", (time.time(),))
            insert_checked(
                database, "keys", [(key.id, kind, str(name), digest(token), key.signing_secret, expires)]
            )
        return key

    def find(self, token: str) -> Key | None:
        query = f"SELECT id, kind, signing_secret, expires FROM keys WHERE digest = ? AND {_UNEXPIRED}"
        rows = self._manifest.rows(query, digest(token), time.time())
        return Key(*rows[0]) if rows else None

    def latest_public(self) -> NewKey | None:
        """Those that release 0.2.0 made were not derived, and are passed over."""
        query = "SELECT id, signing_secret FROM keys WHERE kind = ? AND signing_secret NOT NULL ORDER BY rowid DESC"
        keys = (
            NewKey(id, _public_token(secret), secret) for id, secret in self._manifest.rows(query, PUBLIC)
        )
        return next((key for key in keys if self.find(key.token)), None)

    def redeem(self, token: str) -> NewKey | None:
        """A session for a login link, which works once."""
        statement = "DELETE FROM keys WHERE digest = ? AND kind = ? AND expires > ?"
        used = self._manifest.execute(statement, digest(token), LOGIN, time.time())
        return self.create(SESSION) if used else None

    def renew(self, session: Key) -> None:
        """A session ends once it has not been used for its lifetime. This writes at most once a day."""
        expires = time.time() + LIFETIMES[SESSION]
        if expires - (session.expires or expires) > _DAY:
            checksum = f"row_checksum({CHECKED_COLUMNS['keys'].replace('expires', '?1')})"
            change = f"UPDATE keys SET expires = ?1, checksum = {checksum} WHERE id = ?2"
            self._manifest.execute(change, expires, session.id)

    def revoke(self, id: str) -> None:
        if not self._manifest.execute("DELETE FROM keys WHERE id = ?", id):
            hint = Hint(" ", Action("keys"), " lists them.")
            raise NotFoundError(f"There is no key with the id {id!r}.", hint)

    def remove_credentials(self) -> None:
        """For a backup. A key's hash lets nobody in, and stays. So does one by which to know its signing secret."""
        with self._manifest.transaction() as database:
            database.execute("DELETE FROM keys WHERE expires NOT NULL")
            query = "SELECT id, signing_secret FROM keys WHERE signing_secret NOT NULL"
            for id, secret in database.execute(query).fetchall():
                insert_checked(database, "secrets", [(_SIGNING + id, digest(secret))], "OR REPLACE")
                _set_signing_secret(database, id, None)

    def without_signing_secret(self) -> list[str]:
        """The ids of the public keys that came from a backup."""
        return self._manifest.column("SELECT id FROM keys WHERE kind = ? AND signing_secret IS NULL", PUBLIC)

    def enter_signing_secret(self, secret: str) -> str:
        """Gives it back to its key, and returns that key's id."""
        query = "SELECT id FROM keys JOIN secrets ON secrets.name = ? || id WHERE value = ?"
        with self._manifest.transaction() as database:
            if not (found := database.execute(query, (_SIGNING, digest(secret.strip()))).fetchone()):
                raise RegularsError(
                    "That is not the signing secret of a restored key. Copy it from your site."
                )
            _set_signing_secret(database, found[0], secret.strip())
        return str(found[0])

    def spend_quota(self, id: str, events: int, quota: int) -> bool:
        """Counts events against a key's quota for today. False, with nothing counted, if they do not fit."""
        used = "IIF(quota_day = :day, quota_used, 0) + :events"
        change = f"UPDATE keys SET quota_used = {used}, quota_day = :day WHERE id = :id AND {used} <= :quota"
        with self._manifest.transaction() as database:
            values = {"id": id, "day": quota_day(), "events": events, "quota": quota}
            return bool(database.execute(change, values).rowcount)

    def quotas_used(self) -> dict[str, int]:
        """Today's events of each public key, by its id."""
        query = "SELECT id, IIF(quota_day = ?, quota_used, 0) FROM keys WHERE kind = ?"
        return dict(self._manifest.rows(query, quota_day(), PUBLIC))

    def table(self) -> pl.DataFrame:
        query = f"SELECT id, kind, name, created_at FROM keys WHERE {_UNEXPIRED} ORDER BY rowid"
        schema = pl.Schema(dict.fromkeys(("id", "kind", "name"), pl.String()) | {"created_at_utc": TIME})
        return self._manifest.table(query, (time.time(),), schema)


def _set_signing_secret(database: sqlite3.Connection, id: str, secret: str | None) -> None:
    database.execute("UPDATE keys SET signing_secret = ? WHERE id = ?", (secret, id))
    database.execute(
        f"UPDATE keys SET checksum = row_checksum({CHECKED_COLUMNS['keys']}) WHERE id = ?", (id,)
    )


def _public_token(signing_secret: str) -> str:
    return _PREFIXES[PUBLIC] + hmac.digest(signing_secret.encode(), b"public key", "sha256").hex()[:48]


def quota_day() -> int:
    """Quotas start afresh at midnight UTC."""
    return int(time.time() // _DAY)


def seconds_until_next_quota() -> int:
    return _DAY - int(time.time() % _DAY)


def digest(token: str) -> bytes:
    """Tokens are long and random, so a fast hash is enough."""
    return sha256(token.encode(errors="replace")).digest()
