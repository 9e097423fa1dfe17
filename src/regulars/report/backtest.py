"""Compares the shop's recommender with the other methods of the backtest, for each goal."""

from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from regulars.evaluate.backtest import BASKET

# Below this, resampling gives intervals that are too narrow to decide anything.
_MIN_CASES = 30


@dataclass(frozen=True)
class GoalResult:
    goal: str
    measure: str  # the column that the goal is judged by
    rows: list[dict[str, Any]]  # the backtest's, best first
    own: dict[str, Any]
    best_other: dict[str, Any]  # the best of the other methods

    @property
    def standing(self) -> Literal["ahead", "behind", "level", "unknown"]:
        if self.own["cases"] < _MIN_CASES:
            return "unknown"
        if is_clearly_ahead(self.own, self.best_other, self.measure):
            return "ahead"
        return "behind" if is_clearly_ahead(self.best_other, self.own, self.measure) else "level"


def is_clearly_ahead(row: dict[str, Any], other: dict[str, Any], measure: str) -> bool:
    return bool(row["cases"] >= _MIN_CASES and row[f"{measure}_low"] > other[f"{measure}_high"])


def results_by_goal(backtest: pl.DataFrame | str | None, recommender: str) -> list[GoalResult]:
    if not isinstance(backtest, pl.DataFrame):
        return []
    results = []
    for (goal,), table in backtest.group_by("goal", maintain_order=True):
        measure = "hit_rate" if goal == BASKET else "ndcg"
        rows = table.sort(measure, descending=True, maintain_order=True).to_dicts()
        own = next(row for row in rows if row["method"] == recommender)
        results.append(GoalResult(goal, measure, rows, own, next(row for row in rows if row is not own)))
    return results
