"""Alternatives: products with a similar name, category and price. It needs no sales."""

import numpy as np
from scipy import sparse

from regulars.recommend.histories import Ints
from regulars.recommend.interface import CsrRows, Picks, Query, Recommender, Scores, Training
from regulars.recommend.pruning import as_matrix, transposed
from regulars.recommend.state import flattened, restored
from regulars.recommend.words import product_words
from regulars.store.files import Arrays

_COMMONEST_WORD = 5_000


class Similar(Recommender):
    summary = "products like the last one in the cart, or else the last one bought"

    @classmethod
    def fit(cls, training: Training) -> Arrays:
        words = product_words(training.market.products)
        vocabulary = int(words.product.max(initial=0)) + 1
        telling = np.bincount(words.product, minlength=vocabulary)[words.product] <= _COMMONEST_WORD
        words = words._replace(value=words.value * telling)
        prices = training.market.products["price"].to_numpy().astype(np.float64)
        holders = transposed(words, vocabulary)
        return {
            **flattened(words, "words"),
            **flattened(holders, "holders"),
            "log_price": np.log(prices.clip(1)),
        }

    def score(self, query: Query) -> Scores:
        words, holders = (restored(CsrRows, self.state, name) for name in ("words", "holders"))
        anchors, products = _anchors(query), len(query.allowed)
        profiles = as_matrix(words.take(anchors.clip(0)), len(holders.starts) - 1)
        profiles = sparse.diags_array(anchors >= 0, dtype=np.float32) @ profiles
        profiles.eliminate_zeros()
        alike = (profiles @ as_matrix(holders, products)).tocsr().sorted_indices().tocoo()
        anchor, product, log_price = anchors[alike.row], alike.col, self.state["log_price"]
        nearness = np.exp(-np.nan_to_num(np.abs(log_price[product] - log_price[anchor]), nan=1) / 2)
        orders = self.market.state["orders"][product]
        scores = alike.data * nearness * (1 + 0.1 * orders / (orders + 10))
        other = (product != anchor) & (scores > 0)
        return Scores(
            CsrRows.of(len(anchors), alike.row[other].astype(np.int64), product[other], scores[other]),
            anchor[other],
        )

    def explain(self, query: Query, picks: Picks) -> list[str | None]:
        return [f"similar to {self.market.names[anchor]}" for anchor in picks.evidence.tolist()]


def _anchors(query: Query) -> Ints:
    """For each row, the product to find alternatives to, or -1."""
    anchors = np.full(len(query.buyers), -1)
    for products, starts, stops in (
        (query.histories.lines.product, query.spans[:, 0], query.spans[:, 1]),
        (query.carts.product, query.carts.starts[:-1], query.carts.starts[1:]),
    ):
        anchors[stops > starts] = products[stops[stops > starts] - 1]
    return anchors


METHOD = Similar
