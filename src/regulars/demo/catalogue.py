"""The products: what each costs, when it is on sale, where it ships and what goes with it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from regulars.demo.assortment import BRANDS, CATEGORIES, MODELS
from regulars.demo.markets import COUNTRIES
from regulars.demo.sampling import Flags, Floats, Ints, WeightedGroups, count_within_runs, repeat_positions

NO_COMPLEMENT = -1
SHIPPABLE = np.array(
    [
        [
            country in (category.ships_to or country) and country not in (category.not_ships_to or "")
            for country in COUNTRIES
        ]
        for category in CATEGORIES
    ]
)


@dataclass(frozen=True)
class Catalogue:
    """One entry a product, grouped by category."""

    category: Ints
    brand: Ints
    premium: Floats  # log of the price over what is usual in the category
    price: Floats
    cost: Floats
    popularity: Floats
    launched_on: Ints
    withdrawn_on: Ints
    complement: Ints

    def can_sell(self, product: Ints, day: Ints, country: Ints) -> Flags:
        on_sale = (self.launched_on[product] <= day) & (day < self.withdrawn_on[product])
        shippable: Flags = SHIPPABLE[self.category[product], country]
        return on_sale & shippable


def make_catalogue(rng: np.random.Generator, size: int, days: int) -> Catalogue:
    counts = np.bincount(np.arange(size) % len(CATEGORIES))
    category = repeat_positions(counts)
    brand = rng.integers(len(BRANDS), size=size)
    premium = np.linspace(-0.25, 0.25, len(BRANDS))[brand] + rng.normal(0, 0.22, size)
    usual_price = np.array([each.price for each in CATEGORIES])[category]
    price = (np.ceil(usual_price * np.exp(premium)) - 0.05).round(2)
    popularity = rng.lognormal(0, 1.4, size)

    # The first product of a category is always on sale, so that no category is ever empty.
    draw = np.where(count_within_runs(counts) == 0, 1, rng.random(size))
    late = draw < 0.15
    discontinued = (draw >= 0.15) & (draw < 0.25)
    never_sold = (draw >= 0.25) & (draw < 0.27)
    turning_day = (rng.uniform(0.15, 0.95, size) * days).astype(np.int32)
    always_on_sale = ~(late | discontinued | never_sold)

    # A gentler tail than popularity's spreads the pairs over more products.
    partners = WeightedGroups(np.sqrt(popularity) * always_on_sale, category)
    names = [each.name for each in CATEGORIES]
    paired = np.array([names.index(each.complement or each.name) for each in CATEGORIES])[category]
    return Catalogue(
        category=category,
        brand=brand,
        premium=premium,
        price=price,
        cost=(price * rng.uniform(0.4, 0.65, size)).round(2),
        popularity=popularity,
        launched_on=np.select([late, never_sold], [turning_day, days], 0),
        withdrawn_on=np.where(discontinued, turning_day, days),
        complement=np.where((paired == category) | never_sold, NO_COMPLEMENT, partners.draw(rng, paired)),
    )


def products_frame(catalogue: Catalogue, days: int) -> pl.DataFrame:
    position = pl.int_range(pl.len()).over("category")
    model = pl.lit(pl.Series(MODELS)).gather(pl.col("position") % len(MODELS))
    edition = pl.col("position") // len(MODELS) + 1
    name_parts = "brand", model, pl.when(edition > 1).then(edition), "category"
    rows = [(each.name, each.ships_to, each.not_ships_to) for each in CATEGORIES]
    categories = pl.DataFrame(rows, ["category", "ships_to", "not_ships_to"], orient="row")
    brands = pl.Series(BRANDS).gather(catalogue.brand)
    products = categories[catalogue.category].with_columns(brand=brands, position=position)
    return products.select(
        product_id=pl.format("P{}", pl.int_range(pl.len()) + 10_001),
        product_name=pl.concat_str(name_parts, separator=" ", ignore_nulls=True),
        category=pl.col("category").cast(pl.Categorical),
        brand=pl.col("brand").cast(pl.Categorical),
        price=pl.Series(catalogue.price),
        available=pl.Series(catalogue.withdrawn_on == days),
        ships_to="ships_to",
        not_ships_to="not_ships_to",
    )


def complements_frame(catalogue: Catalogue, product_ids: pl.Series) -> pl.DataFrame:
    paired = np.flatnonzero(catalogue.complement != NO_COMPLEMENT)
    return pl.DataFrame(
        {"product_id": product_ids[paired], "complement_id": product_ids[catalogue.complement[paired]]}
    )
