"""Figures that are slow to work out, kept for as long as their build. They name no customer."""

import json
from base64 import b64decode, b64encode

import polars as pl

from regulars.store.checksums import sealed, unsealed
from regulars.store.database.manifest import Entry, Manifest


class ResultCache:
    """A result is a table, or a sentence on why there is none."""

    def __init__(self, manifest: Manifest, build: Entry) -> None:
        self._manifest = manifest
        self._build = build.path.name

    def get(self, name: str) -> pl.DataFrame | str | None:
        with self._manifest.transaction() as database:
            query = "SELECT result FROM kept WHERE build = ? AND name = ?"
            row = database.execute(query, (self._build, name)).fetchone()
            kept = json.loads(unsealed(row[0])) if row else {}
        return pl.read_ipc(b64decode(kept["table"])) if "table" in kept else kept.get("sentence")

    def keep(self, name: str, result: pl.DataFrame | str) -> None:
        if isinstance(result, str):
            kept = {"sentence": result}
        else:
            kept = {"table": b64encode(result.write_ipc(None, compression="zstd").getvalue()).decode()}
        with self._manifest.transaction() as database:
            database.execute("DELETE FROM kept WHERE build NOT IN (SELECT folder FROM builds)")
            database.execute(
                "INSERT OR REPLACE INTO kept VALUES (?, ?, ?)", (self._build, name, sealed(json.dumps(kept)))
            )
