"""Content-based alternatives: products with a similar name, category and price. It needs no sales.

Where products have no names, they are those that the same visitors looked at.
"""

import numpy as np
import polars as pl
from scipy import sparse

from regulars.recommend.arrays import CsrRows, Ints
from regulars.recommend.interface import ListedItems, Query, Recommender, Scores, Training
from regulars.recommend.pruning import as_matrix, co_occurrence, transposed
from regulars.recommend.tfidf import tfidf_vectors
from regulars.store.files import Arrays, flattened, restored

_COMMONEST_WORD = 5_000
_VIEWED_NEIGHBOURS = 50


class Similar(Recommender):
    summary = "products like the last one in the cart, or else the last one bought"
    offers_alternatives = True

    @classmethod
    def fit(cls, training: Training) -> Arrays:
        words = tfidf_vectors(training.stats.products)
        vocabulary = int(words.product.max(initial=0)) + 1
        is_rare = np.bincount(words.product, minlength=vocabulary)[words.product] <= _COMMONEST_WORD
        words = words._replace(value=words.value * is_rare)
        by_word = transposed(words, vocabulary)
        if not len(words.product):  # bare ids, as in a shop of events: each product is a word of its own
            by_word = _viewed_together(training.history.visits(), training.stats.products.height)
            words = CsrRows.listing([[product] for product in range(training.stats.products.height)])
        prices = training.stats.products["price"].to_numpy().astype(np.float64)
        matrices = {**flattened(words, "words"), **flattened(by_word, "by_word")}
        return {**matrices, "log_price": np.log(prices.clip(1))}

    def score(self, query: Query) -> Scores:
        words, by_word = (restored(CsrRows, self.state, name) for name in ("words", "by_word"))
        anchors, products = _anchors(query), len(query.allowed)
        profiles = as_matrix(words.take(anchors.clip(0)), len(by_word.starts) - 1)
        profiles = sparse.diags_array(anchors >= 0, dtype=np.float32) @ profiles
        profiles.eliminate_zeros()
        alike = (profiles @ as_matrix(by_word, products)).tocsr().sorted_indices().tocoo()
        anchor, product, log_price = anchors[alike.row], alike.col, self.state["log_price"]
        nearness = np.exp(-np.nan_to_num(np.abs(log_price[product] - log_price[anchor]), nan=1) / 2)
        orders = self.stats.state["orders"][product]
        scores = alike.data * nearness * (1 + 0.1 * orders / (orders + 10))
        other = (product != anchor) & (scores > 0)
        rows = CsrRows.of(len(anchors), alike.row[other].astype(np.int64), product[other], scores[other])
        return Scores(rows, anchor[other])

    def explain(self, query: Query, listed: ListedItems) -> list[str | None]:
        return [f"similar to {self.stats.names[anchor]}" for anchor in listed.evidence.tolist()]


def _viewed_together(visits: pl.DataFrame, products: int) -> CsrRows:
    """Each product's neighbours, by the cosine of their visitors."""
    seen = visits.select(pl.col("visitor").rank("dense") - 1, "product").unique().sort("visitor", "product")
    visitor, product = (seen[name].to_numpy().astype(np.int64) for name in seen.columns)
    weights = np.bincount(product, minlength=products)[product] ** -0.5
    rows = CsrRows.of(int(visitor.max(initial=0)) + 1, visitor, product, weights)
    return co_occurrence(rows, rows, products, _VIEWED_NEIGHBOURS)[0]


def _anchors(query: Query) -> Ints:
    """For each row, the product to find alternatives to, or -1."""
    lines, _, spans, carts = query.batch
    anchors = np.full(len(spans), -1)
    for products, starts, stops in (
        (lines.product, spans[:, 0], spans[:, 1]),
        (carts.product, carts.starts[:-1], carts.starts[1:]),
    ):
        anchors[stops > starts] = products[stops[stops > starts] - 1]
    return anchors


METHOD = Similar
