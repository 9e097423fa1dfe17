"""Finds the orders that the later of two exports of one period lacks. Some platforms leave cancelled ones out."""

from collections import Counter

import polars as pl

from regulars.identity.orders.comparing import is_the_earlier
from regulars.identity.orders.exports import Export, listed_in
from regulars.identity.orders.numbers import IS_UNNUMBERED
from regulars.identity.orders.pairing import Side
from regulars.identity.orders.questions import MISSING, REMOVE, Answers
from regulars.schema import TIME

_FEWEST_TO_JUDGE_BY = 3  # orders that the two exports share


def absent_orders(
    new: Side, stored: Side, pairs: pl.DataFrame, export: Export, others: list[Export]
) -> pl.DataFrame:
    """Orders that one export lacks: `is_stored` if the new one does. That export is known as of `lacked_at`."""
    is_paired = pl.col("order_key").is_in(pairs["stored_order_key"].implode())
    sharing = set(stored.orders.filter(is_paired)["exports"].explode(empty_as_null=False))
    twins = [o for o in others if o.id in sharing and o.layout == export.layout and not export.rereads(o)]
    lacking = stored.orders.filter(~is_paired, ~pl.col("own"), listed_in(twins))
    extra = new.orders.join(pairs, on="order_key", how="anti")
    found = [_within(lacking, stored, export).with_columns(is_stored=True)]
    found += [_within(extra, new, other).with_columns(is_stored=False) for other in twins]
    columns = ["order_key", "order_id", "known_at", "lacked_at", "is_stored"]
    return (
        pl.concat(orders.select(columns) for orders in found)
        .sort("lacked_at")
        .unique("order_key", keep="last")
    )


def omitted(absent: pl.DataFrame, evidence: Counter[str], answers: Answers) -> pl.DataFrame:
    """Those that the later export lacks, if it repeats most of the earlier one."""
    is_reexport = evidence["shared"] >= max(_FEWEST_TO_JUDGE_BY, evidence["absent"])
    by_the_later = (pl.col("lacked_at") > pl.col("known_at")) | (
        pl.col("is_stored") != is_the_earlier(evidence)
    )
    return absent.filter(by_the_later) if is_reexport or answers.missing == REMOVE else absent.clear()


def answer_on_omitted(evidence: Counter[str], answers: Answers) -> str | None:
    """A remembered "remove" does not cover an export that lacks a large share: that one may be filtered."""
    is_few = evidence["absent"] <= max(_FEWEST_TO_JUDGE_BY, evidence["shared"] / 4)
    answer = answers.to(MISSING)
    return answer if answers.given(MISSING) or answer != REMOVE or is_few else None


def _within(orders: pl.DataFrame, side: Side, export: Export) -> pl.DataFrame:
    """The numbered sales that the export would hold, if it left none out."""
    inside = pl.col("ordered_at").is_between(export.first, min(export.last, export.known_at), closed="none")
    orders = orders.filter(inside, "has_sales", ~IS_UNNUMBERED, pl.col("known_at") <= export.known_at)
    orders = orders.clear() if export.has_cancelled else orders
    standing = orders.join(side.lines.remove("void"), on="order_key", how="semi")
    return standing.with_columns(lacked_at=pl.lit(export.known_at, TIME))
