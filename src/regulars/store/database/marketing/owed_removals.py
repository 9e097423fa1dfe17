"""What `forget` could not remove from a destination. The addresses are kept for nothing else, and not for long."""

import json
from collections.abc import Sequence

from regulars.store.database.manifest import Manifest

RETRY_DAYS = 30


class OwedRemovals:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest

    def add(self, destination: str, campaigns: Sequence[str], emails: Sequence[str]) -> None:
        statement = "INSERT INTO owed_removals (destination, campaigns, emails) VALUES (?, ?, ?)"
        self._manifest.execute(statement, destination, json.dumps(campaigns), json.dumps(emails))

    def is_retry_due(self) -> bool:
        return bool(
            self._manifest.rows("SELECT 1 FROM owed_removals WHERE tried_at < datetime('now', '-1 hour')")
        )

    def begin_retry(self) -> list[tuple[int, str, list[str], list[str]]]:
        """The number, destination, campaigns and emails of each."""
        self._manifest.execute("UPDATE owed_removals SET tried_at = CURRENT_TIMESTAMP")
        rows = self._manifest.rows("SELECT number, destination, campaigns, emails FROM owed_removals")
        return [
            (number, name, json.loads(campaigns), json.loads(emails))
            for number, name, campaigns, emails in rows
        ]

    def remove(self, number: int) -> None:
        self._delete("number = ?", number)

    def remove_expired(self) -> None:
        self._delete("since < datetime('now', ?)", f"-{RETRY_DAYS} days")

    def _delete(self, condition: str, value: object) -> None:
        """The next sweep clears the addresses out of the database's free pages."""
        with self._manifest.transaction() as database:
            if database.execute(f"DELETE FROM owed_removals WHERE {condition}", (value,)).rowcount:
                database.execute("INSERT INTO unswept VALUES (NULL)")
