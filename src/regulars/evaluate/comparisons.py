"""Compares recommenders, or ways of segmenting, on a snapshot. Each imports only the algorithms that it runs."""

import logging
from collections.abc import Sequence
from datetime import timedelta

import polars as pl

from regulars.customers.methods import METHODS
from regulars.days import Day, start_of
from regulars.errors import RegularsError, require_choice
from regulars.messages import Action, Hint, Message
from regulars.pipeline.snapshot import Snapshot
from regulars.store.database.storefront.merchandising import RuleStore
from regulars.store.settings import SegmentSettings

log = logging.getLogger("regulars")


def compare_recommenders(
    snapshot: Snapshot,
    methods: Sequence[str],
    *,
    protocol: str = "backtest",
    goals: Sequence[str] = (),
    n: int = 10,
    days: int | None = None,
    cut: Day = None,
) -> pl.DataFrame:
    from regulars.evaluate.backtest import (
        EVERY_GOAL,
        VISIT,
        Design,
        TooLittleHistoryError,
        backtest,
        backtest_settings,
    )
    from regulars.evaluate.protocols import LENGTHS, run_protocol
    from regulars.evaluate.visits import backtest_visits
    from regulars.recommend.methods import NAMES

    require_choice("protocol", protocol, ("backtest", *LENGTHS))
    settings = backtest_settings(snapshot)
    if protocol in LENGTHS:
        grouping = settings.segments.changed(method=settings.recommend.neighbours.segments)
        segments = snapshot.segmentation(grouping).customers
        return run_protocol(
            protocol, snapshot.history.covered(), settings, segments, methods or ("binary-cf", "segment-cf")
        )
    log.info("Backtesting the recommenders.")
    if RuleStore(snapshot.folder.manifest).rules():
        log.info(
            Message(
                "Merchandising rules are left out.",
                Hint(" ", Action("evaluate_merchandising"), " shows what they cost."),
            )
        )
    for goal in goals:
        require_choice("goal", goal, (*EVERY_GOAL, VISIT))
    history, first_day = snapshot.history, start_of(cut).date() if cut else None

    def of_orders() -> pl.DataFrame:
        return backtest(snapshot, Design(methods or NAMES, others, n, days, first_day))

    def of_visits() -> pl.DataFrame:
        names = methods or ("auto", "trending")  # no other follows a trail
        return backtest_visits(history, settings, methods=names, n=n, days=days, cut=first_day)

    others = [goal for goal in goals or EVERY_GOAL if goal != VISIT]
    has_only_events = not snapshot.imports().line_count
    tests_visits = VISIT in goals if goals else has_only_events or history.visits()["has_session"].any()
    tables, problems = [], []
    for test in [of_orders] * bool(others) + [of_visits] * tests_visits:
        try:
            tables.append(test())
        except TooLittleHistoryError as problem:
            problems.append(problem)
    if not tables:
        raise problems[0]
    return pl.concat(tables, how="vertical_relaxed")


def compare_rules(
    snapshot: Snapshot, *, n: int = 10, days: int | None = None, cut: Day = None
) -> pl.DataFrame:
    from regulars.evaluate.rule_costs import rule_costs
    from regulars.serving.service import service_of

    if not (rules := service_of(snapshot).merchandising.rules):
        raise RegularsError("The shop has no merchandising rules to test.")
    log.info("Backtesting the merchandising rules.")
    return rule_costs(snapshot, rules, n=n, days=days, cut=start_of(cut).date() if cut else None)


def compare_segments(snapshot: Snapshot, settings: SegmentSettings) -> pl.DataFrame:
    from regulars.evaluate.segments import DAYS_AHEAD, compare_segmentations, with_next_spend

    snapshot.require_customers()
    history, earlier = snapshot.history.covered(), None
    cut = history.now - timedelta(days=DAYS_AHEAD)
    if cut > history.first:
        earlier = with_next_spend(snapshot.profiles_before(cut, settings), history, cut)
    return compare_segmentations(snapshot.segmentation().customers, earlier, settings, list(METHODS))
