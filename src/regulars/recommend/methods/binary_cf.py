"""The baseline of Chen et al. (2025): how many of the most similar customers bought the product."""

import polars as pl

from regulars.recommend.interface import Training
from regulars.recommend.ratings import customer_products
from regulars.recommend.user_knn import UserKnn, fit_user_knn
from regulars.store.files import Arrays


class BinaryFiltering(UserKnn):
    summary = "what similar customers bought"
    counts_buyers = True
    whom = "most similar customers"

    @classmethod
    def fit(cls, training: Training) -> Arrays:
        pairs = customer_products(training.history).with_columns(rating=1.0)
        everyone = pairs.select(pl.col("customer_id").unique()).with_columns(group=0)
        count = training.settings.recommend.neighbours.count
        return fit_user_knn(pairs, everyone, training.history.products.table.height, count, co_rated=False)


METHOD = BinaryFiltering
