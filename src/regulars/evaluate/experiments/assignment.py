"""Who joined which arm and when, in one form for storefront experiments and audience hold-outs."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import log
from typing import Literal

import polars as pl

from regulars.metrics.sequential import srm_log_bayes_factor
from regulars.store.database.storefront.experiments import HOLD_OUT, Experiment

MAILED = "mailed"
MAILING_DAYS = 90  # sooner or later most customers order anyway, which would wash out any effect
_SRM_ALPHA = 0.01


@dataclass(frozen=True)
class Assignment:
    """`members` has `customer_id, arm, at`, one row a customer. The first of `shares` is the control."""

    name: str
    kind: Literal["storefront", "audience"]
    shares: dict[str, float]
    members: pl.DataFrame
    started_at: datetime
    ends_at: datetime | None
    ratio_mismatch: bool
    warnings: list[str]


def has_sample_ratio_mismatch(counts: Sequence[int], shares: Sequence[float]) -> bool:
    return srm_log_bayes_factor(counts, shares) >= -log(_SRM_ALPHA)


def storefront_assignment(experiment: Experiment, exposures: pl.DataFrame) -> Assignment:
    if experiment.stopped_at:  # a server learns of the stop a moment late
        exposures = exposures.filter(pl.col("at") <= experiment.stopped_at)
    members, shares = _first_exposures(exposures), dict(experiment.arms)
    counts, warnings = _arm_sizes(members, list(shares)), []
    if ratio_mismatch := has_sample_ratio_mismatch(counts, list(shares.values())):
        found = ", ".join(
            f"{arm} has {count / members.height:.1%} instead of {share:.1%}"
            for (arm, share), count in zip(shares.items(), counts, strict=True)
        )
        warnings.append(
            f"The assignment is uneven, beyond chance: {found}. Look for a cache or an error that keeps "
            "one arm's requests from Regulars, and then start a new experiment."
        )
    if crossed := _count_crossovers(exposures, members):
        warnings.append(
            f"{crossed:,} of the customers met more than one arm, under different ids or in different browsers. "
            "They count in their first."
        )
    span = experiment.started_at, experiment.stopped_at
    return Assignment(experiment.name, "storefront", shares, members, *span, ratio_mismatch, warnings)


def audience_assignment(name: str, recipients: pl.DataFrame) -> Assignment:
    """`recipients` has `export, customer_id, held_out, at` of every export of one audience."""
    held, arms = pl.col("held_out"), [HOLD_OUT, MAILED]
    recipients = recipients.with_columns(arm=pl.when(held).then(pl.lit(HOLD_OUT)).otherwise(pl.lit(MAILED)))
    # Those who came in by an export without a hold-out have nobody to be compared with.
    drawn = recipients.filter(held.any().over("export"))
    members = _first_exposures(drawn)
    counts, warnings = _arm_sizes(members, arms), []
    shares = [count / members.height for count in counts]
    # No planned share is on record. What misleads is a change of it: one arm has then had longer to order.
    ratio_mismatch = all(counts) and any(
        has_sample_ratio_mismatch(_arm_sizes(joined, arms), shares)
        for joined in members.partition_by("export")
    )
    if ratio_mismatch:
        warnings.append(
            "The assignment is uneven: the share held out changed between exports, so one side has had longer "
            "to order. Save the audience under a new name to test it afresh."
        )
    if crossed := _count_crossovers(recipients, members):
        warnings.append(
            f"{crossed:,} of the customers changed sides in a later export. They count on their first side, "
            "which makes the mailing's effect look smaller."
        )
    first, last = drawn.select(first=pl.min("at"), last=pl.max("at")).row(0)
    return Assignment(
        name,
        "audience",
        dict(zip(arms, shares, strict=True)),
        members.select("customer_id", "arm", "at"),
        first,
        last + timedelta(days=MAILING_DAYS),
        ratio_mismatch,
        warnings,
    )


def _first_exposures(exposures: pl.DataFrame) -> pl.DataFrame:
    return exposures.sort("at", maintain_order=True).filter(pl.col("customer_id").is_first_distinct())


def _arm_sizes(members: pl.DataFrame, arms: list[str]) -> list[int]:
    return [int((members["arm"] == arm).sum()) for arm in arms]


def _count_crossovers(exposures: pl.DataFrame, members: pl.DataFrame) -> int:
    both = exposures.join(members, on="customer_id", suffix="_first")
    other = both.filter(pl.col("arm") != pl.col("arm_first"), pl.col("at") >= pl.col("at_first"))
    return other["customer_id"].n_unique()
