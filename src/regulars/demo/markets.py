"""Where and when people shop: countries, seasons, sales and hours."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl

from regulars.demo.assortment import ACTIVITIES
from regulars.demo.sampling import Floats, Ints, draw_weighted

LAST_DAY = date(2025, 10, 15)
SECONDS_A_DAY = 86_400
COUNTRY_SHARES = {
    "DE": 24,
    "FR": 13,
    "GB": 11,
    "NL": 8,
    "AT": 6,
    "IT": 6,
    "ES": 5,
    "SE": 4,
    "US": 8,
    "JP": 3,
    "AU": 8,
    "NZ": 4,
}
COUNTRIES = tuple(COUNTRY_SHARES)
HEMISPHERE_OF_COUNTRY = np.isin(COUNTRIES, ["AU", "NZ"]).astype(np.int32)  # 1 is the south
WEEKDAY_TRAFFIC = np.array([1.15, 1.05, 1.0, 0.95, 0.85, 0.8, 1.2])
HOURLY_TRAFFIC = np.array([2, 1, 0.5, 0.3, 0.3, 1, 2, 4, 6, 7, 8, 8, 10, 9, 8, 8, 8, 9, 11, 13, 14, 12, 8, 4])


@dataclass(frozen=True)
class Calendar:
    """Days are numbered from 0, and the last one is LAST_DAY."""

    days: int
    season: Floats  # (hemisphere, activity, day); 1 on average over a year
    traffic: Floats  # (day,)
    discount_chance: Floats  # (day,)

    def timestamps(self, seconds: Ints) -> pl.Series:
        """Seconds since the start of day 0, as datetimes."""
        start = np.datetime64(LAST_DAY - timedelta(days=self.days - 1), "us")
        return pl.Series(start + seconds.astype("timedelta64[s]"))


def make_calendar(days: int) -> Calendar:
    dates = pl.date_range(LAST_DAY - timedelta(days=days - 1), LAST_DAY, eager=True)
    day_of_year = dates.dt.ordinal_day().to_numpy()
    _, peak, seasonality = np.array(list(ACTIVITIES.values())).T[:, :, None]
    northern_wave = seasonality * np.cos(2 * np.pi * (day_of_year - peak) / 365)
    black_week = (day_of_year >= 327) & (day_of_year <= 335)
    return Calendar(
        days=days,
        season=np.exp([northern_wave, -northern_wave]) / np.i0(seasonality),
        traffic=WEEKDAY_TRAFFIC[dates.dt.weekday().to_numpy() - 1] * np.where(black_week, 1.8, 1),
        discount_chance=np.where(black_week, 0.6, 0.07),
    )


def draw_times(rng: np.random.Generator, day: Ints) -> Ints:
    """A plausible time on each day, in seconds since the start of day 0."""
    hour = draw_weighted(rng, HOURLY_TRAFFIC, len(day))
    return day.astype(np.int64) * SECONDS_A_DAY + hour * 3600 + rng.integers(3600, size=len(day))
