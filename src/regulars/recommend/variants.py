"""The last step of a list: which variant of each product to offer."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.jit import kernel
from regulars.recommend.arrays import CsrRows, Ints, Products
from regulars.recommend.histories import VariantLines
from regulars.recommend.popularity import ProductStats
from regulars.reference.variants import is_amount, is_size

# What an earlier purchase says about an option, beside a kept one of another category.
_SAME_CATEGORY, _SAME_PRODUCT, _RETURNED = 3.0, 6.0, -0.5
_DAYS_TO_HALF = 365.0  # older purchases say less, since children grow
NONE_PICKED = CsrRows.empty(0)  # for any number of rows


class _Variants(NamedTuple):
    starts: Ints  # (products + 1,): a product's variants follow each other
    product: Products  # (variants,)
    options: CsrRows  # by variant: its options' numbers, with the value 1 for a size
    rank: Ints  # (variants,): the best seller is highest
    categories: Products  # (products,)
    must_fit: NDArray[np.bool_]  # (options,): a size that is no mere amount


class Choice(NamedTuple):
    variant: Products
    suits: NDArray[
        np.bool_
    ]  # not where there is none, or where it is made in the buyer's size and this is another


class VariantChooser:
    def __init__(self, stats: ProductStats) -> None:
        self._variants = _as_arrays(stats) if stats.catalogue.has_variants else None

    def choose(
        self,
        row: Ints,
        product: Products,
        bought: VariantLines,
        spans: Ints,
        allowed: NDArray[np.bool_],
        picked: CsrRows = NONE_PICKED,
    ) -> Choice:
        """For each item, the allowed variant that suits its row's buyer best, or -1 if they returned them all.

        `picked` has the variants that each row has viewed, oldest first, and then those in its cart.
        """
        if self._variants is None:
            return Choice(product, np.ones(len(product), bool))
        return Choice(*_choose(row, product, bought, spans, self._variants, allowed, picked))


def _as_arrays(stats: ProductStats) -> _Variants:
    table, orders = stats.catalogue.variants, stats.state["variant_orders"]
    product, option = np.array(table["product"], np.int32), pl.col("options")
    options = table.select(option, variant=pl.int_range(pl.len())).explode("options", empty_as_null=False)
    options = options.drop_nulls().select(
        "variant",
        number=option.str.to_lowercase().rank("dense"),
        size=is_size(option),
        amount=is_amount(option),
    )
    variant, number, size, amount = (column.to_numpy() for column in options.cast(pl.Int64))
    # Of variants that have sold alike, or not yet, the one whose options sell best in the whole shop.
    option_orders = np.bincount(number, orders[variant])
    usual = np.bincount(variant, option_orders[number], table.height)
    return _Variants(
        product.searchsorted(np.arange(stats.products.height + 1)),
        product,
        CsrRows.of(table.height, variant, number, size),
        np.lexsort((-np.arange(table.height), usual, orders)).argsort(),
        stats.categories,
        np.bincount(number, size > amount, minlength=1) > 0,
    )


@kernel
def _choose(
    rows: Ints,
    products: Products,
    bought: VariantLines,
    spans: Ints,
    variants: _Variants,
    allowed: NDArray[np.bool_],
    picked: CsrRows,
) -> tuple[Products, NDArray[np.bool_]]:
    """By the sizes that the buyer bought, then those picked last, then other options bought, then the shop's sales."""
    starts, product_of, options, rank, categories, must_fit = variants
    chosen, liking = np.full(len(rows), -1, np.int32), np.zeros(len(must_fit))
    suits, kept = np.empty(len(rows), np.bool_), np.zeros(len(must_fit))
    picked_at = np.zeros(len(must_fit))  # the place of the row's last pick with each option, from 1
    for item in range(len(rows)):
        row = rows[item]
        first_pick, last_pick = (
            (picked.starts[row], picked.starts[row + 1]) if len(picked.product) else (0, 0)
        )
        for pick in range(first_pick, last_pick):
            variant = picked.product[pick]
            for entry in range(options.starts[variant], options.starts[variant + 1]):
                picked_at[options.product[entry]] = pick - first_pick + 1
        product, start, stop = products[item], spans[row, 4], spans[row, 5]
        first = starts[product]
        # 1 if the buyer last kept the variant, -1 if they returned it.
        own = np.zeros(starts[product + 1] - first)
        has_a_size = False
        for line in range(start, stop):
            variant, is_kept = bought.variant[line], bought.undone[line] == np.inf
            weight = (1.0 if is_kept else _RETURNED) / (
                1 + (bought.day[stop - 1] - bought.day[line]) / _DAYS_TO_HALF
            )
            if product_of[variant] == product:
                own[variant - first] = 1 if is_kept else -1
                weight *= _SAME_PRODUCT
            elif categories[product_of[variant]] == categories[product] != 0:
                weight *= _SAME_CATEGORY
            for entry in range(options.starts[variant], options.starts[variant + 1]):
                liking[options.product[entry]] += weight
                kept[options.product[entry]] += is_kept
                has_a_size |= is_kept and must_fit[options.product[entry]]
        best, is_made_in_size = (-np.inf, 0.0, 0.0, 0, False), False
        for variant in range(first, starts[product + 1]):
            size, picked_size, other, sizes, own_sizes = 0.0, 0.0, own[variant - first], 0, 0
            for entry in range(options.starts[variant], options.starts[variant + 1]):
                option = options.product[entry]
                size += liking[option] * options.value[entry]
                picked_size += picked_at[option] * options.value[entry]
                other += liking[option] * (1 - options.value[entry])
                sizes += must_fit[option]
                own_sizes += must_fit[option] and (kept if has_a_size else picked_at)[option] > 0
            fits = 0 < sizes == own_sizes
            is_made_in_size |= fits
            suitability = (size, picked_size, other, rank[variant], fits)
            if allowed[variant] and own[variant - first] >= 0 and suitability > best:
                chosen[item], best = variant, suitability
        suits[item] = best[4] if is_made_in_size else chosen[item] >= 0
        for line in range(start, stop):
            variant = bought.variant[line]
            for entry in range(options.starts[variant], options.starts[variant + 1]):
                liking[options.product[entry]] = kept[options.product[entry]] = 0
        for variant in picked.product[first_pick:last_pick]:
            for entry in range(options.starts[variant], options.starts[variant + 1]):
                picked_at[options.product[entry]] = 0
    return chosen, suits
