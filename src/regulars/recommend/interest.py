"""A buyer's interest in a product that has no sales to go by."""

import numpy as np

from regulars.recommend.arrays import CsrRows, Doubles, Ints
from regulars.recommend.histories import Histories
from regulars.recommend.interface import Batch
from regulars.recommend.popularity import ProductStats

_DAYS_TO_HALF = 120
_OTHER_CATEGORY = 0.25  # what a purchase counts for, beside one from the product's category


def interest(histories: Histories, buyers: Ints, products: Ints, stats: ProductStats) -> Doubles:
    """For each buyer and their product, their kept purchases, weighted by age and by category."""
    row, line = Batch.of(histories, buyers, CsrRows.empty(len(buyers))).kept_lines()
    category = stats.categories[histories.lines.product[line]]
    is_alike = (category == stats.categories[products[row]]) & (category > 0)
    freshness = np.exp2((histories.lines.day[line] - stats.now) / _DAYS_TO_HALF)
    weights = freshness * np.where(is_alike, 1, _OTHER_CATEGORY)
    return np.bincount(row, weights, len(buyers)).astype(np.float64)
