"""ISVD++ as a ranking model: the ratings that it learns from, its fit, and each customer's top products."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.errors import RegularsError
from regulars.messages import Action
from regulars.recommend.arrays import CsrRows, Floats, Ints, Products
from regulars.recommend.factors.model import Model
from regulars.recommend.factors.sgd import SgdOptions, fit_model
from regulars.recommend.histories import find_keys, keyed_rows
from regulars.recommend.interface import Training
from regulars.recommend.ratings import RatingScale, customer_products
from regulars.store.settings import IsvdSettings

# A customer's own products compete with this many of the most rated, so time grows in step with the shop.
_CANDIDATES = 5_000
_FOR_RANKING = SgdOptions(epochs=15, rate=0.03, penalty=0.01)


# Fewer stars than this, for each pair of a customer and a bought product, say less than the orders do.
_ENOUGH_STARS = 0.5


class RatingMatrix(NamedTuple):
    keys: Ints  # of the customers, in order
    ratings: CsrRows  # a row for each of them
    are_stars: bool


def choose_ratings(training: Training) -> RatingMatrix:
    """Star ratings where a shop has enough of them, or else ratings derived from orders."""
    settings = training.settings.recommend
    pairs = customer_products(training.history)
    stars = pl.concat(training.history.map(lambda shard: shard.ratings))
    if settings.isvd.ratings == "stars" and stars.is_empty():
        raise RegularsError(
            'recommend.isvd.ratings is "stars", but there are no star ratings of the shop\'s products to learn '
            "from. Import some with ",
            Action("import_", "FILE", kind="ratings"),
            ". A backtest needs their dates.",
        )
    enough = stars.height >= _ENOUGH_STARS * pairs.height and stars["rating"].n_unique() > 1
    are_stars = enough if settings.isvd.ratings == "auto" else settings.isvd.ratings == "stars"
    table = stars if are_stars else RatingScale.fit(pairs, settings.neighbours.scale).rate(pairs)
    keyed = keyed_rows(table.select("customer_id").unique(), "row")
    table = table.join(keyed, on="customer_id").sort("row", "product")
    ratings = CsrRows.of(keyed.height, *(table[name].to_numpy() for name in ("row", "product", "rating")))
    return RatingMatrix(np.array(keyed["key"], np.int64), ratings, are_stars)


class FactorScorer(NamedTuple):
    keys: Ints  # of the customers, in order
    ratings: CsrRows
    are_stars: NDArray[np.bool_]  # (1,)
    model: Model
    candidates: Products  # in order

    def rated(self, rows: Ints) -> tuple[Ints, Products]:
        """Pairs of a position in `rows` and a product that the customer there rated."""
        own = self.ratings.take(rows)
        return own.entry_rows(), own.product

    def best(self, rows: Ints, n: int, allowed: NDArray[np.bool_], *, with_rated: bool) -> pl.DataFrame:
        """A table `at, product, score` of the n best for each position `at` in `rows`. Scores lie in (0, 1)."""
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
        """A table `at, product, score` of every product that the customers rated."""
        at, own = self.rated(rows)
        return _scored(at, own, self.model.predict(rows[at], own, rated=True))


def fit_scorer(source: RatingMatrix, products: int, settings: IsvdSettings) -> FactorScorer:
    """Fits the model with negative sampling, since ratings alone cannot tell what a customer passes over.

    Ratings then count by their rank, which sets any scale against the negatives' zero. A purchase always
    speaks for a product, but the fewest stars do not.
    """
    if settings.negatives:
        ranks = (pl.Series(source.ratings.value).rank().to_numpy() - 0.5) / max(len(source.ratings.value), 1)
        targets = (2 * ranks if source.are_stars else 1 + ranks).astype(np.float32)
        options = replace(_FOR_RANKING, **settings.model_dump(include={"heat", "activity", "negatives"}))
        model = fit_model(source.ratings._replace(value=targets), products, options)
    else:
        model = fit_standardised(source.ratings, products, settings)
    raters = np.bincount(source.ratings.product, minlength=products)
    most_rated = np.argsort(-raters, kind="stable")[: min(_CANDIDATES, np.count_nonzero(raters))]
    candidates = np.sort(most_rated).astype(np.int32)
    return FactorScorer(source.keys, source.ratings, np.array([source.are_stars]), model, candidates)


def fit_standardised(ratings: CsrRows, products: int, settings: IsvdSettings) -> Model:
    """The paper's model, fitted to the ratings' z-scores without negatives."""
    mean, deviation = moments(ratings.value)
    standardised = ratings._replace(value=(ratings.value - mean) / deviation)
    return fit_model(standardised, products, SgdOptions(heat=settings.heat, activity=settings.activity))


def moments(values: Floats) -> tuple[float, float]:
    return (float(values.mean()), float(values.std()) or 1) if len(values) else (0, 1)


def _scored(at: Ints, product: Products, predicted: Floats) -> pl.DataFrame:
    score = 0.5 + np.arctan(predicted.astype(np.float64)) / np.pi
    return pl.DataFrame({"at": at, "product": product, "score": score})
