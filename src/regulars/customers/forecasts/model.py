"""The forecast model: a Pareto/NBD baseline, with corrections learned from earlier cutoffs."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from regulars.customers.forecasts.correction import Correction, TrainingSet, fit_odds, fit_spend, sigmoid
from regulars.customers.forecasts.features import CustomerFeatures, customer_features
from regulars.customers.forecasts.pareto_nbd import HORIZONS, ParetoForecast, fit_mixture, predict_pareto
from regulars.customers.forecasts.purchase_days import QUARTER, YEAR, Floats, PurchaseDays

MIN_CUSTOMERS = 30
MIN_DAYS = 60
# Days back to each training cutoff, and its weight. The same season of earlier years counts most.
_CUTOFFS = {QUARTER: 1, 110: 1, 135: 1, 165: 1, 200: 1, 270: 1, YEAR: 6, 2 * YEAR: 3}
_PRIOR_PURCHASES = 3  # the weight of the steady rate against the recent pace
_VALUE_SHRINKAGE = 0.5  # in purchases: shrinks a customer's order value towards the shop's mean


@dataclass(frozen=True)
class ForecastModel:
    mixture: Floats
    typical_value: float  # 0 without prices
    odds: Correction
    spend: Correction

    def predict(self, known: CustomerFeatures) -> pl.DataFrame:
        """The forecast columns, with `wait` in days in place of a date."""
        pareto, features, log_odds, log_spend = self.baseline(known)
        soon = sigmoid(log_odds + self.odds(features))
        ordered_by = _ordered_by(pareto, soon)
        columns = {"p_order_next_90d": soon}
        if self.typical_value:
            spend = np.exp(log_spend + self.spend(features))
            # The shift holds the coming season, which says little about the three after it.
            later = spend * np.exp(-self.spend.shift / 2) * (pareto.expected_365d / pareto.expected_90d - 1)
            columns |= {"expected_spend_90d": spend, "expected_spend_365d": spend + later}
        return pl.DataFrame(columns | {"wait": _median_wait(ordered_by), "churn_risk": 1 - ordered_by[:, -1]})

    def baseline(self, known: CustomerFeatures) -> tuple[ParetoForecast, Floats, Floats, Floats]:
        """The Pareto/NBD forecast, the corrections' features (n, f), and baseline log-odds and log spend (n,)."""
        pareto = predict_pareto(known, self.mixture)
        soon = pareto.ordered_within(QUARTER)
        trust = known.frequency / (known.frequency + _VALUE_SHRINKAGE)
        typical = self.typical_value or 1
        value = typical * np.maximum(known.value / typical, 0.01) ** trust
        # A steady rate misses a regular's change of pace, so it is only the prior for their recent one.
        usual = pareto.expected_90d / QUARTER
        pace = (_PRIOR_PURCHASES + known.recent_repeats) / (_PRIOR_PURCHASES / usual + known.recent_days)
        log_odds, log_spend = np.log(soon / (1 - soon)), np.log(QUARTER * pace * value)
        features = np.column_stack(
            [log_odds, np.log(pareto.expected_90d), known.linear, known.nonlinear, log_spend]
        )
        return pareto, features, log_odds, log_spend


def fit(purchases: PurchaseDays, today: int) -> ForecastModel | None:
    """Fit on the purchases up to day `today`. None if there are too few customers or days."""
    transactions = purchases.transactions(today)
    known = customer_features(transactions, today)
    if not _is_enough(known, MIN_DAYS):
        return None
    typical = float(known.value.mean())
    model = ForecastModel(fit_mixture(known), typical, Correction(), Correction())
    # Partial returns carry no date here, so a backtest's model does without them.
    kept = transactions if today else purchases.transactions(today, "net_amount")
    examples = []
    for back, weight in _CUTOFFS.items():
        cutoff = today - back
        then = customer_features(purchases.transactions(cutoff), cutoff)
        if _is_enough(then, MIN_DAYS // 2):
            later = kept.between(cutoff, cutoff + QUARTER)
            ordered = later.total(None, then.customer).clip(0, 1)
            spent = later.total(later.amount, then.customer)
            examples.append(
                (then.customer, *model.baseline(then)[1:], ordered, spent, np.full(len(spent), float(weight)))
            )
    if not examples:
        return model
    customer, features, log_odds, log_spend, ordered, spent, weights = map(
        np.concatenate, zip(*examples, strict=True)
    )
    cases = TrainingSet(customer, features, weights / weights.mean(), linear=2 + known.linear.shape[1])
    return replace(model, odds=fit_odds(cases, log_odds, ordered), spend=fit_spend(cases, log_spend, spent))


def _is_enough(known: CustomerFeatures, days: int) -> bool:
    return len(known.customer) >= MIN_CUSTOMERS and bool(known.tenure.max() >= days)


def _ordered_by(pareto: ParetoForecast, soon: Floats) -> Floats:
    """The probability (n, horizons) of an order by each horizon, rescaled to equal `soon` at 90 days."""
    plain = pareto.ordered_within(QUARTER)[:, None]
    early = pareto.ordered_by * soon[:, None] / plain
    late = 1 - (1 - soon[:, None]) * np.minimum((1 - pareto.ordered_by) / (1 - plain), 1)
    return np.where(HORIZONS <= QUARTER, early, late).clip(0, 1)


def _median_wait(ordered_by: Floats) -> Floats:
    """Median days (n,) to the next order, given one within a year. NaN where that is less likely than not."""
    half, rows = ordered_by[:, -1] / 2, np.arange(len(ordered_by))
    after = (ordered_by >= half[:, None]).argmax(axis=1)
    low, high = ordered_by[rows, after - 1], ordered_by[rows, after]
    wait = HORIZONS[after - 1] + (HORIZONS[after] - HORIZONS[after - 1]) * (half - low) / (high - low)
    return np.where(ordered_by[:, -1] >= 0.5, np.ceil(wait), np.nan)
