"""An experiment's readout as plain sentences."""

from collections.abc import Mapping
from typing import Any

from regulars.evaluate.experiments.assignment import MAILED, Assignment
from regulars.metrics.sequential import Estimate, SampleStats
from regulars.store.database.storefront.experiments import HOLD_OUT

_MIN_BUYERS = 20  # below this, the range that is still open is too wide to be worth quoting


def describe_result(
    assignment: Assignment,
    samples: Mapping[str, SampleStats],
    changes: Mapping[str, Estimate],
    *,
    stopped: bool,
    no_orders: bool,
) -> str:
    """The conclusion, from conversion alone: testing a second metric would inflate false positives."""
    control, everyone = next(iter(samples)), sum(samples.values(), SampleStats(0, 0))
    undecided = "No verdict" if stopped else "No verdict yet"
    if not everyone.size:
        return f"{undecided}: nobody has taken part."
    if assignment.ratio_mismatch:
        return "No verdict: the assignment is uneven, so the arms cannot be compared fairly."
    if no_orders:
        return f"{undecided}: the shop has no orders since this began."
    findings = []
    for arm, change in changes.items():
        if change.sign and change.low is not None and change.high is not None:
            better, worse = (arm, control)[:: change.sign]
            least, most = sorted((abs(change.low), abs(change.high)))
            rates = (samples[side].hits / samples[side].size for side in (better, worse))
            findings.append(
                f"More customers order {_arm_phrase(better, assignment)} than {_arm_phrase(worse, assignment)}: "
                + "{:.1%} against {:.1%}. ".format(*rates)
                + f"The true gain lies between {least * 100:.1f} and {most * 100:.1f} points."
            )
    if findings:
        if open_arms := [arm for arm, change in changes.items() if not change.sign]:
            findings.append(f"{undecided} on {', '.join(open_arms)}.")
        return " ".join(findings)
    ranges = [
        f"Conversion {_arm_phrase(arm, assignment)} may be from {-change.low * 100:.1f} points lower to "
        f"{change.high * 100:.1f} points higher than {_arm_phrase(control, assignment)}."
        for arm, change in changes.items()
        if change.low is not None and change.high is not None
    ]
    if everyone.hits < _MIN_BUYERS or not ranges:
        return f"{undecided}: too few to compare, with {everyone.hits:,} of {everyone.size:,} having ordered."
    return f"{undecided}: the difference could be chance. {' '.join(ranges)}"


def describe_arm(row: Mapping[str, Any]) -> str:
    """One row of a readout's table, as lines of text."""
    lines = {"customers": f"{row['customers']:,}"}
    if row["visitors"]:
        lines["  anonymous visitors"] = f"{row['visitors']:,}"
    if row["click_rate"] is not None:
        lines["clicked"] = f"{row['click_rate']:.1%}"
        lines["clicks"] = f"{row['clicks']:,}"
    lines |= {
        "buyers": f"{row['buyers']:,}",
        "orders": f"{row['orders']:,}",
        "revenue": f"{row['revenue']:,.2f}",
    }
    for label, column, style, scale in (
        ("ordered", "conversion", ".1%", 1),
        ("  points over the control", "conversion_difference", "+.1f", 100),
        ("revenue per customer", "revenue_per_customer", ",.2f", 1),
        ("  over the control", "revenue_difference", "+,.2f", 1),
    ):
        figures = (row[f"{column}{end}"] for end in ("", "_low", "_high"))
        if known := [format(figure * scale, style) for figure in figures if figure is not None]:
            lines[label] = "{} ({} to {})".format(*known) if len(known) > 1 else known[0]
    return "\n".join([row["arm"], *(f"  {label:<27}{text}" for label, text in lines.items())])


def _arm_phrase(arm: str, assignment: Assignment) -> str:
    if assignment.kind == "audience":
        return "when mailed" if arm == MAILED else "when held out"
    if arm == HOLD_OUT:
        return "without recommendations"
    if set(assignment.shares) == {arm, HOLD_OUT} and " " not in arm:
        return "with the lists"
    return arm if arm.startswith(("with ", "without ")) else f"with {arm}"
