"""Fits and backtests the forecast model on a sample of customers, then forecasts shard by shard."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import polars as pl

from regulars.customers.forecasts.backtest import backtest
from regulars.customers.forecasts.features import customer_features
from regulars.customers.forecasts.model import MIN_CUSTOMERS, MIN_DAYS, ForecastModel, fit
from regulars.customers.forecasts.purchase_days import QUARTER, YEAR, PurchaseDays
from regulars.history.history import History, Shard
from regulars.threads import in_threads

SAMPLE_SIZE = 20_000
_MIN_TRAINING_DAYS = 180


@dataclass(frozen=True)
class Forecaster:
    model: ForecastModel | None
    today: date
    notes: list[str]
    backtest: dict[str, Any] | None  # plain values only, since the build stores it as JSON

    def predict(self, shard: Shard) -> pl.DataFrame:
        """`customer_id` and the forecasts that the history allows."""
        if self.model is None:
            return pl.DataFrame(schema={"customer_id": pl.String})
        purchases = PurchaseDays.of_shard(shard, self.today)
        known = customer_features(purchases.transactions(0), 0)
        wait = pl.duration(days=pl.col("wait").fill_nan(None).cast(pl.Int64))
        # An order beyond today counts as today's, but the next one cannot come before it.
        start = pl.lit(purchases.last_days.gather(known.customer)).clip(self.today)
        return self.model.predict(known).select(
            purchases.ids.gather(known.customer),
            pl.col("p_order_next_90d").round(4),
            pl.col("^expected_spend_.*$").round(2),
            next_order_on=start + wait,
            churn_risk=pl.col("churn_risk").round(4),
        )


def fit_forecaster(history: History) -> Forecaster:
    sample = PurchaseDays.sample(history.covered(), SAMPLE_SIZE)
    has_long_history = (history.now - history.first).days >= YEAR + _MIN_TRAINING_DAYS
    model = fit(sample, 0)
    if model is None:
        note = (
            f"There is not enough history for forecasts: they need {MIN_CUSTOMERS} known customers "
            f"and {MIN_DAYS} days of their orders."
        )
        return Forecaster(None, history.now.date(), [note], None)
    quarter, *years = in_threads(lambda days: backtest(sample, days), (QUARTER, YEAR)[: 1 + has_long_history])
    tested = quarter and {
        **quarter,
        "sampled": len(sample.ids) >= SAMPLE_SIZE,
        "year": next(iter(years), None),
    }
    return Forecaster(model, history.now.date(), _notes(model, tested), tested)


def _notes(model: ForecastModel, tested: dict[str, Any] | None) -> list[str]:
    notes = []
    if model.odds.trees is None and model.spend.trees is None:
        notes.append(
            "Forecasts come from a simple model of how often customers order: "
            "the orders so far do not support a richer one."
        )
    if tested is None:
        notes.append("There is not enough history to backtest the forecasts, so take them as rough.")
    if tested is None or tested["year"] is None:
        notes.append(
            "Whatever looks a year ahead, such as churn risk, is an extrapolation: "
            "backtesting it takes 18 months of orders."
        )
    return notes
