"""The people: where they live, what they like, how often they come and how long they stay."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from regulars.demo.assortment import ACTIVITIES, BRANDS
from regulars.demo.markets import COUNTRIES, COUNTRY_SHARES, HEMISPHERE_OF_COUNTRY, Calendar
from regulars.demo.sampling import Flags, Floats, Ints, WeightedGroups, draw_weighted

GUESTS_PER_CUSTOMER = 0.25
YEARLY_GROWTH_IN_NEWCOMERS = 1.2
PRICE_PREFERENCES = np.array([-2.5, 0, 2.5])


@dataclass(frozen=True)
class Buyers:
    """Arrays with one entry for each buyer: the customers first, then the guests, who order once."""

    customers: int
    country: Ints
    hemisphere: Ints
    main_activity: Ints
    second_activity: Ints
    favourite_brand: Ints
    price_preference: Ints  # a position in PRICE_PREFERENCES
    joined_on: Ints
    days_stayed: Ints  # after the day of joining, until they leave or the data ends
    visits_a_day: Floats
    refill_pace: Floats
    accepts_marketing: Flags


def make_buyers(rng: np.random.Generator, customers: int, calendar: Calendar) -> Buyers:
    size = customers + int(customers * GUESTS_PER_CUSTOMER)
    is_customer = np.arange(size) < customers
    country = draw_weighted(rng, np.array(list(COUNTRY_SHARES.values()), dtype=float), size)
    hemisphere = HEMISPHERE_OF_COUNTRY[country]
    activity_shares = np.array([activity.share for activity in ACTIVITIES.values()])
    main_activity = draw_weighted(rng, activity_shares, size)

    growth = YEARLY_GROWTH_IN_NEWCOMERS ** (np.arange(calendar.days) / 365)
    arrivals = WeightedGroups.of_rows(
        (calendar.season * calendar.traffic * growth).reshape(-1, calendar.days)
    )
    joined_on = arrivals.draw(rng, hemisphere * len(ACTIVITIES) + main_activity) % calendar.days

    activity_level = rng.lognormal(0, 0.95, size).clip(max=15)
    comes_back = is_customer & (rng.random(size) < 0.75)
    lifetime = rng.exponential(520 * np.sqrt(activity_level)) * comes_back
    return Buyers(
        customers=customers,
        country=country,
        hemisphere=hemisphere,
        main_activity=main_activity,
        second_activity=draw_weighted(rng, activity_shares, size),
        favourite_brand=rng.integers(len(BRANDS), size=size, dtype=np.int32),
        price_preference=rng.integers(len(PRICE_PREFERENCES), size=size, dtype=np.int32),
        joined_on=joined_on,
        days_stayed=np.minimum(lifetime, calendar.days - 1 - joined_on).astype(np.int32),
        visits_a_day=activity_level / 170,
        refill_pace=rng.lognormal(0.1, 0.35, size),
        accepts_marketing=is_customer & (rng.random(size) < 0.65),
    )


def buyers_frame(buyers: Buyers) -> pl.DataFrame:
    row = pl.int_range(1, pl.len() + 1)
    number = pl.when(row <= buyers.customers).then(row)
    countries = pl.Series(COUNTRIES, dtype=pl.Categorical).gather(buyers.country)
    return pl.DataFrame({"country": countries, "accepts_marketing": buyers.accepts_marketing}).with_columns(
        customer_id=pl.format("C{}", number),
        email=pl.format("customer{}@example.com", number),
        customer_name=pl.format("Demo customer {}", number),
    )
