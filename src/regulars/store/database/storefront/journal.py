"""What the storefront has posted: orders, events and changes of stock. Each is on disk when `add` returns.

The latest postings are plain rows. `compaction` folds older ones into blocks, and the journal reads both as one.
"""

import json
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from functools import cache, partial
from typing import Any, NamedTuple

import polars as pl

from regulars.schema import TIME
from regulars.store.checksums import checked_json, with_checksum
from regulars.store.database.answers import record_answer
from regulars.store.database.blocklist import is_blocked, verify_blocklist
from regulars.store.database.manifest import IN_LIST, Manifest, as_list
from regulars.store.database.storefront.journal_blocks import (
    BLOCK_ROWS,
    ISO_TIME,
    Block,
    Tier,
    find_keys,
    list_blocks,
    read_block,
    remove_rows,
)

ORDER, STOCK = "order", "stock"
# The events that say something about a customer's taste, and what an import would call each.
TRAINING_EVENTS = {"view": "view", "click": "view", "cart": "cart", "favourite": "favourite"}
TRAINING_KINDS = (ORDER, STOCK, *TRAINING_EVENTS)
EVENT_KINDS = (*TRAINING_EVENTS, "impression")

_COLUMNS = pl.Schema(
    {
        "number": pl.Int64(),
        "kind": pl.String(),
        "customer_id": pl.String(),
        "at": pl.String(),
        "received": pl.Float64(),
        "body": pl.String(),
    }
)


class Posting(NamedTuple):
    kind: str  # an order, stock, or the name of an event
    key: str  # the same key again is the same thing again
    customer_id: str | None
    at: datetime | None  # on the shop's clock; None for when it first came
    body: dict[str, Any]


Row = tuple[int, str, str | None, str, float, str]
# Given a new posting, the time and body that are held under its key, and the time now: what is to be held.
Revise = Callable[[Posting, tuple[datetime, dict[str, Any]] | None, datetime], Posting]


class Journal:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest

    def add(
        self,
        postings: Iterable[Posting],
        now: datetime,
        check: Callable[[sqlite3.Connection], None] | None = None,
        revise: Revise | None = None,
        unknown: Collection[str] = (),
    ) -> dict[str, int]:
        """All or nothing. Counts those `added`, `replaced`, `unchanged` and `dropped` as a forgotten customer's.

        `check` sees the database with a change in it, and may raise an error to store nothing. Postings whose key is in
        `unknown` are stored too, and counted as that.
        """
        counts, postings = Counter(added=0, replaced=0, unchanged=0, dropped=0), list(postings)
        with self._manifest.writing() as database:
            verify_blocklist(database)
            folded, received = _FoldedKeys(self._manifest, database, postings), time.time()
            for kind, key, customer, at, details in postings:
                if is_blocked(database, filter(None, (customer, details.get("email")))):
                    counts["dropped"] += 1
                    continue
                held = database.execute(
                    "SELECT at, body FROM postings WHERE kind = ? AND key = ?", (kind, key)
                ).fetchone() or folded.held(kind, key)
                held_at = datetime.fromisoformat(held[0]) if held and kind == ORDER else None
                before = (held_at, json.loads(held[1].partition("\n")[0])) if held and held_at else None
                if kind == ORDER and customer:
                    record_answer(database, key, customer, details, ordered_at=at, held=before, now=now)
                if revise:
                    _, _, customer, at, details = revise(
                        Posting(kind, key, customer, at, details), before, now
                    )
                moment = held[0] if held and at is None else (at or now).isoformat(timespec="microseconds")
                body = with_checksum(json.dumps(details), kind, customer, moment)
                # Stock is always written, since a catalogue may have said otherwise in between.
                if held and kind != STOCK and (kind != ORDER or held == (moment, body)):
                    counts["unchanged"] += 1
                    continue
                database.execute(
                    "INSERT OR REPLACE INTO postings VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                    (kind, key, customer, moment, received, body),
                )
                folded.note_replaced(kind, key)
                counts["unknown" if key in unknown else "replaced" if held else "added"] += 1
            folded.remove_replaced()
            if check and (counts["added"] or counts["replaced"]):
                check(database)
        return dict(counts)

    def rows(self, kinds: Collection[str], after: int = 0, *, needs_anonymous: bool = True) -> list[Row]:
        """`number, kind, customer_id, at, received, body`, in the order in which they came.

        Without `needs_anonymous`, compacted impressions and visitors' events are not read.
        """
        with self._manifest.reading() as database:
            rows = _plain_rows(database, kinds, after)
            for block in _blocks_of(database, kinds, after):
                if needs_anonymous or block.group.tier != Tier.ANONYMOUS:
                    rows += _as_rows(_block_table(database, block).filter(pl.col("number") > after))
        return sorted(rows, key=lambda row: row[0])

    def table(self, kinds: Collection[str], after: int = 0) -> pl.DataFrame:
        with self._manifest.reading() as database:
            return read_postings(database, kinds, after)

    def events(self, kinds: Collection[str]) -> pl.DataFrame:
        """The columns of the table `events`, also of expired clicks that an experiment counts."""
        return as_events(self._with_expired(kinds))

    def _with_expired(self, kinds: Collection[str]) -> pl.DataFrame:
        with self._manifest.reading() as database:
            expired = [b for b in list_blocks(database, "tier = ?", [Tier.READOUT]) if b.group.kind in kinds]
            return pl.concat(
                [*(_block_table(database, block) for block in expired), read_postings(database, kinds)]
            )

    def last_received(self, kind: str) -> float | None:
        """When the latest of a kind came, in Unix seconds."""
        latest = self.table([kind], after=self.latest([kind]) - 1)
        return latest["received"][-1] if latest.height else None

    def latest(self, kinds: Collection[str]) -> int:
        with self._manifest.reading() as database:
            query = "SELECT COALESCE(MAX(number), 0) FROM postings WHERE kind = ?"
            plain = max(int(database.execute(query, (kind,)).fetchone()[0]) for kind in kinds)
            return max([plain, *(block.last_number for block in _blocks_of(database, kinds, plain))])

    def anonymous_in(self, sessions: Collection[str]) -> list[int]:
        """The numbers of these sessions' events that name no customer."""
        if not sessions:
            return []
        postings = self._with_expired(EVENT_KINDS).filter(pl.col("customer_id").is_null())
        return postings.filter(as_events(postings)["session_id"].is_in(list(sessions)))["number"].to_list()

    def of_customers(self, keys: Collection[str], numbers: Collection[int] = ()) -> list[dict[str, Any]]:
        """Their postings, and those with these numbers."""
        with self._manifest.reading() as database:
            where = f"customer_id {IN_LIST} OR number {IN_LIST}"
            rows = _checked_rows(database, where, as_list(keys), as_list(numbers))
            theirs = _is_among("customer_id", keys) | _is_among("number", numbers)
            for block in list_blocks(database):
                rows += _as_rows(_block_table(database, block).filter(theirs))
        return [{"kind": kind, "at": at, **json.loads(body)} for _, kind, _, at, _, body in sorted(rows)]


class _FoldedKeys:
    """Which of some new postings the blocks already hold."""

    def __init__(self, manifest: Manifest, database: sqlite3.Connection, postings: list[Posting]) -> None:
        self._database = database
        self._blocks = find_keys(manifest, database, {(posting.kind, posting.key) for posting in postings})
        self._read = cache(partial(read_block, database))
        self._replaced: dict[Block, list[str]] = {}

    def held(self, kind: str, key: str) -> tuple[str, str] | None:
        """The time and body as a plain row would have them. An event's are blank, since none is replaced."""
        block = self._blocks.get((kind, key))
        if block is None or kind != ORDER:
            return ("", "") if block else None
        rows = self._read(block)
        if (position := rows["key"].index_of(key)) is None:
            return None
        order = rows.row(position, named=True)
        at = order["at"].isoformat(timespec="microseconds")
        return at, with_checksum(order["body"], kind, order["customer_id"], at)

    def note_replaced(self, kind: str, key: str) -> None:
        if block := self._blocks.get((kind, key)):
            self._replaced.setdefault(block, []).append(key)

    def remove_replaced(self) -> None:
        for block, keys in self._replaced.items():
            remove_rows(self._database, block, _is_among("key", keys))


def read_postings(database: sqlite3.Connection, kinds: Collection[str], after: int = 0) -> pl.DataFrame:
    """`Journal.table`, within a transaction."""
    plain = pl.DataFrame(_plain_rows(database, kinds, after), schema=_COLUMNS, orient="row")
    folded = [
        _block_table(database, block).filter(pl.col("number") > after)
        for block in _blocks_of(database, kinds, after)
    ]
    return pl.concat([*folded, plain.with_columns(pl.col("at").str.strptime(TIME, ISO_TIME))]).sort("number")


def remove_postings_since(database: sqlite3.Connection, received: float) -> None:
    database.execute("DELETE FROM postings WHERE received >= ?", (received,))
    for block in list_blocks(database):
        remove_rows(database, block, pl.col("received") >= received)


def erase_postings(
    database: sqlite3.Connection,
    customers: Collection[str],
    numbers: Collection[int],
    guest_order_keys: Collection[str],
) -> None:
    """Deletes the customers' postings, those with these numbers, and guests' orders under these keys."""
    database.execute(
        f"""DELETE FROM postings WHERE customer_id {IN_LIST} OR number {IN_LIST}
            OR (kind = '{ORDER}' AND customer_id IS NULL AND key {IN_LIST})""",
        [as_list(values) for values in (customers, numbers, guest_order_keys)],
    )
    as_guest = pl.col("customer_id").is_null() & _is_among("key", guest_order_keys)
    theirs = _is_among("customer_id", customers) | _is_among("number", numbers) | as_guest
    for block in list_blocks(database):
        remove_rows(database, block, theirs)


def as_events(postings: pl.DataFrame) -> pl.DataFrame:
    ids = pl.col("body").str.json_decode(pl.Struct({"product_id": pl.String, "session_id": pl.String}))
    return postings.select("customer_id", ids.struct.unnest(), event="kind", occurred_at="at")


def _plain_rows(database: sqlite3.Connection, kinds: Collection[str], after: int) -> list[Row]:
    return _checked_rows(database, f"kind {IN_LIST} AND number > ?", as_list(kinds), after)


def _checked_rows(database: sqlite3.Connection, where: str, *values: object) -> list[Row]:
    query = f"SELECT {', '.join(_COLUMNS)} FROM postings WHERE {where}"
    return [
        (number, kind, customer, at, received, checked_json(body, kind, customer, at))
        for number, kind, customer, at, received, body in database.execute(query, values)
    ]


def _blocks_of(database: sqlite3.Connection, kinds: Collection[str], after: int) -> list[Block]:
    where = f"kind {IN_LIST} AND last_number > ? AND tier <> ?"
    return list_blocks(database, where, [as_list(kinds), after, Tier.READOUT])


def _block_table(database: sqlite3.Connection, block: Block) -> pl.DataFrame:
    return read_block(database, block).with_columns(kind=pl.lit(block.group.kind)).select(_COLUMNS.names())


def _as_rows(table: pl.DataFrame) -> list[Row]:
    return table.with_columns(pl.col("at").dt.to_string(ISO_TIME)).rows()


def _is_among(column: str, values: Collection[object]) -> pl.Expr:
    return pl.col(column).is_in(pl.Series(list(values), dtype=BLOCK_ROWS[column]).implode()).fill_null(False)
