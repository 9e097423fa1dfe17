"""Older postings, compacted into immutable blocks of compressed Parquet.

Blocks are stored in the database, so one transaction moves rows into them and a reader never meets half a move.
Every function here runs within the caller's transaction.
"""

import json
import sqlite3
from collections.abc import Collection, Iterable
from enum import StrEnum
from hashlib import blake2b
from io import BytesIO
from typing import NamedTuple
from weakref import WeakKeyDictionary
from zlib import crc32

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.schema import TIME
from regulars.store.database.manifest import Manifest

ISO_TIME = "%Y-%m-%dT%H:%M:%S%.6f"
BLOCK_ROWS = pl.Schema(
    {
        "number": pl.Int64(),
        "key": pl.String(),  # null for an event, whose id is only ever compared
        "customer_id": pl.String(),
        "at": TIME,
        "received": pl.Float64(),
        "body": pl.String(),
        "key_hash": pl.Int64(),
    }
)
# A block counts as at least this share of its text, so that a limit on bytes also bounds the memory of readers.
_LEAST_SHARE = 1 / 4


class Tier(StrEnum):
    """Decides how long a block's rows are kept."""

    ORDERS = "orders"
    NAMED = "named"  # customers' views, carts, favourites and clicks
    ANONYMOUS = "anonymous"  # visitors' events, and all impressions
    READOUT = "readout"  # expired clicks that an experiment counts


class Group(NamedTuple):
    """What all rows of a block have in common."""

    kind: str
    tier: str
    is_inherited: int  # 1 if a version without retention stored the rows


class Block(NamedTuple):
    id: int
    group: Group
    first_number: int
    last_number: int
    oldest: float  # when the earliest row was received
    rows: int
    size: int  # in bytes, as it counts against a limit
    hashes_checksum: int
    checksum: int


def key_hash(key: str) -> int:
    return int.from_bytes(blake2b(key.encode(), digest_size=8).digest(), signed=True)


def list_blocks(database: sqlite3.Connection, where: str = "1", values: Iterable[object] = ()) -> list[Block]:
    """In order of their latest rows."""
    query = f"""
        SELECT id, {", ".join((*Group._fields, *Block._fields[2:]))} FROM posting_blocks
        WHERE {where} ORDER BY last_number"""
    return [Block(row[0], Group(*row[1:4]), *row[4:]) for row in database.execute(query, tuple(values))]


def read_block(database: sqlite3.Connection, block: Block) -> pl.DataFrame:
    [parquet] = database.execute("SELECT parquet FROM posting_blocks WHERE id = ?", (block.id,)).fetchone()
    _require(isinstance(parquet, bytes) and _checksum(parquet, block[1:-1]) == block.checksum)
    return pl.read_parquet(parquet).with_columns(key_hash=_read_hashes(database, block))


def write_block(database: sqlite3.Connection, group: Group, rows: pl.DataFrame) -> None:
    """`rows` has the columns of `BLOCK_ROWS`, in order of number. An empty block is not stored."""
    if rows.is_empty():
        return
    rows.drop("key_hash").write_parquet(buffer := BytesIO(), compression="zstd", statistics=False)
    parquet, hashes = buffer.getvalue(), rows["key_hash"].to_numpy().astype("<i8").tobytes()
    text_bytes = sum(int(rows[name].str.len_bytes().sum()) for name in ("customer_id", "body"))
    size = max(len(parquet) + len(hashes), int(text_bytes * _LEAST_SHARE))
    about = rows["number"][0], rows["number"][-1], rows["received"].min(), rows.height, size, crc32(hashes)
    database.execute(
        "INSERT INTO posting_blocks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (*group, *about, _checksum(parquet, (group, *about)), hashes, parquet),
    )


def delete_block(database: sqlite3.Connection, block: Block) -> None:
    database.execute("DELETE FROM posting_blocks WHERE id = ?", (block.id,))


def remove_rows(database: sqlite3.Connection, block: Block, unwanted: pl.Expr) -> pl.DataFrame:
    """Replaces the block by one without the unwanted rows, and returns those."""
    rows = read_block(database, block)
    removed = rows.filter(unwanted)
    if removed.height:
        delete_block(database, block)
        write_block(database, block.group, rows.remove(unwanted))
    return removed


_sorted_hashes: WeakKeyDictionary[Manifest, dict[Block, NDArray[np.int64]]] = WeakKeyDictionary()


def find_keys(
    manifest: Manifest, database: sqlite3.Connection, keys: Collection[tuple[str, str]]
) -> dict[tuple[str, str], Block]:
    """The block of each `(kind, key)` whose hash is in one. Hashes stay in memory as long as the manifest."""
    blocks = list_blocks(database, "tier <> ?", [Tier.READOUT])
    cached = _sorted_hashes.get(manifest, {})
    hashes = {block: cached[block] for block in blocks if block in cached}
    found: dict[tuple[str, str], Block] = {}
    for kind in {kind for kind, _ in keys} & {block.group.kind for block in blocks}:
        of_kind = [key for key in keys if key[0] == kind]
        wanted = np.array([key_hash(key) for _, key in of_kind], np.int64)
        for block in (block for block in blocks if block.group.kind == kind):
            if block not in hashes:
                hashes[block] = np.sort(_read_hashes(database, block))
            nearest = hashes[block].take(hashes[block].searchsorted(wanted), mode="clip")
            found |= {of_kind[position]: block for position in (nearest == wanted).nonzero()[0]}
    _sorted_hashes[manifest] = hashes
    return found


def _read_hashes(database: sqlite3.Connection, block: Block) -> NDArray[np.int64]:
    [hashes] = database.execute("SELECT key_hashes FROM posting_blocks WHERE id = ?", (block.id,)).fetchone()
    _require(isinstance(hashes, bytes) and crc32(hashes) == block.hashes_checksum)
    return np.frombuffer(hashes, "<i8")


def _checksum(parquet: bytes, about: tuple[object, ...]) -> int:
    return crc32(parquet, crc32(json.dumps(about, default=ascii).encode()))


def _require(is_intact: bool) -> None:
    if not is_intact:
        raise sqlite3.DatabaseError("a block of postings is not as it was written")
