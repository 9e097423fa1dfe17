from zlib import crc32

import numpy as np
import polars as pl

from regulars.engine.shards import pair_hash, shard_count, shard_hash


def test_the_hash_is_crc32():
    assert shard_hash(pl.Series(["123456789", None, "123456789"])).to_list() == [0xCBF43926, None, 0xCBF43926]


def test_counts_are_powers_of_two():
    assert [shard_count(lines, 10) for lines in (0, 10, 11, 21, 41)] == [1, 1, 2, 4, 8]


def test_draws_are_even():
    shares = np.bincount(pair_hash(np.arange(50_000) // 100, np.arange(50_000) % 100) % 5) / 50_000
    np.testing.assert_allclose(shares, 0.2, atol=0.01)


def test_many_ids_are_hashed_in_parts(monkeypatch):
    monkeypatch.setattr("regulars.engine.shards._IDS_AT_ONCE", 2)
    ids = ["a", None, "b", "a", "é"]
    assert shard_hash(pl.Series(ids)).to_list() == [id and crc32(id.encode()) for id in ids]
