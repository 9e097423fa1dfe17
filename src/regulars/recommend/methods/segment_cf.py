"""The method of Chen et al. (2025): entropy-weighted RFMQ ratings, and neighbours within a segment."""

import numpy as np
import polars as pl

from regulars.customers.methods import segment_customers
from regulars.customers.portrait_table import portraits_with
from regulars.customers.rfmq import INDICATORS
from regulars.recommend.arrays import Doubles, Ints, Products
from regulars.recommend.histories import find_keys
from regulars.recommend.interface import Training
from regulars.recommend.pruning import as_matrix
from regulars.recommend.ratings import RatingScale, customer_products
from regulars.recommend.user_knn import UserKnn, fit_user_knn
from regulars.store.files import Arrays


class SegmentFiltering(UserKnn):
    summary = "what similar customers of the same segment value"
    counts_buyers = False
    whom = "most similar customers in the same segment"

    @classmethod
    def fit(cls, training: Training) -> Arrays:
        options = training.settings.recommend.neighbours
        pairs = customer_products(training.history)
        scale = RatingScale.fit(pairs, options.scale)
        settings = training.settings.segments.model_copy(update={"method": options.segments})
        segmented = segment_customers(portraits_with(training.history, settings.columns), settings).customers
        groups = segmented.select("customer_id", group=pl.col("segment").rank("dense") - 1)
        products, co_rated = training.history.products.table.height, options.cosine == "co-rated"
        state = fit_user_knn(scale.rate(pairs), groups, products, options.count, co_rated)
        return {**state, "weights": scale.weights}

    def predict_ratings(self, keys: Ints, products: Products) -> Doubles:
        """The weighted mean among the neighbours who rated the product, or else the customer's own mean."""
        ratings = as_matrix(self._ratings, self.stats.products.height)
        rows, at = np.unique(find_keys(self.state["keys"], keys, -1), return_inverse=True)
        nearest, similarity = self.neighbours(rows)
        cells = nearest[at].ravel(), products.repeat(nearest.shape[1])
        rated = as_matrix(self._ratings._replace(value=np.ones_like(self._ratings.value)), ratings.shape[1])
        theirs, has_rated = (matrix[cells].reshape(len(keys), -1) for matrix in (ratings, rated))
        weights = similarity[at] * has_rated
        own = (ratings.sum(axis=1) / np.maximum(np.diff(ratings.indptr), 1))[rows[at]]
        total = weights.sum(axis=1)
        return np.asarray(np.where(total > 0, (weights * theirs).sum(axis=1) / np.maximum(total, 1e-30), own))

    def notes(self) -> list[str]:
        weights = zip(INDICATORS, self.state["weights"], strict=True)
        return [f"Entropy weights: {', '.join(f'{name} {weight:.3f}' for name, weight in weights)}."]


METHOD = SegmentFiltering
