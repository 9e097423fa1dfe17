"""The answers on marketing that came with posted orders, whose rows they outlast, or from mailers."""

import sqlite3
import time
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any

import polars as pl

from regulars.schema import TIME
from regulars.store.checksums import insert_checked
from regulars.store.database.blocklist import is_blocked
from regulars.store.database.manifest import IN_LIST, Manifest, as_list

_ANSWERS = pl.Schema(
    {
        "customer_id": pl.String(),
        "email": pl.String(),
        "accepts_marketing": pl.Int64(),
        "stated_at": TIME,
        "received": pl.Float64(),  # Unix seconds
    }
)
_SELECT = f"SELECT {', '.join(_ANSWERS)} FROM answers"
_THEIRS = f"(customer_id {IN_LIST} OR email {IN_LIST})"
# An answer adds nothing to the same one that is dated later and came later. The first to give an email stays, since
# it shows whose that is. So do those of an order that has had both answers, whose yes may be posted again.
_DELETE_OUTDATED = """
    DELETE FROM answers AS old WHERE customer_id = :customer AND email = :email AND accepts_marketing = :answer
        AND stated_at < :at
        AND number > (SELECT MIN(number) FROM answers WHERE customer_id = :customer AND email = :email)
        AND NOT EXISTS (SELECT 1 FROM answers WHERE order_key = old.order_key AND accepts_marketing != :answer)"""


def record_answer(
    database: sqlite3.Connection,
    order: str,
    customer: str,
    details: dict[str, Any],
    *,
    ordered_at: datetime | None,
    held: tuple[datetime, dict[str, Any]] | None,
    now: datetime,
) -> None:
    """`held` is the time and body of an order that was posted before. A repeated no counts anew, but not a yes."""
    agrees, email = details.get("accepts_marketing"), details.get("email") or ""
    if agrees is None or (agrees and details.get("status", "placed") != "placed"):
        return  # taking an order back only quotes its yes
    held_at, before = held or (None, {})
    query = "SELECT accepts_marketing FROM answers WHERE order_key = ? AND customer_id = ?"
    recorded = {answer for (answer,) in database.execute(query, (order, customer))}
    is_theirs = customer == (before.get("customer_id") or before.get("email"))
    earlier = recorded | ({before.get("accepts_marketing")} - {None} if is_theirs else set())
    if not agrees:
        stated_at = now if held_at else ordered_at or now
    elif True in earlier:
        return
    else:
        stated_at = ordered_at or (held_at if held_at and not earlier else now)
    answers = [(agrees, stated_at)]
    # The journal is about to lose the last trace of the order's yes.
    if held_at and True in earlier - recorded:
        answers.insert(0, (True, held_at))
    for answer, at in answers:
        row = (order, customer, email, int(answer), min(at, now).isoformat(), time.time())
        insert_checked(database, "answers", [row], "OR REPLACE")
    database.execute(
        _DELETE_OUTDATED, dict(zip(("customer", "email", "answer", "at"), row[1:5], strict=True))
    )


def record_unsubscribes(manifest: Manifest, mailer: str, times: Mapping[str, datetime]) -> None:
    """Each email's no. Reading one again does not make it count anew."""
    query = "SELECT 1 FROM answers WHERE order_key = ? AND customer_id = ? AND stated_at >= ?"
    source = f"unsubscribed in {mailer}"
    with manifest.writing() as database:
        rows = [
            (source, email, email, 0, at.isoformat(), time.time())
            for email, at in times.items()
            if not database.execute(query, (source, email, at.isoformat())).fetchone()
            and not is_blocked(database, [email])
        ]
        insert_checked(database, "answers", rows, "OR REPLACE")


def posted_answers(manifest: Manifest) -> pl.DataFrame:
    manifest.verify("answers")
    return _typed(manifest.table(_SELECT, (), _ANSWERS))


def answers_of(manifest: Manifest, keys: Collection[str], emails: Collection[str]) -> list[dict[str, Any]]:
    """Those given under one of the `keys`, or with one of the `emails`."""
    table = manifest.table(f"{_SELECT} WHERE {_THEIRS}", (as_list(keys), as_list(emails)), _ANSWERS)
    return _typed(table).drop("received").sort("stated_at").to_dicts()


def erase_answers(database: sqlite3.Connection, keys: Collection[str], emails: Collection[str]) -> None:
    database.execute(f"DELETE FROM answers WHERE {_THEIRS}", (as_list(keys), as_list(emails)))


def answers_version(manifest: Manifest) -> tuple[object, ...]:
    """Changes whenever an answer or an import is added or removed."""
    query = """
        SELECT (SELECT MAX(number) FROM answers), (SELECT COUNT(*) FROM answers),
            (SELECT group_concat(folder) FROM imports)"""
    return tuple(manifest.rows(query)[0])


def _typed(answers: pl.DataFrame) -> pl.DataFrame:
    return answers.cast({"accepts_marketing": pl.Boolean}).with_columns(pl.col("email").replace("", None))
