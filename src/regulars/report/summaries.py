"""Summaries of the shop's tables, one for each section of the report that needs one."""

from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from regulars.customers.segmentation import NO_CUSTOMER
from regulars.ingest.normalize.orders import VOIDED
from regulars.ingest.summary.account import CHARGE, RETURN
from regulars.report.contents import Contents

_TRANSITIONS_SHOWN = 5
_MONTHS_SHOWN = 12
_LIST_LENGTH = 10  # in the backtest
_MIN_BACKTEST_BUYERS = 30  # with fewer, a backtest's figures are mostly chance

SampleList = tuple[tuple[str, str], ...]  # each product's name, and the reason for it


@dataclass(frozen=True)
class Totals:
    net_revenue: float
    sales: float
    returns: float
    guest_revenue: float
    orders: int
    customers: int
    repeat_customers: int

    @classmethod
    def of(cls, contents: Contents) -> "Totals":
        trading = contents.months.select("net_revenue", "sales", "returns", "guest_revenue", "orders")
        frequency = contents.lifecycle.customers["frequency"]
        return cls(
            **trading.sum().row(0, named=True),
            customers=len(frequency),
            repeat_customers=int((frequency > 1).sum()),
        )

    @property
    def has_prices(self) -> bool:
        return bool(self.sales or self.returns)


def uncounted_orders(contents: Contents) -> str | None:
    """Why the shop's figures count fewer orders than its imports say that they added."""
    accounts, totals = contents.accounts, Totals.of(contents)
    imported = sum(account.orders_added - account.orders_removed for account in accounts)
    items = [
        item for account in accounts for file in account.files if file.kind == "orders" for item in file.items
    ]
    kinds = {item.kind for item in items}
    charges = ", ".join(sorted({item.detail for item in items if item.kind == CHARGE}))
    possible = {
        "were cancelled, unpaid or free": any(item.detail in VOIDED for item in items),
        "were refunded in full": totals.returns > 0,
        "are credit notes": RETURN in kinds,
        f"hold no goods, only a charge ({charges})": CHARGE in kinds,
    }
    reasons = [reason for reason, applies in possible.items() if applies]
    if imported <= totals.orders or not reasons:
        return None
    return (
        f"Of {imported:,} imported orders, {totals.orders:,} count here. The others {', or '.join(reasons)}."
    )


@dataclass(frozen=True)
class MovementSummary:
    changed: int
    arrived: int
    largest: list[dict[str, Any]]


def summarize_movement(movement: pl.DataFrame | None) -> MovementSummary | None:
    """Totals and the largest changes of segment, or None if there were no customers at the start."""
    if movement is None:
        return None
    known = movement.filter(pl.col("from_segment") != NO_CUSTOMER)
    if known.is_empty():
        return None
    changed = known.filter(pl.col("from_segment") != pl.col("to_segment"))
    arrived = int(movement["customers"].sum()) - int(known["customers"].sum())
    return MovementSummary(
        int(changed["customers"].sum()), arrived, changed.head(_TRANSITIONS_SHOWN).to_dicts()
    )


@dataclass(frozen=True)
class ForecastSummary:
    buyers: float
    spend: float | None
    segments: list[dict[str, Any]]  # `segment, chance, buyers, spend`, the most valuable first
    is_tested: bool


def summarize_forecast(contents: Contents) -> ForecastSummary | None:
    portraits, backtest = contents.portraits, contents.forecast_backtest
    if "p_order_next_90d" not in portraits:
        return None
    priced = "expected_spend_90d" in portraits
    sums = {
        "buyers": pl.sum("p_order_next_90d"),
        "spend": pl.sum("expected_spend_90d") if priced else pl.lit(None, pl.Float64),
    }
    segments = portraits.lazy().group_by("segment").agg(chance=pl.mean("p_order_next_90d"), **sums).collect()
    return ForecastSummary(
        **portraits.select(**sums).row(0, named=True),
        segments=segments.sort("spend", "buyers", "segment", descending=True).to_dicts(),
        is_tested=backtest is not None and backtest["buyers"] >= _MIN_BACKTEST_BUYERS,
    )


@dataclass(frozen=True)
class RetentionGrid:
    cohorts: list[list[dict[str, Any]]]  # the latest cohorts, each from its month 0
    earlier_cohorts: int
    overall: list[float]  # every cohort together, for each whole month from month 1
    months: int
    darkest: float  # the retention that gets the full colour


def retention_grid(cohorts: pl.DataFrame) -> RetentionGrid | None:
    """The latest cohorts' first twelve months, or None until some cohort has a second month."""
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


def distinct_lists(samples: pl.DataFrame) -> dict[SampleList, list[str]]:
    """The distinct sample lists, each with the segments that get it. Ids are left out: many are emails."""
    name = pl.coalesce("product_name", "product_id")
    if "category" in samples:  # says what a product without a name is
        with_category = pl.format("{} ({})", "product_id", "category")
        name = pl.coalesce(pl.when(name == pl.col("product_id")).then(with_category), name)
    lists: dict[SampleList, list[str]] = {}
    for sample in samples.partition_by("segment") if samples.height else ():
        offers = tuple(sample.select(name, "reason").rows())
        lists.setdefault(offers, []).append(sample["segment"][0] or "a new visitor")
    return lists


@dataclass(frozen=True)
class GoalResult:
    """The shop's recommender beside the other methods of the backtest, for one goal."""

    goal: str
    rows: list[dict[str, Any]]  # the backtest's, each with its `hits`, the most first
    own: dict[str, Any]
    best_other: dict[str, Any]  # the best of the other methods

    @property
    def standing(self) -> Literal["ahead", "behind", "level", "unknown"]:
        if self.own["too_few_cases"]:
            return "unknown"
        if is_clearly_ahead(self.own, self.best_other, "precision"):
            return "ahead"
        return "behind" if is_clearly_ahead(self.best_other, self.own, "precision") else "level"


def is_clearly_ahead(row: dict[str, Any], other: dict[str, Any], measure: str) -> bool:
    return bool(not row["too_few_cases"] and row[f"{measure}_low"] > other[f"{measure}_high"])


def results_by_goal(backtest: pl.DataFrame | str | None, recommender: str) -> list[GoalResult]:
    """The first is the one to conclude from: the first goal that has enough cases, if any has."""
    if not isinstance(backtest, pl.DataFrame):
        return []
    # A hit is a listed product that was then bought. Someone who was tested twice counts with their mean.
    hits = {
        f"hits{end}": pl.col(f"precision{end}") * pl.col("cases") * _LIST_LENGTH
        for end in ("", "_low", "_high")
    }
    results = []
    for (goal,), table in backtest.with_columns(**hits).group_by("goal", maintain_order=True):
        rows = table.sort("hits", descending=True, maintain_order=True).to_dicts()
        own = next(row for row in rows if row["method"] == recommender)
        results.append(GoalResult(goal, rows, own, next((row for row in rows if row is not own), own)))
    return sorted(results, key=lambda result: result.standing == "unknown")
