"""The tables of the papers on portraits, ISVD++ and fuzzy rules, as we measure them.

Usage: python benchmarks/papers.py [clusterings] [ablations] [comparisons]
"""

import sys

import polars as pl
from common import ONLINE_RETAIL, show, temporary_shop
from recommenders import rectools
from simple_peers import graph_embedding, random_walk, tifu_knn
from splits import SHOPS, ndcg, splits

from regulars import Shop

QUICK = {"forecasts": {"enabled": False}, "recommend": {"method": "none"}}


def variants(title, protocol, k, cases, columns):
    with temporary_shop(**QUICK) as shop:
        shop.import_(ONLINE_RETAIL)
        rows = []
        for label, method, recommend in cases:
            settings = {**QUICK, "segments": {"k": 4}, "recommend": {"method": "none", **recommend}}
            results = Shop(shop.path, settings=settings).evaluate([method], protocol=protocol)
            rows.append(results.filter(segment="all", k=k).select(pl.lit(label).alias("variant"), *columns))
    show(f"{title}: Online Retail, {protocol}, at {k}", pl.concat(rows), decimals=4)


def clusterings():
    cases = [
        (name, "segment-cf", {"neighbours": {"segments": name}})
        for name in ("kmeans", "density", "fuzzy-plain", "fuzzy")
    ]
    variants("Filtering within four clusters", "five-fold", 10, cases, ["precision", "recall", "mae"])


def ablations():
    columns = ["precision", "recall", "map", "auc", "mae", "fit_seconds", "model_megabytes"]
    factors = [
        ("SVD", "isvd", {"isvd": {"heat": False, "activity": False}}),
        ("ISVD++", "isvd", {}),
        ("ISVD++ without sampled negatives", "isvd", {"isvd": {"negatives": 0}}),
        ("hybrid, k-means", "isvd-hybrid", {"isvd": {"clustering": "kmeans"}}),
        ("hybrid, genetic k-means", "isvd-hybrid", {}),
    ]
    variants("ISVD++ and its hybrid", "70-30", 10, factors, columns)
    rules = [
        ("neither (trending)", "trending", {}),
        ("rules", "fuzzy-rules", {"rules": {"weight": 1}}),
        ("preference", "fuzzy-rules", {"rules": {"weight": 0}}),
        ("both", "fuzzy-rules", {}),
    ]
    variants("Rules and preference", "70-30", 10, rules, [name for name in columns if name != "mae"])


def compared_lists(split):
    with temporary_shop(forecasts={"enabled": False}) as shop:
        shop.import_(*split.raw)
        for method in ("auto", "fuzzy-rules", "isvd", "isvd-hybrid", "binary-cf", "best-sellers"):
            yield method, "", shop.recommend(all=True, goal="new", method=method)
    known, tested = split.train.drop_nulls("customer_id"), split.truth("new")["customer_id"].unique()
    recent = known.filter((split.cut - pl.col("ordered_at")).dt.total_days() < 14)
    sellers = (
        recent.group_by("product_id").agg(pl.n_unique("customer_id").alias("buyers")).top_k(1000, by="buyers")
    )
    unbought = (
        tested.to_frame().join(sellers, how="cross").join(known, on=["customer_id", "product_id"], how="anti")
    )
    yield (
        "best sellers of 14 days",
        "",
        unbought.with_columns(rank=pl.col("buyers").rank("ordinal", descending=True).over("customer_id")),
    )
    *_, (_, _, lists) = tifu_knn(known, tested, groups=7, within=1, across=0.6, neighbours=100)
    yield "TIFU-KNN", "", lists
    for name, peer in (("random walk", random_walk), ("graph embedding", graph_embedding)):
        for setting, lists in peer(known, tested):
            yield name, setting, lists
    with rectools(split, "bpr") as (folder, _):
        for (setting,), lists in pl.read_parquet(folder / "lists.parquet").group_by("setting"):
            yield "BPR (implicit)", setting, lists


def comparisons():
    for name in SHOPS:
        [split] = splits(name, [1])
        truth, rows = split.truth("new"), []
        for method, setting, lists in compared_lists(split):
            hits = lists.filter(pl.col("rank") <= 10).select("customer_id", "product_id", hit=True)
            found = (
                truth.join(hits, on=truth.columns, how="left")
                .group_by("customer_id")
                .agg(pl.sum("hit"), pl.len())
            )
            precision, recall = found["hit"].mean() / 10, (found["hit"] / found["len"]).mean()
            rows.append(
                {
                    "method": method,
                    "setting": setting,
                    "ndcg": ndcg(lists, truth),
                    "precision": precision,
                    "recall": recall,
                }
            )
        table = (
            pl.DataFrame(rows)
            .sort("ndcg", descending=True)
            .unique("method", keep="first", maintain_order=True)
        )
        show(f"{name}: the last 28 days, goal new, at 10", table, decimals=4)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (clusterings, ablations, comparisons)}
    for name in sys.argv[1:] or parts:
        parts[name]()
