"""Views, favourites and carts: on the way to a purchase, and leading to none."""

import numpy as np
import polars as pl

from regulars.demo.buyers import Buyers
from regulars.demo.catalogue import Catalogue
from regulars.demo.choice_model import ChoiceModel
from regulars.demo.markets import SECONDS_A_DAY, Calendar, draw_times
from regulars.demo.orders import OrderTables
from regulars.demo.sampling import Ints, repeat_positions

EVENTS = ("view", "favourite", "cart")
# Not every purchase leaves a trail: people decline tracking, or sign in only to pay.
TRACKED_CHANCE = 0.5
FAVOURITE_CHANCE = 0.1
CART_CHANCE_WHEN_BUYING = 0.8
CART_CHANCE_WHEN_BROWSING = 0.12
BROWSES_PER_VISIT = 1.5
NO_EVENTS = pl.DataFrame(
    schema={"buyer": pl.Int32, "product": pl.Int32, "second": pl.Int64, "event": pl.UInt8}
)


def make_events(
    rng: np.random.Generator, tables: OrderTables, catalogue: Catalogue, buyers: Buyers, choices: ChoiceModel
) -> pl.DataFrame:
    """buyer, product, event (a position in EVENTS) and second, sorted by time. Guests leave none."""
    events = pl.concat([_before_purchases(rng, tables, catalogue, buyers), _browsing(rng, buyers, choices)])
    return events[np.argsort(events["second"].to_numpy(), kind="stable")]


def _before_purchases(
    rng: np.random.Generator, tables: OrderTables, catalogue: Catalogue, buyers: Buyers
) -> pl.DataFrame:
    lines = tables.lines.filter(rng.random(len(tables.lines)) < TRACKED_CHANCE).filter(
        pl.col("quantity") > 0, pl.col("product") < len(catalogue.price)
    )
    orders = tables.orders.select("buyer", "second")[lines["order"]].with_columns(lines["product"])
    buyer, bought_at, product = (
        each.to_numpy() for each in orders.filter(pl.col("buyer") < buyers.customers)
    )
    # Most people decide within the hour; some think it over for days.
    days_thinking = rng.geometric(0.2, len(buyer)) * (rng.random(len(buyer)) < 0.35)
    viewed_at = bought_at - days_thinking * SECONDS_A_DAY - rng.integers(120, 3600, len(buyer))
    launched_at = catalogue.launched_on[product].astype(np.int64) * SECONDS_A_DAY
    return _funnel(
        rng, buyer, product, np.maximum(viewed_at, launched_at), bought_at, CART_CHANCE_WHEN_BUYING
    )


def _browsing(rng: np.random.Generator, buyers: Buyers, choices: ChoiceModel) -> pl.DataFrame:
    visits = (1 + buyers.visits_a_day * buyers.days_stayed)[: buyers.customers]
    buyer = repeat_positions(rng.poisson(BROWSES_PER_VISIT * visits))
    day = buyers.joined_on[buyer] + rng.integers(buyers.days_stayed[buyer] + 1)
    viewed_at = draw_times(rng, day)
    left_at = np.minimum(viewed_at + 900, (day + 1) * SECONDS_A_DAY)
    return _funnel(rng, buyer, choices.choose(rng, buyer, day), viewed_at, left_at, CART_CHANCE_WHEN_BROWSING)


def _funnel(
    rng: np.random.Generator, buyer: Ints, product: Ints, viewed_at: Ints, ended_at: Ints, cart_chance: float
) -> pl.DataFrame:
    """A view of each product, and for some a favourite or a cart shortly after it."""
    step = np.minimum(ended_at - viewed_at, 900) // len(EVENTS)
    views = pl.DataFrame({"buyer": buyer, "product": product, "second": viewed_at, "step": step})
    return pl.concat(
        views.filter(rng.random(len(views)) < chance).select(
            "buyer", "product", pl.col("second") + event * pl.col("step"), event=pl.lit(event, pl.UInt8)
        )
        for event, chance in enumerate([1, FAVOURITE_CHANCE, cart_chance])
    )


def events_frame(
    events: pl.DataFrame, products: pl.DataFrame, buyers: pl.DataFrame, calendar: Calendar
) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "customer_id": buyers["customer_id"].gather(events["buyer"]),
            "product_id": products["product_id"].gather(events["product"]),
            "event": pl.Series(EVENTS, dtype=pl.Categorical).gather(events["event"]),
            "occurred_at": calendar.timestamps(events["second"].to_numpy()),
        }
    )
