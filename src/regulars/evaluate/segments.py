"""Compares segmentation methods by silhouette, stability, balance and separation of later spend."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
import polars as pl

from regulars.cluster.agreement import adjusted_rand
from regulars.cluster.silhouette import mean_silhouette
from regulars.customers.clustering.encoding import FeatureEncoder
from regulars.customers.methods import segment_customers
from regulars.customers.rfmq import sample_customers
from regulars.history.history import History
from regulars.schema import from_money
from regulars.store.settings import SegmentSettings

DAYS_AHEAD = 90
_SAMPLE_SIZE = 10_000
_RESAMPLES = 4


def compare_segmentations(
    today: pl.DataFrame, earlier: pl.DataFrame | None, settings: SegmentSettings, methods: Sequence[str]
) -> pl.DataFrame:
    """One row for each method. `earlier` is the customers DAYS_AHEAD ago, with their `next_spend`."""
    today = sample_customers(today, _SAMPLE_SIZE)
    points = FeatureEncoder(today, settings).transform(today)
    earlier = None if earlier is None else sample_customers(earlier, _SAMPLE_SIZE)
    rows = []
    for method in methods:
        chosen = settings.changed(method=method)
        labels = _labels(today, chosen)
        shares = np.bincount(labels) / len(labels)
        halves = (
            np.sort(np.random.default_rng(seed).permutation(len(labels))[: -(-len(labels) // 2)])
            for seed in range(_RESAMPLES)
        )
        agreements = [adjusted_rand(labels[half], _labels(today[half], chosen)) for half in halves]
        rows.append(
            {
                "method": method,
                "segments": len(shares),
                "silhouette": mean_silhouette(points, labels),
                "stability": np.mean(agreements),
                "balance": -(shares @ np.log(shares)) / np.log(len(shares)) if len(shares) > 1 else 0.0,
                "largest_share": shares.max(),
                "separation": None if earlier is None else _separation(earlier, chosen),
            }
        )
    return pl.DataFrame(rows, schema_overrides={"separation": pl.Float64})


def with_next_spend(earlier: pl.DataFrame, history: History, since: datetime) -> pl.DataFrame:
    later = pl.col("ordered_at") >= since
    total = from_money(pl.sum("net_amount")).alias("next_spend")
    parts = history.map(lambda shard: shard.purchases.filter(later).group_by("customer_id").agg(total))
    spent = pl.concat(parts).cast({"customer_id": pl.String})
    joined = earlier.join(spent, on="customer_id", how="left", maintain_order="left")
    return joined.with_columns(pl.col("next_spend").fill_null(0))


def _labels(customers: pl.DataFrame, settings: SegmentSettings) -> np.ndarray:
    return np.array(segment_customers(customers, settings).customers["segment"].rank("dense") - 1, np.int64)


def _separation(earlier: pl.DataFrame, settings: SegmentSettings) -> float | None:
    """The share of variance in the ranks of later spend that segments explain. Ranks resist outliers."""
    ranks = earlier["next_spend"].rank().to_numpy()
    if not len(ranks) or not ranks.var():
        return None
    labels = _labels(earlier.drop("next_spend"), settings)
    return float((np.bincount(labels, ranks) / np.bincount(labels))[labels].var() / ranks.var())
