"""What is known of each customer at the end of a day."""

from dataclasses import dataclass

import numpy as np

from regulars.customers.forecasts.purchase_days import Floats, Ints, Visits

_MEMORIES = (14, 45, 150)  # days in which a visit's weight falls to 1/e
_PACE_MEMORY, _VALUE_MEMORY = 75, 240
_HEAD_START = 10  # days, so that yesterday's newcomer does not seem to come daily


@dataclass(frozen=True)
class Habits:
    customer: Ints
    visits: Ints
    silence: Ints  # days since the last visit
    tenure: Ints  # days since the first
    value: Floats  # of a visit, with recent ones counting more
    recent_repeats: Floats  # visits after the first, and
    recent_days: Floats  # the days that they fell in, both with recent ones counting more
    trends: Floats  # (customers, features) on scales where a straight line fits
    details: Floats  # more features, for trees only; NaN where they take two visits


def habits(visits: Visits, cut: int) -> Habits:
    """Features are rates and ratios, since counts would outgrow the earlier cuts that the trees learn from."""
    visits = visits.between(int(visits.day.min(initial=0)) - 1, cut)
    customer, first, count = np.unique(visits.customer, return_index=True, return_counts=True)
    age, last = cut - visits.day, first + count - 1
    silence, tenure = age[last], age[first]

    def total(values: Floats) -> Floats:
        return visits.total(values, customer)

    rates, spend_rates = [], []
    for memory in _MEMORIES:
        weight, exposure = np.exp(-age / memory), memory * -np.expm1(-(tenure + _HEAD_START) / memory)
        rates.append(np.log(total(weight) / exposure + 0.001))
        spend_rates.append(total(weight * visits.amount) / exposure)
    weight = np.exp(-age / _VALUE_MEMORY)
    value = total(weight * visits.amount) / total(weight)
    gaps = np.diff(visits.day, prepend=0).astype(np.float64)
    gaps[first] = 0
    span = np.where(count > 1, tenure - silence, np.nan)
    trends = [
        *rates,
        np.log1p(silence),
        np.log1p(value),
        np.log(total(visits.lines) / count),
        total(np.minimum(gaps / 30, 1)) / (tenure / 30 + 1),  # the share of months with a visit
        count == 1,
    ]
    details = [
        *spend_rates,
        np.minimum(count, 5),
        total(visits.amount) / total(visits.lines),
        visits.amount[last] / (value + 0.01),
        span / count,
        silence * (count - 1) / span,  # how overdue
        total(gaps**2) * (count - 1) / span**2,  # how irregular
    ]
    recent_repeats = total(np.exp(-age / _PACE_MEMORY) * (gaps > 0))
    recent_days = _PACE_MEMORY * -np.expm1(-tenure / _PACE_MEMORY)
    return Habits(
        customer,
        count,
        silence,
        tenure,
        value,
        recent_repeats,
        recent_days,
        np.column_stack(trends),
        np.column_stack(details),
    )
