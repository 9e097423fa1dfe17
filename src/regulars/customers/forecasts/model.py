"""The customers' model: Pareto/NBD in the shop's clock, with corrections learned from earlier cutoffs."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.customers.forecasts.correction import Correction, TrainingSet, fit_odds, fit_spend, sigmoid
from regulars.customers.forecasts.daily_sales import Limits
from regulars.customers.forecasts.features import CustomerFeatures, customer_features
from regulars.customers.forecasts.pareto_nbd import ParetoForecast, fit_mixture, predict_pareto
from regulars.customers.forecasts.purchase_days import QUARTER, YEAR, Floats, PurchaseDays, Transactions
from regulars.customers.forecasts.seasons import Seasons
from regulars.customers.forecasts.subscriptions import Dues, Schedules, SubscriptionModel

MIN_CUSTOMERS = 30
MIN_DAYS = 60
_HORIZONS = np.array([0, 2, 5, 10, 20, 35, 60, QUARTER, 130, 180, 260, YEAR])  # days
_AT_QUARTER = _HORIZONS.tolist().index(QUARTER)
_CUTOFFS = (QUARTER, 110, 135, 165, 200, 270, YEAR)  # covered days back
_PRIOR_PURCHASES = 3  # the weight of the steady rate against the recent pace
_VALUE_SHRINKAGE = 0.5  # in purchases: shrinks a customer's order value towards the shop's mean


@dataclass(frozen=True)
class Baseline:
    """The corrections' features (n, f), and the log-odds of an order and the log spend (n,) that they correct."""

    features: Floats
    log_odds: Floats
    log_spend: Floats


class Parameters(NamedTuple):
    """The slow part of fitting a `CustomerModel`. None of it is tied to a day or a customer."""

    mixture: Floats
    odds: Correction
    spend: Correction


@dataclass(frozen=True)
class CustomerModel:
    seasons: Seasons
    limits: Limits
    subscriptions: SubscriptionModel
    mixture: Floats
    typical_value: float  # 0 without prices
    odds: Correction
    spend: Correction

    def predict(self, transactions: Transactions) -> tuple[pl.DataFrame, Floats]:
        """Each `customer` with the forecast columns and `is_subscriber`, and what subscribers pay on days 1 to 365.

        `wait` is in days, in place of a date.
        """
        clock, transactions = self.seasons.clock, self.limits.with_caps(transactions)
        known = customer_features(transactions, 0, clock)
        horizons = clock.at(_HORIZONS) - clock.at(0)
        pareto = predict_pareto(known, self.mixture, np.r_[horizons, QUARTER])
        baseline = self._baseline(known, pareto, _AT_QUARTER, horizons[_AT_QUARTER])
        soon = sigmoid(baseline.log_odds + self.odds(baseline.features))
        ordered_by = _ordered_by(pareto.ordered_by[:, :-1], soon)
        spend = np.exp(baseline.log_spend + self.spend(baseline.features))
        columns = {
            "p_order_next_90d": soon,
            "expected_spend_90d": spend,
            "expected_spend_365d": spend * pareto.expected[:, -2] / pareto.expected[:, _AT_QUARTER],
            "wait": _median_wait(ordered_by),
            "churn_risk": 1 - ordered_by[:, -1],
        }
        subscribers = self._subscribers(transactions, 0)
        dues = self.subscriptions.dues(subscribers, self.seasons.today)
        rows = known.rows(subscribers.customer)
        paid = dues.chance * known.value[rows][dues.row]
        for name, values in _when_due(dues, paid).items():
            columns[name][rows] = values
        is_subscriber = np.isin(known.customer, subscribers.customer)
        table = pl.DataFrame({"customer": known.customer, "is_subscriber": is_subscriber, **columns})
        by_day = np.zeros(YEAR)
        np.add.at(by_day, dues.day.clip(1, QUARTER) - 1, paid * dues.in_quarter)
        np.add.at(by_day, dues.day.clip(QUARTER + 1, YEAR) - 1, paid * (dues.in_year - dues.in_quarter))
        return table if self.typical_value else table.drop("^expected_spend_.*$"), by_day

    def _subscribers(self, transactions: Transactions, cutoff: int) -> Schedules:
        return self.subscriptions.subscribers(Schedules.of(transactions, cutoff, self.seasons.covered_clock))

    def _baseline(self, known: CustomerFeatures, pareto: ParetoForecast, at: int, time: float) -> Baseline:
        """For the horizon `at`, which is `time` long. The last horizon is an average quarter."""
        trust = known.frequency / (known.frequency + _VALUE_SHRINKAGE)
        typical = self.typical_value or 1
        value = typical * np.maximum(known.value / typical, 0.01) ** trust
        # A steady rate misses a regular's change of pace, so it is only the prior for their recent one.
        usual = pareto.expected[:, -1] / QUARTER
        pace = (_PRIOR_PURCHASES + known.recent_repeats) / (_PRIOR_PURCHASES / usual + known.recent_days)
        log_odds, usual_log_odds = (np.log(chance / (1 - chance)) for chance in pareto.ordered_by.T[[at, -1]])
        log_rate = np.log(pace * value)
        features = np.column_stack([usual_log_odds, np.log(usual), known.linear, known.nonlinear, log_rate])
        return Baseline(features, log_odds, log_rate + np.log(time))

    def examples(
        self, then: Transactions, cutoff: int, later: Transactions, end: int
    ) -> tuple[NDArray[Any], ...]:
        """For those without a schedule: the customer, their `Baseline`, whether they ordered, and their spend."""
        clock = self.seasons.clock
        known, time = customer_features(then, cutoff, clock), float(clock.at(end) - clock.at(cutoff))
        pareto = predict_pareto(known, self.mixture, np.array([time, QUARTER]))
        later = later.between(cutoff, end)
        columns = (
            known.customer,
            *vars(self._baseline(known, pareto, 0, time)).values(),
            later.total(None, known.customer).clip(0, 1),
            later.total(later.amount, known.customer),
        )
        is_free = ~np.isin(known.customer, self._subscribers(then, cutoff).customer)
        return tuple(column[is_free] for column in columns)


def fit_customers(
    purchases: PurchaseDays, today: int, seasons: Seasons, limits: Limits, kept: Parameters | None = None
) -> CustomerModel | None:
    """Fit on the purchases up to day `today`, which becomes day 0. None if there are too few customers or days."""
    covered = seasons.covered_clock

    def as_of(day: int, amount: str = "amount") -> Transactions:
        found = limits.with_caps(limits.without_outsized(purchases.transactions(today + day, amount)))
        return replace(found, day=found.day + day)

    def is_enough(found: Transactions, day: int, days: int) -> bool:
        return found.is_first.sum() >= MIN_CUSTOMERS and bool(
            covered.at(day) - covered.at(found.day.min()) >= days
        )

    transactions = as_of(0)
    if not is_enough(transactions, 0, MIN_DAYS):
        return None
    known = customer_features(transactions, 0, seasons.clock)
    model = CustomerModel(
        seasons,
        limits,
        SubscriptionModel.fit(Schedules.of(transactions, 0, covered)),
        kept.mixture if kept else fit_mixture(known),
        float(known.value.mean()),
        Correction(),
        Correction(),
    )
    if kept:
        return replace(model, odds=kept.odds, spend=kept.spend)
    # Partial returns carry no date here, so a backtest's model does without them.
    outcomes = transactions if today else as_of(0, "net_amount")
    examples = []
    for back in _CUTOFFS:
        cutoff, end = (covered.day_at(float(covered.at(0)) - days) for days in (back, back - QUARTER))
        if is_enough(then := as_of(cutoff), cutoff, MIN_DAYS // 2):
            examples.append(model.examples(then, cutoff, outcomes, end))
    if not any(len(example[0]) for example in examples):
        return model
    customer, features, log_odds, log_spend, ordered, spent = map(np.concatenate, zip(*examples, strict=True))
    cases = TrainingSet(customer, features, linear=2 + known.linear.shape[1])
    return replace(model, odds=fit_odds(cases, log_odds, ordered), spend=fit_spend(cases, log_spend, spent))


def _when_due(dues: Dues, paid: Floats) -> dict[str, Floats]:
    """The forecast columns of subscribers."""
    in_a_year = np.bincount(dues.row, dues.chance_as_next)
    passed = dues.chance_as_next.cumsum() - (in_a_year.cumsum() - in_a_year)[dues.row]
    late_enough = np.flatnonzero(passed >= in_a_year[dues.row] / 2)
    median = dues.day[late_enough[np.diff(dues.row[late_enough], prepend=-1) != 0]]
    return {
        "p_order_next_90d": np.bincount(dues.row, dues.chance_as_next * dues.in_quarter).astype(np.float64),
        "expected_spend_90d": np.bincount(dues.row, paid * dues.in_quarter).astype(np.float64),
        "expected_spend_365d": np.bincount(dues.row, paid * dues.in_year).astype(np.float64),
        "wait": np.where(in_a_year >= 0.5, median, np.nan),
        "churn_risk": 1.0 - in_a_year,
    }


def _ordered_by(plain: Floats, soon: Floats) -> Floats:
    """The `plain` probability (n, horizons) of an order by each horizon, rescaled to equal `soon` at 90 days."""
    plain_soon, soon = plain[:, _AT_QUARTER, None], soon[:, None]
    late = 1 - (1 - soon) * np.minimum((1 - plain) / (1 - plain_soon), 1)
    return np.where(_HORIZONS <= QUARTER, plain * soon / plain_soon * (_HORIZONS > 0), late).clip(0, 1)


def _median_wait(ordered_by: Floats) -> Floats:
    """Median days (n,) to the next order, given one within a year. NaN where that is less likely than not."""
    half, rows = ordered_by[:, -1] / 2, np.arange(len(ordered_by))
    after = (ordered_by >= half[:, None]).argmax(axis=1)
    low, high = ordered_by[rows, after - 1], ordered_by[rows, after]
    wait = _HORIZONS[after - 1] + (_HORIZONS[after] - _HORIZONS[after - 1]) * (half - low) / (high - low)
    return np.where(ordered_by[:, -1] >= 0.5, np.ceil(wait), np.nan)
