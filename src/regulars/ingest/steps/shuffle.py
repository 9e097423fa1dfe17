"""How rows get from the tasks of one step to those of the next: in memory, or through the shop's scratch folder.

A task writes one file for all its readers, under a name that no other attempt has. Only the files of attempts that
finished are ever named to a reader.
"""

import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl

from regulars.engine.running import LOCAL, Engine
from regulars.engine.shards import shard_hash
from regulars.engine.spark import SparkEngine
from regulars.identity.orders.matching import plain_number
from regulars.identity.orders.numbers import day_if_made_up
from regulars.threads import in_threads

Result = TypeVar("Result")
BucketRows = Callable[[int], pl.DataFrame]  # gives a bucket's rows, in the order of the file

_OFFSET = np.dtype("<u8")


@dataclass(frozen=True)
class MemoryBlock:
    frame: pl.DataFrame
    slot_of_row: pl.Series | pl.Expr | None  # None for a single slot

    def rows(self, slot: int) -> pl.DataFrame | None:
        rows = self.frame if self.slot_of_row is None else self.frame.filter(self.slot_of_row == slot)
        return rows if rows.height else None

    def all_rows(self) -> pl.DataFrame | None:
        return self.frame


@dataclass(frozen=True)
class FileBlock:
    """The file holds where each slot begins and the last one ends, followed by the slots' rows as Arrow."""

    path: Path
    slots: int

    @classmethod
    def write(
        cls, scratch: Path, rows: pl.DataFrame, to: pl.Series | pl.Expr | None, slots: int
    ) -> "FileBlock":
        by_slot = (
            {(0,): rows}
            if to is None
            else rows.with_columns(slot=to).partition_by("slot", as_dict=True, include_key=False)
        )
        block = cls(scratch / uuid.uuid4().hex, slots)
        with block.path.open("wb", buffering=0) as file:
            offsets = [file.seek((slots + 1) * _OFFSET.itemsize)]
            for slot in range(slots):
                if (found := by_slot.pop((slot,), None)) is not None and found.height:
                    # In the oldest layout, a slot does not carry along the text of the rows that it was cut from.
                    found.write_ipc_stream(file, compat_level=pl.CompatLevel.oldest())
                offsets.append(file.tell())
            file.seek(0)
            file.write(np.array(offsets, _OFFSET).tobytes())
        return block

    def rows(self, slot: int) -> pl.DataFrame | None:
        with self.path.open("rb") as file:
            file.seek(slot * _OFFSET.itemsize)
            start, end = np.frombuffer(file.read(2 * _OFFSET.itemsize), _OFFSET).tolist()
            file.seek(start)
            return pl.read_ipc_stream(file.read(end - start)) if end > start else None

    def all_rows(self) -> pl.DataFrame | None:
        return stacked(map(self.rows, range(self.slots)))


Block = MemoryBlock | FileBlock  # one task's rows, each in the slot of the task that will read it


@dataclass(frozen=True)
class Shuffle:
    scratch: Path | None = None  # None keeps everything in memory, in one bucket
    engine: Engine = LOCAL
    buckets: int = 1  # each holds all the lines of some order numbers
    shards: int = 1

    def send(
        self, rows: pl.DataFrame, slots: int = 1, to: Callable[[], pl.Series | pl.Expr] | None = None
    ) -> Block:
        """`to` gives each row's slot, and is not called for a single slot. Within a slot, rows keep their order."""
        slot_of_row = to() if to and slots > 1 else None
        if self.scratch is None:
            return MemoryBlock(rows, slot_of_row)
        return FileBlock.write(self.scratch, rows, slot_of_row, slots)

    def bucket_of(self, keys: pl.Series) -> pl.Series:
        runs = day_if_made_up(
            keys.cast(pl.String).rle().struct.unnest().select(plain_number(pl.col("value")))["value"]
        )
        return (shard_hash(runs) % self.buckets).fill_null(0).gather(keys.rle_id())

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
        return chain.from_iterable(self.engine.map(lambda n: in_threads(work, pairs[n]), len(pairs), doing))

    def cached(self, rows: BucketRows) -> BucketRows:
        """In memory, the rows are made once, now. From scratch files, they are made by each task that needs them."""
        if self.scratch:
            return rows
        only_bucket = rows(0)
        return lambda _: only_bucket


def each_of(blocks: Iterable[Block], slot: int) -> Iterator[pl.DataFrame]:
    return (rows for block in blocks if (rows := block.rows(slot)) is not None)


def receive(blocks: Iterable[Block], slot: int) -> pl.DataFrame | None:
    return stacked(each_of(blocks, slot))


def stacked(frames: Iterable[pl.DataFrame | None]) -> pl.DataFrame | None:
    found = [frame for frame in frames if frame is not None]
    return (
        pl.concat(found, how="diagonal_relaxed", rechunk=True) if len(found) > 1 else next(iter(found), None)
    )


def sorted_by(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    return rows if rows[name].is_sorted() else rows.sort(name, maintain_order=True)


def discard(blocks: Iterable[Block]) -> None:
    for block in blocks:
        if isinstance(block, FileBlock):
            block.path.unlink(missing_ok=True)
