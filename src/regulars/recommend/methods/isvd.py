"""ISVD++ (Chen and Wang, 2024): the products with the highest predicted rating."""

from functools import cached_property

import numpy as np
import polars as pl

from regulars.recommend.factors.recommender import Factorisation
from regulars.recommend.histories import Ints
from regulars.recommend.interface import AGAIN, NEW, Picks, Query
from regulars.recommend.market import counted
from regulars.recommend.own import own_reasons

# Beyond a list's length, for what a cart, a return or a cap per category takes out.
_SPARE = 100


class Isvd(Factorisation):
    summary = "a factor model of what customers rate highly or buy"

    def propose(self, rows: Ints, query: Query) -> pl.DataFrame:
        if query.goal == AGAIN:
            best = self.tastes.of_rated(rows)
        else:
            best = self.tastes.best(rows, query.n + _SPARE, query.allowed, with_rated=query.goal != NEW)
        return best.with_columns(evidence=self._raters[best["product"].to_numpy()])

    def explain(self, query: Query, picks: Picks) -> list[str | None]:
        basis, verb = ("star ratings", "rated") if self.tastes.are_stars[0] else ("purchases", "bought")
        return [
            own or f"predicted from their {basis}; {verb} by {counted(raters, 'customer')}"
            for own, raters in zip(
                own_reasons(query, picks, self.market.now), picks.evidence.tolist(), strict=True
            )
        ]

    @cached_property
    def _raters(self) -> Ints:
        return np.bincount(self.tastes.ratings.product)


METHOD = Isvd
