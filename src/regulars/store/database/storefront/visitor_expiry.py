"""Expires visitors' ids outside the journal. What a readout needs of them stays, as counts."""

import sqlite3
from dataclasses import replace
from datetime import UTC, datetime

import polars as pl

from regulars.store.checksums import verify_rows
from regulars.store.database.manifest import Manifest
from regulars.store.database.storefront.experiments import (
    IS_VISITOR,
    VISITOR,
    Experiment,
    Experiments,
    read_experiments,
    update_experiment,
)

_DAY = 86_400
_EXPIRED_LINKS = "FROM visit_links WHERE is_kept = 0 AND received < ?"
_STAYED_ANONYMOUS = f"""
    FROM exposures WHERE experiment = :name AND {IS_VISITOR} AND NOT EXISTS (
        SELECT 1 FROM visit_links WHERE +is_kept AND session_id = substr(exposures.customer_id, {len(VISITOR) + 1}))"""
_CLICKS = pl.Schema({"customer_id": pl.String(), "clicks": pl.Int64()})


def has_expired_visitors(database: sqlite3.Connection, expired_before: float) -> bool:
    """Links wait for up to a day, so that they go in batches."""
    link = database.execute(f"SELECT 1 {_EXPIRED_LINKS}", (expired_before - _DAY,)).fetchone()
    return bool(link or _long_stopped(database, expired_before))


def expire_visitors(database: sqlite3.Connection, expired_before: float) -> None:
    """Call it after the journal's pruning, which counts their clicks."""
    database.execute(f"DELETE {_EXPIRED_LINKS}", (expired_before,))
    for experiment in _long_stopped(database, expired_before):
        assert experiment.stopped_at
        verify_rows(database, "exposures")
        values = {
            "name": experiment.name,
            "start": experiment.started_at.isoformat(),
            "stop": experiment.stopped_at.isoformat(),
            "prefix": VISITOR,
        }
        query = f"SELECT arm, expired_clicks, COUNT(*) {_STAYED_ANONYMOUS} AND at <= :stop GROUP BY 1, 2"
        counts = database.execute(query, values).fetchall()
        update_experiment(database, replace(experiment, expired_visitors=counts))
        database.execute(f"DELETE {_STAYED_ANONYMOUS}", values)
        query = """
            DELETE FROM visit_links WHERE is_kept AND order_number <> '' AND at BETWEEN :start AND :stop
                AND :prefix || session_id NOT IN (SELECT customer_id FROM exposures)"""
        database.execute(query, values)


def count_expired_clicks(database: sqlite3.Connection, experiment: Experiment, clicks: pl.DataFrame) -> None:
    """Adds clicks with `session_id, at` to the counts of those visitors who had joined by then."""
    query = """
        UPDATE exposures SET expired_clicks = expired_clicks + 1
        WHERE experiment = ? AND customer_id = ? AND at <= ?"""
    rows = clicks.select("session_id", "at").drop_nulls().iter_rows()
    database.executemany(
        query, ((experiment.name, VISITOR + id, at.isoformat()) for id, at in rows if experiment.includes(at))
    )


def exposures_with_expired(manifest: Manifest, experiment: Experiment) -> pl.DataFrame:
    """Each exposure with its expired `clicks`. Expired visitors have made-up ids, and joined at the start."""
    query = "SELECT customer_id, expired_clicks FROM exposures WHERE experiment = ? AND expired_clicks"
    clicks = manifest.table(query, (experiment.name,), _CLICKS)
    stored = Experiments(manifest).exposures(experiment.name)
    stored = stored.join(clicks, on="customer_id", how="left", maintain_order="left").fill_null(0)
    counts = pl.DataFrame(
        experiment.expired_visitors, {"arm": pl.String, "clicks": pl.Int64, "each": pl.Int64}, orient="row"
    )
    expired = counts.with_columns(each=pl.int_ranges("each")).explode("each", empty_as_null=False)
    id = VISITOR * 2 + pl.int_range(pl.len()).cast(pl.String)
    expired = expired.with_columns(customer_id=id, at=experiment.started_at).drop("each")
    return pl.concat([stored, expired], how="diagonal_relaxed")


def _long_stopped(database: sqlite3.Connection, expired_before: float) -> list[Experiment]:
    """Their last clicks may wait a day to be pruned, and the shop's clock is less than a day from UTC."""
    limit = datetime.fromtimestamp(max(expired_before - 2 * _DAY, 0), UTC).replace(tzinfo=None)
    return [
        known
        for known in read_experiments(database)
        if known.stopped_at and known.stopped_at < limit and known.expired_visitors is None
    ]
