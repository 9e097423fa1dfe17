"""Keeps the journal small: folds recent postings into blocks, prunes events, and gives back free pages.

An event's age counts from its arrival. Customers' events are kept for 460 days by default, because portraits
count those of 90 days and can be asked for as of a year ago. Those that 0.2.0 stored count as having arrived
at the upgrade, and do not count towards the megabytes.
"""

import json
import logging
import sqlite3
import time
from datetime import datetime
from itertools import count
from typing import NamedTuple

import polars as pl

from regulars.errors import StorageError
from regulars.schema import TIME
from regulars.store.checksums import checked_json
from regulars.store.database.manifest import IN_LIST, Manifest
from regulars.store.database.storefront.experiments import read_experiments
from regulars.store.database.storefront.journal import EVENT_KINDS, ORDER, TRAINING_EVENTS
from regulars.store.database.storefront.journal_blocks import (
    BLOCK_ROWS,
    ISO_TIME,
    Block,
    Group,
    Tier,
    delete_block,
    key_hash,
    list_blocks,
    read_block,
    remove_rows,
    write_block,
)
from regulars.store.database.storefront.visitor_expiry import (
    count_expired_clicks,
    expire_visitors,
    has_expired_visitors,
)
from regulars.store.settings import ServeSettings

log = logging.getLogger("regulars")

FOLD_AT = 5_000  # orders and events that are stored as plain rows
_ROWS_PER_STEP = 20_000  # a step keeps other writers waiting
_PAUSE_SECONDS = 0.1  # between steps: a waiting writer tries again this often
# A block takes more rows until it has this many. A changed order rewrites its block, so those are smaller.
_FULL_ORDERS, _FULL_EVENTS, _FULL_BYTES = 4_000, 20_000, 2**20
_LEAST_RETURNED_BYTES = 2**23
_DAY = 86_400
_FOLDED_KINDS = json.dumps([ORDER, *EVENT_KINDS])
_IS_FOLDED = f"kind {IN_LIST}"


class _Limit(NamedTuple):
    expired_before: float  # Unix seconds
    size: float  # bytes


def is_compaction_due(manifest: Manifest, settings: ServeSettings) -> bool:
    with manifest.reading() as database:
        limits = _limits(settings)
        return (
            _should_fold(database, limits)
            or bool(_prunable(database, limits))
            or has_expired_visitors(database, limits[Tier.ANONYMOUS].expired_before)
            or _is_sparse(database)
        )


def compact(manifest: Manifest, settings: ServeSettings, *, rows: int | None = None) -> None:
    """Does what is due, in steps of one transaction each. With `rows`, it stops after folding about so many."""
    for step in count():
        if (rows is not None and step * _ROWS_PER_STEP > rows) or not is_compaction_due(manifest, settings):
            return
        if step:
            time.sleep(_PAUSE_SECONDS)
        with manifest.writing() as database:
            limits = _limits(settings)
            if _should_fold(database, limits):
                _fold(database)
            while prunable := _prunable(database, limits):  # the size of what stays is only estimated
                for block, unwanted in prunable:
                    _keep_for_readouts(database, block, remove_rows(database, block, unwanted))
            if not _should_fold(database, limits):
                expire_visitors(database, limits[Tier.ANONYMOUS].expired_before)
            database.commit()
            if _is_sparse(database) and not _should_fold(database, limits):
                database.execute("VACUUM")
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                return


def compact_after_posting(manifest: Manifest, settings: ServeSettings, rows: int) -> None:
    """What was posted is already stored, so a failure here is not the poster's."""
    try:
        compact(manifest, settings, rows=rows)
    except StorageError as error:
        log.warning(error.message)


def _limits(settings: ServeSettings) -> dict[Tier, _Limit]:
    now = time.time()
    return {
        Tier.NAMED: _Limit(now - settings.event_days * _DAY, settings.event_megabytes * 1e6),
        Tier.ANONYMOUS: _Limit(now - settings.anonymous_days * _DAY, settings.anonymous_megabytes * 1e6),
    }


def _retention_start(database: sqlite3.Connection) -> tuple[float, int]:
    """When the shop got a retention period, and the number of the last posting that it held by then."""
    at, last_number = database.execute("SELECT at, last_number FROM retention_start").fetchone()
    return at, last_number


def _should_fold(database: sqlite3.Connection, limits: dict[Tier, _Limit]) -> bool:
    """Only blocks are pruned, so a few rows are folded too once an event among them may have expired."""
    query = f"SELECT COUNT(*) FROM (SELECT 1 FROM postings WHERE {_IS_FOLDED} LIMIT ?)"
    if database.execute(query, (_FOLDED_KINDS, FOLD_AT)).fetchone()[0] == FOLD_AT:
        return True
    expired_before = max(limit.expired_before for limit in limits.values())
    query = "SELECT received < ? FROM postings WHERE kind = ? ORDER BY number LIMIT 1"
    return any(database.execute(query, (expired_before, kind)).fetchone() == (1,) for kind in EVENT_KINDS)


def _fold(database: sqlite3.Connection) -> None:
    """Moves the oldest orders and events from plain rows into blocks."""
    query = f"SELECT * FROM postings WHERE +{_IS_FOLDED} ORDER BY number LIMIT ?"
    _, last_inherited = _retention_start(database)
    groups: dict[Group, list[tuple[object, ...]]] = {}
    stored = database.execute(query, (_FOLDED_KINDS, _ROWS_PER_STEP)).fetchall()
    for number, kind, key, customer, at, received, body in stored:
        is_named = customer is not None and kind in TRAINING_EVENTS
        tier = Tier.ORDERS if kind == ORDER else Tier.NAMED if is_named else Tier.ANONYMOUS
        text = checked_json(body, kind, customer, at)
        groups.setdefault(Group(kind, tier, int(number <= last_inherited)), []).append(
            (number, key if kind == ORDER else None, customer, at, received, text, key_hash(str(key)))
        )
    for group, rows in groups.items():
        table = pl.DataFrame(rows, {**BLOCK_ROWS, "at": pl.String()}, orient="row")
        _append(database, group, table.with_columns(pl.col("at").str.strptime(TIME, ISO_TIME)))
    database.execute(
        f"DELETE FROM postings WHERE +{_IS_FOLDED} AND number <= ?", (_FOLDED_KINDS, stored[-1][0])
    )


def _append(database: sqlite3.Connection, group: Group, rows: pl.DataFrame) -> None:
    """Stores the rows together with those of the group's latest block, unless that is full."""
    full = _FULL_ORDERS if group.kind == ORDER else _FULL_EVENTS
    for latest in list_blocks(database, "(kind, tier, is_inherited) = (?, ?, ?)", group)[-1:]:
        if latest.rows < full and latest.size < _FULL_BYTES:
            rows = pl.concat([read_block(database, latest), rows]).sort("number")
            delete_block(database, latest)
    for part in rows.iter_slices(full * 2):
        write_block(database, group, part)


def _prunable(database: sqlite3.Connection, limits: dict[Tier, _Limit]) -> list[tuple[Block, pl.Expr]]:
    """Each block that has rows beyond a limit, and which rows those are."""
    started_at, _ = _retention_start(database)
    found = []
    for tier, (expired_before, size) in limits.items():
        blocks = list_blocks(database, "tier = ?", [tier])
        # One cut for all kinds, so that the clicks and impressions that stay are of the same time.
        cut = _last_number_beyond([block for block in blocks if not block.group.is_inherited], size)
        for block in blocks:
            if block.group.is_inherited and started_at >= expired_before:
                continue
            # Expired rows wait for up to a day, or each of them would rewrite its block.
            has_expired = block.oldest < expired_before - _DAY
            own_cut = 0 if block.group.is_inherited else cut
            if has_expired or block.first_number <= own_cut:
                found.append((block, (pl.col("received") < expired_before) | (pl.col("number") <= own_cut)))
    return found


def _last_number_beyond(blocks: list[Block], size: float) -> int:
    """The postings up to this number must go for the others to fit; 0 if all fit."""
    for block in reversed(blocks):
        if block.size > size:
            # A tenth more goes than must, so that pruning is not due again at once.
            return max(block.last_number - int(0.9 * block.rows * size / block.size), block.first_number)
        size -= block.size
    return 0


def _keep_for_readouts(database: sqlite3.Connection, block: Block, pruned: pl.DataFrame) -> None:
    """Of a customer's click during an experiment, who clicked and when stays. A visitor's is only counted."""
    experiments = read_experiments(database)
    if block.group.kind != "click" or not experiments:
        return
    session = pl.col("body").str.json_path_match("$.session_id")
    is_named = pl.col("customer_id").is_not_null()
    for experiment in experiments:
        count_expired_clicks(database, experiment, pruned.filter(~is_named).with_columns(session_id=session))
    during = (
        pl.col("at").is_between(known.started_at, known.stopped_at or datetime.max) for known in experiments
    )
    if (counted := pruned.filter(is_named, pl.any_horizontal(during))).height:
        bare = counted.with_columns(
            body=pl.struct(product_id=None, session_id=session).struct.json_encode(),
            key=pl.lit(None, pl.String),
            key_hash=pl.lit(0, pl.Int64),
        )
        _append(database, Group("click", Tier.READOUT, 0), bare)


def _is_sparse(database: sqlite3.Connection) -> bool:
    """SQLite reuses free pages. They are given back only when they are most of the file."""
    free, pages, page_size = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("freelist_count", "page_count", "page_size")
    )
    return bool(free * page_size > _LEAST_RETURNED_BYTES and free > pages / 2)
