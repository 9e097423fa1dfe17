"""Decides what an export changes in the stored orders. The copy of an order that is known latest wins."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from regulars.engine.shards import shard_hash
from regulars.identity.orders.comparing import (
    ALL_LINES,
    FURTHER_LINES,
    GOODS,
    LINE,
    LOOKS_OLDER,
    NET_MONEY,
    OTHER_GOODS,
    OTHER_TIMES,
    compare,
    count_evidence,
    summed,
    touched_lines,
    with_pieces,
    with_winner,
)
from regulars.identity.orders.exports import Export, listed_in
from regulars.identity.orders.legacy_files import LegacyFile
from regulars.identity.orders.matching import Aliases
from regulars.identity.orders.omissions import absent_orders, answer_on_omitted, omitted
from regulars.identity.orders.pairing import Side, pair_orders
from regulars.identity.orders.questions import LEGACY_FILE, MISSING, REMOVE, Answers
from regulars.identity.orders.stored_orders import Copies
from regulars.schema import CANCELLED, ORDER_LINES, TABLES, conform

_KEY = pl.col("order_key")


@dataclass(frozen=True)
class Context:
    export: Export
    others: list[Export]  # the stored ones, and those of the same import that were resolved before
    digests: frozenset[str]  # of all the files of the import
    answers: Answers
    aliases: Aliases
    evidence: Counter[str] | None = None  # of the whole export, where only some of its orders are at hand
    seen_elsewhere: Sequence[int] = ()  # keys of stored orders that may be repeated among the others
    legacy_file: LegacyFile | None = None  # that the export seems to be
    open_ends: Sequence[datetime] = ()  # see `with_winner`


@dataclass(frozen=True)
class Resolution:
    kept: Copies  # the lines that are worth storing, and facts on them and on the stored orders that they repeat
    superseded: pl.DataFrame
    withdrawn: pl.Series  # the keys of orders that the same files brought before, and do not hold as now read
    # Orders `added`, `replaced`, `unchanged`, `outdated` and `removed`, and the change in `money`.
    counts: Counter[str]
    evidence: Counter[str]
    doubts: dict[str, list[str]]  # the numbers of the orders that raise each
    unjoinable: list[str]  # of those that go on from another file, and must be read with it


def resolve(new: Copies, stored: Copies, context: Context) -> Resolution:
    """`stored` has at least the orders of the export's period, and those that its files brought before."""
    export, answers = context.export, context.answers
    ours, theirs = Side(conform(new.lines, ORDER_LINES), new.orders()), _with_origins(stored, context)
    pairs, doubts = pair_orders(ours, theirs, answers, context.aliases)
    lines = _keep_known_customers(ours, theirs, pairs)
    old = touched_lines(lines, theirs.lines, pairs)
    compared = compare(lines, ours.orders, old, theirs.orders)
    absent = absent_orders(ours, theirs, pairs, export, context.others)
    absent = absent.remove(_KEY.is_in(context.seen_elsewhere))
    evidence = count_evidence(compared, lines) + Counter(absent=absent.height)
    whole = context.evidence or evidence
    compared = with_winner(compared, whole, answers, context.open_ends)
    if export.store:
        compared, absent = compared.with_columns(keeps=pl.lit(None, pl.String)), absent.clear()
    else:
        compared, absent = with_pieces(compared, lines, old, whole, answers), omitted(absent, whole, answers)
    doubts = (
        pl.concat([doubts, compared.select("order_key", "doubt")])
        .drop_nulls()
        .join(ours.orders, on="order_key")
    )
    raised = {str(doubt): found["order_id"].to_list() for (doubt,), found in doubts.group_by("doubt")}
    raised |= {MISSING: absent["order_id"].to_list()} if absent.height else {}

    # Only orders that change are stored again.
    merged = _merged(lines, old, compared)
    outcomes = compared.join(
        summed(merged).select("order_key", result="whole_digest"), on="order_key", how="left"
    )
    replaced = outcomes.filter(pl.col("result") != pl.col("stored_whole_digest"))
    repeated = compared.join(replaced, on="order_key", how="anti")
    merged, gone = (
        side.join(replaced, on="order_key", how="semi", maintain_order="left") for side in (merged, old)
    )
    removed = absent if answer_on_omitted(whole, answers) == REMOVE else absent.clear()
    is_removed = _KEY.is_in(removed["order_key"].implode())
    added = lines.join(compared, on="order_key", how="anti", maintain_order="left").with_columns(
        pl.col("void") | is_removed
    )
    withdrawn = theirs.orders.filter(
        "own", ~pl.col("partly_own"), ~_KEY.is_in(pairs["stored_order_key"].implode())
    )
    if context.legacy_file:  # it is only a likeness, so nothing is lost without a question
        lost = [withdrawn.filter("own_if_legacy"), compared.filter("stored_own", LOOKS_OLDER)]
        if numbers := [number for orders in lost for number in orders["order_id"]]:
            raised[LEGACY_FILE] = numbers
    dropped = theirs.lines.filter(is_removed | _KEY.is_in(withdrawn["order_key"].implode()))
    superseded = [
        gone.select("credit", order_key="stored_order_key", by="order_key"),
        dropped.select("order_key", "credit", becomes=pl.when(is_removed).then(pl.lit(CANCELLED))),
    ]
    counts = Counter(
        added=added["order_key"].n_unique(),
        replaced=replaced.height,
        unchanged=repeated.height,
        outdated=repeated.filter("differs", pl.col("keeps").is_null()).height,
        removed=removed.filter("is_stored").height,
        withdrawn=withdrawn.height,
        money=net_money(merged) - net_money(gone) - net_money(dropped),
        added_money=net_money(added),
    )
    origins = old.select("order_key", "stored_order_key").unique()
    origins = origins.join(
        theirs.orders.select("exports", stored_order_key="order_key"), on="stored_order_key"
    )
    return Resolution(
        Copies(pl.concat([added, merged]), _facts(new.facts, origins, replaced, repeated, removed)),
        pl.concat(conform(rows.unique(maintain_order=True), TABLES["superseded"]) for rows in superseded),
        withdrawn["order_key"],
        counts,
        evidence,
        raised,
        _unjoinable(compared),
    )


def _with_origins(stored: Copies, context: Context) -> Side:
    """An order is the export's `own` if one of its files brought it; `partly_own` if that was read with others."""
    reread = [other for other in context.others if context.export.rereads(other)]
    is_legacy = context.legacy_file.brought if context.legacy_file else pl.lit(False)
    orders = stored.orders().with_columns(
        own=listed_in(reread) | is_legacy,
        own_if_legacy=is_legacy & ~listed_in(reread),
        partly_own=listed_in(other for other in reread if not context.digests.issuperset(other.digests)),
        same_store=listed_in(
            other for other in context.others if other.store and other.store == context.export.store
        ),
        synced=listed_in(other for other in context.others if other.store),
        same_layout=listed_in(other for other in context.others if other.layout == context.export.layout),
    )
    return Side(stored.lines, orders)


def _keep_known_customers(new: Side, stored: Side, pairs: pl.DataFrame) -> pl.DataFrame:
    """An export without the customer does not turn a known customer's order back into a guest's."""
    if not new.orders["customer_id"].has_nulls():
        return new.lines
    named = stored.orders.remove("own").select("customer_id", stored_order_key="order_key").drop_nulls()
    guests = pairs.join(new.orders.filter(pl.col("customer_id").is_null()), on="order_key", how="semi")
    known = guests.join(named, on="stored_order_key").filter(_KEY.is_unique()).drop("stored_order_key")
    known = known.with_columns(shard_hash=shard_hash(known["customer_id"]))
    return new.lines.update(known, on="order_key", maintain_order="left") if known.height else new.lines


def _merged(lines: pl.DataFrame, old: pl.DataFrame, compared: pl.DataFrame) -> pl.DataFrame:
    """The lines of each order that may change: the winning copy's, and those of the other that it `keeps`."""
    has_news = pl.col("whole_digest") != pl.col("stored_whole_digest")
    changing = compared.filter((has_news & pl.col("wins")) | pl.col("keeps").is_not_null())
    if changing.is_empty():
        return lines.clear()[ORDER_LINES.names()]
    changing = changing.select("order_key", "wins", "keeps", "ends", "stored_starts")
    both = pl.concat(
        [old.drop("stored_order_key").with_columns(is_new=False), lines.with_columns(is_new=True)],
        how="diagonal",
    )
    both = both.join(changing, on="order_key", maintain_order="left")
    won, keeps = pl.col("is_new") == pl.col("wins"), pl.col("keeps")
    line = pl.concat_str(*LINE, separator="|", ignore_nulls=True)
    identity = (
        pl.when(keeps == OTHER_TIMES)
        .then(pl.col("ordered_at").cast(pl.String))
        .when(keeps == OTHER_GOODS)
        .then(GOODS)
        .when(keeps == FURTHER_LINES)
        .then(pl.format("{}|{}", line, pl.int_range(pl.len()).over("order_key", "is_new", line)))
    )
    is_further = (keeps == ALL_LINES) | (keeps.is_not_null() & ~won.any().over("order_key", "identity"))
    both = both.with_columns(identity=identity).filter(won | is_further)
    # The pieces go in the order of their files, and all name the customer that any of them does.
    comes_first = pl.col("is_new") == (pl.col("ends") & pl.col("stored_starts"))
    named = (
        pl.col("customer_id", "shard_hash")
        .sort_by(pl.col("customer_id").is_null(), ~won)
        .first()
        .over("order_key")
    )
    return (
        both.with_columns(named)
        .sort("order_key", ~comes_first, maintain_order=True)
        .select(ORDER_LINES.names())
    )


def _facts(
    facts: pl.DataFrame,
    origins: pl.DataFrame,
    replaced: pl.DataFrame,
    repeated: pl.DataFrame,
    removed: pl.DataFrame,
) -> pl.DataFrame:
    """What the export says of each order, under the key of the copy that stands."""
    facts = conform(facts, TABLES["copies"])
    joined = replaced.filter(pl.col("keeps").is_not_null())
    either = {name: pl.col(name) | pl.col(f"stored_{name}") for name in ("starts", "ends")}
    # An earlier reading of the same file may have had its dates wrong.
    stored_at = pl.when(~pl.col("stored_own") | pl.col("keeps").is_not_null()).then("stored_known_at")
    of_replaced = replaced.select("order_key", known_at=pl.max_horizontal("known_at", stored_at))
    confirming = facts.join(repeated.remove("differs"), on="order_key", how="semi").join(
        origins, on="order_key"
    )
    rows = [
        facts.join(repeated, on="order_key", how="anti").update(of_replaced, on="order_key"),
        confirming.with_columns(order_key="stored_order_key"),
        joined.select("order_key", joined=True, **either),
        origins.join(joined, on="order_key", how="semi")
        .select("order_key", export="exports")
        .explode("export", empty_as_null=False),
        removed.select("order_key", known_at="lacked_at", cancelled=True),
    ]
    return pl.concat(conform(part, TABLES["copies"]) for part in rows)


def net_money(lines: pl.DataFrame) -> int:
    return int(lines.select(NET_MONEY.sum()).item())


def _unjoinable(compared: pl.DataFrame) -> list[str]:
    """Each piece was read alone, so what a file states for the whole order has reached only some of its lines."""
    differs = (
        pl.col("has_order_money")
        | pl.col("stored_has_order_money")
        | (pl.col("state") != pl.col("stored_state"))
    )
    return compared.filter(differs, pl.col("keeps").is_in([ALL_LINES, FURTHER_LINES]))["order_id"].to_list()
