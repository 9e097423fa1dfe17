"""The hybrid of Chen and Wang (2024): what ISVD++ picks for the nearest customers in the same cluster."""

import numpy as np
import polars as pl

from regulars.recommend.factors.cluster_neighbours import Circles, form_circles, pooled
from regulars.recommend.factors.recommender import Factorisation
from regulars.recommend.factors.tastes import Tastes
from regulars.recommend.histories import Ints
from regulars.recommend.interface import NEW, Picks, Query, Training
from regulars.recommend.market import Market, counted
from regulars.recommend.state import flattened, restored
from regulars.store.files import Arrays


class IsvdHybrid(Factorisation):
    summary = "what a factor model picks for similar customers of the same cluster"

    def __init__(self, state: Arrays, market: Market) -> None:
        super().__init__(state, market)
        self._circles = restored(Circles, state, "circles")

    @classmethod
    def fit(cls, training: Training) -> Arrays:
        state, selling = super().fit(training), ~training.market.state["stopped"]
        genetic = training.settings.recommend.isvd.clustering == "genetic"
        circles = form_circles(restored(Tastes, state, "tastes"), selling, genetic=genetic)
        return {**state, **flattened(circles, "circles")}

    def propose(self, rows: Ints, query: Query) -> pl.DataFrame:
        pool = pooled(self._circles, self.tastes, rows, with_rated=query.goal != NEW)
        return pool.rename({"lists": "evidence"})

    def explain(self, query: Query, picks: Picks) -> list[str | None]:
        return [
            f"among the top picks for {counted(lists, 'similar customer')}"
            for lists in picks.evidence.tolist()
        ]

    def notes(self) -> list[str]:
        customers, products = (
            counted(len(np.unique(labels)), "cluster")
            for labels in (self._circles.customer_clusters, self._circles.product_clusters)
        )
        return [
            *super().notes(),
            f"By the elbow, customers fall into {customers} and products into {products}.",
        ]


METHOD = IsvdHybrid
