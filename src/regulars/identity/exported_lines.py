"""Finds the imports' order lines by customer or by order number: in the imports, or in a build's index of them."""

import threading
from collections.abc import Collection, Sequence
from typing import Protocol
from zlib import crc32

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.engine.running import Engine
from regulars.identity.orders.exports import stored_exports
from regulars.identity.orders.matching import plain_number
from regulars.identity.orders.stored_orders import Copies
from regulars.identity.postings import times_of
from regulars.schema import ORDER_LINES, TIME, conform
from regulars.store.database.manifest import Entry
from regulars.store.files import Files
from regulars.store.imports import StoredImports, first_order_key
from regulars.store.sorted_runs import sorted_by_text

EXPORTED_LINES = pl.Schema({**ORDER_LINES, "known_at": TIME, "other_number": pl.String()})
_NOT_INDEXED = (
    "refund_id",
    "category",
    "brand",
    "parent_id",
    "variant",
    "channel",
    "attributes",
    "discount",
    "cost",
)  # lists do not depend on these
_SOUGHT = ("order_key", "shard_hash", "customer_id", "order_id", "other_number")  # stored even if blank
_BLOCK_LINES = 4096
MAIN_INDEX, _LATEST_INDEX = "index", "latest-index"  # their folders
_MOST_APART, _MOST_LINES_APART = 0.1, 1_000_000  # the first is a share of the main index's lines
_KEY = pl.col("order_key")
_NUMBER, _OTHER_NUMBER = plain_number(pl.col("order_id")), plain_number(pl.col("other_number"))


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
        renumbered = self._stored.table("copies", _among(_OTHER_NUMBER, numbers))["order_key"]
        wanted = _among(pl.col("customer_id"), keys) | _among(_NUMBER, numbers)
        lines = self._stored.lines_where(wanted | pl.col("order_key").is_in(renumbered.implode()))
        return _with_copies(lines, self._stored)

    def near(self, posted: pl.DataFrame) -> pl.DataFrame:
        """The orders that these posted ones may be copies of: those with the same number, time or day."""
        if posted.is_empty():
            return EXPORTED_LINES.to_frame()
        at_the_time = self._stored.lines_where(pl.col("ordered_at").is_in(times_of(posted).implode()))
        numbers = pl.concat([posted["number"], at_the_time.select(_NUMBER).to_series()])
        return self.find((), numbers.unique().to_list())


class IndexedLines:
    """A main index, which a refresh takes over, and a small one of the orders that the latest imports add or touch."""

    def __init__(self, files: Files, shards: int) -> None:
        self._main = _Index(files.folder(MAIN_INDEX), shards)
        self._latest = _Index(files.folder(_LATEST_INDEX), 1)
        self._touched = files.table(f"{_LATEST_INDEX}/touched")["order_key"].implode()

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
        wanted = (
            _among(pl.col("customer_id"), keys) | _among(_NUMBER, numbers) | _among(_OTHER_NUMBER, numbers)
        )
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


def count_for_main_index(imports: Sequence[Entry]) -> int:
    """How many imports a new main index takes in. The last small ones stay out, since syncs are soon merged."""
    count = len(imports)
    while count > 1 and can_index_apart(imports, count - 1, _MOST_APART / 2):
        count -= 1
    return count


def can_index_apart(imports: Sequence[Entry], count: int, share: float = _MOST_APART) -> bool:
    """Whether the imports after the first `count` are small, and change only those orders that they name."""
    main, latest = imports[:count], imports[count:]
    files = {digest for export in stored_exports(main) for digest in export.digests}
    size = sum(e.details["lines"] + e.details["account"].get("orders_unchanged", 0) for e in latest)
    return (
        size <= min(share * StoredImports(main).line_count, _MOST_LINES_APART)
        and not any("matched_payments" in entry.details["tables"] for entry in latest)
        and not any(files.intersection(export.digests) for export in stored_exports(latest))
    )


def write_main_index(files: Files, imports: Sequence[Entry], shards: int, engine: Engine) -> None:
    stored, folder = StoredImports(imports), files.new_folder(MAIN_INDEX)
    engine.each(
        lambda shard: _write_part(folder, shard, stored.shard(shard, shards, without=_NOT_INDEXED), stored),
        shards,
        "Indexing the orders",
    )


def write_latest_index(files: Files, imports: Sequence[Entry], count: int, engine: Engine) -> None:
    """For the imports after the first `count`, which are in the main index."""
    latest, folder = StoredImports(imports[count:]), files.new_folder(_LATEST_INDEX)
    is_later = first_order_key(imports[count - 1].number + 1) <= _KEY

    def write() -> None:
        named = (latest.table(name, ~is_later).select(_KEY) for name in ("copies", "superseded"))
        touched = pl.concat(named).unique()
        folder.write_table("touched", touched)
        stored = StoredImports(imports) if touched.height else latest
        _write_part(
            folder, 0, stored.lines_where(is_later | _KEY.is_in(touched["order_key"].implode())), stored
        )

    engine.on_a_worker(write)


def _write_part(files: Files, part: int, lines: pl.DataFrame, stored: StoredImports) -> None:
    """The lines in blocks, in order of `shard_hash`; and that hash for each order number."""
    lines = _with_copies(lines.drop(_NOT_INDEXED), stored)
    lines = lines.select(column for column in lines if column.count() or column.name in _SOUGHT)
    # With the row's number in the key, NumPy's quickest sort keeps the order of ties.
    keys = lines["shard_hash"].to_numpy().astype(np.uint64) << 32 | np.arange(lines.height, dtype=np.uint64)
    lines = lines.rechunk()[np.sort(keys).astype(np.uint32)]
    files.write_blocks(f"exported-lines-{part}", lines, _BLOCK_LINES)
    hashes = pl.col("shard_hash")
    firsts = pl.int_range(0, pl.len(), _BLOCK_LINES)
    lasts = (firsts + _BLOCK_LINES).clip(upper_bound=pl.len()) - 1
    files.write_table(
        f"block-bounds-{part}", lines.select(first=hashes.gather(firsts), last=hashes.gather(lasts))
    )
    orders = lines.select(_SOUGHT).filter(_KEY.ne_missing(_KEY.shift())).filter(_KEY.is_first_distinct())
    numbers = pl.concat(orders.select(hashes, number=number) for number in (_NUMBER, _OTHER_NUMBER))
    files.write_mapped_table(f"order-numbers-{part}", sorted_by_text(numbers.drop_nulls(), "number"))


def _with_copies(lines: pl.DataFrame, stored: StoredImports) -> pl.DataFrame:
    copies = (
        Copies.of_stored(lines, stored)
        .facts.lazy()
        .group_by("order_key")
        .agg(pl.max("known_at"), pl.col("other_number").last(ignore_nulls=True))
    )
    found = lines.lazy().select(_KEY).join(copies, on="order_key", how="left", maintain_order="left")
    return lines.hstack(found.drop("order_key").collect())


def _among(value: pl.Expr, wanted: Collection[str]) -> pl.Expr:
    return value.is_in(list(wanted)).fill_null(False)


def _hashes(keys: Collection[str]) -> NDArray[np.uint32]:
    return np.fromiter((crc32(key.encode()) for key in keys), np.uint32, len(keys))
