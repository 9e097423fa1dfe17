"""The table that segments are made from."""

from collections.abc import Sequence

import polars as pl

from regulars.customers.portraits import DIMENSION_OF, FORECAST, portrait_traits
from regulars.customers.quartile import with_scores
from regulars.customers.rfmq import customer_table
from regulars.history.history import History


def full_profiles(history: History, customers: pl.DataFrame, forecasts: pl.DataFrame | None) -> pl.DataFrame:
    """Whole portraits, but for the segment, from the table of RFMQ."""
    parts = [portrait_traits(history)] + ([] if forecasts is None else [forecasts])
    profiles = with_scores(customers)
    for part in parts:
        profiles = profiles.join(part, on="customer_id", how="left", maintain_order="left")
    return profiles


def profiles_with(history: History, columns: Sequence[str]) -> pl.DataFrame:
    """As much of the portraits as these columns need. One that this history has no data for is blank."""
    from regulars.customers.forecasts import forecast

    profiles = customer_table(history)
    if not set(columns) <= set(profiles.columns):
        forecasts = forecast(history).table if FORECAST in map(DIMENSION_OF.get, columns) else None
        profiles = full_profiles(history, profiles, forecasts)
    return profiles.with_columns(
        pl.lit(None, pl.Float64).alias(name) for name in columns if name not in profiles
    )
