"""Periods as people name them, measured from the end of the time that the shop's data covers."""

from datetime import date, datetime, time, timedelta

from regulars.conditions.evaluation import Argument
from regulars.errors import RegularsError

_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_HELP = "a number of days, 'last month', 'this quarter', 'last year', or a first and a last day such as '2024-01-31'"


def period(arguments: tuple[Argument, ...], now: datetime) -> tuple[datetime, datetime]:
    """The start (included) and the end (excluded) of the period that a function's arguments name."""
    match arguments:
        case ():
            return datetime.min, datetime.max
        case (float(days),):
            return now - timedelta(days=min(days, 36_500)), datetime.max
        case (str(name),) if name.lower().partition(" ")[::2] in {
            (a, b) for a in ("this", "last") for b in _MONTHS
        }:
            which, unit = name.lower().split()
            length = _MONTHS[unit]
            first = (now.year * 12 + now.month - 1) // length * length - (length if which == "last" else 0)
            return _start_of_month(first), _start_of_month(first + length)
        case (str(first_day),) if first_day[:1].isdigit():
            return start_of(first_day), datetime.max
        case (str(first_day), str(last_day)) if start_of(first_day) <= start_of(last_day):
            return start_of(first_day), end_of(last_day)
    raise RegularsError(f"A period is {_HELP}.")


def start_of(day: str | date) -> datetime:
    try:
        return datetime.combine(date.fromisoformat(day) if isinstance(day, str) else day, time.min)
    except ValueError:
        raise RegularsError(f"{day!r} is not a day such as '2024-01-31'.") from None


def end_of(day: str | date) -> datetime:
    """The midnight after a day."""
    return min(start_of(day), datetime(9999, 1, 1)) + timedelta(days=1)


def _start_of_month(months: int) -> datetime:
    return datetime(months // 12, months % 12 + 1, 1)
