"""Hashes that never change: for a customer's shard, and for draws that do not depend on the sharding."""

from zlib import crc32

import numpy as np
import polars as pl
from numpy.typing import NDArray

LINES_PER_SHARD = 2_000_000
_IDS_AT_ONCE = 1_000_000


def shard_hash(ids: pl.Series) -> pl.Series:
    """CRC-32 of each id. Spark has the same function, and it never changes between versions."""
    if len(ids) > _IDS_AT_ONCE:  # each id passes through Python, where it takes 100 bytes
        return pl.concat(
            (shard_hash(ids.slice(first, _IDS_AT_ONCE)) for first in range(0, len(ids), _IDS_AT_ONCE)),
            rechunk=True,
        )
    distinct = ids.unique().drop_nulls()
    hashes = pl.Series(list(map(crc32, distinct.cast(pl.String).cast(pl.Binary).to_list())), dtype=pl.UInt32)
    pairs = pl.DataFrame({"id": distinct, "hash": hashes})
    return ids.to_frame("id").join(pairs, on="id", how="left", maintain_order="left")["hash"]


def in_shard(shard: int, shards: int) -> pl.Expr:
    return pl.col("shard_hash") % shards == shard


def shard_count(lines: int, lines_per_shard: int) -> int:
    """A power of two, so that a shard of any larger count lies within one shard of this one."""
    needed = max(1, -(-lines // lines_per_shard))
    return 1 << (needed - 1).bit_length()


def pair_hash(first: NDArray[np.int64], second: NDArray[np.int64]) -> NDArray[np.int64]:
    """An evenly spread, non-negative number for each pair of numbers."""
    bits = first.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + second.astype(np.uint64)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # the constants of SplitMix64
        bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(multiplier)
    return np.asarray((bits ^ (bits >> np.uint64(31))) >> np.uint64(1), np.int64)
