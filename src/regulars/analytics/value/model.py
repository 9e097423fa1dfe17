"""The whole shop's repeat spending by a customer's age, from which young customers are projected.

Spending a day is an age's rate times a cohort's level, as in the chain ladder of insurers. Thin evidence is
weighed against a prior by its credibility (Bühlmann, 1967).

A cohort's range is a gamma distribution for its projected part. Another group's is log-normal, and adds the
standard error of its mean; see `estimates`.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Self

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from regulars.analytics.periods import Calendar
from regulars.analytics.value.history_start import mixed_months, month_flows
from regulars.analytics.value.tallies import EDGES, Floats, Outsized, Tallies, purchase_days
from regulars.days import month_number, month_of, month_start
from regulars.history.history import History, Shard

# A purchase is outsized at five times the fifth largest, each customer counting once, given enough customers.
_OUTSIZED_RANK, _OUTSIZED_FACTOR, _OUTSIZED_AMONG = 5, 5, 20
_FADING = 0.3  # without evidence, spending falls with age to this power
_PRIOR_PURCHASES = 3
_LEVEL_SPREAD = 0.25  # between large groups' repeat spending, as a share of it
_NEIGHBOUR_WEIGHT = 0.7  # of a cohort's evidence, for each month further away
_FEWEST_NEW = 10
_ROUNDS = 20
_YEAR = int(EDGES[-1])
_AGES = (EDGES[1:] + EDGES[:-1]) / 2


@dataclass(frozen=True)
class ValueModel:
    calendar: Calendar
    outsized: Outsized
    new_from: date  # before this day, many first-seen buyers seem not to be new
    cohorts: Tallies  # by the number of the month
    typical: float  # a repeat purchase, weighted by its money: the unit in which evidence is counted
    # The repeat spending expected of one customer, by first day and bin: on the days seen, and on those to come.
    seen: Floats
    to_come: Floats
    # The level that `seen` and `to_come` assume, before the cohort's own purchases, and with them.
    prior_level: Floats
    level: Floats

    @property
    def counted_from(self) -> date:
        """The first day of those who count as new customers: `new_from`, unless that leaves hardly any."""
        later = self.cohorts.arrivals.filter(pl.col("first_day") >= self.new_from)["customers"]
        return self.new_from if int(later.sum()) >= _FEWEST_NEW else self.calendar.first

    @classmethod
    def of(cls, history: History, calendar: Calendar) -> Self:
        cost, first, last = history.products.line_cost(), calendar.first, calendar.last

        def tally(days: pl.DataFrame, outsized: Outsized) -> Tallies:
            return Tallies.of(days.with_columns(key=month_of("first_day")), last, outsized)

        def survey(shard: Shard) -> tuple[pl.DataFrame, pl.Series, NDArray[np.intp], Tallies]:
            days = purchase_days(shard, cost, first, last)
            largest = days.group_by("customer_id").agg(pl.max("revenue"))["revenue"]
            by_age = np.bincount(days["age"].to_numpy(), minlength=_YEAR)[:_YEAR]
            return (
                month_flows(days, calendar),
                largest.top_k(_OUTSIZED_AMONG),
                by_age,
                tally(days, Outsized()),
            )

        flows, largest, by_age, tallied = zip(*history.map(survey), strict=True)
        outsized = _outsized(pl.concat(largest))
        mixed = mixed_months(pl.concat(flows), calendar)
        new_from = max(first, month_start(month_number(first) + mixed))

        stale = {number for number, amounts in enumerate(largest) if (amounts > outsized.limit).any()}

        def tally_again(shard: Shard) -> Tallies | None:
            """Only a shard with an outsized purchase is read twice."""
            return tally(purchase_days(shard, cost, first, last), outsized) if shard.number in stale else None

        cohorts = Tallies.added(
            new or old for new, old in zip(history.map(tally_again), tallied, strict=True)
        )
        repeats = cohorts.bins.filter(pl.col("bin") > 0)
        typical = float(repeats["squares"].sum()) / (float(repeats["revenue"].sum()) or 1) or 1
        days_seen, days_to_come = _days_by_bin(calendar, cohorts.arrivals, np.sum(by_age, 0, np.float64))
        months = cohorts.moments["key"].to_numpy()
        rates, priors, levels = _fit(
            cohorts.by_bin("revenue"),
            cohorts.over_customers(days_seen, first),
            cohorts.by_bin("purchases")[:, 0],
            _neighbours(months, month_number(new_from)),
            typical,
        )
        month_of_day = [month_number(first + timedelta(day)) for day in range(len(days_seen))]
        by_day = (
            np.append(found, 1)[np.searchsorted(months, month_of_day), None] for found in (priors, levels)
        )
        return cls(
            calendar, outsized, new_from, cohorts, typical, days_seen * rates, days_to_come * rates, *by_day
        )


def credible_level(
    actual: Floats, expected: Floats, customers: Floats, typical: float
) -> tuple[Floats, Floats]:
    """By what factor each group's repeat spending differs from what was expected, and that factor's variance."""
    spread = _LEVEL_SPREAD**2 + 1 / customers
    weight = typical / spread
    return (actual + weight) / (expected + weight), spread * weight / (expected + weight)


def _outsized(largest: pl.Series) -> Outsized:
    ranked = largest.filter(largest > 0).sort(descending=True)
    if len(ranked) < _OUTSIZED_AMONG:
        return Outsized()
    return Outsized(_OUTSIZED_FACTOR * ranked[_OUTSIZED_RANK - 1], ranked[_OUTSIZED_RANK - 1])


def _days_by_bin(
    calendar: Calendar, arrivals: pl.DataFrame, purchases_by_age: Floats
) -> tuple[Floats, Floats]:
    """For each first day, how many days of each bin of ages the data shows, and how many are still to come.

    Within a bin, an age weighs as much as customers buy at it: subscribers renew on their 30th day.
    """
    count = (calendar.last - calendar.first).days + 1
    is_future = np.arange(count + _YEAR - 1) >= count
    is_seen = ~is_future
    for gap in calendar.gaps:
        is_seen[(gap.first - calendar.first).days : (gap.last - calendar.first).days + 1] = False
    seen, to_come = (sliding_window_view(flags, _YEAR) for flags in (is_seen, is_future))

    def of_bin(by_age: Floats) -> Floats:
        return np.add.reduceat(by_age, EDGES[:-1]).repeat(np.diff(EDGES))

    first_days = (arrivals["first_day"] - calendar.first).dt.total_days().to_numpy()
    reached = np.bincount(first_days, arrivals["customers"].to_numpy(), count).astype(np.float64) @ seen
    if_even = of_bin(purchases_by_age) * reached / of_bin(reached).clip(1)
    weights = (purchases_by_age + 1) / (if_even + 1)
    weights *= of_bin(np.ones(_YEAR)) / of_bin(weights)
    return np.add.reduceat(seen * weights, EDGES[:-1], 1), np.add.reduceat(to_come * weights, EDGES[:-1], 1)


def _neighbours(months: Floats, first_new: int) -> Floats:
    """How much each other cohort says about a cohort's level. Mixed and new cohorts say nothing of each other."""
    is_new = months >= first_new
    weights = _NEIGHBOUR_WEIGHT ** np.abs(months[:, None] - months) * (is_new[:, None] == is_new)
    return np.asarray(weights - np.eye(len(months)))


def _fit(
    revenue: Floats, days: Floats, customers: Floats, neighbours: Floats, typical: float
) -> tuple[Floats, Floats, Floats]:
    """The daily rate of each bin, and each cohort's prior and final level. The first two have shape (cohorts, bins)."""
    actual, levels, priors = revenue[:, 1:].sum(1), np.ones(len(revenue)), np.ones(len(revenue))
    weight = _PRIOR_PURCHASES * typical
    for _ in range(_ROUNDS):
        rates = _rates(revenue.sum(0), levels @ days, weight)
        expected = days @ rates
        priors = (neighbours @ actual + weight) / (neighbours @ expected + weight)
        levels = priors * credible_level(actual, priors * expected, customers, typical)[0]
    return rates, priors, levels


def _rates(revenue: Floats, days: Floats, weight: float) -> Floats:
    """An age that few have reached leans on the age before it. The first day is never projected."""
    rates = np.zeros(len(revenue))
    rates[1] = revenue[1] / max(days[1], 1e-9)
    for at in range(2, len(rates)):
        prior = rates[at - 1] * (_AGES[at - 1] / _AGES[at]) ** _FADING
        evidence = max(prior * days[at], revenue[at])
        trust = evidence / (evidence + weight)
        rates[at] = trust * revenue[at] / max(days[at], 1e-9) + (1 - trust) * prior
    return rates
