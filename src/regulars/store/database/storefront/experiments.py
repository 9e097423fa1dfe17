"""The storefront's experiments, and who took part in which arm."""

import json
import sqlite3
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from hashlib import blake2b
from math import inf
from secrets import token_hex
from typing import Any, NamedTuple

import polars as pl

from regulars.errors import RegularsError, did_you_mean
from regulars.schema import TIME
from regulars.store.checksums import checked_json, insert_checked, with_checksum
from regulars.store.database.blocklist import is_blocked
from regulars.store.database.manifest import IN_LIST, Manifest, as_list

HOLD_OUT = "hold-out"
VISITOR = "visitor\n"  # before a `session_id`, where a customer's id would stand
IS_VISITOR = "customer_id >= 'visitor' || char(10) AND customer_id < 'visitor' || char(11)"
EXPOSURES = pl.Schema({"customer_id": pl.String(), "arm": pl.String(), "at": TIME})
_RECIPIENTS = pl.Schema(
    {"export": pl.Int64(), "customer_id": pl.String(), "held_out": pl.Int64(), "at": TIME}
)


def visitor_key(session_id: str) -> str:
    return VISITOR + session_id


class Treatment(NamedTuple):
    """What an arm is shown."""

    method: str | None  # None for the shop's own
    rules_on: tuple[str, ...] = ()
    rules_off: tuple[str, ...] = ()


@dataclass(frozen=True)
class Experiment:
    """`arms` gives each arm's share, and the first is the control. Times are on the shop's wall clock."""

    name: str
    arms: Mapping[str, float] = field(hash=False)
    salt: str
    started_at: datetime
    stopped_at: datetime | None = None
    treatments: Mapping[str, Treatment] = field(default_factory=dict, hash=False)  # of arms that switch rules
    # `arm, clicks, visitors`, once the ids of those who stayed anonymous have expired.
    expired_visitors: Sequence[tuple[str, int, int]] | None = field(default=None, hash=False)

    def treatment(self, arm: str) -> Treatment:
        return self.treatments.get(arm) or Treatment(arm)

    def includes(self, at: datetime) -> bool:
        return self.started_at <= at <= (self.stopped_at or datetime.max)

    def arm_of(self, customer_id: str) -> str:
        """The customer's arm: the same every time, and independent between experiments."""
        digest = blake2b(f"{self.salt} {customer_id}".encode(errors="replace"), digest_size=8).digest()
        draw = int.from_bytes(digest) / 2.0**64
        for arm, share in self.arms.items():
            draw -= share
            if draw < 0:
                return arm
        return arm  # the shares' sum was rounded down


class Experiments:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._visitor_bytes: dict[str, int] = {}  # by experiment; adding them up anew takes too long

    def all(self) -> list[Experiment]:
        """Oldest first."""
        with self._manifest.transaction() as database:
            return read_experiments(database)

    def running(self) -> Experiment | None:
        return next((known for known in self.all() if known.stopped_at is None), None)

    def start(
        self,
        name: str,
        arms: Mapping[str, float],
        at: datetime,
        treatments: Mapping[str, Treatment] | None = None,
    ) -> Experiment:
        started = Experiment(name, dict(arms), token_hex(8), at, treatments=treatments or {})
        with self._manifest.writing() as database:
            for known in read_experiments(database):
                if known.name == name:
                    raise RegularsError(f"There is already an experiment {name!r}. Choose another name.")
                if known.stopped_at is None:
                    raise RegularsError(
                        f"The experiment {known.name!r} is still running, and two at once would blur "
                        "each other's results. Stop it first."
                    )
            database.execute("INSERT INTO experiments VALUES (?, ?)", (name, _definition(started)))
        return started

    def stop(self, name: str, at: datetime) -> None:
        with self._manifest.writing() as database:
            known = {experiment.name: experiment for experiment in read_experiments(database)}
            if name not in known:
                raise RegularsError(f"There is no storefront experiment {name!r}.{did_you_mean(name, known)}")
            if stopped_at := known[name].stopped_at:
                raise RegularsError(f"{name!r} was already stopped, on {stopped_at:%Y-%m-%d}.")
            update_experiment(database, replace(known[name], stopped_at=at))

    def expose(
        self, experiment_name: str, rows: Sequence[tuple[str, str, datetime]], megabytes: float = inf
    ) -> None:
        """Record (customer id, arm, time): a customer's first, unless they or the experiment have been removed.

        Visitors are recorded until they take up `megabytes`, and then in no arm.
        """
        with self._manifest.writing() as database:
            query = "SELECT 1 FROM experiments WHERE name = ?"
            if not database.execute(query, (experiment_name,)).fetchone():
                self._visitor_bytes.pop(experiment_name, None)
                return
            used = self._visitor_bytes.get(experiment_name) or _visitor_bytes(database, experiment_name)
            for id, arm, at in rows:
                is_visitor, before = id.startswith(VISITOR), database.total_changes
                if not (used >= megabytes * 1e6 if is_visitor else is_blocked(database, [id])):
                    insert_checked(
                        database, "exposures", [(experiment_name, id, arm, at.isoformat())], "OR IGNORE"
                    )
                if is_visitor and database.total_changes > before:
                    used += _visitor_bytes(database, experiment_name, id)
        self._visitor_bytes[experiment_name] = used

    def first_arm(self, experiment_name: str, ids: Collection[str]) -> str | None:
        """The arm of the earliest exposure under any of these ids."""
        query = (
            f"SELECT arm FROM exposures WHERE experiment = ? AND customer_id {IN_LIST} ORDER BY at LIMIT 1"
        )
        return next(iter(self._manifest.column(query, experiment_name, as_list(ids))), None)

    def exposures_of(self, customer: str) -> list[dict[str, Any]]:
        names = ("experiment", "arm", "at", "expired_clicks")
        rows = self._manifest.rows(
            f"SELECT {', '.join(names)} FROM exposures WHERE customer_id = ?", customer
        )
        return [dict(zip(names, row, strict=True)) for row in rows]

    def exposures(self, experiment_name: str) -> pl.DataFrame:
        self._manifest.verify("exposures")
        query = "SELECT customer_id, arm, at FROM exposures WHERE experiment = ?"
        return self._manifest.table(query, (experiment_name,), EXPOSURES)

    def has_room(self, experiment_name: str, megabytes: float) -> bool:
        """Whether it still records visitors."""
        with self._manifest.transaction() as database:
            return _visitor_bytes(database, experiment_name) < megabytes * 1e6

    def held_out_audiences(self) -> list[str]:
        """Those that were exported with a hold-out, oldest first."""
        self._manifest.verify("exports", "recipients")
        query = """
            SELECT audience FROM exports WHERE NOT is_campaign
                AND EXISTS (SELECT 1 FROM recipients WHERE export = number AND held_out AND chance = holdout)
            GROUP BY audience ORDER BY MIN(number)"""
        return self._manifest.column(query)

    def recipients(self, audience: str) -> pl.DataFrame:
        """`export, customer_id, held_out, at` of all its exports, oldest first. `at` is in UTC.

        Sides that another mailing drew with another share are left out: they would skew the comparison.
        """
        query = """
            SELECT export, customer_id, held_out, created_at FROM recipients JOIN exports ON export = number
            WHERE audience = ? AND NOT is_campaign AND COALESCE(chance = holdout, NOT held_out) ORDER BY number"""
        return self._manifest.table(query, (audience,), _RECIPIENTS).cast({"held_out": pl.Boolean})


def remove_experiments_since(database: sqlite3.Connection, moment: datetime) -> None:
    names = [(known.name,) for known in read_experiments(database) if known.started_at >= moment]
    database.executemany("DELETE FROM exposures WHERE experiment = ?", names)
    database.executemany("DELETE FROM experiments WHERE name = ?", names)


def update_experiment(database: sqlite3.Connection, changed: Experiment) -> None:
    query = "UPDATE experiments SET definition = ? WHERE name = ?"
    database.execute(query, (_definition(changed), changed.name))


def _visitor_bytes(database: sqlite3.Connection, experiment_name: str, id: str | None = None) -> int:
    """About what all its visitors, or one, take on disk. Pages are two thirds full."""
    query = f"""
        SELECT TOTAL(1.5 * LENGTH(CAST(experiment || customer_id || arm AS BLOB)) + 70) FROM exposures
        WHERE experiment = :name AND {"customer_id = :id" if id else IS_VISITOR}"""
    return int(database.execute(query, {"name": experiment_name, "id": id}).fetchone()[0])


def _definition(experiment: Experiment) -> str:
    stated = {key: value for key, value in asdict(experiment).items() if key != "name" and value is not None}
    return with_checksum(json.dumps(stated, default=datetime.isoformat), experiment.name)


def read_experiments(database: sqlite3.Connection) -> list[Experiment]:
    experiments = []
    for name, text in database.execute("SELECT name, definition FROM experiments ORDER BY rowid").fetchall():
        saved = json.loads(checked_json(text, name))
        times = {key: datetime.fromisoformat(saved[key]) for key in saved if key.endswith("_at")}
        treatments = {
            arm: Treatment(method, tuple(on), tuple(off))
            for arm, (method, on, off) in saved.get("treatments", {}).items()
        }
        further = {"treatments": treatments, "expired_visitors": saved.get("expired_visitors"), **times}
        experiments.append(Experiment(name, saved["arms"], saved["salt"], **further))
    return experiments
