"""Fits the forecasts to what was known on one day, and applies them."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from regulars.customers.forecasts.correction import Cases, Correction, chance, correct_odds, correct_spend
from regulars.customers.forecasts.habits import Habits, habits
from regulars.customers.forecasts.purchase_days import Floats, PurchaseDays
from regulars.customers.forecasts.rates import QUARTER, WAITS, YEAR, Prospects, fit_mix, prospects

FEWEST_CUSTOMERS = 30
FEWEST_DAYS = 60
# Days back to each training cut, and its weight. The same season of earlier years counts most.
_CUTS = {QUARTER: 1, 110: 1, 135: 1, 165: 1, 200: 1, 270: 1, YEAR: 6, 2 * YEAR: 3}
_STEADY_VISITS = 3  # the weight of the steady rate against the recent pace
_OWN_VALUE_DOUBT = 0.5  # in visits: how far a customer's order value is drawn towards the typical one


@dataclass(frozen=True)
class Model:
    mix: Floats
    typical_value: float  # 0 without prices
    odds: Correction
    spend: Correction

    def predict(self, known: Habits) -> pl.DataFrame:
        """The forecast columns, with `wait` in days in place of a date."""
        ahead, features, log_odds, log_spend = self.baseline(known)
        soon = chance(log_odds + self.odds(features))
        ordered_by = _ordered_by(ahead, soon)
        columns = {"p_order_next_90d": soon}
        if self.typical_value:
            spend = np.exp(log_spend + self.spend(features))
            # The shift holds the coming season, which says little about the three after it.
            later = spend * np.exp(-self.spend.shift / 2) * (ahead.year_visits / ahead.quarter_visits - 1)
            columns |= {"expected_spend_90d": spend, "expected_spend_365d": spend + later}
        return pl.DataFrame(columns | {"wait": _median_wait(ordered_by), "churn_risk": 1 - ordered_by[:, -1]})

    def baseline(self, known: Habits) -> tuple[Prospects, Floats, Floats, Floats]:
        """The purchase-rate model's prospects; the corrections' features; its log-odds of an order, and log spend."""
        ahead = prospects(known, self.mix)
        soon = ahead.ordered_within(QUARTER)
        trust = known.visits / (known.visits + _OWN_VALUE_DOUBT)
        typical = self.typical_value or 1
        value = typical * np.maximum(known.value / typical, 0.01) ** trust
        # A steady rate misses a regular's change of pace, so it is only the prior for their recent one.
        usual = ahead.quarter_visits / QUARTER
        pace = (_STEADY_VISITS + known.recent_repeats) / (_STEADY_VISITS / usual + known.recent_days)
        log_odds, log_spend = np.log(soon / (1 - soon)), np.log(QUARTER * pace * value)
        features = np.column_stack(
            [log_odds, np.log(ahead.quarter_visits), known.trends, known.details, log_spend]
        )
        return ahead, features, log_odds, log_spend


def fit(ledger: PurchaseDays, today: int) -> Model | None:
    """From nothing later than `today`. None where that is too little."""
    visits = ledger.visits(today)
    known = habits(visits, today)
    if not _is_enough(known, FEWEST_DAYS):
        return None
    typical = float(known.value.mean())
    model = Model(fit_mix(known), typical, Correction(), Correction())
    # Partial returns carry no date here, so a backtest's model does without them.
    kept = visits if today else ledger.visits(today, "net_amount")
    lessons = []
    for back, weight in _CUTS.items():
        cut = today - back
        then = habits(ledger.visits(cut), cut)
        if _is_enough(then, FEWEST_DAYS // 2):
            later = kept.between(cut, cut + QUARTER)
            ordered, spent = (
                later.total(None, then.customer).clip(0, 1),
                later.total(later.amount, then.customer),
            )
            lessons.append(
                (then.customer, *model.baseline(then)[1:], ordered, spent, np.full(len(spent), float(weight)))
            )
    if not lessons:
        return model
    customer, features, log_odds, log_spend, ordered, spent, weights = map(
        np.concatenate, zip(*lessons, strict=True)
    )
    cases = Cases(customer, features, weights / weights.mean(), trends=2 + known.trends.shape[1])
    return replace(
        model, odds=correct_odds(cases, log_odds, ordered), spend=correct_spend(cases, log_spend, spent)
    )


def _is_enough(known: Habits, days: int) -> bool:
    return len(known.customer) >= FEWEST_CUSTOMERS and bool(known.tenure.max() >= days)


def _ordered_by(ahead: Prospects, soon: Floats) -> Floats:
    """The chance of an order by each of `WAITS`, bent to pass through the corrected chance for 90 days."""
    plain = ahead.ordered_within(QUARTER)[:, None]
    early = ahead.ordered_by * soon[:, None] / plain
    late = 1 - (1 - soon[:, None]) * np.minimum((1 - ahead.ordered_by) / (1 - plain), 1)
    return np.where(WAITS <= QUARTER, early, late).clip(0, 1)


def _median_wait(ordered_by: Floats) -> Floats:
    """Days until half of the orders that come within a year have come; NaN where most likely none does."""
    half, rows = ordered_by[:, -1] / 2, np.arange(len(ordered_by))
    after = (ordered_by >= half[:, None]).argmax(axis=1)
    low, high = ordered_by[rows, after - 1], ordered_by[rows, after]
    wait = WAITS[after - 1] + (WAITS[after] - WAITS[after - 1]) * (half - low) / (high - low)
    return np.where(ordered_by[:, -1] >= 0.5, np.ceil(wait), np.nan)
