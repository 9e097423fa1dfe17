"""What each merchandising rule costs in hits: the backtest's lists with it, against the same lists without."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import partial

import numpy as np
import polars as pl

from regulars.evaluate.backtest import (
    BASKET,
    FEWEST_CASES,
    NOTHING_TO_TEST,
    Cases,
    Design,
    TooLittleHistoryError,
    WindowTest,
    window_tests,
)
from regulars.history.history import Shard
from regulars.metrics.bootstrap import bootstrap_interval
from regulars.pipeline.snapshot import Snapshot
from regulars.recommend.arrays import Ints
from regulars.recommend.lists import ListPipeline, ListRequest
from regulars.recommend.steering.rules import RuleSet
from regulars.serving.merchandising.resolving import Resolver
from regulars.store.database.storefront.merchandising import CART, EMAIL, HOME, PRODUCT, Rule

Trial = tuple[str | None, str]  # a rule's name, or None for all that are on; and a goal


def rule_costs(
    snapshot: Snapshot, rules: Sequence[Rule], *, n: int, days: int | None, cut: date | None
) -> pl.DataFrame:
    """A row for each rule and goal that has cases. Every rule is tested alone, whatever its switch and days."""
    trials = _trials(rules)
    goals, parts = list(dict.fromkeys(goal for _, goal in trials)), defaultdict(list)
    for test in window_tests(snapshot, Design([snapshot.settings.recommend.method], goals, n, days, cut)):
        resolver = Resolver(test.training)
        resolved = {trial: resolver.rule_set(some, test.window.first_day) for trial, some in trials.items()}
        for found in snapshot.history.covered().map(partial(_tested, test, resolved), "Testing rules"):
            for trial, table in found:
                parts[trial].append(table)
    if not parts:
        raise TooLittleHistoryError(NOTHING_TO_TEST)
    rows = (_row(trial, pl.concat(parts[trial])) for trial in trials if trial in parts)
    return pl.DataFrame(rows, schema_overrides={"rule": pl.String})


def _trials(rules: Sequence[Rule]) -> dict[Trial, list[Rule]]:
    """A customer's list stands for the home page and emails, and a basket's for product pages and carts."""

    def suits(rule: Rule, goal: str) -> bool:
        if goal == BASKET:
            return rule.holds_for(CART) or rule.holds_for(PRODUCT)
        return not rule.goes_with and (rule.holds_for(HOME) or rule.holds_for(EMAIL))

    trials: dict[Trial, list[Rule]] = {
        (rule.name, goal): [rule] for rule in rules for goal in ("any", BASKET) if suits(rule, goal)
    }
    for goal, placement in (("any", HOME), (BASKET, CART)):
        on = [rule for rule in rules if rule.on and rule.holds_for(placement) and suits(rule, goal)]
        if len(on) > 1:
            trials[None, goal] = on
    return trials


def _tested(
    test: WindowTest, trials: dict[Trial, RuleSet | None], shard: Shard
) -> list[tuple[Trial, pl.DataFrame]]:
    def compared(cases: Cases, pipeline: ListPipeline) -> Iterator[tuple[Trial, pl.DataFrame]]:
        every_row = np.arange(len(cases.buyers))
        plain = _listed(pipeline, cases, every_row, cases.request)
        hits = _hits(plain, cases)
        for trial, rules in trials.items():
            if trial[1] == cases.goal and rules:
                rows, steered = every_row, plain.copy()
                # A shop may have hundreds of rules for companions, and each touches only a few carts.
                if cases.carts and all(found.rule.goes_with for found in rules.rules):
                    beside = [product for found in rules.rules for product in found.goes_with]
                    rows = np.unique(cases.carts.entry_rows()[np.isin(cases.carts.product, beside)])
                steered[rows] = _listed(pipeline, cases, rows, replace(cases.request, rules=rules))
                is_changed = (steered != plain).any(axis=1)
                figures = {
                    "changed": is_changed,
                    "without": hits,
                    "with": _hits(steered, cases) if len(rows) else hits,
                }
                yield trial, pl.DataFrame({"key": cases.keys, **figures})

    return [
        found for cases, pipelines in test.cases_in(shard) for found in compared(cases, *pipelines.values())
    ]


def _listed(pipeline: ListPipeline, cases: Cases, rows: Ints, request: ListRequest) -> Ints:
    """(rows, n): the products by rank, and -2 past the end of a list."""
    products = np.full((len(rows), request.n), -2)
    if len(rows):
        lists = pipeline.lists(
            cases.histories, cases.buyers[rows], request, cases.carts and cases.carts.take(rows)
        )
        products[lists.row, lists.rank - 1] = lists.product
    return products


def _hits(products: Ints, cases: Cases) -> Ints:
    pairs = np.arange(len(products))[:, None] * 2**32 + products
    return np.asarray(np.isin(pairs, cases.truth_rows * 2**32 + cases.truth_products).sum(axis=1))


def _row(trial: Trial, lists: pl.DataFrame) -> dict[str, object]:
    # A customer is one case, in however many windows they bought.
    cases = lists if trial[1] == BASKET else lists.group_by("key").sum()
    change = np.sort((cases["with"] - cases["without"]).to_numpy())
    low, high = bootstrap_interval(change) if change.any() else (0, 0)
    return {
        "rule": trial[0],
        "goal": trial[1],
        "cases": cases.height,
        "changed_share": lists["changed"].mean(),
        "hits_without": cases["without"].sum(),
        "hits_with": cases["with"].sum(),
        "change": int(change.sum()),
        "change_low": round(low * cases.height),
        "change_high": round(high * cases.height),
        "too_few_cases": cases.height < FEWEST_CASES,
    }
