"""Offline evaluation on a temporal split: fits on the orders before a past midnight, tests on those after."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl

from regulars.engine.shards import in_shard, pair_hash, shard_count
from regulars.errors import RegularsError, require_choice
from regulars.evaluate.scoring import UNSEEN, Hits, fit_methods, pipelines_of, with_intervals
from regulars.history.history import History, Shard, write_history
from regulars.messages import Option
from regulars.recommend.arrays import CsrRows, Ints
from regulars.recommend.histories import Histories, customer_keys
from regulars.recommend.interface import GOALS, Training
from regulars.recommend.lists import ListRequest
from regulars.recommend.sample import MOST_LINES
from regulars.store.files import Files
from regulars.store.imports import StoredImports
from regulars.store.settings import Settings

BASKET = "basket"
EVERY_GOAL = (*GOALS, BASKET)


class TooLittleHistoryError(RegularsError):
    pass


def backtest(
    whole: History,
    stored: StoredImports,
    settings: Settings,
    scratch: Files,
    *,
    methods: Sequence[str],
    goals: Sequence[str],
    n: int,
    days: int,
    cut: date | None,
) -> pl.DataFrame:
    """Ranking measures with intervals, a row for each goal and method. A goal without test cases has none."""
    for goal in goals:
        require_choice("goal", goal, EVERY_GOAL)
    if not 1 <= days <= 3650:
        raise RegularsError("A backtest covers from 1 to 3,650 days. Change ", Option("days"), ".")
    start = datetime.combine(cut or whole.now.date() + timedelta(days=1 - days), time.min)
    if not whole.first < start <= whole.now:
        raise TooLittleHistoryError(
            f"A backtest cut at {start.date()} needs orders on both sides of that day, but the shop's run from "
            f"{whole.first.date()} to {whole.now.date()}."
        )
    # The ranker learns from no more lines than this anyway.
    one_in = shard_count(stored.line_count, MOST_LINES)
    earlier = write_history(stored, settings, start, scratch, one_in, whole.engine)
    if earlier.products.table.is_empty():
        raise TooLittleHistoryError(
            f"The orders before {start.date()} name no products, so there is nothing to test."
        )
    training = Training.stored_in(scratch, earlier, settings)
    states = fit_methods(methods, training)
    numbers = _numbers_in_training(whole, earlier)
    during = pl.col("ordered_at").is_between(start, start + timedelta(days=days), closed="left")
    tested = during & in_shard(0, one_in)

    def test_shard(shard: Shard) -> dict[tuple[str, str], Hits]:
        if shard.number % min(one_in, earlier.shards):
            return {}
        histories, pipelines = training.histories(shard.number), pipelines_of(states, training)
        later = _later_purchases(shard.sales.filter(tested), histories, numbers)
        found = {}
        for goal in goals:
            truth, carts = _leave_one_out(later) if goal == BASKET else (_truth(later, histories, goal), None)
            cases = truth.unique("row", maintain_order=True)
            request = ListRequest(n=n, goal="any" if goal == BASKET else goal, explain=False)
            for name, pipeline in pipelines.items() if cases.height else ():
                lists = pipeline.lists(histories, _ints(cases["buyer"]), request, carts)
                found[goal, name] = tally = Hits(n)
                tally.add(lists, _ints(truth["row"]), _ints(truth["known_as"]), _ints(cases["key"]))
        return found

    tallies: defaultdict[tuple[str, str], Hits] = defaultdict(lambda: Hits(n))
    for found in whole.covered().map(test_shard, "Testing lists"):
        for case, part in found.items():
            tallies[case].merge(part)
    if not tallies:
        raise TooLittleHistoryError(
            f"No earlier customer ordered again after {start.date()}, so there is nothing to test."
        )
    sold = max(1, int(np.count_nonzero(training.stats.state["orders"])))
    return pl.DataFrame(
        {
            "goal": goal,
            "method": name,
            "cut": start.date(),
            "cases": sum(map(len, tally.keys)),
            **with_intervals(tally.measures(n).drop("key")),
            "coverage": min(1.0, len(tally.recommended) / sold),
        }
        for goal in goals
        for name in states
        if (tally := tallies.get((goal, name)))
    )


def _ints(column: pl.Series) -> Ints:
    return np.array(column, np.int64)


def _numbers_in_training(whole: History, earlier: History) -> pl.DataFrame:
    """A table of each `product` of the whole history, and the number that it is `known_as` before the cut."""
    codes = whole.products.codes.join(
        earlier.products.codes.select("product_id", known_as="product"), on="product_id", how="left"
    )
    return codes.drop_nulls("product").group_by("product").agg(pl.min("known_as").fill_null(UNSEEN))


def _later_purchases(sales: pl.DataFrame, histories: Histories, numbers: pl.DataFrame) -> pl.DataFrame:
    """Each later order's products, returned or not, with the buyer's `key` and row before the cut."""
    lines = sales.unique(["order_key", "product"]).join(numbers, on="product")
    ids = lines["customer_id"].drop_nulls().unique()
    keys = customer_keys(ids.to_list())
    buyers = pl.DataFrame({"customer_id": ids, "key": keys, "buyer": histories.find(keys)})
    lines = lines.join(buyers, on="customer_id", how="left")
    return lines.with_columns(pl.col("buyer").fill_null(histories.nobody), pl.col("key").fill_null(0))


def _truth(later: pl.DataFrame, histories: Histories, goal: str) -> pl.DataFrame:
    buyers, lines = histories.buyer_of_lines(), histories.lines
    earlier = pl.DataFrame({"buyer": buyers, "known_as": lines.product})
    is_known = pl.col("buyer").is_in(np.unique(buyers[np.isinf(lines.undone)]))
    truth = later.filter(is_known).unique(["buyer", "product"])
    if goal != "any":
        truth = truth.join(earlier, on=["buyer", "known_as"], how="anti" if goal == "new" else "semi")
    return truth.sort("buyer").with_columns(row=pl.col("buyer").rle_id())


def _leave_one_out(later: pl.DataFrame) -> tuple[pl.DataFrame, CsrRows]:
    """Leave-one-out on orders of two or more: the product that a hash hides, and the rest as carts."""
    lines = later.filter(pl.len().over("order_key") > 1).sort("order_key", "product")
    seconds = lines["ordered_at"].dt.epoch("s").to_numpy()
    draw = pair_hash(_ints(lines["shard_hash"]) ^ (seconds << 20), _ints(lines["product"]))
    lines = lines.with_columns(row=pl.col("order_key").rle_id(), draw=draw)
    is_hidden = pl.col("draw").rank("ordinal").over("row") == 1
    hidden, cart = lines.filter(is_hidden), lines.filter(~is_hidden & (pl.col("known_as") != UNSEEN))
    row, product = _ints(cart["row"]), _ints(cart["known_as"])
    return hidden, CsrRows.of(hidden.height, row, product, np.ones(cart.height))
