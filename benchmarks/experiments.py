"""How often an experiment that is looked at every day gives a verdict, in simulation.

    python benchmarks/experiments.py [RUNS]

Customers join on random days, and the daily sums go through the functions behind `regulars experiments show`.
"""

import sys
from dataclasses import dataclass
from math import sqrt

import numpy as np
from common import show

from regulars.evaluate.experiments.assignment import has_sample_ratio_mismatch
from regulars.evaluate.experiments.readout import compare_arms
from regulars.metrics.sequential import SampleStats, mean, rate


@dataclass(frozen=True)
class Scenario:
    name: str
    rates: tuple = (0.05, 0.05)
    shares: tuple = (0.5, 0.5)
    customers: int = 40_000
    days: int = 28
    joining_days: int | None = None  # 1 is a mailing
    delay: float = 0  # mean days from joining to ordering
    tail: float = 1  # the standard deviation of the log of a buyer's spend


SAME = [
    Scenario("20,000 an arm, 28 days"),
    Scenario("a year", customers=100_000, days=365),
    Scenario("orders 7 days late", days=56, delay=7),
    Scenario("90/10, orders 7 days late", shares=(0.9, 0.1), days=56, delay=7),
    Scenario("99/1", shares=(0.99, 0.01)),
    Scenario("four arms", (0.05,) * 4, (0.25,) * 4, 80_000),
    Scenario("200 customers, 90/10", shares=(0.9, 0.1), customers=200),
    Scenario("mailing, 10/90, 60% order", (0.6, 0.6), (0.1, 0.9), 5_000, 90, joining_days=1, delay=25),
    Scenario("very heavy tail, 90/10", shares=(0.9, 0.1), tail=2.5),
]
RISE = [
    Scenario("20,000 an arm, 28 days", (0.05, 0.06)),
    Scenario("orders 3 days late, read to day 42", (0.05, 0.06), days=42, joining_days=28, delay=3),
    Scenario("orders 3 days late, stopped on day 28", (0.05, 0.06), delay=3),
    Scenario("three arms of 20,000", (0.05, 0.06, 0.05), (1 / 3,) * 3, 60_000),
    Scenario("10/90 of 40,000", (0.05, 0.06), (0.1, 0.9)),
    Scenario("heavy tail", (0.05, 0.06), tail=1.5),
    Scenario("very heavy tail", (0.05, 0.06), tail=2.5),
]


def looks(scenario, rng):
    """What is known of each arm at the end of each day."""
    days, arms = scenario.days, []
    for size, chance in zip(
        rng.multinomial(scenario.customers, scenario.shares), scenario.rates, strict=True
    ):
        joined = rng.integers(scenario.joining_days or days, size=size)
        buyers = joined[: rng.binomial(size, chance)]
        ordered = (buyers + rng.random(len(buyers)) + rng.exponential(scenario.delay, len(buyers))).astype(
            int
        )
        spend = rng.lognormal(-(scenario.tail**2) / 2, scenario.tail, len(buyers))  # a mean of 1
        columns = ((joined, None), (ordered, None), (ordered, spend), (ordered, spend**2))
        sums = [np.bincount(day, weight, days)[:days].cumsum().tolist() for day, weight in columns]
        arms.append(map(SampleStats, *sums))
    return [dict(enumerate(samples)) for samples in zip(*arms, strict=True)]


def misses(estimate, truth):
    return estimate.low is not None and not estimate.low <= truth <= estimate.high


def z_test(one, other):
    """The usual 5% test, for comparison."""
    both = one + other
    if not (one.size and other.size and 0 < both.hits < both.size):
        return False
    spread = sqrt(both.hits * (both.size - both.hits) / (both.size * one.size * other.size))
    return abs(one.hits / one.size - other.hits / other.size) > 1.96 * spread


def same_run(scenario, rng):
    daily = looks(scenario, rng)
    changes = [change for samples in daily for change in compare_arms(samples).values()]
    return {
        "false verdict": any(change.conversion.sign for change in changes),
        "revenue excludes 0": any(change.revenue.sign for change in changes),
        "called uneven": any(
            has_sample_ratio_mismatch([arm.size for arm in day.values()], scenario.shares) for day in daily
        ),
        "daily z-test": any(z_test(day[0], day[arm]) for day in daily for arm in day if arm),
    }


def rise_run(scenario, rng):
    daily = looks(scenario, rng)
    changes = [compare_arms(samples)[1] for samples in daily]
    found = {
        "found on some day": any(change.conversion.sign > 0 for change in changes),
        "found on the last": changes[-1].conversion.sign > 0,
    }
    if scenario.delay:  # the truth then moves from day to day
        return found
    chance, gain = scenario.rates[1], scenario.rates[1] - scenario.rates[0]
    return {
        **found,
        "ever misses: conversion": any(misses(rate(day[1]), chance) for day in daily),
        "conversion difference": any(misses(change.conversion, gain) for change in changes),
        "revenue": any(misses(mean(day[1], day[0] + day[1]), chance) for day in daily),
        "revenue difference": any(misses(change.revenue, gain) for change in changes),
    }


def lost_run(scenario, rng):
    return {
        "called uneven": any(
            has_sample_ratio_mismatch([day[0].size, day[1].size], (0.5, 0.5)) for day in looks(scenario, rng)
        )
    }


def shares_of_runs(run, scenario, runs):
    rng = np.random.default_rng(0)
    results = [run(scenario, rng) for _ in range(runs)]
    return {"scenario": scenario.name, **{key: np.mean([one[key] for one in results]) for key in results[0]}}


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 2_000
    lost = [
        Scenario(f"one arm loses {part:.0%}", shares=(1 / (2 - part), 1 - 1 / (2 - part)))
        for part in (0.05, 0.1)
    ]
    for title, run, scenarios in (
        ("No true difference", same_run, SAME),
        ("Conversion rises from 5% to 6%", rise_run, RISE),
        ("Customers go missing, of 40,000", lost_run, lost),
    ):
        show(f"{title}: shares of {runs:,} runs", [shares_of_runs(run, one, runs) for one in scenarios])
