"""Assembles the table of portraits from RFMQ, contact details, traits and forecasts."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import polars as pl

from regulars.customers.portraits import (
    DIMENSION_OF,
    FORECAST,
    drop_empty_traits,
    shard_profits,
    trait_builder,
)
from regulars.customers.quartile import with_scores
from regulars.customers.rfmq import INDICATORS, TEXT_IDS, joined_by_id, latest_countries, shard_rfmq
from regulars.history.history import History, Shard
from regulars.schema import TEXT

if TYPE_CHECKING:
    from regulars.customers.forecasts.forecaster import Forecaster


def portrait_builder(history: History, forecaster: "Forecaster | None") -> Callable[[Shard], pl.DataFrame]:
    """A function from a shard to its customers' portraits, without the columns that need all customers."""
    traits_of, now, is_covered = trait_builder(history), history.now, history.is_covered

    def portraits_of(shard: Shard) -> pl.DataFrame:
        portraits = shard_rfmq(shard, now, is_covered)
        details = latest_countries(shard), shard.people.drop("country"), traits_of(shard)
        for part in [*details, *([forecaster.predict(shard)] if forecaster else [])]:
            portraits = portraits.join(part.cast({"customer_id": TEXT}), on="customer_id", how="left")
        return portraits.cast(TEXT_IDS)

    return portraits_of


def finish_portraits(portraits: pl.DataFrame) -> pl.DataFrame:
    """Add the quartile scores to all customers' portraits, and drop the traits that nobody has."""
    first_trait = portraits.columns.index("tenure_days")
    rfmq, rest = portraits[:, :first_trait], portraits[:, first_trait:]
    return pl.DataFrame([*with_scores(rfmq), *drop_empty_traits(rest)])


def _rfmq_and_profit(history: History) -> Callable[[Shard], pl.DataFrame]:
    now, is_covered, cost = history.now, history.is_covered, history.products.line_cost()
    return lambda shard: (
        shard_rfmq(shard, now, is_covered)
        .join(shard_profits(shard, cost), "customer_id", "left")
        .cast(TEXT_IDS)
    )


def portraits_with(history: History, columns: Sequence[str]) -> pl.DataFrame:
    """Portraits with at least `columns`, skipping needless work. A column without data is null."""
    from regulars.customers.forecasts.forecaster import fit_forecaster

    if set(columns) <= set(INDICATORS):  # lifecycle stages also ask for the profit
        return joined_by_id(history.map(_rfmq_and_profit(history)))
    forecaster = fit_forecaster(history) if FORECAST in map(DIMENSION_OF.get, columns) else None
    portraits = finish_portraits(joined_by_id(history.map(portrait_builder(history, forecaster))))
    return portraits.with_columns(
        pl.lit(None, pl.Float64).alias(name) for name in columns if name not in portraits
    )
