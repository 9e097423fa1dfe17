"""What the marketer has defined: tags, audiences, campaigns and the contact policy."""

import json
from collections.abc import Iterable
from typing import Any, Literal

from regulars.store.checksums import checked_json, with_checksum
from regulars.store.database.manifest import Manifest

Page = Literal["tags", "audiences", "campaigns", "contact_policy"]


class AudienceStore:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest

    def definitions(self, page: Page) -> dict[str, dict[str, Any]]:
        with self._manifest.transaction() as database:
            rows = database.execute(f"SELECT name, definition FROM {page} ORDER BY name").fetchall()
            return {name: json.loads(checked_json(definition, name)) for name, definition in rows}

    def define(self, page: Page, name: str, definition: dict[str, Any]) -> None:
        self.change([(page, name, definition)])

    def remove(self, page: Page, name: str) -> None:
        self.change([(page, name, None)])

    def change(self, changes: Iterable[tuple[Page, str, dict[str, Any] | None]]) -> None:
        """All or none. A definition of None is removed."""
        with self._manifest.transaction() as database:
            for page, name, definition in changes:
                database.execute(f"DELETE FROM {page} WHERE name = ?", (name,))
                if definition is not None:
                    stored = with_checksum(json.dumps(definition), name)
                    database.execute(f"INSERT INTO {page} VALUES (?, ?)", (name, stored))
