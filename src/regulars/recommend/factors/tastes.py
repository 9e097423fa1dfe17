"""A fitted model put to ranking: each customer's best products."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.recommend.factors.descent import Descent, fit_model
from regulars.recommend.factors.model import Model
from regulars.recommend.factors.source import Source
from regulars.recommend.histories import Floats, Ints, Products, find_keys
from regulars.recommend.interface import CsrRows, Query
from regulars.store.settings import IsvdSettings

# A customer's own products compete with this many of the most rated, so time grows in step with the shop.
_CANDIDATES = 5_000
_FOR_RANKING = Descent(epochs=15, rate=0.03, penalty=0.01)


class Tastes(NamedTuple):
    keys: Ints  # of the customers, in order
    ratings: CsrRows
    are_stars: NDArray[np.bool_]  # (1,)
    model: Model
    candidates: Products  # in order

    def rows_of(self, query: Query) -> Ints:
        """Each buyer's row in the model, or -1."""
        known = query.buyers < len(query.histories.keys)
        rows = np.full(len(known), -1)
        rows[known] = find_keys(self.keys, query.histories.keys[query.buyers[known]], -1)
        return rows

    def rated(self, rows: Ints) -> tuple[Ints, Products]:
        """The products that some customers rated, each with its customer's position in `rows`."""
        own = self.ratings.take(rows)
        return np.repeat(np.arange(len(rows)), np.diff(own.starts)), own.product

    def best(self, rows: Ints, n: int, allowed: NDArray[np.bool_], *, with_rated: bool) -> pl.DataFrame:
        """For each position `at` in `rows`, up to n of `product, score`. Scores lie between 0 and 1."""
        candidates = self.candidates[allowed[self.candidates]]
        predicted = self.model.predict_unrated(rows, candidates)
        at, own = self.rated(rows)
        column = find_keys(candidates.astype(np.int64), own.astype(np.int64), -1)
        predicted[at[column >= 0], column[column >= 0]] = -np.inf
        columns = predicted.argpartition(-min(n, len(candidates)), axis=1)[:, -n:]
        table = _scored(
            np.arange(len(rows)).repeat(columns.shape[1]),
            candidates[columns].ravel(),
            np.take_along_axis(predicted, columns, axis=1).ravel(),
        )
        if with_rated:
            table = pl.concat([table, self.of_rated(rows).filter(allowed[own])])
        table = table.filter(pl.col("score") > 0).sort("at", -pl.col("score"), "product")
        return table.filter(pl.int_range(pl.len()).over("at") < n)

    def of_rated(self, rows: Ints) -> pl.DataFrame:
        """`at, product, score` for all that the customers rated."""
        at, own = self.rated(rows)
        return _scored(at, own, self.model.predict(rows[at], own, rated=True))

    def note(self) -> str:
        count = len(self.ratings.value)
        if self.are_stars[0]:
            return f"ISVD++ learned from star ratings: {count:,}."
        return f"ISVD++ learned from ratings derived from orders: {count:,}."


def learn_tastes(source: Source, products: int, settings: IsvdSettings) -> Tastes:
    """Ratings alone cannot tell what a customer passes over, so unrated products are drawn as negatives.

    Ratings then count by their rank, which sets any scale against the negatives' zero. A purchase always
    speaks for a product, but the fewest stars do not.
    """
    if settings.negatives:
        ranks = (pl.Series(source.ratings.value).rank().to_numpy() - 0.5) / max(len(source.ratings.value), 1)
        targets = (2 * ranks if source.are_stars else 1 + ranks).astype(np.float32)
        descent = replace(
            _FOR_RANKING, heat=settings.heat, activity=settings.activity, negatives=settings.negatives
        )
        model = fit_model(source.ratings._replace(value=targets), products, descent)
    else:
        model = fit_standardised(source.ratings, products, settings)
    raters = np.bincount(source.ratings.product, minlength=products)
    most_rated = np.argsort(-raters, kind="stable")[: min(_CANDIDATES, np.count_nonzero(raters))]
    candidates = np.sort(most_rated).astype(np.int32)
    return Tastes(source.keys, source.ratings, np.array([source.are_stars]), model, candidates)


def fit_standardised(ratings: CsrRows, products: int, settings: IsvdSettings) -> Model:
    """The paper's model, of the ratings' z-scores."""
    mean, deviation = moments(ratings.value)
    standardised = ratings._replace(value=(ratings.value - mean) / deviation)
    return fit_model(standardised, products, Descent(heat=settings.heat, activity=settings.activity))


def moments(values: Floats) -> tuple[float, float]:
    return (float(values.mean()), float(values.std()) or 1) if len(values) else (0, 1)


def _scored(at: Ints, product: Products, predicted: Floats) -> pl.DataFrame:
    return pl.DataFrame(
        {"at": at, "product": product, "score": 0.5 + np.arctan(predicted.astype(np.float64)) / np.pi}
    )
