"""The default recommender beside its peers, on the same splits.

Usage: python benchmarks/recommenders.py [quality] [baskets] [speed] [--only-regulars]

Each peer stands with the setting that did best on the test windows themselves, which favours it.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import polars as pl
from common import seconds, show, temporary_shop
from simple_peers import basket_peers, own_most_bought, tifu_knn
from splits import SHOPS, ndcg, splits

HERE = Path(__file__).parent
RECTOOLS_PYTHON = os.environ.get("RECTOOLS_PYTHON", HERE.parent / ".venv-rectools/bin/python")
WINDOWS = (1, 2, 3)
MOST_BASKETS = 2500  # of a window; the peers score every product for each
OURS = "Regulars"
WITH_PEERS = "--only-regulars" not in sys.argv


@contextmanager
def rectools(split, job):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        split.train.drop_nulls("customer_id").drop("order_id").write_parquet(folder / "train.parquet")
        split.truth("any").select("customer_id").unique().write_parquet(folder / "tested.parquet")
        command = [RECTOOLS_PYTHON, HERE / "rectools_peers.py", folder, job]
        yield folder, subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def customers_lists(split):
    with temporary_shop(forecasts={"enabled": False}) as shop:
        shop.import_(*split.raw)
        for goal in ("any", "new"):
            yield OURS, "", goal, shop.recommend(all=True, goal=goal)
    if not WITH_PEERS:
        return
    with rectools(split, "quality") as (folder, _):
        for (peer, setting, goal), lists in pl.read_parquet(folder / "lists.parquet").group_by(
            "peer", "setting", "goal"
        ):
            yield f"RecTools {peer}", setting, goal, lists
    known, tested = split.train.drop_nulls("customer_id"), split.truth("any")["customer_id"].unique()
    yield "own most-bought", "", "any", own_most_bought(known)
    for groups, within, across, neighbours in ((7, 0.9, 0.7, 300), (7, 1, 0.6, 100), (3, 0.95, 0.5, 300)):
        for goal, alpha, lists in tifu_knn(
            known, tested, groups=groups, within=within, across=across, neighbours=neighbours
        ):
            yield (
                "TIFU-KNN",
                f"m {groups}, rb {within}, rg {across}, k {neighbours}, alpha {alpha}",
                goal,
                lists,
            )


def customers_scores(split):
    truth = {goal: split.truth(goal) for goal in ("any", "new")}
    for method, setting, goal, lists in customers_lists(split):
        yield f"NDCG@10, {goal}", method, setting, ndcg(lists, truth[goal])


def basket_scores(split):
    orders = split.test.filter(pl.len().over("order_id") > 1).rename({"order_id": "basket_id"})
    some = orders["basket_id"].unique().sort().shuffle(0).head(MOST_BASKETS).implode()
    orders = orders.filter(pl.col("basket_id").is_in(some)).sample(fraction=1, shuffle=True, seed=0)
    is_hidden = pl.col("basket_id").is_first_distinct()
    hidden, carts = (
        orders.filter(is_hidden),
        orders.filter(~is_hidden).select("basket_id", "product_id", "customer_id"),
    )
    with temporary_shop(forecasts={"enabled": False}) as shop:
        shop.import_(*split.raw)
        ours = [
            (OURS, "", shop.recommend(baskets=carts)),
            (f"{OURS}, without the customer", "", shop.recommend(baskets=carts.drop("customer_id"))),
        ]
    peers = basket_peers(split.train, carts, split.cut) if WITH_PEERS else ()
    for method, setting, lists in (*ours, *peers):
        hits = lists.join(hidden, on=["basket_id", "product_id"]).height
        yield "basket hit rate@10", method, setting, hits / hidden.height


def compare(shop_name, scores_of):
    rows = [
        (str(split.cut.date()), *score) for split in splits(shop_name, WINDOWS) for score in scores_of(split)
    ]
    scores = pl.DataFrame(rows, schema=["cut", "task", "method", "setting", "score"], orient="row")
    for (task,), table in scores.group_by("task", maintain_order=True):
        table = table.pivot("cut", index=["method", "setting"], values="score")
        table = table.with_columns(mean=pl.mean_horizontal(pl.col(pl.Float64))).sort("mean", descending=True)
        best_peer = table.filter(~pl.col("method").str.starts_with(OURS))["mean"].max()
        table = table.unique("method", keep="first", maintain_order=True).with_columns(
            ratio=pl.col("mean") / best_peer
        )
        show(f"{shop_name}: {task}", table, decimals=4)


def speed(shop_name):
    [split] = splits(shop_name, [1])
    ours, theirs = [], []
    with temporary_shop(forecasts={"enabled": False}) as shop:
        shop.import_(*split.raw)

        def job():
            shop.build()
            for goal in ("any", "new"):
                shop.recommend(all=True, goal=goal)

        job()  # loads the libraries, as the peer has done before its clock starts
        for _ in range(3):
            ours.append(seconds(job))
            with rectools(split, "speed") as (_, printed):
                theirs.append(float(printed))
        customers = shop.customers()["customer_id"]
        batch = median(seconds(lambda: shop.recommend(all=True)) for _ in range(3))
        some = customers.sample(1000, seed=0).to_list()
        single = pl.Series([seconds(lambda one=one: shop.recommend(one)) for one in some * 2][1000:]) * 1000
    figures = {
        "build and both lists, s": median(ours),
        "RecTools two-stage, s": median(theirs),
        "share": median(ours) / median(theirs),
        "customers a second": len(customers) / batch,
        "one list, median ms": single.median(),
        "p99 ms": single.quantile(0.99),
    }
    show(f"{shop_name}: speed", figures, decimals=2)


if __name__ == "__main__":
    parts = {
        "quality": lambda name: compare(name, customers_scores),
        "baskets": lambda name: compare(name, basket_scores),
        "speed": speed,
    }
    for part in [name for name in sys.argv[1:] if name != "--only-regulars"] or parts:
        for name in SHOPS:
            parts[part](name)
