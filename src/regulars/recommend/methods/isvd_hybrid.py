"""The hybrid of Chen and Wang (2024): what ISVD++ picks for the nearest customers in the same cluster."""

import numpy as np
import polars as pl

from regulars.messages import counted
from regulars.recommend.arrays import Ints
from regulars.recommend.factors.cluster_neighbours import Clusters, fit_clusters, pooled_top_lists
from regulars.recommend.factors.recommender import Factorisation
from regulars.recommend.factors.scorer import FactorScorer
from regulars.recommend.interface import NEW, ListedItems, Query, Training
from regulars.recommend.popularity import ProductStats
from regulars.store.files import Arrays, flattened, restored


class IsvdHybrid(Factorisation):
    summary = "what a factor model picks for similar customers of the same cluster"

    def __init__(self, state: Arrays, stats: ProductStats) -> None:
        super().__init__(state, stats)
        self._clusters = restored(Clusters, state, "neighbours")

    @classmethod
    def fit(cls, training: Training) -> Arrays:
        state, selling = super().fit(training), ~training.stats.state["stopped"]
        genetic = training.settings.recommend.isvd.clustering == "genetic"
        clustered = fit_clusters(restored(FactorScorer, state, "scorer"), selling, genetic=genetic)
        return {**state, **flattened(clustered, "neighbours")}

    def propose(self, rows: Ints, query: Query) -> pl.DataFrame:
        pool = pooled_top_lists(self._clusters, self.scorer, rows, with_rated=query.goal != NEW)
        return pool.rename({"lists": "evidence"})

    def explain(self, query: Query, listed: ListedItems) -> list[str | None]:
        counts = listed.evidence.tolist()
        return [f"among the top picks for {counted(count, 'similar customer')}" for count in counts]

    def notes(self) -> list[str]:
        customers, products = (
            counted(len(np.unique(labels)), "cluster")
            for labels in (self._clusters.customer_clusters, self._clusters.product_clusters)
        )
        note = f"By the elbow, customers fall into {customers} and products into {products}."
        return [*super().notes(), note]


METHOD = IsvdHybrid
