"""Assembles the table of portraits from RFMQ, contact details, traits and forecasts."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import polars as pl

from regulars.customers.portraits import DIMENSION_OF, FORECAST, drop_empty_traits, trait_builder
from regulars.customers.quartile import with_scores
from regulars.customers.rfmq import INDICATORS, customer_table, latest_countries, shard_rfmq
from regulars.history.history import History, Shard

if TYPE_CHECKING:
    from regulars.customers.forecasts import Forecasts


def profile_maker(history: History, forecasts: "Forecasts | None") -> Callable[[Shard], pl.DataFrame]:
    """A function from a shard to its customers' portraits, without the columns that need all customers."""
    traits_of, now = trait_builder(history), history.now

    def profiles_of(shard: Shard) -> pl.DataFrame:
        profiles = shard_rfmq(shard, now)
        details = latest_countries(shard), shard.people.drop("country"), traits_of(shard)
        for part in [*details, *([forecasts.of(shard)] if forecasts else [])]:
            profiles = profiles.join(part.cast({"customer_id": pl.String}), on="customer_id", how="left")
        return profiles

    return profiles_of


def completed(profiles: pl.DataFrame) -> pl.DataFrame:
    """Add the quartile scores to all customers' portraits, and drop the traits that nobody has."""
    first_trait = profiles.columns.index("tenure_days")
    rfmq, rest = profiles[:, :first_trait], profiles[:, first_trait:]
    return pl.DataFrame([*with_scores(rfmq), *drop_empty_traits(rest)])


def profiles_with(history: History, columns: Sequence[str]) -> pl.DataFrame:
    """Portraits with at least `columns`, skipping needless work. A column without data is null."""
    from regulars.customers.forecasts import forecast

    if set(columns) <= set(INDICATORS):
        return customer_table(history)
    forecasts = forecast(history) if FORECAST in map(DIMENSION_OF.get, columns) else None
    profiles = completed(pl.concat(history.map(profile_maker(history, forecasts))).sort("customer_id"))
    return profiles.with_columns(
        pl.lit(None, pl.Float64).alias(name) for name in columns if name not in profiles
    )
