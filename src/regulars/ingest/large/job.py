"""What every task of a large import knows."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from regulars.engine.shards import shard_hash
from regulars.ingest.intake import Intake
from regulars.ingest.large.shuffle import Parcel, send
from regulars.ingest.normalize.order_numbers import day_if_made_up


@dataclass(frozen=True)
class Job:
    intake: Intake
    scratch: Path
    places: int  # how many rows the call's files have
    buckets: int  # each holds all the lines of some order numbers
    shards: int

    def bucket_of(self, numbers: pl.Series) -> pl.Series:
        keys = day_if_made_up(numbers.rle().struct.unnest()["value"])
        return (shard_hash(keys) % self.buckets).fill_null(0).gather(numbers.rle_id())

    def to_buckets(self, rows: pl.DataFrame, by: str) -> Parcel:
        return send(self.scratch, rows, self.bucket_of(rows[by].cast(pl.String)), self.buckets)

    def to_shards(self, rows: pl.DataFrame) -> Parcel:
        hashes = rows["shard_hash"] if "shard_hash" in rows else shard_hash(rows["customer_id"])
        return send(self.scratch, rows, hashes % self.shards, self.shards)

    def set_aside(self, rows: pl.DataFrame, position: int) -> list[Parcel]:
        """These are stored in the order of the files, so each part takes a stretch of them."""
        if rows.is_empty():
            return []
        placed = rows.with_columns(place=pl.col("row") + position)
        stretch = (pl.col("place") * self.shards // self.places).clip(0, self.shards - 1)
        return [send(self.scratch, placed, stretch, self.shards)]
