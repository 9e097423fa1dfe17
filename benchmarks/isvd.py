"""ISVD++ beside Surprise on MovieLens, with an ablation of the feature heat and the activity terms.

Usage: python benchmarks/isvd.py [validation]

A fifth of the ratings is the test. With `validation`, a fifth of the rest stands in for it: our defaults were
chosen there. Surprise runs with its defaults, and its SVD also with our settings. Times are of fitting alone.
"""

import sys
import time
from dataclasses import replace
from zipfile import ZipFile

import numpy as np
import polars as pl
import surprise
from common import DATA, show

from regulars.recommend.arrays import CsrRows
from regulars.recommend.factors.sgd import SgdOptions, fit_model

SEEDS = range(3)
OURS = {
    "ISVD++": SgdOptions(),
    "without heat": SgdOptions(heat=False),
    "without activity": SgdOptions(activity=False),
    "without either: SVD": SgdOptions(heat=False, activity=False),
}
STARS = (0.5, 5)


def movielens():
    with ZipFile(DATA / "ml-latest-small.zip") as archive:
        table = pl.read_csv(archive.read("ml-latest-small/ratings.csv"))
    numbers = pl.col("userId", "movieId").rank("dense").cast(pl.Int64) - 1
    return table.select(numbers, "rating").rename({"userId": "customer", "movieId": "product"})


def split(ratings):
    shuffled = ratings[np.random.default_rng(0).permutation(ratings.height)]
    fifth = ratings.height // 5
    return shuffled[fifth:], shuffled[:fifth]


def ours(options, train, test):
    customers, products = pl.concat([train, test]).select(pl.max("customer", "product") + 1).row(0)
    start = time.perf_counter()
    ratings = CsrRows.of(customers, *(column.to_numpy() for column in train.sort("customer", "product")))
    model = fit_model(ratings, products, options)
    spent = time.perf_counter() - start
    return measures(model.predict(test["customer"].to_numpy(), test["product"].to_numpy()), test, spent)


def theirs(algorithm, train, test):
    data = surprise.Dataset(surprise.Reader(rating_scale=STARS))
    trainset = data.construct_trainset([(*row, None) for row in train.rows()])
    start = time.perf_counter()
    algorithm.fit(trainset)
    spent = time.perf_counter() - start
    return measures(
        [algorithm.predict(customer, product).est for customer, product, _ in test.rows()], test, spent
    )


def measures(predicted, test, spent):
    errors = np.clip(predicted, *STARS) - test["rating"].to_numpy()
    return {"RMSE": np.sqrt(np.square(errors).mean()), "MAE": np.abs(errors).mean(), "seconds": spent}


def runs(train, test):
    default = SgdOptions()
    ours(replace(default, epochs=1), train, test)  # compiles
    like_ours = {
        "n_factors": default.factors,
        "n_epochs": default.epochs,
        "lr_all": default.rate,
        "reg_all": default.penalty,
        "init_std_dev": default.spread,
    }
    for seed in SEEDS:
        for name, options in OURS.items():
            yield {"model": name, **ours(replace(options, seed=seed), train, test)}
        for name, options in (("Surprise SVD", {}), ("Surprise SVD, our settings", like_ours)):
            yield {"model": name, **theirs(surprise.SVD(random_state=seed, **options), train, test)}
    # Once, for it is slow. Caching the ratings is its faster way.
    yield {
        "model": "Surprise SVD++",
        **theirs(surprise.SVDpp(random_state=0, cache_ratings=True), train, test),
    }


def main():
    train, test = split(movielens())
    if "validation" in sys.argv:
        train, test = split(train)
    table = pl.DataFrame(runs(train, test)).group_by("model", maintain_order=True)
    table = table.agg(pl.mean("RMSE", "MAE"), pl.median("seconds"), runs=pl.len())
    rmse, spent = pl.col("RMSE"), pl.col("seconds")
    table = table.with_columns(
        (rmse / rmse.last()).alias("RMSE / SVD++'s"), (spent.last() / spent).alias("times as fast as SVD++")
    )
    show(f"MovieLens: {train.height:,} ratings to learn from, {test.height:,} to predict", table, decimals=4)


if __name__ == "__main__":
    main()
