"""Fits and backtests the forecasts on the shop's daily totals and a sample of customers, then goes shard by shard."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, NamedTuple

import polars as pl

from regulars.customers.forecasts.backtest import backtest
from regulars.customers.forecasts.daily_sales import add_tallies, tally
from regulars.customers.forecasts.model import MIN_CUSTOMERS, MIN_DAYS, Parameters
from regulars.customers.forecasts.purchase_days import (
    QUARTER,
    YEAR,
    PurchaseDays,
    lowest_hashes,
    purchase_entries,
)
from regulars.customers.forecasts.revenue import ShopModel
from regulars.history.history import History, Shard
from regulars.store.files import Arrays, flattened, restored
from regulars.threads import in_threads, one_blas_thread

SAMPLE_SIZE = 20_000
_MIN_TRAINING_DAYS = 180
_MOST_MISSING = 0.1  # of a backtest's days


class KeptModels(NamedTuple):
    """An earlier `Forecaster`'s."""

    trained_arrays: Arrays
    backtest: dict[str, Any] | None


@dataclass(frozen=True)
class Forecaster:
    model: ShopModel | None
    today: date
    backtest: dict[str, Any] | None  # plain values only, since the build stores it as JSON

    def trained_arrays(self) -> Arrays:
        """What a refresh keeps. Nothing, if the shop has too few customers or days to learn from."""
        customers = self.model.customers if self.model else None
        if customers is None or not customers.odds.shift:
            return {}
        return flattened(Parameters(customers.mixture, customers.odds, customers.spend), "customers")

    def predict(self, shard: Shard) -> pl.DataFrame:
        """`customer_id` and the forecasts that the history allows."""
        if self.model is None or self.model.customers is None:
            return pl.DataFrame(schema={"customer_id": pl.String})
        purchases = PurchaseDays.of_shard(shard, self.today)
        table = self.model.predict(purchases.transactions(0))
        wait = pl.duration(days=pl.col("wait").fill_nan(None).cast(pl.Int64))
        # An order beyond today counts as today's, but the next one cannot come before it.
        start = pl.lit(purchases.last_days.gather(table["customer"])).clip(self.today)
        return table.select(
            purchases.ids.gather(table["customer"]),
            pl.col("p_order_next_90d").round(4),
            pl.col("^expected_spend_.*$").round(2),
            next_order_on=start + wait,
            churn_risk=pl.col("churn_risk").round(4),
        )


def fit_forecaster(history: History, kept: KeptModels | None = None) -> Forecaster:
    """With `kept` models, only the shop's level, season and subscriptions are fitted."""
    today = history.now.date()
    if kept:
        parameters = restored(Parameters, kept.trained_arrays, "customers")
        with one_blas_thread():
            model = ShopModel.fit(*_read(history.covered(), (0,)), 0, today, parameters)
        return Forecaster(model, today, kept.backtest)
    days = (today - history.first.date()).days
    cuts = (0, -QUARTER, -YEAR)[: 1 + (days >= QUARTER + MIN_DAYS) + (days >= YEAR + _MIN_TRAINING_DAYS)]
    sample, tallied = _read(history.covered(), cuts)
    if len(sample.ids) < MIN_CUSTOMERS:  # nothing to backtest
        cuts = cuts[:1]
    with one_blas_thread():
        model, *earlier = in_threads(
            lambda cut: ShopModel.fit(sample, tallied, cut, today + timedelta(cut)), cuts
        )

    def tested_on(days: int, then: ShopModel | None) -> dict[str, Any] | None:
        if model is None or model.seasons.is_missing[-YEAR - days : -YEAR].mean() > _MOST_MISSING:
            return None
        return backtest(then, sample, days)

    quarter, year, *_ = (*map(tested_on, (QUARTER, YEAR), earlier), None, None)
    tested = quarter and {**quarter, "sampled": len(sample.ids) >= SAMPLE_SIZE, "year": year}
    return Forecaster(model, today, tested)


def _read(history: History, cuts: tuple[int, ...]) -> tuple[PurchaseDays, pl.DataFrame]:
    """The customers with the lowest hashes, and the whole shop's `tally` as of each of `cuts`."""
    today, size, is_guest = history.now.date(), SAMPLE_SIZE, pl.col("customer_id").is_null()

    def read(shard: Shard) -> tuple[pl.DataFrame, pl.DataFrame]:
        sales = shard.sales.select(
            "customer_id", "order_key", "shard_hash", "^(ordered|undone)_at$", "^.*amount$"
        )
        known = purchase_entries(sales.remove(is_guest), today)
        guests = purchase_entries(sales.filter(is_guest), today, "order_key")
        return lowest_hashes(known, size).cast({"customer_id": pl.String}), tally(known, guests, cuts)

    parts = history.map(read)
    sample, tallied = next(parts)
    for entries, sums in parts:
        sample, tallied = lowest_hashes(pl.concat([sample, entries]), size), add_tallies(tallied, sums)
    return PurchaseDays(sample), tallied
