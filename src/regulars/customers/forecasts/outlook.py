"""The shop's revenue forecast as a build stores it, and the table of periods that is made from it."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl

from regulars.customers.forecasts.purchase_days import QUARTER, SPANS, YEAR, Floats, Ints
from regulars.customers.forecasts.revenue import ShopModel
from regulars.history.history import History, Shard
from regulars.schema import DAY, from_money

BUYERS = ("returning", "new", "guests", "all")
_RANGE, _DRAWS = (0.1, 0.9), 4000
# Errors that the fitted model cannot see, as standard deviations of the logarithm.
_SURPRISE, _UNSEEN_SEASON, _SPLIT, _RENEWALS = 0.04, 0.2, 0.1, 0.05
_RENEWAL_DISPERSION = 0.3
_LIFETIME = 0.5  # for how long customers stay, at a horizon as long as the history


@dataclass(frozen=True)
class Outlook:
    """Arrays by day are for days 1 to 365."""

    subscribers: Floats
    others: Floats  # today's other customers
    new: Floats
    guests: Floats
    is_unseen: Floats  # 1 where the history lacks that day of the year
    covariance: Floats  # of the error in log revenue, by week from day 0
    chance: Floats  # one number: the variance that single purchases give a sum, for each unit of it
    missing: Ints  # the past days that lie in a gap
    history_days: Ints  # one number

    @classmethod
    def of(cls, model: ShopModel) -> Self:
        sales, seasons = model.sales, model.seasons
        return cls(
            model.subscribers,
            model.others,
            model.new,
            model.guests,
            seasons.is_unseen.astype(np.float64),
            seasons.covariance,
            np.array([sales.dispersion * sales.revenue.sum() / sales.purchases.sum()]),
            seasons.days[seasons.is_missing],
            np.array([(~seasons.is_missing[:-YEAR]).sum()]),
        )

    def adding_up_to(self, in_quarter: float, in_year: float) -> Self:
        """With today's customers bringing exactly the sums of their own forecasts, in place of a sample's."""
        factor = np.ones(YEAR)
        for span, total in zip(SPANS, (in_quarter, in_year - in_quarter), strict=True):
            factor[span] = total / ((self.subscribers + self.others)[span].sum() or 1)
        return replace(self, subscribers=self.subscribers * factor, others=self.others * factor)

    def period(self, after: int, until: int) -> Floats:
        """(buyers, 3): the forecast for the days after `after` up to `until`, and its low and high ends."""
        days, random = slice(after, until), np.random.default_rng(0)
        free = np.array([self.others[days], self.new[days], self.guests[days]])
        weight = free.sum(axis=0) / (free.sum() or 1)
        by_week = np.bincount(np.arange(after + 1, until + 1) // 7, weight, len(self.covariance))
        years = (after + until) / 2 / YEAR
        shared = float(by_week @ self.covariance @ by_week) + _SURPRISE**2
        shared += _UNSEEN_SEASON**2 * float(weight @ self.is_unseen[days])

        def draws(mean: float, variance: float, chance: float) -> Floats:
            level = mean * np.exp(np.sqrt(variance) * random.standard_normal(_DRAWS))
            return np.asarray(random.gamma(level / chance, chance))

        chance, due = float(self.chance[0]), self.subscribers[days].sum()
        renewals = draws(due, _RENEWALS**2 * (0.5 + 4 * years), chance * _RENEWAL_DISPERSION)
        # The errors of the split cancel in the whole. A short history cannot show when customers stop coming back.
        split = _SPLIT**2 * (1 + 4 * years)
        lifetime = _LIFETIME**2 * min(years * YEAR / self.history_days[0], 3) ** 1.5
        others, new, guests = (
            draws(mean, shared + own * (1 - mean / (free.sum() or 1)), chance)
            for mean, own in zip(free.sum(axis=1), (split + lifetime, split, split), strict=True)
        )
        outcomes = [renewals + others, new, guests, renewals + draws(free.sum(), shared, chance)]
        forecast = np.r_[free.sum(axis=1) + np.array([due, 0, 0]), free.sum() + due]
        low, high = np.quantile(outcomes, _RANGE, axis=1)
        return np.column_stack([forecast, np.minimum(low, forecast), np.maximum(high, forecast)])


def forecast_table(
    outlook: Outlook, history: History, revenue: pl.DataFrame, *, by_month: bool
) -> pl.DataFrame:
    """A row for each of `BUYERS` in the next 90 days, or in each month of the next 365, beside `last_years_revenue`."""
    today = history.now.date()
    month_ends = [day for day in range(1, YEAR) if (today + timedelta(day + 1)).day == 1]
    edges = [0, *month_ends, YEAR] if by_month else [0, QUARTER]
    gaps = {today + timedelta(day) for day in outlook.missing.tolist()}
    rows = []
    for after, until in pairwise(edges):
        start, stop = today + timedelta(after + 1), today + timedelta(until + 1)
        then = pl.date_range(_year_before(start), _year_before(stop), closed="left", eager=True)
        is_known = len(then) and then[0] >= history.covered_days()[0] and gaps.isdisjoint(then)
        sums = revenue.filter(pl.col("day").is_in(then.implode())).select(BUYERS).sum().row(0)
        # At the start of the history nobody is known yet, so regulars would pass for new.
        knew_customers = (_year_before(today) - history.first.date()).days >= QUARTER
        shown = (is_known and knew_customers,) * 2 + (is_known,) * 2
        figures = outlook.period(after, until).round(2)
        figures[-1, 0] = figures[:-1, 0].sum().round(2)
        rows += [
            (start, stop - timedelta(1), buyers, *own.tolist(), round(last_year, 2) if is_shown else None)
            for buyers, own, last_year, is_shown in zip(BUYERS, figures, sums, shown, strict=True)
        ]
    schema = {"period_start": pl.Date, "period_end": pl.Date, "buyers": pl.String}
    return pl.DataFrame(
        rows, schema | dict.fromkeys(("forecast", "low", "high", "last_year"), pl.Float64), orient="row"
    )


def _year_before(day: date) -> date:
    """For a 29 February, 1 March."""
    return date(day.year - 1, day.month, 1) + timedelta(day.day - 1)


def last_years_revenue(history: History) -> pl.DataFrame:
    """Net revenue by `day` from each of `BUYERS`. A returning customer is one who had bought before that year."""
    start = _year_before(history.now.date() + timedelta(1))

    def sums(shard: Shard) -> pl.DataFrame:
        customer, columns = pl.col("customer_id"), ("customer_id", DAY)
        stood_before = pl.col("undone_at").is_null() & (pl.col("ordered_at") < start)
        known = shard.sales.select(customer.filter(stood_before).drop_nulls().unique()).to_series()
        lines = pl.concat(
            [
                shard.sales.select(*columns, money="net_amount"),
                shard.returns.select(*columns, money=-pl.col("unmatched_amount")),
            ]
        )
        is_returning = customer.is_in(known.implode())
        kinds = (is_returning, ~is_returning, customer.is_null(), pl.lit(True))
        money = {name: pl.when(kind).then("money").sum() for name, kind in zip(BUYERS, kinds, strict=True)}
        return lines.filter(pl.col("day") >= start).group_by("day").agg(**money)

    return pl.concat(history.map(sums)).group_by("day").sum().with_columns(from_money(pl.col(BUYERS)))
