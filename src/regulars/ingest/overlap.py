"""Orders that come again: the new copy replaces the earlier one, or is dropped if nothing changed.

An order has two parts, its sales and its credits, since a file of returns often repeats the sale's number.
A new copy replaces the parts that it has. A copy with sales also replaces credits that came with sales.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, time

import polars as pl

from regulars.engine.shards import shard_hash
from regulars.ingest.copies import find_copies
from regulars.schema import ORDER_LINES, TABLES, conform
from regulars.store.batches import Batches


@dataclass(frozen=True)
class Overlap:
    lines: pl.DataFrame  # the new lines that are worth storing
    superseded: pl.DataFrame
    added: int
    replaced: int
    unchanged: int
    notes: list[str]


def lay_over(
    files: list[pl.DataFrame], held: Batches, aliases: Callable[[], pl.DataFrame], *, first_key: int
) -> Overlap:
    """Files are taken in order of their last date, so that the newest copy of an order wins."""
    steps: list[Overlap] = []
    superseded = pl.DataFrame(schema=TABLES["superseded"])
    for lines in sorted(files, key=lambda lines: lines.select(pl.max("ordered_at")).item()):
        first, last = lines.select(first=pl.min("ordered_at"), last=pl.max("ordered_at")).row(0)
        start, end = datetime.combine(first, time.min), datetime.combine(last, time.max)
        lines = lines.with_columns(pl.col("order_key") + first_key)
        first_key = lines.select(pl.max("order_key")).item() + 1
        nearby = [step.lines.filter(pl.col("ordered_at") >= start) for step in steps]
        current = pl.concat(
            [
                held.lines_where(pl.lit(True), between=(start, end)),
                *(conform(other, ORDER_LINES) for other in nearby if other.height),
            ]
        )
        current = current.join(superseded, on=["order_key", "credit"], how="anti")
        steps.append(_reconcile(lines, current, aliases))
        superseded = pl.concat([superseded, steps[-1].superseded])
    return Overlap(
        lines=pl.concat([step.lines for step in steps], how="diagonal") if steps else pl.DataFrame(),
        superseded=superseded,
        added=sum(step.added for step in steps),
        replaced=sum(step.replaced for step in steps),
        unchanged=sum(step.unchanged for step in steps),
        notes=[note for step in steps for note in step.notes],
    )


def _reconcile(new: pl.DataFrame, held: pl.DataFrame, aliases: Callable[[], pl.DataFrame]) -> Overlap:
    orders = new["order_key"].n_unique()
    if held.is_empty():
        return Overlap(new, pl.DataFrame(schema=TABLES["superseded"]), orders, 0, 0, [])
    pairs, notes = find_copies(new, held, aliases)
    new = _keep_known_customers(new, pairs)

    new_parts, held_parts = _parts(new), _parts(held).rename({"order_key": "held_key"})
    touched = pairs.join(held_parts, on="held_key").join(
        new_parts.select("order_key", "credit", in_both=True), on=["order_key", "credit"], how="left"
    )
    both_have_sales = (pl.col("in_both") & ~pl.col("credit")).any().over("order_key", "held_key")
    touched = touched.filter(pl.col("in_both") | both_have_sales)
    before = touched.group_by("order_key").agg(before=pl.col("digest").sum())
    compared = before.join(new_parts.group_by("order_key").agg(pl.col("digest").sum()), on="order_key")
    same = compared.filter(pl.col("before") == pl.col("digest")).select("order_key")
    return Overlap(
        lines=new.join(same, on="order_key", how="anti", maintain_order="left"),
        superseded=touched.join(same, on="order_key", how="anti").select(
            order_key="held_key", credit="credit"
        ),
        added=orders - compared.height,
        replaced=compared.height - same.height,
        unchanged=same.height,
        notes=notes,
    )


def _keep_known_customers(new: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """An export without the customer does not turn a known customer's order back into a guest's."""
    known = pairs.drop_nulls("known_as").select("order_key", customer_id="known_as")
    if known.is_empty():
        return new
    known = known.with_columns(shard_hash=shard_hash(known["customer_id"]))
    return new.update(known, on="order_key", maintain_order="left")


def _parts(lines: pl.DataFrame) -> pl.DataFrame:
    """A digest of each part's lines, in any order. It is compared here and never stored."""
    flags = [pl.col("returned").fill_null(False), pl.col("discount", "refund").fill_null(0)]
    lines = conform(lines, ORDER_LINES).with_columns(flags)
    digests = lines.drop("order_key", "shard_hash").select(pl.all().to_physical()).hash_rows() // 2**20
    return lines.select("order_key", "credit", digest=digests).group_by("order_key", "credit").sum()
