"""RecTools' lists for one split. It runs in an environment of its own, started by `recommenders.py`.

Usage: rectools_peers.py FOLDER quality|speed|bpr. The folder holds train.parquet and tested.parquet.
"""

import sys
import time
import warnings
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from implicit.bpr import BayesianPersonalizedRanking
from implicit.nearest_neighbours import CosineRecommender, TFIDFRecommender
from rectools.dataset import Dataset
from rectools.models import (
    EASEModel,
    ImplicitBPRWrapperModel,
    ImplicitItemKNNWrapperModel,
    PopularModel,
    PureSVDModel,
)
from rectools_models import als, dataset_of, two_stage
from threadpoolctl import threadpool_limits

EASE_PRODUCTS = 6000  # its matrix is dense

warnings.simplefilter("ignore")
folder, job = Path(sys.argv[1]), sys.argv[2]
lines = pd.read_parquet(folder / "train.parquet")
lines = lines.rename(columns={"customer_id": "user_id", "product_id": "item_id", "ordered_at": "datetime"})
tested = pd.read_parquet(folder / "tested.parquet").customer_id.to_numpy()


def decayed(half_life, products=None):
    age = (lines.datetime.max() - lines.datetime).dt.days
    weighted = lines.assign(weight=0.5 ** (age / half_life))
    pairs = weighted.groupby(["user_id", "item_id"], as_index=False).agg({"weight": "sum", "datetime": "max"})
    if products:
        pairs = pairs[pairs.item_id.isin(pairs.groupby("item_id").weight.sum().nlargest(products).index)]
    return Dataset.construct(pairs.assign(weight=np.sqrt(pairs.weight)))


def single_models():
    for days in (7, 14, 28):
        yield "best sellers", f"{days} days", PopularModel(period=timedelta(days=days)), decayed(10_000)
    for half_life in (30, 90):
        whole, most_active = decayed(half_life), decayed(half_life, EASE_PRODUCTS)
        label = f"half-life {half_life}"
        for factors, alpha in ((32, 5), (128, 5), (128, 20)):
            yield "ALS", f"{label}, {factors} factors, alpha {alpha}", als(factors, alpha), whole
        for factors in (16, 128):
            yield "SVD", f"{label}, {factors} factors", PureSVDModel(factors, random_state=0), whole
        for penalty in (100, 1000):
            yield "EASE", f"{label}, penalty {penalty}", EASEModel(penalty), most_active
        for kind in (CosineRecommender, TFIDFRecommender):
            for neighbours in (10, 200):
                model = ImplicitItemKNNWrapperModel(kind(K=neighbours))
                yield "item-kNN", f"{label}, {kind.__name__}, {neighbours}", model, whole


def two_stage_lists(goal, customers):
    dataset = dataset_of(lines)
    with threadpool_limits(1, "blas"):  # as implicit asks
        return two_stage(goal).fit(dataset).recommend(customers, dataset, 10, filter_viewed=goal == "new")


if job == "speed":
    start = time.perf_counter()
    for goal in ("any", "new"):
        two_stage_lists(goal, lines.user_id.unique())
    print(time.perf_counter() - start)
elif job == "bpr":
    dataset = decayed(90)
    results = [
        ImplicitBPRWrapperModel(
            BayesianPersonalizedRanking(factors, iterations=50, random_state=0, num_threads=1)
        )
        .fit(dataset)
        .recommend(tested, dataset, 10, filter_viewed=True)
        .assign(peer="BPR", setting=f"{factors} factors", goal="new")
        for factors in (32, 128)
    ]
else:
    results = [
        two_stage_lists(goal, tested).assign(peer="two-stage", setting="", goal=goal)
        for goal in ("any", "new")
    ]
    for peer, setting, model, dataset in single_models():
        with threadpool_limits(1 if peer == "ALS" else None, "blas"):
            model.fit(dataset)
        for goal in ("any", "new"):
            lists = model.recommend(
                tested, dataset, 10, filter_viewed=goal == "new", on_unsupported_targets="ignore"
            )
            results.append(lists.assign(peer=peer, setting=setting, goal=goal))
if job != "speed":
    table = pd.concat(results).rename(columns={"user_id": "customer_id", "item_id": "product_id"})
    table[["peer", "setting", "goal", "customer_id", "rank", "product_id"]].to_parquet(
        folder / "lists.parquet"
    )
