"""How rows get from the tasks of one step to those of the next: in memory, or through the shop's scratch folder.

A task writes one file for all its readers, under a name that no other attempt has. Only the files of attempts that
finished are ever named to a reader.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl

from regulars.engine.running import LOCAL, Engine
from regulars.engine.shards import pair_hash, shard_hash
from regulars.engine.spark import SparkEngine
from regulars.identity.orders.matching import plain_number
from regulars.identity.orders.numbers import day_if_made_up
from regulars.ingest.steps.blocks import Block, FileBlock, KeptTexts, MemoryBlock
from regulars.threads import in_threads

Result = TypeVar("Result")
BucketRows = Callable[[int], pl.DataFrame]  # gives a bucket's rows, in the order of the file


@dataclass(frozen=True)
class Shuffle:
    scratch: Path | None = None  # None keeps everything in memory, in one bucket
    engine: Engine = LOCAL
    buckets: int = 1  # each holds all the lines of some order numbers
    shards: int = 1
    texts: KeptTexts | None = None  # only where all tasks run in this process

    def send(
        self, rows: pl.DataFrame, slots: int = 1, to: Callable[[], pl.Series | pl.Expr] | None = None
    ) -> Block:
        """`to` gives each row's slot, and is not called for a single slot. Within a slot, rows keep their order."""
        slot_of_row = to() if to and slots > 1 else None
        if self.scratch is None:
            return MemoryBlock(rows, slot_of_row)
        return (self.texts or FileBlock).write(self.scratch, rows, slot_of_row, slots)

    def bucket_of(self, keys: pl.Series) -> pl.Series:
        runs = keys.cast(pl.String).rle().struct.unnest()
        numbers = runs.select(plain_number(pl.col("value")))["value"]
        values = numbers.cast(pl.Int64, strict=False)  # the usual case, which needs no hash of the text
        if values.has_nulls():
            values = values.fill_null(shard_hash(day_if_made_up(numbers.set(values.is_not_null(), None))))
        spread = pair_hash(values.fill_null(0).to_numpy(), np.zeros(1, np.int64))
        return pl.Series(np.repeat((spread % self.buckets).astype(np.uint32), runs["len"].to_numpy()))

    def to_buckets(self, rows: pl.DataFrame, by: str) -> Block:
        return self.send(rows, self.buckets, lambda: self.bucket_of(rows[by]))

    def to_shards(self, rows: pl.DataFrame) -> Block:
        def hashes() -> pl.Series | pl.Expr:
            return pl.col("shard_hash") if "shard_hash" in rows else shard_hash(rows["customer_id"])

        return self.send(rows, self.shards, lambda: hashes() % self.shards)

    def in_pairs(self, work: Callable[[int], Result], count: int, doing: str) -> Iterator[Result]:
        """Much of a task's work takes one core, so this process does two tasks at a time. Spark fills its own cores."""
        size = 1 if isinstance(self.engine, SparkEngine) else 2
        pairs = [range(first, min(first + size, count)) for first in range(0, count, size)]

        def do(pair: int) -> list[Result]:
            if self.texts:
                self.texts.limit()
            return in_threads(work, pairs[pair])

        return chain.from_iterable(self.engine.map(do, len(pairs), doing))

    def cached(self, rows: BucketRows) -> BucketRows:
        """In memory, the rows are made once, now. From scratch files, they are made by each task that needs them."""
        if self.scratch:
            return rows
        only_bucket = rows(0)
        return lambda _: only_bucket
