"""Pairs an export's orders with their stored copies, whether or not they have numbers."""

from dataclasses import dataclass

import polars as pl

from regulars.identity.orders.comparing import GOODS
from regulars.identity.orders.exchanges import find_exchanges
from regulars.identity.orders.matching import (
    OTHER_CUSTOMER,
    OTHER_DAY,
    OTHER_NUMBER,
    SAME,
    Aliases,
    find_copies,
)
from regulars.identity.orders.numbers import IS_ANONYMOUS_LINE, IS_UNNUMBERED
from regulars.identity.orders.questions import REPLACE, UNNUMBERED, Answers
from regulars.schema import DAY

_PAIR = ["order_key", "stored_order_key"]
_NO_PAIRS = pl.DataFrame(schema={**dict.fromkeys(_PAIR, pl.Int64), "match": pl.String})
_OF_A_DAY = ["source", "day", "credit"]
_GOODS = [*_OF_A_DAY, "goods"]
_FIGURES = ["quantity", "amount"]
_LINES_THAT_SHOW_A_REPEAT = 3


@dataclass(frozen=True)
class Side:
    lines: pl.DataFrame
    orders: pl.DataFrame  # as `Copies.orders` gives them; the stored ones also say if the file is their `own`


def pair_orders(
    new: Side, stored: Side, answers: Answers, aliases: Aliases
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Gives pairs of `order_key, stored_order_key`; and `order_key, doubt` where the answer decides."""
    pairs = pl.concat(
        [
            *(_numbered(new, stored, source, aliases) for source in new.orders["source"].unique()),
            _refunds(new.lines, stored.lines),
            _unnumbered(new.orders, stored.orders),
            _anonymous(new.lines, stored),
        ]
    )
    doubts = pairs.filter(pl.col("match") != SAME)
    accepted = [SAME, *(doubt for doubt in doubts["match"].unique() if answers.to(doubt) == REPLACE)]
    same = pairs.filter(pl.col("match").is_in(accepted)).select(_PAIR).unique()
    return same, doubts.select("order_key", doubt="match")


def _numbered(new: Side, stored: Side, source: str, aliases: Aliases) -> pl.DataFrame:
    ours, theirs = (side.orders.filter(~IS_UNNUMBERED, source=source) for side in (new, stored))
    # A connected store's own id is sure, whatever else has changed.
    synced = theirs.filter("same_store").select("other_number", stored_order_key="order_key")
    by_id = ours.join(synced, on="other_number").select(*_PAIR, match=pl.lit(SAME))
    if by_id.height:
        ours = ours.join(by_id, on="order_key", how="anti")
        theirs = theirs.join(by_id, left_on="order_key", right_on="stored_order_key", how="anti")
    pairs = _without_exchanges(find_copies(ours, theirs, aliases), new.lines, stored.lines)
    is_own = pl.col("stored_order_key").is_in(theirs.filter("own")["order_key"].implode())
    match = pl.col("match")
    resembles = match.is_in([SAME, OTHER_DAY]) | (
        match.is_in([OTHER_CUSTOMER, OTHER_NUMBER]) & pl.col("same_amount")
    )
    sure_if_own = pl.when(is_own).then(pl.lit(SAME)).otherwise(match)
    return pl.concat([by_id, pairs.filter(resembles).select(*_PAIR, match=sure_if_own)])


def _without_exchanges(pairs: pl.DataFrame, new: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """An export that begins after an order has only its exchange, which is no copy of it under another date."""
    apart = pairs.filter(match=OTHER_DAY)
    if apart.is_empty():
        return pairs
    sides = (
        lines.filter(pl.col("order_key").is_in(apart[key].implode()))
        for lines, key in zip((new, stored), _PAIR, strict=True)
    )
    keys = find_exchanges(pl.concat(sides, how="diagonal")).remove("resells")["order_key"].implode()
    return pairs.remove(pl.col("match") == OTHER_DAY, pl.any_horizontal(pl.col(_PAIR).is_in(keys)))


def _refunds(new: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """One export files a refund under its own number, and another under that of its sale."""
    if not (new["credit"].any() and stored["credit"].any()):
        return _NO_PAIRS
    new, stored = (
        lines.filter("credit")
        .select("order_key", "source", DAY, "order_id", own=pl.coalesce("refund_id", "order_id"))
        .unique()
        for lines in (new, stored)
    )
    pairs = new.join(stored, on=["source", "day", "own"]).filter(
        pl.col("order_id") != pl.col("order_id_right")
    )
    return pairs.select("order_key", stored_order_key="order_key_right", match=pl.lit(SAME))


def _unnumbered(new: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """A customer's lines of one day, and a guest's of one time. One side may have numbers that the other lacks."""
    if not any(orders.select(IS_UNNUMBERED.any()).item() for orders in (new, stored)):
        return _NO_PAIRS
    new, stored = (orders.remove(IS_ANONYMOUS_LINE) for orders in (new, stored))
    stored = stored.rename({"order_key": "stored_order_key"})
    same = ["source", "order_id", "customer_id"]
    pairs = [new.filter(IS_UNNUMBERED).join(stored, on=same, nulls_equal=True).select(_PAIR)]
    purchase = ["source", "customer_id", "ordered_at", "amount"]
    for lacks_them in (IS_UNNUMBERED, ~IS_UNNUMBERED):
        pairs.append(new.filter(lacks_them).join(stored.remove(lacks_them), on=purchase).select(_PAIR))
    return pl.concat(pairs).with_columns(match=pl.lit(SAME))


def _anonymous(new: pl.DataFrame, stored: Side) -> pl.DataFrame:
    """Lines with no number, customer or time are compared a day at a time, by what they hold."""
    if not new.select(IS_ANONYMOUS_LINE.any()).item():
        return _NO_PAIRS
    later, earlier = _anonymous_lines(new), _anonymous_lines(stored.lines)
    pairs = _unchanged_first(later, earlier).join(
        _unchanged_first(earlier, later), on=[*_GOODS, "nth"], nulls_equal=True
    )
    is_own = pl.col("order_key_right").is_in(stored.orders.filter("own")["order_key"].implode())
    lines, stored_lines = pl.col("lines"), pl.col("lines_right")
    unchanged, paired = pl.col("unchanged").count().over(_OF_A_DAY), pl.len().over(_OF_A_DAY)
    is_nested = paired == pl.min_horizontal(lines, stored_lines)
    is_repeat = (unchanged >= _LINES_THAT_SHOW_A_REPEAT) & (2 * unchanged >= paired)
    is_repeat |= (unchanged == lines) & (lines == stored_lines)
    match = (
        pl.when(is_own.all().over(_OF_A_DAY) | (is_nested & is_repeat))
        .then(pl.lit(SAME))
        .when(is_nested | (unchanged > 0))
        .then(pl.lit(UNNUMBERED))
    )
    return pairs.select("order_key", stored_order_key="order_key_right", match=match).drop_nulls("match")


def _anonymous_lines(lines: pl.DataFrame) -> pl.DataFrame:
    lines = lines.filter(IS_ANONYMOUS_LINE).sort("order_key")
    lines = lines.with_columns(DAY, goods=GOODS)
    return lines.with_columns(lines=pl.len().over(_OF_A_DAY), nth=_nth(*_GOODS, *_FIGURES))


def _unchanged_first(own: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """Counts each product's lines so that an unchanged one meets itself."""
    same = [*_GOODS, *_FIGURES, "nth"]
    marked = own.join(other.select(*same, unchanged=True), on=same, how="left", nulls_equal=True)
    return marked.sort("unchanged", *_FIGURES, "order_key", nulls_last=True).with_columns(nth=_nth(*_GOODS))


def _nth(*alike: str) -> pl.Expr:
    return pl.int_range(pl.len()).over(alike)
