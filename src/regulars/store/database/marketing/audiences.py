"""What the marketer has defined: tags, audiences, campaigns and the contact policy."""

import json
from collections.abc import Iterable
from typing import Any, Literal

from regulars.store.checksums import checked_json, with_checksum
from regulars.store.database.manifest import Manifest

DefinitionTable = Literal["tags", "audiences", "campaigns", "contact_policy"]


class AudienceStore:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest

    def definitions(self, table: DefinitionTable) -> dict[str, dict[str, Any]]:
        with self._manifest.transaction() as database:
            rows = database.execute(f"SELECT name, definition FROM {table} ORDER BY name").fetchall()
            return {name: json.loads(checked_json(definition, name)) for name, definition in rows}

    def define(self, table: DefinitionTable, name: str, definition: dict[str, Any]) -> None:
        self.change([(table, name, definition)])

    def remove(self, table: DefinitionTable, name: str) -> None:
        self.change([(table, name, None)])

    def change(self, changes: Iterable[tuple[DefinitionTable, str, dict[str, Any] | None]]) -> None:
        """All or none. A definition of None is removed."""
        with self._manifest.transaction() as database:
            for table, name, definition in changes:
                database.execute(f"DELETE FROM {table} WHERE name = ?", (name,))
                if definition is not None:
                    stored = with_checksum(json.dumps(definition), name)
                    database.execute(f"INSERT INTO {table} VALUES (?, ?)", (name, stored))
