"""What is known of each customer at the end of a day."""

from dataclasses import dataclass

import numpy as np

from regulars.customers.forecasts.purchase_days import Floats, Ints, Transactions

_DECAY_DAYS = (14, 45, 150)  # days in which a visit's weight falls to 1/e
_RATE_DECAY, _VALUE_DECAY = 75, 240
_PRIOR_DAYS = 10  # days, so that yesterday's newcomer does not seem to come daily


@dataclass(frozen=True)
class CustomerFeatures:
    customer: Ints
    frequency: Ints  # days with a purchase
    recency: Ints  # days since the last visit
    tenure: Ints  # days since the first
    value: Floats  # of a visit, with recent ones counting more
    recent_repeats: Floats  # visits after the first, and
    recent_days: Floats  # the days that they fell in, both with recent ones counting more
    trends: Floats  # (customers, features) on scales where a straight line fits
    details: Floats  # more features, for trees only; NaN where they take two visits


def customer_features(transactions: Transactions, cutoff: int) -> CustomerFeatures:
    """Features are rates and ratios, since counts would outgrow the earlier cuts that the trees learn from."""
    transactions = transactions.between(int(transactions.day.min(initial=0)) - 1, cutoff)
    customer, first, count = np.unique(transactions.customer, return_index=True, return_counts=True)
    age, last = cutoff - transactions.day, first + count - 1
    recency, tenure = age[last], age[first]

    def total(values: Floats) -> Floats:
        return transactions.total(values, customer)

    rates, spend_rates = [], []
    for decay in _DECAY_DAYS:
        weight, exposure = np.exp(-age / decay), decay * -np.expm1(-(tenure + _PRIOR_DAYS) / decay)
        rates.append(np.log(total(weight) / exposure + 0.001))
        spend_rates.append(total(weight * transactions.amount) / exposure)
    weight = np.exp(-age / _VALUE_DECAY)
    value = total(weight * transactions.amount) / total(weight)
    gaps = np.diff(transactions.day, prepend=0).astype(np.float64)
    gaps[first] = 0
    span = np.where(count > 1, tenure - recency, np.nan)
    trends = [
        *rates,
        np.log1p(recency),
        np.log1p(value),
        np.log(total(transactions.lines) / count),
        total(np.minimum(gaps / 30, 1)) / (tenure / 30 + 1),  # the share of months with a visit
        count == 1,
    ]
    details = [
        *spend_rates,
        np.minimum(count, 5),
        total(transactions.amount) / total(transactions.lines),
        transactions.amount[last] / (value + 0.01),
        span / count,
        recency * (count - 1) / span,  # how overdue
        total(gaps**2) * (count - 1) / span**2,  # how irregular
    ]
    recent_repeats = total(np.exp(-age / _RATE_DECAY) * (gaps > 0))
    recent_days = _RATE_DECAY * -np.expm1(-tenure / _RATE_DECAY)
    return CustomerFeatures(
        customer,
        count,
        recency,
        tenure,
        value,
        recent_repeats,
        recent_days,
        np.column_stack(trends),
        np.column_stack(details),
    )
