"""The third step, where orders may have come before: each bucket is laid over the shop's lines of its numbers."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from regulars.engine.running import over_shards
from regulars.engine.shards import shard_count, shard_hash
from regulars.ingest.large.job import Job
from regulars.ingest.large.lines import Bucket, Export, Lines, send_lines
from regulars.ingest.large.shuffle import Parcel, discard, each_of, receive, send, unpack
from regulars.ingest.repeats.copies import LIKENESSES, Doubt, Unpaired
from regulars.ingest.repeats.overlap import Span, covering, lay_in_turn, whole_days
from regulars.ingest.summary.refunded import Refunded, refunded
from regulars.schema import ORDER_LINES, conform

# The others are found among the orders of one number, and these among those of one customer.
_ACROSS_NUMBERS = [likeness for likeness in LIKENESSES if "order_id" not in likeness.fields]
_WITHIN_A_NUMBER = [likeness for likeness in LIKENESSES if "order_id" in likeness.fields]


@dataclass(frozen=True)
class Turn:
    """An export, in the order in which they are laid over each other."""

    export: int
    span: Span
    places_before: int
    meets_others: bool  # the shop or an earlier export has lines of its days


@dataclass
class Laid:
    lines: list[Lines] = field(default_factory=list)
    superseded: list[Parcel] = field(default_factory=list)
    orders: list[tuple[int, int, int]] = field(default_factory=list)
    refunded: Refunded = field(default_factory=Refunded)
    doubts: dict[int, list[Doubt]] = field(default_factory=dict)  # by the export's number
    unpaired: dict[int, list[Parcel]] = field(default_factory=dict)


def overlay(
    job: Job,
    exports: list[Export],
    buckets: list[Bucket],
    contacts: list[Parcel],
    returns: list[pl.DataFrame],
) -> Laid:
    turns = _turns(job, exports, buckets)
    span = covering(turn.span for turn in turns) if turns else None
    is_held = bool(span and job.intake.held.reaching(span))
    if len(turns) < 2 and not is_held and not returns:
        lines = [found for bucket in buckets for found in bucket.lines.values()]
        came_back = sum((bucket.refunded for bucket in buckets), Refunded())
        return Laid(lines, orders=[(found.orders, 0, 0) for found in lines], refunded=came_back)
    shards = shard_count(job.intake.held.line_count, job.intake.settings.lines_per_shard) if is_held else 0
    held = list(over_shards(partial(_send_held, job, span, shards), shards, "Reading the earlier orders"))
    listed = [job.to_buckets(table, "order_id") for table in returns]
    sent = [{export: lines.parcel for export, lines in bucket.lines.items()} for bucket in buckets]
    work = partial(_lay, job, turns, sent, held, contacts, listed)
    laid = Laid(doubts={turn.export: [] for turn in turns})
    for found in over_shards(work, job.buckets, "Comparing with the earlier orders"):
        laid.lines += found.lines
        laid.superseded += found.superseded
        laid.orders += found.orders
        laid.refunded += found.refunded
        for export, doubts in found.doubts.items():
            laid.doubts[export] += doubts
            laid.unpaired.setdefault(export, []).extend(found.unpaired[export])
    discard([*held, *(parcel for parcels in sent for parcel in parcels.values())])
    if any(laid.unpaired.values()):
        for by_export in over_shards(partial(_doubts, laid.unpaired), job.shards, "Looking for copies"):
            for export, doubts in by_export.items():
                laid.doubts[export] += doubts
    return laid


def _turns(job: Job, exports: list[Export], buckets: list[Bucket]) -> list[Turn]:
    found = {n: [b.lines[n].span for b in buckets if n in b.lines] for n in range(len(exports))}
    spans = {number: covering(each) for number, each in found.items() if each}
    turns, before = list[Turn](), 0
    for number in sorted(spans, key=lambda number: spans[number][1]):
        span = whole_days(*spans[number])
        meets_others = job.intake.held.reaching(span) or any(turn.span[1] >= span[0] for turn in turns)
        turns.append(Turn(number, span, before, bool(meets_others)))
        before += exports[number].places
    return turns


def _send_held(job: Job, span: Span | None, shards: int, shard: int) -> Parcel:
    lines = job.intake.held.shard(shard, shards, between=span)
    slots = job.bucket_of(lines["order_id"])
    if lines["refund_id"].count():  # the new file may have a refund under its own number
        refunds = lines.with_columns(slot=slots).drop_nulls("refund_id")
        own = job.bucket_of(refunds["refund_id"])
        elsewhere = own != refunds["slot"]
        lines = pl.concat([lines, refunds.filter(elsewhere).drop("slot")])
        slots = pl.concat([slots, own.filter(elsewhere)])
    filled = lines.select(column.name for column in lines if column.count() or column.name == "order_key")
    return send(job.scratch, filled, slots, job.buckets)


def _lay(
    job: Job,
    turns: list[Turn],
    sent: list[dict[int, Parcel]],
    held: list[Parcel],
    contacts: list[Parcel],
    listed: list[Parcel],
    bucket: int,
) -> Laid:
    earlier = receive(held, bucket)
    stored = conform(pl.DataFrame(schema=ORDER_LINES) if earlier is None else earlier, ORDER_LINES)
    new = dict(_new_lines(turns, sent[bucket]))
    steps = lay_in_turn(
        [(lines, turn.span) for turn, lines in new.items()],
        lambda _, span: stored.filter(pl.col("ordered_at").is_between(*span)),
        partial(_aliases, job, contacts),
    )
    some = [lines for lines in new.values() if lines.height]
    laid = Laid(refunded=refunded(some, list(each_of(listed, bucket)), job.intake.held))
    for turn, step in zip(new, steps, strict=True):
        laid.lines += [send_lines(job, step.lines)] if step.lines.height else []
        laid.superseded += [send(job.scratch, step.superseded, 0, 1)] if step.superseded.height else []
        laid.orders.append((step.added, step.replaced, step.unchanged))
        if turn.meets_others:  # if not in this bucket, then in another
            unpaired = step.unpaired or Unpaired.of(step.lines, stored.clear())
            laid.doubts[turn.export] = unpaired.doubts(_WITHIN_A_NUMBER)
            sides = [
                unpaired.new.with_columns(is_new=True),
                unpaired.held.with_columns(is_new=False),
            ]
            orders = pl.concat(sides, how="diagonal_relaxed").drop_nulls("customer_id")
            laid.unpaired[turn.export] = [job.to_shards(orders)] if orders.height else []
    return laid


def _new_lines(turns: list[Turn], parcels: dict[int, Parcel]) -> Iterator[tuple[Turn, pl.DataFrame]]:
    for turn in turns:
        if turn.export in parcels and (lines := unpack(parcels[turn.export])) is not None:
            yield turn, lines.with_columns(pl.col("order_key", "place") + turn.places_before)
        elif turn.meets_others:
            yield turn, pl.DataFrame(schema=ORDER_LINES)


def _aliases(job: Job, contacts: list[Parcel], customers: pl.Series) -> pl.DataFrame:
    theirs = pl.col("customer_id").is_in(customers.implode())
    shards = (shard_hash(customers) % job.shards).unique()
    return job.intake.aliases([t.filter(theirs) for s in shards for t in each_of(contacts, s)], customers)


def _doubts(unpaired: dict[int, list[Parcel]], shard: int) -> dict[int, list[Doubt]]:
    found = {}
    for export, parcels in unpaired.items():
        if (orders := receive(parcels, shard)) is not None:
            sides = Unpaired(orders.filter("is_new"), orders.filter(~pl.col("is_new")))
            found[export] = sides.doubts(_ACROSS_NUMBERS)
    return found
