"""Which products may be offered. Every method and every fallback goes through here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.errors import RegularsError, did_you_mean
from regulars.messages import Setting
from regulars.recommend.popularity import ProductStats
from regulars.reference.countries import country_code
from regulars.store.settings import Restriction


@dataclass(frozen=True)
class Filters:
    """By number. If `categories`, `products` or `variants` name any, only those are offered."""

    categories: tuple[str, ...] = ()
    exclude_categories: tuple[str, ...] = ()
    products: tuple[int, ...] = ()
    exclude_products: tuple[int, ...] = ()
    variants: tuple[int, ...] = ()


class Eligibility:
    def __init__(
        self,
        stats: ProductStats,
        restrictions: Sequence[Restriction],
        stock: Mapping[int, bool] | None = None,
    ) -> None:
        """`stock` overrules the catalogue on whether some variants are available."""
        variants, self._count = stats.catalogue.variants, stats.products.height
        self._product_of = variants["product"].to_numpy()
        still_selling = pl.Series(~stats.state["stopped"][self._product_of] & ~stats.state["variant_stopped"])
        available = variants["available"].fill_null(still_selling).to_numpy().copy()
        available[list(stock or ())] = list((stock or {}).values())
        self._variants = variants.with_columns(
            pl.Series("available", available) & variants["is_orderable"],
            pl.col("ships_to").replace(["", "*"], None),
            pl.col("not_ships_to").replace("", None),
        )
        self._known_categories = variants["category"].drop_nulls().unique().to_list()
        try:
            self._rules = [
                (
                    self._in_categories([rule.category]),
                    None if rule.ships_to is None else set(map(country_code, rule.ships_to)),
                    set(map(country_code, rule.not_ships_to)),
                )
                for rule in restrictions
            ]
        except RegularsError as error:
            raise RegularsError("Mend ", Setting("[[restrictions]]"), ". ", error.message) from None

    def products_with(self, variants: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The mask of the products that have one of these variants."""
        return np.bincount(self._product_of[variants], minlength=self._count) > 0

    def allowed_variants(self, country: str | None, filters: Filters) -> NDArray[np.bool_]:
        """A mask, (variants,). Where the country is unknown, those restricted anywhere are left out."""
        only, never = pl.col("ships_to"), pl.col("not_ships_to")
        if country is None:
            conditions = [only.is_null(), never.is_null()]
        else:
            barred = never.str.contains(rf"{country}|\*").fill_null(False)
            conditions = [only.str.contains(country).fill_null(True), ~barred]
        for category, ships_to, not_ships_to in self._rules:
            refused = country in not_ships_to if country else bool(not_ships_to)
            if refused or (ships_to is not None and country not in ships_to):
                conditions.append(~category)
        number = pl.col("product")
        if filters.categories or filters.products or filters.variants:
            is_named = number.is_in(filters.products) | pl.int_range(pl.len()).is_in(filters.variants)
            conditions.append(self._in_categories(filters.categories) | is_named)
        conditions += [
            ~self._in_categories(filters.exclude_categories),
            ~number.is_in(filters.exclude_products),
        ]
        return np.array(self._variants.select(pl.all_horizontal("available", *conditions)).to_series())

    def _in_categories(self, names: Sequence[str]) -> pl.Expr:
        known = {category.lower() for category in self._known_categories}
        for name in names:
            if name.lower() not in known:
                raise RegularsError(
                    f"No product has the category {name!r}.{did_you_mean(name, self._known_categories)}"
                )
        return pl.col("category").str.to_lowercase().is_in([name.lower() for name in names]).fill_null(False)
