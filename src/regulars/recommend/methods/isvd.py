"""ISVD++ (Chen and Wang, 2024): the products with the highest predicted rating."""

from functools import cached_property

import numpy as np
import polars as pl

from regulars.messages import counted
from regulars.recommend.arrays import Ints
from regulars.recommend.factors.recommender import Factorisation
from regulars.recommend.interface import AGAIN, NEW, ListedItems, Query
from regulars.recommend.reasons import repurchase_reasons

# Beyond a list's length, for what a cart, a return or a cap per category takes out.
_SPARE = 100


class Isvd(Factorisation):
    summary = "a factor model of what customers rate highly or buy"

    def propose(self, rows: Ints, query: Query) -> pl.DataFrame:
        if query.goal == AGAIN:
            best = self.scorer.of_rated(rows)
        else:
            best = self.scorer.best(rows, query.n + _SPARE, query.allowed, with_rated=query.goal != NEW)
        return best.with_columns(evidence=self._raters[best["product"].to_numpy()])

    def explain(self, query: Query, listed: ListedItems) -> list[str | None]:
        basis, verb = ("star ratings", "rated") if self.scorer.are_stars[0] else ("purchases", "bought")
        repurchases = repurchase_reasons(query.batch, listed, self.stats.now)
        return [
            own or f"predicted from their {basis}; {verb} by {counted(raters, 'customer')}"
            for own, raters in zip(repurchases, listed.evidence.tolist(), strict=True)
        ]

    @cached_property
    def _raters(self) -> Ints:
        return np.bincount(self.scorer.ratings.product)


METHOD = Isvd
