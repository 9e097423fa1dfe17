"""Cohorts as a grid small enough to read, however long the history."""

from dataclasses import dataclass
from typing import Any

import polars as pl

_MONTHS_SHOWN = 12


@dataclass(frozen=True)
class RetentionGrid:
    cohorts: list[list[dict[str, Any]]]  # the latest cohorts, each from its month 0
    earlier_cohorts: int
    overall: list[float]  # every cohort together, for each whole month from month 1
    months: int
    darkest: float  # the retention that gets the full colour


def retention_grid(cohorts: pl.DataFrame) -> RetentionGrid | None:
    """None until some cohort has a later month."""
    shown = cohorts.filter(pl.col("months_later") <= _MONTHS_SHOWN)
    later = shown.filter(pl.col("months_later") > 0)
    if later.is_empty():
        return None
    whole = later.filter(~pl.col("partial")).group_by("months_later").agg(pl.sum("customers", "cohort_size"))
    rows = [cohort.to_dicts() for cohort in shown.partition_by("cohort")]
    latest = rows[-_MONTHS_SHOWN - 1 :]
    return RetentionGrid(
        cohorts=latest,
        earlier_cohorts=len(rows) - len(latest),
        overall=[back / size for _, back, size in whole.sort("months_later").rows()],
        months=len(rows[0]) - 1,
        darkest=max([0.05, *(cell["retention"] for row in latest for cell in row[1:])]),
    )
