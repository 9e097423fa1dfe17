"""The fifth step: compares each bucket's new lines with the stored lines of the same order numbers."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from regulars.engine.running import over_shards
from regulars.engine.shards import shard_count, shard_hash
from regulars.ingest.readers.table import POSITION
from regulars.ingest.repeats.matching import SIMILARITIES, SuspectedDuplicates, Unmatched, find_aliases
from regulars.ingest.repeats.replacing import Span, covering, related_to, replace_repeats, whole_days
from regulars.ingest.steps.applying import Applied, Lines
from regulars.ingest.steps.shop_state import ShopState
from regulars.ingest.steps.shuffle import Block, Shuffle, discard, each_of, receive
from regulars.ingest.summary.refunded import Refunded, refunded
from regulars.schema import ORDER_LINES, conform

# These are found among the orders of one customer, and the others among those of one number.
_ACROSS_NUMBERS = [similarity for similarity in SIMILARITIES if "order_id" not in similarity.fields]
_WITHIN_A_NUMBER = [similarity for similarity in SIMILARITIES if "order_id" in similarity.fields]


@dataclass(frozen=True)
class _ExportDays:
    export: int
    span: Span
    start: int  # how many lines the exports that end earlier have
    overlaps: bool  # the shop or one of those exports has lines of its days


@dataclass
class Changes:
    """What the import changes in the shop's orders."""

    lines: list[Lines] = field(default_factory=list)
    superseded: list[Block] = field(default_factory=list)
    orders: Counter[str] = field(default_factory=Counter)  # added, replaced and unchanged
    refunded: Refunded = field(default_factory=Refunded)
    suspects: dict[int, list[SuspectedDuplicates]] = field(default_factory=dict)  # by the export's index


def compare_with_stored(applied: Applied, shop: ShopState, shuffle: Shuffle) -> Changes:
    exports, returns = _by_last_day(applied, shop), applied.side_tables.get("returns")
    if len(exports) < 2 and not any(export.overlaps for export in exports) and returns is None:
        lines = [found for bucket in applied.lines for found in bucket.values()]
        return Changes(
            lines, orders=Counter(added=sum(found.orders for found in lines)), refunded=applied.refunded
        )
    stored: list[Block] = []
    if shuffle.buckets > 1 and exports and shop.stored.reaching(span := covering(e.span for e in exports)):
        shards = shard_count(shop.stored.line_count, shop.settings.lines_per_shard)
        stored += over_shards(
            partial(_send_stored, span, shards, shop, shuffle), shards, "Reading the earlier orders"
        )
    listed = [] if returns is None else [shuffle.to_buckets(returns, "order_id")]
    new = [{export: lines.block for export, lines in bucket.items()} for bucket in applied.lines]
    work = partial(_compare, exports, new, stored, applied.contacts, listed, shop, shuffle)
    changes = Changes(suspects={days.export: [] for days in exports})
    unmatched: dict[int, list[Block]] = defaultdict(list)
    for found, blocks in over_shards(work, shuffle.buckets, "Comparing with the earlier orders"):
        changes.lines += found.lines
        changes.superseded += found.superseded
        changes.orders += found.orders
        changes.refunded += found.refunded
        for export, suspects in found.suspects.items():
            changes.suspects[export] += suspects
            unmatched[export].append(blocks[export])
    discard([*stored, *(block for blocks in new for block in blocks.values())])
    look = partial(_suspects_of_shard, unmatched)
    for by_export in over_shards(look, shuffle.shards if unmatched else 0, "Looking for copies"):
        for export, suspects in by_export.items():
            changes.suspects[export] += suspects
    return changes


def _by_last_day(applied: Applied, shop: ShopState) -> list[_ExportDays]:
    """The exports that have lines, in the order that lets the newest copy of an order win."""
    found = {n: [b[n].span for b in applied.lines if n in b] for n in range(len(applied.heights))}
    spans = {index: covering(each) for index, each in found.items() if each}
    exports, start = list[_ExportDays](), 0
    for index in sorted(spans, key=lambda index: spans[index][1]):
        span = whole_days(*spans[index])
        overlaps = shop.stored.reaching(span) or any(earlier.span[1] >= span[0] for earlier in exports)
        exports.append(_ExportDays(index, span, start, bool(overlaps)))
        start += applied.heights[index]
    return exports


def _send_stored(span: Span, shards: int, shop: ShopState, shuffle: Shuffle, shard: int) -> Block:
    lines = shop.stored.shard(shard, shards, between=span)
    slots = shuffle.bucket_of(lines["order_id"])
    if lines["refund_id"].count():  # the new file may have a refund under its own number
        refunds = lines.with_columns(slot=slots).drop_nulls("refund_id")
        own = shuffle.bucket_of(refunds["refund_id"])
        elsewhere = own != refunds["slot"]
        lines = pl.concat([lines, refunds.filter(elsewhere).drop("slot")])
        slots = pl.concat([slots, own.filter(elsewhere)])
    filled = lines.select(column.name for column in lines if column.count() or column.name == "order_key")
    return shuffle.send(filled, shuffle.buckets, lambda: slots)


def _compare(
    exports: list[_ExportDays],
    sent: list[dict[int, Block]],
    stored_blocks: list[Block],
    contacts: list[Block],
    returns: list[Block],
    shop: ShopState,
    shuffle: Shuffle,
    bucket: int,
) -> tuple[Changes, dict[int, Block]]:
    """Also gives each export's unmatched orders, and the shop's, by shard."""
    new = dict(_new_lines(exports, sent[bucket]))
    some = [lines for lines in new.values() if lines.height]
    stored = receive(stored_blocks, bucket)
    if shuffle.buckets == 1 and some and shop.stored.reaching(span := covering(days.span for days in new)):
        stored = shop.stored.lines_where(related_to(pl.concat(some, how="diagonal")), between=span)
    stored = conform(ORDER_LINES.to_frame() if stored is None else stored, ORDER_LINES)
    aliases = partial(_aliases, contacts, shop, shuffle)
    replacements = replace_repeats([(lines, days.span) for days, lines in new.items()], stored, aliases)

    changes, blocks = Changes(refunded=refunded(some, list(each_of(returns, bucket)), shop.stored)), {}
    for days, found in zip(new, replacements, strict=True):
        changes.lines += [Lines.send(found.lines, shuffle)] if found.lines.height else []
        changes.superseded += [shuffle.send(found.superseded)] if found.superseded.height else []
        changes.orders.update(added=found.added, replaced=found.replaced, unchanged=found.unchanged)
        if days.overlaps:  # if not in this bucket, then in another
            unmatched = found.unmatched or Unmatched.of(found.lines, stored.clear())
            changes.suspects[days.export] = unmatched.suspects(_WITHIN_A_NUMBER)
            sides = [unmatched.new.with_columns(is_new=True), unmatched.stored.with_columns(is_new=False)]
            blocks[days.export] = shuffle.to_shards(
                pl.concat(sides, how="diagonal_relaxed").drop_nulls("customer_id")
            )
    return changes, blocks


def _new_lines(
    exports: list[_ExportDays], blocks: dict[int, Block]
) -> Iterator[tuple[_ExportDays, pl.DataFrame]]:
    for days in exports:
        if days.export in blocks and (lines := blocks[days.export].all_rows()) is not None:
            yield days, lines.with_columns(pl.col("order_key", POSITION) + days.start)
        elif days.overlaps:
            yield days, ORDER_LINES.to_frame()


def _aliases(contacts: list[Block], shop: ShopState, shuffle: Shuffle, customers: pl.Series) -> pl.DataFrame:
    theirs = pl.col("customer_id").is_in(customers.implode())
    shards = (shard_hash(customers) % shuffle.shards).unique()
    stated = (table.filter(theirs) for shard in shards for table in each_of(contacts, shard))
    known = pl.concat([shop.stored.table("contacts", theirs), *stated], how="diagonal")
    return find_aliases(known, shop.settings.customers.merge)


def _suspects_of_shard(unmatched: dict[int, list[Block]], shard: int) -> dict[int, list[SuspectedDuplicates]]:
    return {
        export: Unmatched(orders.filter("is_new"), orders.remove("is_new")).suspects(_ACROSS_NUMBERS)
        for export, blocks in unmatched.items()
        if (orders := receive(blocks, shard)) is not None
    }
