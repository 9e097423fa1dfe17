"""Orders that come again: the new copy replaces the earlier one, or is dropped if nothing changed.

An order has two parts, its sales and its credits, since a file of returns often repeats the sale's number.
A new copy replaces the parts that it has. A copy with sales also replaces credits that came with sales.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, time

import polars as pl
from regulars.ingest.normalize.order_numbers import IS_ANONYMOUS_LINE

from regulars.engine.shards import shard_hash
from regulars.ingest.repeats.anonymous_lines import with_numbers_of_copies
from regulars.ingest.repeats.matching import Aliases, Unmatched, find_copies
from regulars.schema import ORDER_LINES, TABLES, conform

Span = tuple[datetime, datetime]


@dataclass(frozen=True)
class Replacements:
    lines: pl.DataFrame  # the new lines that are worth storing
    superseded: pl.DataFrame
    added: int
    replaced: int
    unchanged: int
    unmatched: Unmatched | None = None


def span_of(lines: pl.DataFrame) -> Span:
    first, last = lines.select(first=pl.min("ordered_at"), last=pl.max("ordered_at")).row(0)
    return first, last


def covering(spans: Iterable[Span]) -> Span:
    starts, ends = zip(*spans, strict=True)
    return min(starts), max(ends)


def whole_days(first: datetime, last: datetime) -> Span:
    return datetime.combine(first, time.min), datetime.combine(last, time.max)


def replace_repeats(
    exports: Iterable[tuple[pl.DataFrame, Span]], stored: pl.DataFrame, aliases: Aliases
) -> list[Replacements]:
    """Decides which stored orders each export's orders replace. A later export also replaces an earlier one's.

    The lines are those of one bucket: all that the exports and the shop have of some order numbers. Each export
    comes with the days that it covers in all buckets.
    """
    steps: list[Replacements] = []
    ends: list[datetime] = []
    superseded = pl.DataFrame(schema=TABLES["superseded"])
    for lines, (start, end) in exports:
        reaching = (step.lines for step, last in zip(steps, ends, strict=True) if last >= start)
        nearby = [other.filter(pl.col("ordered_at") >= start) for other in reaching]
        of_its_days = stored.filter(pl.col("ordered_at").is_between(start, end))
        current = pl.concat([of_its_days, *(conform(other, ORDER_LINES) for other in nearby if other.height)])
        if superseded.height:
            current = current.join(superseded, on=["order_key", "credit"], how="anti")
        steps.append(_reconcile(lines, current, aliases))
        ends.append(end)
        superseded = pl.concat([superseded, steps[-1].superseded])
    return steps


def related_to(lines: pl.DataFrame) -> pl.Expr:
    """Selects the stored lines that may be copies or suspected duplicates of these."""
    numbers = pl.concat([lines[name] for name in ("order_id", "refund_id") if name in lines]).implode()
    customers = lines["customer_id"].unique().cast(pl.String).implode()
    is_theirs = pl.col("customer_id").cast(pl.String).is_in(customers)
    is_related = pl.col("order_id").is_in(numbers) | pl.col("refund_id").is_in(numbers) | is_theirs
    return is_related | IS_ANONYMOUS_LINE if lines.select(IS_ANONYMOUS_LINE.any()).item() else is_related


def _reconcile(new: pl.DataFrame, stored: pl.DataFrame, aliases: Aliases) -> Replacements:
    orders = new["order_key"].n_unique()
    stored = with_numbers_of_copies(stored, new)
    if stored.is_empty():
        return Replacements(new, pl.DataFrame(schema=TABLES["superseded"]), orders, 0, 0)
    pairs, unmatched = find_copies(new, stored, aliases)
    new = _keep_known_customers(new, pairs)

    new_digests, stored_digests = _digests(new), _digests(stored).rename({"order_key": "stored_key"})
    touched = pairs.join(stored_digests, on="stored_key").join(
        new_digests.select("order_key", "credit", in_both=True), on=["order_key", "credit"], how="left"
    )
    both_have_sales = (pl.col("in_both") & ~pl.col("credit")).any().over("order_key", "stored_key")
    touched = touched.filter(pl.col("in_both") | both_have_sales)
    before = touched.group_by("order_key").agg(before=pl.col("digest").sum())
    compared = before.join(new_digests.group_by("order_key").agg(pl.col("digest").sum()), on="order_key")
    same = compared.filter(pl.col("before") == pl.col("digest")).select("order_key")
    return Replacements(
        lines=new.join(same, on="order_key", how="anti", maintain_order="left"),
        superseded=touched.join(same, on="order_key", how="anti").select(
            order_key="stored_key", credit="credit"
        ),
        added=orders - compared.height,
        replaced=compared.height - same.height,
        unchanged=same.height,
        unmatched=unmatched,
    )


def _keep_known_customers(new: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """An export without the customer does not turn a known customer's order back into a guest's."""
    known = pairs.drop_nulls("known_as").select("order_key", customer_id="known_as")
    if known.is_empty():
        return new
    known = known.with_columns(shard_hash=shard_hash(known["customer_id"]))
    return new.update(known, on="order_key", maintain_order="left")


def _digests(lines: pl.DataFrame) -> pl.DataFrame:
    """A digest of each part's lines, in any order. It is compared here and never stored."""
    flags = [pl.col("returned").fill_null(False), pl.col("discount", "refund").fill_null(0)]
    lines = conform(lines, ORDER_LINES).with_columns(flags)
    digests = lines.drop("order_key", "shard_hash").select(pl.all().to_physical()).hash_rows() // 2**20
    return lines.select("order_key", "credit", digest=digests).group_by("order_key", "credit").sum()
