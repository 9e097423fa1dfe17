"""What the marketer has defined and sent: tags, audiences and the record of exports."""

import json
import sqlite3
from datetime import UTC, datetime
from typing import Any, Literal

import polars as pl

from regulars.schema import TIME
from regulars.store.checksums import checked_json, insert_checked, with_checksum
from regulars.store.database.manifest import Manifest

_EXPORTS = pl.Schema(
    {
        "export": pl.Int64(),
        "audience": pl.String(),
        "exported_at_utc": TIME,
        "as_of": TIME,
        "recipients": pl.Int64(),
        "held_out": pl.Int64(),
    }
)

Page = Literal["tags", "audiences"]


def record_export(
    database: sqlite3.Connection, audience: str, as_of: datetime, recipients: list[str], held_out: list[str]
) -> None:
    insert_checked(
        database, "exports", [(audience, f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S}", as_of.isoformat())]
    )
    [number] = database.execute("SELECT last_insert_rowid()").fetchone()
    rows = ((number, customer, held) for held, ids in enumerate((recipients, held_out)) for customer in ids)
    insert_checked(database, "recipients", rows)


class AudienceStore:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest

    def definitions(self, page: Page) -> dict[str, dict[str, Any]]:
        with self._manifest.transaction() as database:
            rows = database.execute(f"SELECT name, definition FROM {page} ORDER BY name").fetchall()
            return {name: json.loads(checked_json(definition, name)) for name, definition in rows}

    def define(self, page: Page, name: str, definition: dict[str, Any]) -> None:
        stored = with_checksum(json.dumps(definition), name)
        self._manifest.execute(f"INSERT OR REPLACE INTO {page} VALUES (?, ?)", name, stored)

    def remove(self, page: Page, name: str) -> None:
        self._manifest.execute(f"DELETE FROM {page} WHERE name = ?", name)

    def exports(self) -> pl.DataFrame:
        self._manifest.verify("exports")
        query = """
            SELECT number, audience, created_at, as_of,
                CAST(TOTAL(NOT held_out) AS INTEGER), CAST(TOTAL(held_out) AS INTEGER)
            FROM exports LEFT JOIN recipients ON export = number GROUP BY number ORDER BY number"""
        return self._manifest.table(query, (), _EXPORTS)

    def recent_recipients(self, days: int) -> list[str]:
        age = "julianday('now') - julianday(created_at)"
        self._manifest.verify("exports")
        self._manifest.verify(
            "recipients", where=f"export IN (SELECT number FROM exports WHERE {age} < {float(days)})"
        )
        query = f"""
            SELECT DISTINCT customer_id FROM recipients JOIN exports ON export = number
            WHERE NOT held_out AND {age} < ?"""
        return self._manifest.column(query, days)

    def exports_of(self, customer: str) -> list[dict[str, Any]]:
        query = """
            SELECT audience, created_at, held_out FROM recipients JOIN exports ON export = number
            WHERE customer_id = ? ORDER BY number"""
        rows = self._manifest.rows(query, customer)
        return [{"audience": name, "exported_at_utc": at, "held_out": bool(held)} for name, at, held in rows]

    def exposures_of(self, customer: str) -> list[dict[str, Any]]:
        rows = self._manifest.rows(
            "SELECT experiment, arm, at FROM exposures WHERE customer_id = ?", customer
        )
        return [{"experiment": name, "arm": arm, "at": at} for name, arm, at in rows]
