"""Days and months as users give them, and as figures count them."""

from calendar import monthrange
from datetime import date, datetime, time, timedelta

import polars as pl

from regulars.errors import RegularsError

Day = date | str | None
MOST_DAYS = 36_500  # any more would not change a period, and could overflow a date

_ORDERED_AT = pl.col("ordered_at")
# An order with only a date is stored at midnight, and may be from any time of that day.
ORDERED_BY = (
    pl.when(_ORDERED_AT.dt.truncate("1d") == _ORDERED_AT)
    .then(_ORDERED_AT + timedelta(days=1, microseconds=-1))
    .otherwise(_ORDERED_AT)
)


def start_of(day: str | date) -> datetime:
    try:
        return datetime.combine(date.fromisoformat(day) if isinstance(day, str) else day, time.min)
    except ValueError:
        raise RegularsError(f"{day!r} is not a day such as '2024-01-31'.") from None


def end_of(day: str | date) -> datetime:
    """The midnight after a day."""
    return min(start_of(day), datetime(9999, 1, 1)) + timedelta(days=1)


def span_of(days: float) -> timedelta:
    return timedelta(max(min(days, MOST_DAYS), -MOST_DAYS))


def month_number(day: date) -> int:
    return day.year * 12 + day.month - 1


def month_start(number: int) -> date:
    return date(number // 12, number % 12 + 1, 1)


def month_end(day: date) -> date:
    return day.replace(day=monthrange(day.year, day.month)[1])


def add_months(day: date, months: int) -> date:
    end = month_end(month_start(month_number(day) + months))
    return end.replace(day=min(day.day, end.day))


def month_of(column: str) -> pl.Expr:
    """The `month_number` of each date."""
    return pl.col(column).dt.year() * 12 + pl.col(column).dt.month() - 1


def month_text(column: str) -> pl.Expr:
    """Each `month_number` as in "2024-01"."""
    return pl.date(pl.col(column) // 12, pl.col(column) % 12 + 1, 1).dt.to_string("%Y-%m")
