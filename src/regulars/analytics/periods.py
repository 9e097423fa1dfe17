"""Runs of days, how much of one the data covers, and the earlier runs with which it is compared."""

from dataclasses import dataclass
from datetime import date, time, timedelta
from typing import NamedTuple, Self

import polars as pl

from regulars.days import Day, add_months, month_end, month_number, start_of
from regulars.errors import RegularsError
from regulars.history.history import History, Shard
from regulars.identity.coverage import follows_a_gap
from regulars.pipeline.snapshot import Snapshot
from regulars.schema import DAY

WEEK, YEAR_OF_WEEKS = 7, 364
_YEARS = range(1900, 3000)
_GAP_DAYS = 7
# Two periods are not compared if their days in gaps differ by more than this share of their length.
_GAP_TOLERANCE = 0.1
# The last day is unfinished if this many orders usually come later in a day, and this share of them.
_LATER_ORDERS, _LATER_SHARE, _DAYS_JUDGED = 3, 0.05, 28


class Period(NamedTuple):
    first: date
    last: date
    ends_at: time | None = None  # on the last day, if not at midnight

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def holds(self) -> pl.Expr:
        """True of the lines of this period."""
        end = pl.lit(self.last).dt.combine(self.ends_at or time.max)
        return pl.col("ordered_at").is_between(start_of(self.first), end)

    def days_earlier(self, days: int) -> "Period":
        return Period(self.first - timedelta(days), self.last - timedelta(days), self.ends_at)

    def months_earlier(self, months: int) -> "Period":
        """The same days of the month. Its last day stays the last."""
        last = add_months(self.last, -months)
        is_whole = self.last == month_end(self.last) and self.ends_at is None
        ends_at = self.ends_at if last.day == self.last.day else None
        return Period(add_months(self.first, -months), month_end(last) if is_whole else last, ends_at)


ALL_TIME = Period(date.min, date.max)


class Comparison(NamedTuple):
    """A period as far as the data covers it. An earlier one is None where it cannot be compared."""

    current: Period
    previous: Period | None = None
    last_year: Period | None = None


@dataclass(frozen=True)
class Calendar:
    """The days that the shop's data covers."""

    first: date
    last: date
    quiet_days: int  # by which the exports may reach beyond the orders
    ends_at: time | None  # where the last day is unfinished
    gaps: tuple[Period, ...]

    @classmethod
    def of(cls, history: History) -> Self:
        clock, is_covered = history.now.time(), pl.col("ordered_at").is_between(history.first, history.now)

        def orders_by_day(shard: Shard) -> pl.DataFrame:
            orders = shard.sales.lazy().group_by("order_key").agg(pl.min("ordered_at")).filter(is_covered)
            return (
                orders.group_by(DAY)
                .agg(orders=pl.len(), later=(pl.col("ordered_at").dt.time() > clock).sum())
                .collect()
            )

        days = pl.concat(history.map(orders_by_day)).group_by("day").sum().sort("day")
        pauses = days.select(before=pl.col("day").shift(), after="day", is_gap=follows_a_gap(_GAP_DAYS))
        gaps = (Period(a + timedelta(1), b - timedelta(1)) for a, b, _ in pauses.filter("is_gap").rows())
        latest = days.head(-1).tail(_DAYS_JUDGED)
        usual = max(_LATER_ORDERS * latest.height, _LATER_SHARE * int(latest["orders"].sum()), 1)
        ends_at = clock if int(latest["later"].sum()) >= usual else None
        return cls(history.first.date(), history.now.date(), history.quiet_days, ends_at, tuple(gaps))

    @property
    def reach(self) -> Period:
        return Period(self.first - timedelta(self.quiet_days), self.last + timedelta(self.quiet_days))

    def covers_from(self, day: date) -> bool:
        return day >= self.reach.first

    def covers_to(self, day: date) -> bool:
        return day < self.last if self.ends_at else day <= self.reach.last

    def covered(self, period: Period) -> Period:
        """The part of it that the data covers. That has no days if the period lies outside."""
        first = period.first if self.covers_from(period.first) else self.first
        return (
            Period(first, period.last)
            if self.covers_to(period.last)
            else Period(first, self.last, self.ends_at)
        )

    @property
    def latest_week(self) -> Period | None:
        """From Monday to Sunday. Even in a quiet shop the data must reach that Sunday."""
        finished = self.last - timedelta(bool(self.ends_at))
        sunday = finished - timedelta(finished.isoweekday() % WEEK)
        monday = sunday - timedelta(WEEK - 1)
        return Period(monday, sunday) if self.covers_from(monday) else None

    def gap_days(self, period: Period) -> int:
        overlaps = (Period(max(gap.first, period.first), min(gap.last, period.last)) for gap in self.gaps)
        return sum(max(overlap.days, 0) for overlap in overlaps)

    def by_days(self, period: Period, days: int) -> Comparison:
        """Beside the same run that many days before, and the same weekdays a year before."""
        current = self.covered(period)
        return self._compared(current, current.days_earlier(days), current.days_earlier(YEAR_OF_WEEKS))

    def by_months(self, period: Period, months: int) -> Comparison:
        """Beside the same days of the month, that many months before and a year before."""
        current = self.covered(period)
        return self._compared(current, current.months_earlier(months), current.months_earlier(12))

    def comparison(self, since: date | None, until: date | None) -> Comparison:
        """Whole months, or those so far, go by the calendar. Any other dates go by days."""
        period = Period(since or self.first, until or self.last)
        if since is None or self.covered(period).days < 1 or not self.covers_from(since):
            return Comparison(self.covered(period))
        if since.day == 1 and (until is None or until == month_end(until)):
            return self.by_months(period, month_number(period.last) - month_number(since) + 1)
        return self.by_days(period, period.days)

    def _compared(self, current: Period, *earlier: Period) -> Comparison:
        gap_days = self.gap_days(current)

        def is_alike(other: Period) -> bool:
            has_like_gaps = abs(self.gap_days(other) - gap_days) <= _GAP_TOLERANCE * current.days
            return self.covers_from(other.first) and gap_days < current.days and has_like_gaps

        return Comparison(current, *(other if is_alike(other) else None for other in earlier))


def calendar_of(snapshot: Snapshot) -> Calendar:
    return snapshot.cached("calendar", lambda: Calendar.of(snapshot.history))


def checked_days(since: Day, until: Day) -> tuple[date | None, date | None]:
    first, last = (None if day is None else start_of(day).date() for day in (since, until))
    for day in (first, last):
        if day and day.year not in _YEARS:
            raise RegularsError(f"{day} is not a day between the years {_YEARS[0]} and {_YEARS[-1]}.")
    if first and last and first > last:
        raise RegularsError(f"The period ends on {last}, before it begins on {first}.")
    return first, last
