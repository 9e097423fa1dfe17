"""What ISVD++ and its hybrid share as recommenders."""

from functools import cached_property

import numpy as np
import polars as pl

from regulars.recommend.factors.model import Model
from regulars.recommend.factors.source import choose_ratings
from regulars.recommend.factors.tastes import Tastes, fit_standardised, learn_tastes, moments
from regulars.recommend.histories import Days, Ints, Products, find_keys
from regulars.recommend.interface import CsrRows, Query, Recommender, Scores, Training
from regulars.recommend.market import Market
from regulars.recommend.state import flattened, restored
from regulars.store.files import Arrays
from regulars.store.settings import IsvdSettings


class Factorisation(Recommender):
    def __init__(self, state: Arrays, market: Market) -> None:
        super().__init__(state, market)
        self.tastes = restored(Tastes, state, "tastes")

    @classmethod
    def fit(cls, training: Training) -> Arrays:
        settings = training.settings.recommend.isvd
        tastes = learn_tastes(choose_ratings(training), training.history.products.table.height, settings)
        return {**flattened(tastes, "tastes"), "terms": np.array([settings.heat, settings.activity])}

    def propose(self, rows: Ints, query: Query) -> pl.DataFrame:
        """`at, product, score, evidence`, in order of the position `at` in some rows of the model."""
        raise NotImplementedError

    def score(self, query: Query) -> Scores:
        rows = self.tastes.rows_of(query)
        known = np.flatnonzero(rows >= 0)
        if not len(known):
            return super().score(query)
        proposed = self.propose(rows[known], query)
        at, product, score, evidence = (
            proposed[name].to_numpy() for name in ("at", "product", "score", "evidence")
        )
        return Scores(CsrRows.of(len(rows), known[at], product, score), evidence)

    def predict_ratings(self, keys: Ints, products: Products) -> Days | None:
        """For pairs that were not rated. A stranger gets the mean."""
        if self.tastes.are_stars[0]:
            return None
        ratings, rows = self.tastes.ratings.value, find_keys(self.tastes.keys, keys, -1)
        mean, deviation = moments(ratings)
        predicted, known = np.full(len(keys), mean, np.float64), rows >= 0
        predicted[known] += deviation * self._rater.predict(rows[known], products[known])
        return predicted.clip(ratings.min(initial=mean), ratings.max(initial=mean))

    @cached_property
    def _rater(self) -> Model:
        """Negatives pull predictions off the ratings' scale. Only evaluations need this model without them."""
        heat, activity = self.state["terms"].tolist()
        settings = IsvdSettings(heat=heat, activity=activity)
        return fit_standardised(self.tastes.ratings, self.market.products.height, settings)

    def notes(self) -> list[str]:
        return [self.tastes.note()]
