"""The table that segments are made from."""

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
    """A shard's portraits, as far as they do not depend on other customers."""
    traits_of, now = trait_builder(history), history.now

    def profiles_of(shard: Shard) -> pl.DataFrame:
        profiles = shard_rfmq(shard, now)
        details = latest_countries(shard), shard.people.drop("country"), traits_of(shard)
        for part in [*details, *([forecasts.of(shard)] if forecasts else [])]:
            profiles = profiles.join(part.cast({"customer_id": pl.String}), on="customer_id", how="left")
        return profiles

    return profiles_of


def completed(profiles: pl.DataFrame) -> pl.DataFrame:
    """Everybody's portraits, but for the segment: with scores, and without the traits that nobody has."""
    first_trait = profiles.columns.index("tenure_days")
    rfmq, rest = profiles[:, :first_trait], profiles[:, first_trait:]
    return pl.DataFrame([*with_scores(rfmq), *drop_empty_traits(rest)])


def profiles_with(history: History, columns: Sequence[str]) -> pl.DataFrame:
    """As much of the portraits as these columns need. One that this history has no data for is blank."""
    from regulars.customers.forecasts import forecast

    if set(columns) <= set(INDICATORS):
        return customer_table(history)
    forecasts = forecast(history) if FORECAST in map(DIMENSION_OF.get, columns) else None
    profiles = completed(pl.concat(history.map(profile_maker(history, forecasts))).sort("customer_id"))
    return profiles.with_columns(
        pl.lit(None, pl.Float64).alias(name) for name in columns if name not in profiles
    )
