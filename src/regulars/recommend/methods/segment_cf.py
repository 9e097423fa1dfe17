"""The method of Chen et al. (2025): entropy-weighted RFMQ ratings, and neighbours within a segment."""

import numpy as np
import polars as pl

from regulars.cluster.scaling import Scaler
from regulars.cluster.weights import entropy_weights
from regulars.customers.rfmq import INDICATORS, as_points
from regulars.customers.segments import segment_customers
from regulars.recommend.interface import Training
from regulars.recommend.neighbours import NeighbourFiltering, customer_products, neighbour_state
from regulars.store.files import Arrays


class SegmentFiltering(NeighbourFiltering):
    summary = "what similar customers of the same segment value"
    counts_buyers = False
    whom = "most similar customers in the same segment"

    @classmethod
    def fit(cls, training: Training) -> Arrays:
        options = training.settings.recommend.neighbours
        pairs = customer_products(training.history)
        weights, ratings = np.zeros(len(INDICATORS)), np.zeros(0)
        if pairs.height:
            points = as_points(pairs.with_columns(-pl.col("recency")))
            weights = entropy_weights(points)
            ratings = Scaler.fit(points, options.scale).apply(points) @ weights
        settings = training.settings.segments.model_copy(update={"method": options.segments})
        segmented = segment_customers(training.customers, settings).customers
        groups = segmented.select("customer_id", group=pl.col("segment").rank("dense") - 1)
        products, co_rated = training.history.products.table.height, options.cosine == "co-rated"
        state = neighbour_state(pairs.with_columns(rating=ratings), groups, products, options.count, co_rated)
        return {**state, "weights": weights}

    def notes(self) -> list[str]:
        weights = zip(INDICATORS, self.state["weights"], strict=True)
        return [f"Entropy weights: {', '.join(f'{name} {weight:.3f}' for name, weight in weights)}."]


METHOD = SegmentFiltering
