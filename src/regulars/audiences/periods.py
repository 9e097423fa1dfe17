"""Periods as people name them, measured from the end of the time that the shop's data covers."""

from datetime import datetime

from regulars.conditions.evaluation import Argument
from regulars.days import end_of, month_number, month_start, span_of, start_of
from regulars.errors import RegularsError

_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_NAMED = {f"{which} {unit}" for which in ("this", "last") for unit in _MONTHS}
_HELP = "a number of days, 'last month', 'this quarter', 'last year', or a first and a last day such as '2024-01-31'"


def period(arguments: tuple[Argument, ...], now: datetime) -> tuple[datetime, datetime]:
    """The start (included) and the end (excluded) of the period that a function's arguments name."""
    match arguments:
        case ():
            return datetime.min, datetime.max
        case (float(days),):
            return now - span_of(days), datetime.max
        case (str(name),) if name.lower() in _NAMED:
            which, unit = name.lower().split()
            length = _MONTHS[unit]
            first = month_number(now) // length * length - (length if which == "last" else 0)
            return start_of(month_start(first)), start_of(month_start(first + length))
        case (str(first_day),) if first_day[:1].isdigit():
            return start_of(first_day), datetime.max
        case (str(first_day), str(last_day)) if start_of(first_day) <= start_of(last_day):
            return start_of(first_day), end_of(last_day)
    raise RegularsError(f"A period is {_HELP}.")
