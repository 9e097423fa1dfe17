"""Writes the index that `IndexedLines` reads."""

from collections.abc import Sequence

import polars as pl

from regulars.engine.running import Engine
from regulars.identity.exported_lines import (
    LATEST_INDEX,
    MAIN_INDEX,
    NUMBER,
    OTHER_NUMBER,
    known_of,
    latest_known,
    with_known,
)
from regulars.identity.orders.exports import stored_exports
from regulars.identity.orders.stored_orders import facts_of_orders
from regulars.schema import ORDER_LINES, TABLES
from regulars.sorting import stable_order
from regulars.store.database.manifest import Entry
from regulars.store.files import Files
from regulars.store.imports import StoredImports, first_order_key
from regulars.store.repartition import Repartition
from regulars.store.sorted_runs import sorted_by_text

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
_TELL_CURRENT_LINES = {"order_key", "shard_hash", "credit", "paid"}
_BLOCK_LINES = 4096
_MOST_APART, _MOST_LINES_APART = 0.1, 1_000_000  # the first is a share of the main index's lines
_KEY = pl.col("order_key")
_RUN_OF_KEYS = _KEY // 101  # single keys would spread unevenly where all orders have two lines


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
    known = _known_by_shard(folder, stored, shards, engine) if shards > 1 else None

    def write(shard: int) -> None:
        lines = stored.shard(shard, shards, without=_NOT_INDEXED)
        _write_part(
            folder, shard, with_known(lines, known.receive(shard) if known else known_of(lines, stored))
        )

    engine.each(write, shards, "Indexing the orders")
    if known:
        known.remove()


def _known_by_shard(files: Files, stored: StoredImports, shards: int, engine: Engine) -> Repartition:
    """`copies` is not stored by customer, so its rows meet the orders by key. Or each shard would read it all."""
    orders, copies, known = (Repartition(files, name, shards) for name in ("orders", "copies", "known"))
    no_copies = TABLES["copies"].to_frame().select(_KEY, "export", "known_at", "other_number")

    def send(shard: int) -> None:
        lines = stored.shard(shard, shards, without=ORDER_LINES.keys() - _TELL_CURRENT_LINES)
        orders.send(shard, lines.select(_KEY.unique(), shard=shard), _RUN_OF_KEYS)
        parts = (part[no_copies.columns] for part in stored.table_parts("copies", shard, shards))
        copies.send(shard, pl.concat([no_copies, *parts]), _RUN_OF_KEYS)

    def match(task: int) -> None:
        wanted = orders.receive(task)
        facts = facts_of_orders(wanted["order_key"].unique().sort(), [copies.receive(task)], stored)
        known.send(task, wanted.join(latest_known(facts), on="order_key"), pl.col("shard"))

    for step in (send, match):
        engine.each(step, shards, "Indexing the orders")
    orders.remove()
    copies.remove()
    return known


def write_latest_index(files: Files, imports: Sequence[Entry], count: int, engine: Engine) -> None:
    """For the imports after the first `count`, which are in the main index."""
    latest, folder = StoredImports(imports[count:]), files.new_folder(LATEST_INDEX)
    is_later = first_order_key(imports[count - 1].number + 1) <= _KEY

    def write() -> None:
        named = (latest.table(name, ~is_later).select(_KEY) for name in ("copies", "superseded"))
        touched = pl.concat(named).unique()
        folder.write_table("touched", touched)
        stored = StoredImports(imports) if touched.height else latest
        lines = stored.lines_where(is_later | _KEY.is_in(touched["order_key"].implode()))
        _write_part(folder, 0, with_known(lines, known_of(lines, stored)))

    engine.on_a_worker(write)


def _write_part(files: Files, part: int, lines: pl.DataFrame) -> None:
    """The lines in blocks, in order of `shard_hash`; and that hash for each order number."""
    lines = lines.drop(_NOT_INDEXED)
    lines = lines.select(column for column in lines if column.count() or column.name in _SOUGHT)
    lines = lines.rechunk()[stable_order(lines["shard_hash"].to_numpy())]
    files.write_blocks(f"exported-lines-{part}", lines, _BLOCK_LINES)
    hashes = pl.col("shard_hash")
    firsts = pl.int_range(0, pl.len(), _BLOCK_LINES)
    lasts = (firsts + _BLOCK_LINES).clip(upper_bound=pl.len()) - 1
    files.write_table(
        f"block-bounds-{part}", lines.select(first=hashes.gather(firsts), last=hashes.gather(lasts))
    )
    orders = lines.select(_SOUGHT).filter(_KEY.ne_missing(_KEY.shift())).filter(_KEY.is_first_distinct())
    numbers = pl.concat(orders.select(hashes, number=number) for number in (NUMBER, OTHER_NUMBER))
    files.write_mapped_table(f"order-numbers-{part}", sorted_by_text(numbers.drop_nulls(), "number"))
