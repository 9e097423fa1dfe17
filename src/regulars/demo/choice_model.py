"""The model of which product a buyer chooses on a given day."""

import numpy as np

from regulars.demo.assortment import ACTIVITIES, ACTIVITY_OF_CATEGORY, BRANDS, CATEGORIES
from regulars.demo.buyers import PRICE_PREFERENCES, Buyers
from regulars.demo.catalogue import Catalogue
from regulars.demo.markets import Calendar
from regulars.demo.sampling import Flags, Ints, WeightedGroups

MAIN_ACTIVITY_CHANCE = 0.65
SECOND_ACTIVITY_CHANCE = 0.25
FAVOURITE_BRAND_BOOST = 15
BATCH = 1_000_000  # bounds the memory of the temporary arrays


class ChoiceModel:
    """Chooses an activity, then one of its categories, then a product by popularity, brand and price."""

    def __init__(self, catalogue: Catalogue, buyers: Buyers, calendar: Calendar) -> None:
        self._catalogue, self._buyers = catalogue, buyers
        self._in_season = calendar.season / calendar.season.max(axis=1, keepdims=True)
        self._categories = WeightedGroups(
            np.array([each.demand for each in CATEGORIES]), ACTIVITY_OF_CATEGORY
        )

        # A style is a favourite brand and a price leaning; each has its own weights over all products.
        brand_pull = np.where(catalogue.brand == np.arange(len(BRANDS))[:, None], FAVOURITE_BRAND_BOOST, 1)
        price_pull = np.exp(PRICE_PREFERENCES[:, None] * catalogue.premium)
        weights = brand_pull[:, None] * price_pull * catalogue.popularity
        styles = np.arange(len(BRANDS) * len(PRICE_PREFERENCES))[:, None]
        self._products = WeightedGroups(
            weights.ravel(), (styles * len(CATEGORIES) + catalogue.category).ravel()
        )

    def choose(self, rng: np.random.Generator, buyer: Ints, day: Ints) -> Ints:
        """For each buyer, a product that is on sale that day and ships to them."""
        chosen = np.empty(len(buyer), dtype=np.int32)
        for start in range(0, len(buyer), BATCH):
            pending = np.arange(start, min(start + BATCH, len(buyer)))
            while len(pending):
                chosen[pending] = self._propose(rng, buyer[pending])
                pending = pending[~self._accept(rng, chosen[pending], buyer[pending], day[pending])]
        return chosen

    def _propose(self, rng: np.random.Generator, buyer: Ints) -> Ints:
        draw = rng.random(len(buyer))
        activity = np.select(
            [draw < MAIN_ACTIVITY_CHANCE, draw < MAIN_ACTIVITY_CHANCE + SECOND_ACTIVITY_CHANCE],
            [self._buyers.main_activity[buyer], self._buyers.second_activity[buyer]],
            rng.integers(len(ACTIVITIES), size=len(buyer)),
        )
        style = (
            self._buyers.favourite_brand[buyer] * len(PRICE_PREFERENCES)
            + self._buyers.price_preference[buyer]
        )
        group = style * len(CATEGORIES) + self._categories.draw(rng, activity)
        return self._products.draw(rng, group) % len(self._catalogue.price)

    def _accept(self, rng: np.random.Generator, product: Ints, buyer: Ints, day: Ints) -> Flags:
        activity = ACTIVITY_OF_CATEGORY[self._catalogue.category[product]]
        appeals: Flags = (
            rng.random(len(buyer)) < self._in_season[self._buyers.hemisphere[buyer], activity, day]
        )
        return appeals & self._catalogue.can_sell(product, day, self._buyers.country[buyer])
