"""The protocol of Chen et al. (2025): five folds over the pairs of a customer and a product.

It ignores time, so a method may learn from orders placed after those it is tested on.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from regulars.engine.shards import mixed
from regulars.errors import RegularsError
from regulars.evaluate.scoring import Tally, fitted
from regulars.history.history import History
from regulars.recommend.histories import customer_keys
from regulars.recommend.interface import Training
from regulars.recommend.lists import Request
from regulars.store.settings import Settings

FOLDS = 5
LENGTHS = (3, 5, 7, 10)
_MEASURES = ["precision", "recall", "f1"]


def five_folds(
    history: History, settings: Settings, segments: pl.DataFrame, methods: Sequence[str]
) -> pl.DataFrame:
    """`method, segment, k, cases, precision, recall, f1`: means over the folds. F1 is that of the means.

    `segments` has `customer_id, segment`. Beside them stand "all" and the paper's "mean of segments".
    """
    keyed = segments.select("segment", key=customer_keys(segments["customer_id"].to_list()))
    results = [table for fold in range(FOLDS) for table in _one_fold(history, settings, methods, fold)]
    if not results:
        raise RegularsError("No customer has bought two different products, so there is nothing to test.")
    cases = pl.concat(results).join(keyed, on="key")
    cases = pl.concat([cases.with_columns(segment=pl.lit("all")), cases])
    group = ["method", "segment", "k"]
    by_fold = cases.group_by(*group, "fold").agg(pl.mean(*_MEASURES), cases=pl.len().cast(pl.Int64))
    precision, recall = pl.col("precision"), pl.col("recall")
    by_fold = by_fold.with_columns(f1=(2 * precision * recall / (precision + recall)).fill_nan(0))
    table = by_fold.group_by(group).agg(pl.sum("cases"), pl.mean(*_MEASURES))
    averaged = table.filter(pl.col("segment") != "all").with_columns(segment=pl.lit("mean of segments"))
    averaged = averaged.group_by(group).agg(pl.sum("cases"), pl.mean(*_MEASURES))
    return pl.concat([table, averaged]).sort(
        "method", ~pl.col("segment").is_in(["all", "mean of segments"]), "segment", "k"
    )


def _one_fold(history: History, settings: Settings, methods: Sequence[str], fold: int) -> list[pl.DataFrame]:
    held_out = pl.struct("shard_hash", pl.col("product").fill_null(0)).map_batches(_fold_of, pl.Int64) == fold
    named = pl.col("customer_id").is_not_null() & pl.col("product").is_not_null()
    training = Training(history.with_sales(named & ~held_out), settings)
    if training.customers.is_empty():
        return []
    # A held-out pair may be the only sale of a product, which must not make it look unavailable.
    training.market.state["stopped"][:] = False
    listers = fitted(methods, training)
    tallies = {name: Tally(max(LENGTHS)) for name in listers}
    request = Request(n=max(LENGTHS), goal="new", explain=False)
    for shard, histories in enumerate(training.shards()):
        pairs = (
            history.shard(shard).purchases.filter(named & held_out).select("customer_id", "product").unique()
        )
        buyers = histories.find(customer_keys(pairs["customer_id"].to_list()))
        known = histories.spans[buyers, 1] > histories.spans[buyers, 0]
        tested, rows = np.unique(buyers[known], return_inverse=True)
        for name, lister in listers.items() if len(tested) else ():
            lists = lister.lists(histories, tested, request)
            tallies[name].add(
                lists, rows, pairs["product"].to_numpy()[known].astype(np.int64), histories.keys[tested]
            )
    return [
        tally.measures(k).select("key", *_MEASURES, method=pl.lit(name), k=pl.lit(k, pl.Int64), fold=fold)
        for name, tally in tallies.items()
        for k in LENGTHS
        if tally.keys
    ]


def _fold_of(pairs: pl.Series) -> pl.Series:
    customer, product = (column.to_numpy().astype(np.int64) for column in pairs.struct.unnest())
    return pl.Series(mixed(customer, product) % FOLDS)
