"""Figures that are slow to work out, kept for as long as the stage of a build. They name no customer."""

import json
from base64 import b64decode, b64encode

import polars as pl

from regulars.store.checksums import checked_json, with_checksum
from regulars.store.database.manifest import IN_LIST, Manifest, as_list


class ResultCache:
    """A result is a table, or a sentence on why there is none."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest

    def get(self, stage: str, name: str, version: str = "") -> pl.DataFrame | str | None:
        with self._manifest.transaction() as database:
            query = "SELECT result FROM kept WHERE build = ? AND name = ?"
            row = database.execute(query, (stage, name)).fetchone()
            kept = json.loads(checked_json(row[0])) if row else {}
        if kept.get("version", "") != version:
            return None
        return pl.read_ipc(b64decode(kept["table"])) if "table" in kept else kept.get("sentence")

    def put(
        self, stage: str, name: str, result: pl.DataFrame | str, stages_in_use: list[str], version: str = ""
    ) -> None:
        if isinstance(result, str):
            kept = {"sentence": result}
        else:
            kept = {"table": b64encode(result.write_ipc(None, compression="zstd").getvalue()).decode()}
        with self._manifest.transaction() as database:
            database.execute(f"DELETE FROM kept WHERE build NOT {IN_LIST}", (as_list(stages_in_use),))
            database.execute(
                "INSERT OR REPLACE INTO kept VALUES (?, ?, ?)",
                (stage, name, with_checksum(json.dumps(kept | {"version": version}))),
            )
