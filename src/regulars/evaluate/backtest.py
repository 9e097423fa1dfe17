"""Offline evaluation on a temporal split: fits on the orders before a past midnight, tests on those after."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import date, datetime, timedelta
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from regulars.engine.shards import in_shard, pair_hash, shard_count
from regulars.errors import RegularsError, require_choice
from regulars.evaluate.scoring import UNSEEN, Hits, fit_methods, pipelines_of, with_intervals
from regulars.evaluate.windows import Window, choose_windows
from regulars.history.history import History, Shard, write_history
from regulars.messages import Option
from regulars.pipeline.snapshot import RECOMMENDER_STATE, Snapshot
from regulars.recommend.arrays import CsrRows, Ints, expand
from regulars.recommend.histories import Histories, customer_keys, histories_of
from regulars.recommend.interface import GOALS, Training
from regulars.recommend.lists import ListPipeline, ListRequest
from regulars.recommend.methods import method_named
from regulars.recommend.sample import MOST_LINES
from regulars.sorting import is_among
from regulars.store.files import Files
from regulars.store.settings import Settings

FEWEST_CASES = 30  # below this, resampling gives intervals that are too narrow to decide anything
BASKET, VISIT = "basket", "visit"
EVERY_GOAL = (*GOALS, BASKET)
NOTHING_TO_TEST = (
    "The later orders hold no returning customer or basket to check a list against, "
    "so there is nothing to test."
)


class TooLittleHistoryError(RegularsError):
    pass


class Design(NamedTuple):
    """What a backtest compares, and on which period. Without `days` and `cut` it chooses its own windows."""

    methods: Sequence[str]
    goals: Sequence[str]
    n: int
    days: int | None
    cut: date | None


def backtest(snapshot: Snapshot, design: Design) -> pl.DataFrame:
    """Ranking measures with intervals, a row for each goal and method. A goal without test cases has none."""
    methods, goals, n, *_ = design
    tallies: defaultdict[tuple[str, str], Hits] = defaultdict(lambda: Hits(n))
    sold: set[int] = set()
    windows = []
    for test in window_tests(snapshot, design):
        windows.append(test.window)
        sold |= test.todays_numbers(np.flatnonzero(test.training.stats.state["orders"]).tolist())
        for found in snapshot.history.covered().map(test.hits_in, "Testing lists"):
            for case, part in found.items():
                tallies[case].merge(part)
    if not tallies:
        raise TooLittleHistoryError(NOTHING_TO_TEST)

    def row(goal: str, method: str) -> dict[str, Any]:
        tally = tallies[goal, method]
        cases = tally.measures(n)
        if goal != BASKET:  # a customer is one case, in however many windows they bought
            cases = cases.group_by("key", maintain_order=True).mean()
        return {
            "goal": goal,
            "method": method,
            "cut": windows[-1].first_day,
            "cases": cases.height,
            **with_intervals(cases.drop("key")),
            "coverage": min(1.0, len(tally.recommended) / max(1, len(sold))),
            "windows": len(windows),
            "days": sum(window.days for window in windows),
            "too_few_cases": cases.height < FEWEST_CASES,
        }

    return pl.DataFrame(row(*case) for case in product(goals, dict.fromkeys(methods)) if case in tallies)


def window_tests(snapshot: Snapshot, design: Design) -> Iterator["WindowTest"]:
    """The latest window first. Each is fitted when its turn comes."""
    methods, goals, _, days, cut = design
    whole, stored, settings = snapshot.history, snapshot.imports(), backtest_settings(snapshot)
    for goal in goals:
        require_choice("goal", goal, EVERY_GOAL)
    for name in methods:
        method_named(name)  # a wrong name fails before any work
    if days is not None and not 1 <= days <= 3650:
        raise RegularsError("A backtest covers from 1 to 3,650 days. Change ", Option("days"), ".")
    first_day = cut or whole.now.date() + timedelta(days=1 - (days or 1))
    if not whole.first.date() < first_day <= whole.now.date():
        raise TooLittleHistoryError(
            f"A backtest cut at {first_day} needs orders on both sides of that day, but the shop's run from "
            f"{whole.first.date()} to {whole.now.date()}."
        )
    # The ranker learns from no more lines than this anyway.
    one_in = shard_count(stored.line_count, MOST_LINES)
    windows = choose_windows(whole.covered(), in_shard(0, one_in), days, cut)
    for window in windows:
        with snapshot.folder.scratch() as scratch:
            files = Files(scratch)
            earlier = write_history(stored, settings, window.start, files, one_in, whole.engine)
            if earlier.products.table.is_empty():
                continue
            training = Training.stored_in(files, earlier, settings)
            # With a period of their own, users can repeat the figures from an export that ends before it.
            if snapshot.recommends and not (days or cut):
                built = snapshot.files.arrays(RECOMMENDER_STATE)
                training.trees = method_named(settings.recommend.method).trees_before(built, training.now)
            yield WindowTest(window, one_in, whole, training, design)


def backtest_settings(snapshot: Snapshot) -> Settings:
    """The build's, with today's restrictions."""
    return snapshot.list_settings()


class Cases(NamedTuple):
    """The lists to ask for, a row each, and the truth as pairs of a row and a product."""

    goal: str
    request: ListRequest
    histories: Histories
    buyers: Ints
    keys: Ints
    carts: CsrRows | None
    truth_rows: Ints
    truth_products: Ints


class WindowTest:
    """The methods as fitted before a window, ready to be tested on each shard's orders within it."""

    def __init__(
        self, window: Window, one_in: int, whole: History, training: Training, design: Design
    ) -> None:
        self.window, self._one_in, self.training = window, one_in * window.one_in, training
        self._goals, self._n = design.goals, design.n
        self._states = fit_methods(design.methods, training)
        self._numbers = _numbers_in_training(whole, training.history)

    def todays_numbers(self, known_as: Collection[int]) -> set[int]:
        return set(self._numbers.filter(pl.col("known_as").is_in(list(known_as)))["product"])

    def hits_in(self, shard: Shard) -> dict[tuple[str, str], Hits]:
        """The hits of each goal and method."""
        found: defaultdict[tuple[str, str], Hits] = defaultdict(partial(Hits, self._n))
        for cases, pipelines in self.cases_in(shard):
            for name, pipeline in pipelines.items():
                lists = pipeline.lists(cases.histories, cases.buyers, cases.request, cases.carts)
                found[cases.goal, name].add(lists, cases.truth_rows, cases.truth_products, cases.keys)
        for tally in found.values():
            tally.recommended = self.todays_numbers(tally.recommended)
        return dict(found)

    def cases_in(self, shard: Shard) -> Iterator[tuple[Cases, dict[str, ListPipeline]]]:
        """The cases of each goal that has any, with the pipeline of each method."""
        window, training = self.window, self.training
        if shard.number % min(self._one_in, training.history.shards):
            return
        during = pl.col("ordered_at").is_between(window.start, window.end, closed="left")
        sales = shard.sales.filter(during, in_shard(0, self._one_in)).join(self._numbers, on="product")
        histories = training.histories(shard.number)
        later = _with_buyers(sales, histories)
        groups = [(histories, later, self._goals)]
        if window.tests_newcomers:
            newcomers = later.filter(pl.col("buyer") == histories.nobody).select(sales.columns)
            goals = [goal for goal in self._goals if goal != BASKET]  # their baskets are among the others
            groups.append((*_split_after_first_day(newcomers, shard, window.end), goals))
        pipelines = pipelines_of(self._states, training)
        for histories, later, goals_tested in groups:
            later = later.unique(["order_key", "product"])
            truths = _truths(later, histories)
            for goal in goals_tested:
                truth, carts = _leave_one_out(later) if goal == BASKET else (truths[goal], None)
                cases = truth.unique("row", maintain_order=True)
                request = ListRequest(n=self._n, goal="any" if goal == BASKET else goal, explain=False)
                if cases.height:
                    asked = histories, _ints(cases["buyer"]), _ints(cases["key"]), carts
                    yield (
                        Cases(goal, request, *asked, _ints(truth["row"]), _ints(truth["known_as"])),
                        pipelines,
                    )


def _split_after_first_day(
    sales: pl.DataFrame, shard: Shard, now: datetime
) -> tuple[Histories, pl.DataFrame]:
    """Histories of just each customer's first day, as if posted since the cut, and their later sales."""
    day = pl.col("ordered_at").dt.date()
    is_first_day = day == day.min().over("customer_id")
    sales = sales.filter(pl.col("customer_id").is_not_null(), day.n_unique().over("customer_id") > 1)
    first = sales.filter(is_first_day).filter(pl.col("known_as") != UNSEEN)
    # Returns come later, and training knows variants by other numbers.
    first = first.with_columns(
        product="known_as", variant=pl.lit(None, pl.Int32), undone_at=pl.lit(None, sales["undone_at"].dtype)
    )
    only_first = Shard(shard.number, lambda name: first if name == "sales" else shard.table(name).clear())
    histories = histories_of(only_first, now)
    return histories, _with_buyers(sales.remove(is_first_day), histories)


def _ints(column: pl.Series) -> Ints:
    return np.array(column, np.int64)


def _numbers_in_training(whole: History, earlier: History) -> pl.DataFrame:
    """A table of each `product` of the whole history, and the number that it is `known_as` before the cut."""
    codes = whole.products.codes.join(
        earlier.products.codes.select("product_id", known_as="product"), on="product_id", how="left"
    )
    return codes.drop_nulls("product").group_by("product").agg(pl.min("known_as").fill_null(UNSEEN))


def _with_buyers(lines: pl.DataFrame, histories: Histories) -> pl.DataFrame:
    """Adds the customer's `key`, and their row in the histories as `buyer`."""
    ids = lines["customer_id"].drop_nulls().unique()
    keys = customer_keys(ids.to_list())
    buyers = pl.DataFrame({"customer_id": ids, "key": keys, "buyer": histories.find(keys)})
    lines = lines.join(buyers, on="customer_id", how="left")
    return lines.with_columns(pl.col("buyer").fill_null(histories.nobody), pl.col("key").fill_null(0))


def _truths(later: pl.DataFrame, histories: Histories) -> dict[str, pl.DataFrame]:
    """For each goal but baskets, what known customers bought. `row` counts the customers."""
    buyers = np.unique(_ints(later["buyer"]))
    starts, line = expand(*histories.spans[buyers, :2].T)
    buyer = np.repeat(buyers, np.diff(starts))
    known = np.unique(buyer[np.isinf(histories.lines.undone[line])])
    truth = later.filter(pl.col("buyer").is_in(known)).unique(["buyer", "product"]).sort("buyer")
    pairs = _ints(truth["buyer"]) * 2**32 + _ints(truth["known_as"])
    had = is_among(pairs, buyer * 2**32 + histories.lines.product[line])
    parts = {"any": truth, "new": truth.filter(~had), "again": truth.filter(had)}
    return {goal: part.with_columns(row=pl.col("buyer").rle_id()) for goal, part in parts.items()}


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
