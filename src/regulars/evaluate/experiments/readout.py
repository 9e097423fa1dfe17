"""The readout of an experiment: each arm's clicks, conversion and revenue, compared with the control."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from datetime import datetime

import polars as pl

from regulars.days import ORDERED_BY
from regulars.evaluate.experiments.assignment import Assignment
from regulars.evaluate.experiments.readout_text import describe_arm, describe_result
from regulars.metrics.sequential import (
    ALPHA,
    MIN_HITS_FOR_MEAN,
    Estimate,
    SampleStats,
    mean,
    mean_difference,
    rate,
    rate_difference,
)
from regulars.store.database.storefront.experiments import VISITOR

_ESTIMATES = ("conversion", "conversion_difference", "revenue_per_customer", "revenue_difference")
TABLE_SCHEMA = pl.Schema(
    {
        "arm": pl.String(),
        "share": pl.Float64(),
        "customers": pl.Int64(),
        "clicks": pl.Int64(),
        "click_rate": pl.Float64(),  # the share of the customers who clicked
        "buyers": pl.Int64(),
        **{f"{name}{end}": pl.Float64() for name in _ESTIMATES for end in ("", "_low", "_high")},
        "orders": pl.Int64(),
        "revenue": pl.Float64(),
        "visitors": pl.Int64(),  # those of the `customers` who never signed in or ordered under a name
    }
)
_MAX_CUSTOMER_SHARE = 0.25  # of an arm's revenue
_MAX_UNOBSERVED_SHARE = 0.2  # of the members; in a live shop a few always came after the latest order
_ORDERED_AT = pl.col("ordered_at")


@dataclass(frozen=True)
class Readout:
    """An experiment's results. `table` has a row for each arm, the control first; unknown figures are null."""

    name: str
    kind: str
    state: str
    started_at: datetime
    stopped_at: datetime | None
    table: pl.DataFrame
    verdict: str
    decided: bool
    warnings: list[str]
    is_uneven: bool  # the arms' sizes are beyond chance, so they cannot be compared

    def __str__(self) -> str:
        span = f"since {self.started_at:%Y-%m-%d}"
        if self.stopped_at:
            span = f"from {self.started_at:%Y-%m-%d} to {self.stopped_at:%Y-%m-%d}"
        arms = (describe_arm(row) for row in self.table.iter_rows(named=True))
        ending = "\n".join([self.verdict, *self.warnings])
        return "\n\n".join([f"{self.name}: {self.state}, {span}", *arms, ending])


@dataclass(frozen=True)
class Comparison:
    conversion: Estimate
    revenue: Estimate


def compare_arms(samples: Mapping[str, SampleStats]) -> dict[str, Comparison]:
    """Compare each arm with the first, with a Bonferroni correction for the number of comparisons."""
    (_, control), *others = samples.items()
    alpha = ALPHA / len(others)
    return {
        arm: Comparison(rate_difference(sample, control, alpha), mean_difference(sample, control, alpha))
        for arm, sample in others
    }


def read_out(assignment: Assignment, orders: pl.DataFrame, clicks: pl.DataFrame, now: datetime) -> Readout:
    """`orders` has `customer_id, ordered_at, revenue`, and `clicks` has `customer_id, occurred_at, clicks`."""
    outcomes = _outcomes(assignment, orders, clicks)
    arms = {arm: outcomes.filter(arm=arm) for arm in assignment.shares}
    samples = {arm: _sample_stats(members) for arm, members in arms.items()}
    compared, everyone = compare_arms(samples), _sample_stats(outcomes)
    rows = []
    for arm, sample in samples.items():
        clicked = arms[arm]["clicks"]
        # A mail's clicks are known to the mailing tool only.
        clicking = (clicked.sum(), (clicked > 0).mean()) if assignment.kind == "storefront" else (None, None)
        change = compared.get(arm, Comparison(Estimate(), Estimate()))
        estimates = (rate(sample), change.conversion, mean(sample, everyone), change.revenue)
        figures = (figure for estimate in estimates for figure in astuple(estimate))
        totals = arms[arm].select(
            pl.sum("orders"), pl.sum("revenue").round(4), pl.col("customer_id").str.starts_with(VISITOR).sum()
        )
        rows.append(
            (arm, assignment.shares[arm], sample.size, *clicking, sample.hits, *figures, *totals.row(0))
        )
    is_over = assignment.kind == "storefront" or (assignment.ends_at or now) < now
    stopped_at = assignment.ends_at if is_over else None
    changes = {arm: change.conversion for arm, change in compared.items()}
    no_orders = orders.filter(assignment.started_at <= ORDERED_BY).is_empty()
    return Readout(
        assignment.name,
        assignment.kind,
        "stopped" if stopped_at else "running",
        assignment.started_at,
        stopped_at,
        pl.DataFrame(rows, schema=TABLE_SCHEMA, orient="row"),
        describe_result(assignment, samples, changes, stopped=bool(stopped_at), no_orders=no_orders),
        any(change.sign for change in changes.values()) and not assignment.ratio_mismatch,
        [*assignment.warnings, *_missing_orders(assignment, orders), *_revenue_warnings(arms, compared)],
        assignment.ratio_mismatch,
    )


def _outcomes(assignment: Assignment, orders: pl.DataFrame, clicks: pl.DataFrame) -> pl.DataFrame:
    def during(table: pl.DataFrame, earliest: pl.Expr, latest: pl.Expr) -> pl.DataFrame:
        joined = table.join(assignment.members, on="customer_id")
        return joined.filter(latest >= pl.col("at"), earliest <= (assignment.ends_at or datetime.max))

    bought = (
        during(orders, _ORDERED_AT, ORDERED_BY)
        .group_by("customer_id")
        .agg(pl.sum("revenue"), orders=pl.len())
    )
    clicked_at = pl.col("occurred_at")
    clicked = during(clicks, clicked_at, clicked_at).group_by("customer_id").agg(pl.sum("clicks"))
    members = assignment.members.join(bought, on="customer_id", how="left", maintain_order="left")
    return members.join(clicked, on="customer_id", how="left", maintain_order="left").fill_null(0)


def _sample_stats(members: pl.DataFrame) -> SampleStats:
    revenue = pl.col("revenue")
    sums = members.select(pl.len(), (pl.col("orders") > 0).sum(), revenue.sum(), squares=(revenue**2).sum())
    return SampleStats(*sums.row(0))


def _missing_orders(assignment: Assignment, orders: pl.DataFrame) -> list[str]:
    latest = orders.select(ORDERED_BY.max()).item()
    if latest is None or latest < assignment.started_at:
        return [
            f"The shop has no orders since this began, on {assignment.started_at:%Y-%m-%d}, and only those count. "
            "Import a newer export, or post orders to the API."
        ]
    later = int((assignment.members["at"] > latest).sum())
    if later <= _MAX_UNOBSERVED_SHARE * assignment.members.height:
        return []
    return [
        f"{later:,} of the customers joined after the shop's latest order, on {latest:%Y-%m-%d}, "
        "so their orders are not in yet."
    ]


def _revenue_warnings(arms: Mapping[str, pl.DataFrame], compared: Mapping[str, Comparison]) -> list[str]:
    warnings = [
        f"Revenue points the other way: {arm} has {'more' if change.conversion.sign > 0 else 'fewer'} buyers "
        f"than the control, but earns {'more' if change.revenue.sign > 0 else 'less'} per customer."
        for arm, change in compared.items()
        if change.conversion.sign * change.revenue.sign < 0
    ]
    for arm, members in arms.items():
        spent = members.filter(pl.col("revenue") > 0)["revenue"].to_numpy()
        if len(spent) >= MIN_HITS_FOR_MEAN and (part := spent.max() / spent.sum()) > _MAX_CUSTOMER_SHARE:
            warnings.append(f"One customer brought {part:.0%} of the revenue of {arm}, so it says little.")
    return warnings
