"""Compares each new order with its stored copy: which is the later, and whether both are pieces of one order.

An order has two parts, its sales and its credits, since a file of returns often repeats the sale's number.
A new copy stands against the parts that it has. A copy with sales also stands against credits that came with sales.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import polars as pl

from regulars.identity.orders.matching import HAS_TIME_OF_DAY
from regulars.identity.orders.numbers import IS_ANONYMOUS_LINE, IS_UNNUMBERED
from regulars.identity.orders.pieces import Piece, judge
from regulars.identity.orders.questions import (
    ADD,
    CANCELLED_EARLIER,
    CUT_EXPORT,
    KEEP,
    OTHER_LINES,
    REPLACE,
    UNNUMBERED,
    Answers,
)
from regulars.schema import ORDER_LINES, TIME, conform, scale_money

# A change in these is worth storing, but says nothing about which copy or piece of an order this is.
_DESCRIPTIVE = ["attributes", "parent_id", "variant"]
_AMOUNT = pl.col("amount").fill_null(0)
_TAKEN_BACK = pl.when("returned").then(_AMOUNT).otherwise(pl.col("refund").fill_null(0))
# What a line comes to in the shop's currency, after cancellations and refunds.
NET_MONEY = scale_money((_AMOUNT - _TAKEN_BACK) * ~pl.col("void"), pl.col("rate").fill_null(1))
GOODS = pl.coalesce(pl.col("product_id", "amount").cast(pl.String))
# What is the same about a line in each piece of its order.
LINE = (GOODS, pl.col("quantity"), _AMOUNT + pl.col("discount").fill_null(0))
# Which lines of the losing copy still belong to the order.
OTHER_TIMES = "other times"
OTHER_GOODS = "other goods"
FURTHER_LINES = "further lines"
ALL_LINES = "all lines"

# Money that came back stays back, so of two copies the one that shows more of it is the later.
_AHEAD = pl.col("refunded") > 1.01 * pl.col("stored_refunded")
_BEHIND = (pl.col("stored_refunded") > 1.01 * pl.col("refunded")) & (pl.col("money") > pl.col("stored_money"))
_CANCELS = pl.col("cancelled") & ~pl.col("stored_void")
_REVIVES = pl.col("stored_cancelled") & ~pl.col("void")
LOOKS_OLDER = _BEHIND | _REVIVES
_DIFFERS = pl.col("differs") & ~pl.col("stored_own")
_ALIKE = _DIFFERS & pl.col("stored_same_layout")
_DISJOINT = _ALIKE & (pl.col("shared_goods") == 0)


def touched_lines(new: pl.DataFrame, stored: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """The stored lines that each new order would replace, under its key."""
    stored = stored.rename({"order_key": "stored_order_key"})

    def has(lines: pl.DataFrame, key: str, *, credit: bool) -> pl.Expr:
        return pl.col(key).is_in(lines.select(pl.col(key).filter(credit=credit).implode()).to_series())

    both_have_sales = has(new, "order_key", credit=False) & has(stored, "stored_order_key", credit=False)
    parts = [
        pairs.filter(both_have_sales).with_columns(credit=False),
        pairs.filter(both_have_sales | has(new, "order_key", credit=True)).with_columns(credit=True),
    ]
    return stored.join(pl.concat(parts), on=["stored_order_key", "credit"], maintain_order="left")


def compare(
    lines: pl.DataFrame, orders: pl.DataFrame, old: pl.DataFrame, stored: pl.DataFrame
) -> pl.DataFrame:
    """A row for each new order that has a stored copy. That copy's columns begin with `stored_`."""
    exports = pl.col("exports").explode(empty_as_null=False).drop_nulls().unique()
    flags = pl.any(
        "cancelled",
        "omitted",
        "starts",
        "ends",
        "joined",
        "has_order_money",
        "own",
        "partly_own",
        "same_layout",
        "synced",
    )
    facts = (
        old.select("order_key", "stored_order_key")
        .unique()
        .join(stored, left_on="stored_order_key", right_on="order_key")
    )
    before = summed(old).join(
        facts.group_by("order_key").agg(pl.max("known_at"), flags, exports), on="order_key"
    )
    before = before.select("order_key", pl.exclude("order_key").name.prefix("stored_"))
    repeats = lines.join(before, on="order_key", how="semi")
    compared = summed(repeats).join(orders, on="order_key").join(before, on="order_key")
    compared = compared.with_columns(differs=pl.col("digest") != pl.col("stored_digest"))
    differing = compared.filter("differs").select("order_key")
    goods = [
        side.join(differing, on="order_key").select("order_key", goods=GOODS).unique()
        for side in (lines, old)
    ]
    shared = goods[0].join(goods[1], on=["order_key", "goods"], nulls_equal=True)
    for name, found in (("goods", goods[0]), ("stored_goods", goods[1]), ("shared_goods", shared)):
        compared = compared.join(found.group_by("order_key").len(name), on="order_key", how="left")
    return compared.with_columns(pl.col("^.*goods$").fill_null(0))


def summed(lines: pl.DataFrame) -> pl.DataFrame:
    """The digest is of an order's lines in any order. It is compared here and never stored."""
    lines = lines.with_columns(pl.col("returned").fill_null(False), pl.col("discount", "refund").fill_null(0))
    number = pl.when(~IS_ANONYMOUS_LINE).then("order_id")  # or it only counts the file's lines
    content = conform(lines, ORDER_LINES).with_columns(number).drop("order_key", "shard_hash")
    digests = content.select(pl.exclude(_DESCRIPTIVE).to_physical()).hash_rows() // 2**20
    described = content.select(pl.col(_DESCRIPTIVE).to_physical()).hash_rows() // 2**20
    credits = (_AMOUNT * pl.col("credit")).sum() * ~pl.all("credit")
    return (
        lines.with_columns(digest=digests, described=described)
        .group_by("order_key")
        .agg(
            pl.sum("digest"),
            whole_digest=(pl.col("digest") + pl.col("described")).sum(),
            money=NET_MONEY.sum(),
            gross=(_AMOUNT + pl.col("discount")).sum(),
            refunded=(_TAKEN_BACK * ~pl.col("void")).sum() - credits,
            void=pl.all("void"),
            state=pl.struct(pl.all("void"), pl.all("returned"), pl.col("rate").fill_null(1).first()),
            is_timed=HAS_TIME_OF_DAY.any(),
        )
    )


def count_evidence(compared: pl.DataFrame, lines: pl.DataFrame) -> Counter[str]:
    """Counts that say how the export relates to the stored ones as a whole."""
    counts = compared.select(
        shared=pl.len(),
        unchanged=(~pl.col("differs")).sum(),
        ahead=(_ALIKE & (_AHEAD | _CANCELS)).sum(),
        behind=(_ALIKE & LOOKS_OLDER).sum(),
        disjoint=_DISJOINT.sum(),
        continued=(_DISJOINT & (pl.col("gross") != pl.col("stored_gross"))).sum(),
    ).row(0, named=True)
    whole = compared.remove(_DISJOINT)["stored_exports"].explode(empty_as_null=False)
    counts |= {f"shared with {export}": count for export, count in whole.value_counts().rows()}
    units = lines.filter(quantity=1).select("order_key", "product_id", "amount")
    return Counter(
        counts | {"repeated_units": int(units.is_duplicated().sum()) if compared.height < 2 else 0}
    )


def is_the_earlier(evidence: Counter[str]) -> bool:
    """Whether the new export was taken before a stored one that ends at the same time."""
    return evidence["behind"] > 0 and not evidence["ahead"]


def with_winner(
    compared: pl.DataFrame, evidence: Counter[str], answers: Answers, open_ends: Sequence[datetime]
) -> pl.DataFrame:
    """Adds whether the new copy `wins`, and any `doubt` about that.

    `open_ends` are the times of the stored exports that may have been taken before or after the new one.
    """
    own, stored = pl.col("known_at"), pl.col("stored_known_at")
    is_later = ((own > stored) | ((own == stored) & (not is_the_earlier(evidence)))).fill_null(True)
    stays_removed = pl.col("stored_omitted") & (answers.missing != KEEP)
    is_certain = (pl.col("stored_own") & ~stays_removed) | (answers.repeats == REPLACE)
    cancels_earlier = _DIFFERS & _CANCELS & ~is_later & (not is_the_earlier(evidence))
    may_be_cut = _ALIKE & stored.is_in(pl.Series(open_ends, dtype=TIME).implode()) & ~_AHEAD & ~_BEHIND
    wins = (
        pl.when(is_certain | _AHEAD)
        .then(True)
        .when(_BEHIND | (stays_removed & pl.col("stored_own")))
        .then(False)
        # A sync knows more of an order than a file does, and sends it again only if it changes.
        .when(pl.col("stored_synced") & ~_CANCELS)
        .then(False)
        .when(may_be_cut)
        .then(answers.to(CUT_EXPORT) == REPLACE)
        .when(cancels_earlier)
        .then(answers.to(CANCELLED_EARLIER) == REPLACE)
        .otherwise(is_later)
    )
    doubt = pl.when(may_be_cut).then(pl.lit(CUT_EXPORT)).when(cancels_earlier).then(pl.lit(CANCELLED_EARLIER))
    return compared.with_columns(wins=wins, doubt=doubt)


def with_pieces(
    compared: pl.DataFrame, lines: pl.DataFrame, old: pl.DataFrame, evidence: Counter[str], answers: Answers
) -> pl.DataFrame:
    """Adds which lines of the losing copy the order `keeps`, and any `doubt` about that."""
    is_other = ~pl.col("stored_own") & pl.col("stored_same_layout")
    edges = compared.filter(is_other, pl.any_horizontal("starts", "ends", "stored_starts", "stored_ends"))
    verdicts = {
        row["order_key"]: _judge_edge(row, lines, old, evidence) for row in edges.iter_rows(named=True)
    }
    verdict = pl.col("order_key").replace_strict(verdicts, default="edited", return_dtype=pl.String)
    # Files whose rows were not in order split many orders, and share no whole one.
    only_pieces = evidence["disjoint"] == evidence["shared"]
    mostly_pieces = evidence["shared"] > 1 and 2 * evidence["continued"] > evidence["shared"]
    # Without a number, a customer's lines of one day are one order, whichever files they come in.
    is_daily = pl.col("differs") & IS_UNNUMBERED & pl.col("customer_id").is_not_null()
    by_time = is_daily & pl.col("is_timed") & pl.col("stored_is_timed")
    day_goes_on = is_daily & ~by_time & is_other & (not evidence["unchanged"])
    is_own_piece = pl.col("stored_partly_own") | (pl.col("stored_own") & pl.col("stored_joined"))
    winners_goods = pl.when("wins").then("goods").otherwise("stored_goods")
    only_adds_goods = pl.col("shared_goods") == pl.col("goods") + pl.col("stored_goods") - winners_goods
    only_adds_goods &= winners_goods > pl.col("shared_goods")
    # Each case has its condition, what is kept, and the doubt that "add" settles.
    cases: list[tuple[pl.Expr, str | None, str | None]] = [
        (is_own_piece & by_time, OTHER_TIMES, None),
        (is_own_piece & pl.col("differs"), OTHER_GOODS, None),
        (pl.col("stored_own"), None, None),
        (verdict == "cut", ALL_LINES, None),
        (verdict == "units", ALL_LINES, OTHER_LINES),
        (by_time & ((verdict == "edited") | _DISJOINT), OTHER_TIMES, None),
        (_DISJOINT & (day_goes_on | mostly_pieces), ALL_LINES, None),
        (day_goes_on & ~only_adds_goods, ALL_LINES, UNNUMBERED),
        (verdict == "doubtful", FURTHER_LINES, OTHER_LINES),
        (_DISJOINT & (only_pieces and evidence["continued"] > 0), ALL_LINES, OTHER_LINES),
    ]
    case = pl.coalesce(pl.when(holds).then(number) for number, (holds, _, _) in enumerate(cases))
    keeps = {
        n: keeps for n, (_, keeps, doubt) in enumerate(cases) if doubt is None or answers.to(doubt) == ADD
    }
    doubts = {n: doubt for n, (_, _, doubt) in enumerate(cases)}
    return compared.with_columns(
        keeps=case.replace_strict(keeps, default=None, return_dtype=pl.String),
        doubt=case.replace_strict(doubts, default=None, return_dtype=pl.String).fill_null(pl.col("doubt")),
    )


def _judge_edge(row: dict[str, Any], lines: pl.DataFrame, old: pl.DataFrame, evidence: Counter[str]) -> str:
    new, stored = (
        Piece(
            side.filter(order_key=row["order_key"]).select(LINE).rows(),
            row[f"{prefix}starts"],
            row[f"{prefix}ends"],
        )
        for side, prefix in ((lines, ""), (old, "stored_"))
    )
    shared = max((evidence[f"shared with {export}"] for export in row["stored_exports"]), default=0)
    others = shared - (not new.products.isdisjoint(stored.products))
    later, earlier = (new, stored) if row["wins"] else (stored, new)
    return judge(later, earlier, files_overlap=others > 0, has_a_row_per_unit=evidence["repeated_units"] > 0)
