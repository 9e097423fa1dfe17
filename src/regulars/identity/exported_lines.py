"""Finds the imports' order lines by customer or by order number: in the imports, or in a build's index of them."""

import threading
from collections.abc import Collection
from typing import Protocol
from zlib import crc32

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.identity.orders.matching import plain_number
from regulars.identity.orders.stored_orders import Copies
from regulars.identity.postings import at_the_times_of
from regulars.schema import ORDER_LINES, TIME, conform
from regulars.store.files import Files
from regulars.store.imports import StoredImports

EXPORTED_LINES = pl.Schema({**ORDER_LINES, "known_at": TIME, "other_number": pl.String()})
MAIN_INDEX, LATEST_INDEX = "index", "latest-index"  # their folders
_KEY = pl.col("order_key")
NUMBER, OTHER_NUMBER = plain_number(pl.col("order_id")), plain_number(pl.col("other_number"))


class ExportedLines(Protocol):
    def find(self, keys: Collection[str], numbers: Collection[str]) -> pl.DataFrame:
        """The `EXPORTED_LINES` under any of these keys or `plain_number`s."""


class ScannedLines:
    """Reads through the imports."""

    def __init__(self, stored: StoredImports) -> None:
        self._stored = stored

    def find(self, keys: Collection[str], numbers: Collection[str]) -> pl.DataFrame:
        if not (len(keys) or len(numbers)):
            return EXPORTED_LINES.to_frame()
        renumbered = self._stored.table("copies", _among(OTHER_NUMBER, numbers))["order_key"]
        wanted = _among(pl.col("customer_id"), keys) | _among(NUMBER, numbers)
        lines = self._stored.lines_where(wanted | pl.col("order_key").is_in(renumbered.implode()))
        return with_known(lines, known_of(lines, self._stored))

    def near(self, posted: pl.DataFrame) -> pl.DataFrame:
        """The orders that these posted ones may be copies of: those with the same number, time or day."""
        if posted.is_empty():
            return EXPORTED_LINES.to_frame()
        at_the_time = self._stored.lines_where(at_the_times_of(posted))
        numbers = pl.concat([posted["number"], at_the_time.select(NUMBER).to_series()])
        return self.find((), numbers.unique().to_list())


class IndexedLines:
    """A main index, which a refresh takes over, and a small one of the orders that the latest imports add or touch."""

    def __init__(self, files: Files, shards: int) -> None:
        self._main = _Index(files.folder(MAIN_INDEX), shards)
        self._latest = _Index(files.folder(LATEST_INDEX), 1)
        self._touched = files.table(f"{LATEST_INDEX}/touched")["order_key"].implode()

    def find(self, keys: Collection[str], numbers: Collection[str]) -> pl.DataFrame:
        main, latest = self._main.find(keys, numbers), self._latest.find(keys, numbers)
        if main.height and len(self._touched[0]):
            main = main.remove(_KEY.is_in(self._touched))
        return pl.concat([main, latest]) if latest.height else main


class _Index:
    """Reads only a few blocks. The files are mapped, and so stay readable if the build is deleted."""

    def __init__(self, files: Files, shards: int) -> None:
        self._blocks = [files.blocks(f"exported-lines-{shard}", "shard_hash") for shard in range(shards)]
        self._numbers = [files.mapped_table(f"order-numbers-{shard}") for shard in range(shards)]
        self._bounds = [files.table(f"block-bounds-{shard}").to_numpy().T for shard in range(shards)]
        self._reading = threading.Lock()
        self._last_read = _hashes(()), EXPORTED_LINES.to_frame()

    def find(self, keys: Collection[str], numbers: Collection[str]) -> pl.DataFrame:
        hashes = np.unique(np.concatenate([_hashes(keys), *self._hashes_of_orders(numbers)]))
        if not len(hashes):
            return EXPORTED_LINES.to_frame()
        wanted = _among(pl.col("customer_id"), keys) | _among(NUMBER, numbers) | _among(OTHER_NUMBER, numbers)
        with self._reading:
            # A search by customer is followed by one for their orders' numbers, which mostly needs the same lines.
            if not np.array_equal(hashes, self._last_read[0]):
                self._last_read = hashes, self._lines_with(hashes)
            lines = self._last_read[1]
        return conform(lines.filter(wanted), EXPORTED_LINES) if lines.height else EXPORTED_LINES.to_frame()

    def _lines_with(self, hashes: NDArray[np.uint32]) -> pl.DataFrame:
        parts = []
        for shard, (firsts, lasts) in enumerate(self._bounds):
            here = hashes[hashes % len(self._bounds) == shard]
            blocks = np.flatnonzero(here.searchsorted(firsts) < here.searchsorted(lasts, "right"))
            if len(blocks):
                parts.append(self._blocks[shard](blocks.tolist(), here))
        return pl.concat(parts, how="diagonal") if parts else EXPORTED_LINES.to_frame()

    def _hashes_of_orders(self, numbers: Collection[str]) -> list[NDArray[np.uint32]]:
        wanted, found = pl.Series(list(numbers), dtype=pl.String), []
        for index in self._numbers if len(numbers) else ():
            starts, stops = (index["number"].search_sorted(wanted, side) for side in ("left", "right"))
            rows = [row for start, stop in zip(starts, stops, strict=True) for row in range(start, stop)]
            found += [index["shard_hash"].gather(rows).to_numpy()] if rows else []
        return found


def known_of(lines: pl.DataFrame, stored: StoredImports) -> pl.DataFrame:
    return latest_known(Copies.of_stored(lines, stored).facts)


def latest_known(facts: pl.DataFrame) -> pl.DataFrame:
    return facts.group_by(_KEY).agg(pl.max("known_at"), pl.col("other_number").last(ignore_nulls=True))


def with_known(lines: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    found = lines.select(_KEY).join(known, on="order_key", how="left", maintain_order="left")
    return lines.hstack(found.select("known_at", "other_number"))


def _among(value: pl.Expr, wanted: Collection[str]) -> pl.Expr:
    return value.is_in(list(wanted)).fill_null(False)


def _hashes(keys: Collection[str]) -> NDArray[np.uint32]:
    return np.fromiter((crc32(key.encode()) for key in keys), np.uint32, len(keys))
