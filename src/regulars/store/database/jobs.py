"""The queue of the server's jobs, with each job's progress and outcome."""

import json
import secrets
import sqlite3
import time
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from regulars.messages import Message
from regulars.store.checksums import checked_json, with_checksum
from regulars.store.database.manifest import IN_LIST, Manifest, as_list
from regulars.store.mentions import Mentions

KEPT_JOBS = 50
KEPT_SECONDS = 7 * 86_400
_PROGRESS_LINES = 6
_UNFINISHED = "finished_at IS NULL"


class JobSpec(NamedTuple):
    """What a job is to do."""

    kind: str
    title: str
    arguments: dict[str, Any]
    key: str | None  # unfinished jobs with equal keys are one job
    customer_id: str | None  # the person whom the job is to forget


class Links(NamedTuple):
    """Where a job's page leads."""

    success: str | None = None  # without one, the page shows the result
    back: str = "/"
    failure: str | None = None  # without one, the page shows the error


@dataclass(frozen=True)
class JobRow:
    id: str
    kind: str
    title: str
    arguments: dict[str, Any]
    links: Links
    state: Literal["waiting", "running", "done", "failed"]
    attempts: int
    progress: list[Message]
    result: Message | None
    error: Message | None
    finished_at: float | None  # Unix seconds


class JobQueue:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest

    def add(self, spec: JobSpec, links: Links) -> str:
        """The id of the new job, or of the unfinished job with the same key."""
        insert = """
            INSERT OR IGNORE INTO jobs (id, kind, title, arguments, key, customer_id, links)
            VALUES (:id, :kind, :title, :arguments, :key, :customer_id, :links)"""
        values = {**_stored(spec), "id": secrets.token_hex(8), "links": json.dumps(links)}
        with self._manifest.transaction() as database:
            database.execute(insert, values)
            query = f"SELECT id FROM jobs WHERE key = ? AND {_UNFINISHED}"
            return str(database.execute(query, (spec.key,)).fetchone()[0])

    def get(self, id: str) -> JobRow | None:
        return self._first("WHERE id = ?", id)

    def latest(self) -> JobRow | None:
        return self._first("ORDER BY number DESC")

    def latest_with_key(self, key: str | None) -> JobRow | None:
        return self._first("WHERE key = ? ORDER BY number DESC", key)

    def oldest_unfinished(self) -> JobRow | None:
        return self._first(f"WHERE {_UNFINISHED} ORDER BY number")

    def begin_attempt(self, id: str) -> None:
        self._update(id, "state = 'running', attempts = attempts + 1, progress = '[]'")

    def cancel_attempt(self, id: str) -> None:
        """The job waits again, and the attempt does not count against it."""
        self._update(id, "state = 'waiting', attempts = attempts - 1")

    def save(self, id: str, spec: JobSpec) -> None:
        self._update(id, "arguments = :arguments, key = :key, customer_id = :customer_id", **_stored(spec))

    def add_progress(self, id: str, line: Message) -> None:
        if job := self.get(id):
            lines = [message.to_json() for message in (*job.progress, line)[-_PROGRESS_LINES:]]
            self._update(id, "progress = :lines", lines=json.dumps(lines))

    def finish(self, id: str, *, result: Message | None = None, error: Message | None = None) -> None:
        """Record the outcome, and prune old jobs."""
        now = time.time()
        self._update(
            id,
            "state = :state, result = :result, error = :error, finished_at = :now",
            state="done" if error is None else "failed",
            result=json.dumps(result and result.to_json()),
            error=json.dumps(error and error.to_json()),
            now=now,
        )
        prune = """
            DELETE FROM jobs WHERE finished_at < ? OR number IN
                (SELECT number FROM jobs WHERE finished_at IS NOT NULL ORDER BY number DESC LIMIT -1 OFFSET ?)"""
        self._manifest.execute(prune, now - KEPT_SECONDS, KEPT_JOBS)

    def purge_old_values(self) -> None:
        """Clear overwritten values out of the database's free pages and its log."""
        with self._manifest.transaction() as database:
            database.execute("VACUUM")
            if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                database.execute("INSERT INTO unswept VALUES (NULL)")  # a reader is in the way: sweep later

    def _update(self, id: str, assignments: str, /, **values: object) -> None:
        statement = f"UPDATE jobs SET {assignments} WHERE id = :id AND {_UNFINISHED}"
        with self._manifest.transaction() as database:
            database.execute(statement, {**values, "id": id})

    def _first(self, clauses: str, *values: object) -> JobRow | None:
        with self._manifest.transaction() as database:
            cursor = database.execute(f"SELECT * FROM jobs {clauses} LIMIT 1", values)
            cursor.row_factory = sqlite3.Row
            return next(map(_restored, cursor.fetchall()), None)


def erase_from_jobs(database: sqlite3.Connection, mentions: Mentions) -> None:
    """Take a person out of the jobs, within the transaction that forgets them."""
    # Errors and progress can quote any cell of a file.
    database.execute(f"DELETE FROM jobs WHERE NOT {_UNFINISHED}")
    database.execute("UPDATE jobs SET progress = '[]'")
    database.execute(
        f"UPDATE jobs SET arguments = ?, key = NULL, customer_id = NULL WHERE customer_id {IN_LIST}",
        (with_checksum("{}"), as_list(mentions.keys)),
    )
    # An import's options quote its files, which `forget` deletes.
    for id, arguments in database.execute("SELECT id, arguments FROM jobs WHERE kind != 'forget'").fetchall():
        text = str(json.loads(checked_json(arguments)).get("options", ""))
        if mentions.without(text) != text:
            database.execute("DELETE FROM jobs WHERE id = ?", (id,))


def _stored(spec: JobSpec) -> dict[str, Any]:
    return spec._asdict() | {"arguments": with_checksum(json.dumps(spec.arguments))}


def _restored(row: sqlite3.Row) -> JobRow:
    result, error = (json.loads(row[name]) for name in ("result", "error"))
    return JobRow(
        **{name: row[name] for name in ("id", "kind", "title", "state", "attempts", "finished_at")},
        arguments=json.loads(checked_json(row["arguments"])),
        links=Links(*json.loads(row["links"])),
        progress=list(map(Message.from_json, json.loads(row["progress"]))),
        result=result and Message.from_json(result),
        error=error and Message.from_json(error),
    )
