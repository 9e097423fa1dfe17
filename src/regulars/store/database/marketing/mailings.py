"""The record of mailings, exports and campaigns' runs alike: who was mailed or held out, when, and with what."""

import sqlite3
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from regulars.schema import TIME
from regulars.store.checksums import row_checksum
from regulars.store.database.manifest import IN_LIST, Manifest, as_list

_MAILINGS = pl.Schema(
    {
        "export": pl.Int64(),
        "name": pl.String(),
        "at": TIME,  # UTC
        "as_of": TIME,
        "is_campaign": pl.Int64(),
        "holdout": pl.Float64(),
        "products": pl.Int64(),
        "request": pl.String(),
        "format": pl.String(),
        "withdrawn_at": TIME,
    }
)
_RECIPIENTS = pl.Schema(
    {
        "export": pl.Int64(),
        "customer_id": pl.String(),
        "held_out": pl.Int64(),
        "chance": pl.Float64(),  # of being held out, when their side was drawn; null outside a hold-out
    }
)
_SEPARATOR = "\x1f"  # between product ids


@dataclass(frozen=True)
class MailingRecord:
    name: str  # of the audience or the campaign
    at: datetime  # UTC
    as_of: datetime
    holdout: float
    products: int
    is_campaign: bool = False
    request: str = ""  # a digest of an export's options, or a campaign's chosen products
    format: str = ""


def stored_time(at: datetime) -> str:
    return f"{at:%Y-%m-%d %H:%M:%S}"


def record_mailing(database: sqlite3.Connection, mailing: MailingRecord, recipients: pl.DataFrame) -> int:
    """`recipients` has `customer_id, held_out, chance, product_ids`. Gives the mailing's number."""
    checked = mailing.name, stored_time(mailing.at), mailing.as_of.isoformat()
    details = mailing.is_campaign, mailing.holdout, mailing.products, mailing.request, mailing.format
    statement = """
        INSERT INTO exports (audience, created_at, as_of, checksum, is_campaign, holdout, products, request, format)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING number"""
    [(number,)] = database.execute(statement, (*checked, row_checksum(*checked), *details)).fetchall()
    held = pl.col("held_out")
    rows = recipients.select(
        "customer_id",
        held.cast(pl.Int64),
        "chance",
        pl.col("product_ids").list.join(_SEPARATOR),
        is_listed=~held & mailing.is_campaign,
    )
    database.executemany(
        """INSERT INTO recipients (export, customer_id, held_out, chance, product_ids, is_listed, checksum)
        VALUES (?, ?, ?, ?, ?, ?, ?)""",
        ((number, *row, row_checksum(number, *row[:2])) for row in rows.iter_rows()),
    )
    return int(number)


class Mailings:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest

    def all(self) -> pl.DataFrame:
        """Oldest first."""
        self._manifest.verify("exports")
        query = """
            SELECT number, audience, created_at, as_of, is_campaign, holdout, products, request, format, withdrawn_at
            FROM exports ORDER BY number"""
        return self._manifest.table(query, (), _MAILINGS).cast({"is_campaign": pl.Boolean})

    def with_counts(self) -> pl.DataFrame:
        """Adds the numbers of `recipients` and of those `held_out`."""
        query = "SELECT export, SUM(NOT held_out), SUM(held_out) FROM recipients GROUP BY export"
        schema = pl.Schema(dict.fromkeys(("export", "recipients", "held_out"), pl.Int64()))
        counts = self._manifest.table(query, (), schema)
        table = self.all().join(counts, on="export", how="left", maintain_order="left")
        return table.with_columns(pl.col("recipients", "held_out").fill_null(0))

    def recipients(self, exports: Collection[int], *, with_products: bool = False) -> pl.DataFrame:
        """With the controls, in the order in which they were recorded."""
        numbers = list(map(int, exports))
        self._manifest.verify("recipients", where=f"export IN ({', '.join(map(str, numbers))})")
        schema = pl.Schema({**_RECIPIENTS, "product_ids": pl.String()}) if with_products else _RECIPIENTS
        query = f"SELECT {', '.join(schema)} FROM recipients WHERE export {IN_LIST} ORDER BY export, rowid"
        table = self._manifest.table(query, (as_list(numbers),), schema).cast({"held_out": pl.Boolean})
        ids = pl.col("product_ids").replace("", None).str.split(_SEPARATOR).fill_null([])
        return table.with_columns(ids) if with_products else table

    def listed(self, campaign: str) -> pl.DataFrame:
        """`export, customer_id` of the recipients who have not left its list."""
        query = """
            SELECT export, customer_id FROM exports JOIN recipients ON export = number
            WHERE is_campaign AND audience = ? AND is_listed"""
        schema = pl.Schema({"export": pl.Int64(), "customer_id": pl.String()})
        return self._manifest.table(query, (campaign,), schema)

    def unlist(self, leavers: pl.DataFrame) -> None:
        """Marks recipients as having left their list. It is final, since rejoining would start another mail."""
        with self._manifest.transaction() as database:
            statement = """
                UPDATE recipients INDEXED BY recipients_by_customer SET is_listed = 0
                WHERE export = ? AND customer_id = ?"""
            database.executemany(statement, leavers.select("export", "customer_id").iter_rows())

    def withdraw(self, number: int, at: datetime) -> None:
        with self._manifest.transaction() as database:
            database.execute("DELETE FROM recipients WHERE export = ?", (number,))
            database.execute(
                "UPDATE exports SET withdrawn_at = ? WHERE number = ?", (stored_time(at), number)
            )

    def of_customer(self, customer: str) -> list[dict[str, Any]]:
        query = """
            SELECT is_campaign, audience, created_at, held_out, product_ids
            FROM recipients JOIN exports ON export = number WHERE customer_id = ? ORDER BY number"""
        return [
            {"campaign" if is_campaign else "audience": name, "exported_at_utc": at, "held_out": bool(held)}
            | ({"products": ids.split(_SEPARATOR)} if ids else {})
            for is_campaign, name, at, held, ids in self._manifest.rows(query, customer)
        ]
