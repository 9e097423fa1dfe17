"""Results that replay an earlier day of the shop. They are slow, so each build keeps them. They name no customer."""

import json
import sqlite3
from datetime import date
from typing import Any

import polars as pl

from regulars.store.checksums import sealed, unsealed
from regulars.store.manifest import Entry, Manifest


class Backtests:
    """A result is a table, or a sentence on why there is none."""

    def __init__(self, manifest: Manifest, build: Entry) -> None:
        self._manifest = manifest
        self._build = build.path.name

    def get(self, name: str) -> pl.DataFrame | str | None:
        with self._manifest.transaction() as database:
            kept = self._results(database).get(name)
        if not isinstance(kept, dict):
            return kept if isinstance(kept, str) else None
        table = pl.DataFrame(kept["columns"], strict=False)
        return table.with_columns(pl.col(name).str.to_date() for name in kept["dates"])

    def keep(self, name: str, result: pl.DataFrame | str) -> None:
        kept: Any = result
        if isinstance(result, pl.DataFrame):
            dates = [column for column, kind in result.schema.items() if kind == pl.Date]
            kept = {"columns": result.to_dict(as_series=False), "dates": dates}
        with self._manifest.transaction() as database:
            database.execute("DELETE FROM backtests WHERE build NOT IN (SELECT folder FROM builds)")
            results = json.dumps({**self._results(database), name: kept}, default=date.isoformat)
            database.execute("INSERT OR REPLACE INTO backtests VALUES (?, ?)", (self._build, sealed(results)))

    def _results(self, database: sqlite3.Connection) -> dict[str, Any]:
        row = database.execute("SELECT results FROM backtests WHERE build = ?", (self._build,)).fetchone()
        return dict(json.loads(unsealed(row[0]))) if row else {}
