"""The papers' protocols. Both let a method learn from orders placed after those that it is tested on."""

import time
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from regulars.customers.rfmq import rfmq_table
from regulars.engine.shards import pair_hash
from regulars.errors import RegularsError
from regulars.evaluate.scoring import Hits, fit_methods, pipelines_of
from regulars.history.history import History
from regulars.recommend.histories import Histories, customer_keys
from regulars.recommend.interface import Recommender, Training
from regulars.recommend.lists import ListRequest
from regulars.recommend.ratings import PAIR, RatingScale, customer_products, pair_indicators
from regulars.store.settings import Settings

FOLDS = 5
# The long lists trace the ROC curve: recall against the false positive rate.
LENGTHS = {"five-fold": (3, 5, 7, 10), "70-30": (5, 10, 15, 20, 25, 30, 100, 300, 1000)}
_MOST_TESTED = 10_000
_NAMED = pl.col("customer_id").is_not_null() & pl.col("product").is_not_null()
_OF_A_CUSTOMER = ["precision", "recall", "map", "false_positive_rate", "auc", "mae"]
_OF_A_RUN = ["fit_seconds", "list_seconds", "model_megabytes"]


def run_protocol(
    protocol: str, history: History, settings: Settings, segments: pl.DataFrame, methods: Sequence[str]
) -> pl.DataFrame:
    """A row for each method, segment and list length `k`. F1 is that of the mean precision and recall.

    `segments` has `customer_id, segment`. Beside them stand "all" and the plain "mean of segments".
    """
    keyed = segments.select("segment", key=customer_keys(segments["customer_id"].to_list()))
    results = [
        table.with_columns(fold=fold)
        for fold, held_out in enumerate(_splits(protocol))
        for table in _one_split(
            history, settings, methods, held_out, LENGTHS[protocol], _MOST_TESTED / max(1, keyed.height)
        )
    ]
    if not results:
        raise RegularsError(
            "No customer has enough different purchases to hold some out, so there is nothing to test."
        )
    cases = pl.concat(results).join(keyed, on="key")
    cases = pl.concat([cases.with_columns(segment=pl.lit("all")), cases])
    group, precision, recall = ["method", "segment", "k"], pl.col("precision"), pl.col("recall")
    by_fold = cases.group_by(*group, "fold").agg(
        pl.mean(*_OF_A_CUSTOMER, *_OF_A_RUN), cases=pl.len().cast(pl.Int64)
    )
    by_fold = by_fold.with_columns(f1=(2 * precision * recall / (precision + recall)).fill_nan(0))
    means = [pl.sum("cases"), pl.mean("precision", "recall", "f1", *_OF_A_CUSTOMER[2:], *_OF_A_RUN)]
    table = by_fold.group_by(group).agg(means)
    averaged = table.filter(pl.col("segment") != "all").with_columns(segment=pl.lit("mean of segments"))
    table = pl.concat([table, averaged.group_by(group).agg(means)])
    table = table.sort("method", ~pl.col("segment").is_in(["all", "mean of segments"]), "segment", "k")
    return table.drop("auc") if protocol == "five-fold" else table  # ten products trace no curve


def _splits(protocol: str) -> list[pl.Expr]:
    """For each fold, an expression that is true of the held-out sales."""
    if protocol == "five-fold":
        fold = pl.struct("shard_hash", pl.col("product").fill_null(0)).map_batches(_fold_of, pl.Int64)
        return [fold == number for number in range(FOLDS)]
    # Lines of one moment share their mean rank, so an order is held out whole and cannot predict itself.
    place = (pl.col("ordered_at").rank() - 0.5) / pl.len()
    return [place.over("customer_id") > 0.7]


def _fold_of(pairs: pl.Series) -> pl.Series:
    customer, product = (column.to_numpy().astype(np.int64) for column in pairs.struct.unnest())
    return pl.Series(pair_hash(customer, product) % FOLDS)


def _one_split(
    history: History,
    settings: Settings,
    methods: Sequence[str],
    held_out: pl.Expr,
    lengths: Sequence[int],
    share: float,
) -> Iterator[pl.DataFrame]:
    training = Training(history.with_sales(_NAMED & ~held_out), settings)
    if rfmq_table(training.history).is_empty():
        return
    # Held-out sales may be a product's latest, which must not make it look unavailable.
    training.stats.state["stopped"][:] = False
    scale = RatingScale.fit(customer_products(training.history), settings.recommend.neighbours.scale)
    hidden = history.with_sales(_NAMED & held_out)
    truths = [
        _truth(scale.rate(pair_indicators(hidden.shard(shard).purchases, history.now)), histories, share)
        for shard, histories in enumerate(training.shards())
    ]
    if not any(truth.height for truth in truths):
        return
    request = ListRequest(n=max(lengths), goal="new", explain=False)
    for name in methods:
        started = time.perf_counter()
        pipeline = pipelines_of(fit_methods([name], training), training)[name]
        trained, tally = time.perf_counter(), Hits(max(lengths))
        for truth, histories in zip(truths, training.shards(), strict=True):
            tested, rows = np.unique(truth["buyer"].to_numpy(), return_inverse=True)
            lists = pipeline.lists(histories, tested, request)
            tally.add(lists, rows, truth["product"].to_numpy().astype(np.int64), histories.keys[tested])
        run = {
            "fit_seconds": trained - started,
            "list_seconds": time.perf_counter() - trained,
            "model_megabytes": sum(array.nbytes for array in pipeline.method.state.values()) / 1e6,
        }
        customers = _customers(pl.concat(truths), pipeline.method, tally)
        for k in lengths:
            measures = tally.measures(k).join(customers, on="key")
            missed = (k * (1 - pl.col("precision")) / pl.col("negatives")).clip(0, 1)
            yield measures.with_columns(false_positive_rate=missed).select(
                "key", *_OF_A_CUSTOMER, method=pl.lit(name), k=pl.lit(k, pl.Int64), **run
            )


def _truth(pairs: pl.DataFrame, histories: Histories, share: float) -> pl.DataFrame:
    """The held-out products that are new to a known customer, who `held` so many products in training."""
    keys = customer_keys(pairs["customer_id"].to_list())
    pairs = pairs.with_columns(key=keys, buyer=histories.find(keys)).filter(keys % 2**20 < share * 2**20)
    held = pl.DataFrame({"buyer": histories.buyer_of_lines(), "product": histories.lines.product}).unique()
    counts = held.group_by("buyer").agg(held=pl.len())
    return pairs.join(held, on=["buyer", "product"], how="anti").join(counts, on="buyer").sort(PAIR)


def _customers(truth: pl.DataFrame, method: Recommender, tally: Hits) -> pl.DataFrame:
    """Each tested customer's `mae`, `auc` and number of `negatives`."""
    predicted = method.predict_ratings(truth["key"].to_numpy(), truth["product"].to_numpy())
    error = pl.lit(None, pl.Float64) if predicted is None else (pl.col("rating") - pl.Series(predicted)).abs()
    negatives = (method.stats.products.height - pl.first("held").cast(pl.Int64) - pl.len()).clip(1)
    by_customer = truth.with_columns(mae=error).group_by("key")
    customers = by_customer.agg(pl.mean("mae"), negatives=negatives, positives=pl.len())
    hits = np.concatenate(tally.hits)
    row, place = np.nonzero(hits)
    found = hits.sum(axis=1)
    # The negatives above each positive. Past the end of the list, the order counts as random.
    above = np.bincount(row, place, len(hits)) - found * (found - 1) / 2
    listed = pl.DataFrame({"key": np.concatenate(tally.keys), "found": found, "above": above})
    passed = pl.min_horizontal(tally.n - pl.col("found"), "negatives")
    wrong = pl.col("above") + (pl.col("positives") - pl.col("found")) * (passed + pl.col("negatives")) / 2
    auc = 1 - wrong / (pl.col("positives") * pl.col("negatives"))
    return customers.join(listed, on="key").with_columns(auc=auc)
