"""Segments by clustering, on RFMQ or on any columns of the portrait."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.cluster import k_selection
from regulars.cluster.arrays import Floats
from regulars.cluster.density import density_kmeans
from regulars.cluster.ensemble import selective_ensemble
from regulars.cluster.fuzzy import fuzzy_cmeans, memberships
from regulars.cluster.genetic import genetic_kmeans
from regulars.cluster.k_selection import KMeansFit, has_clusters, sweep_k
from regulars.cluster.lloyd import Clustering, nearest_centre
from regulars.cluster.preprocessing import inliers
from regulars.customers.clustering.encoding import FeatureEncoder
from regulars.customers.clustering.naming import FOUR_CLASSES, describe_clusters
from regulars.customers.rfmq import INDICATORS, sample_customers, without_strays
from regulars.customers.segmentation import Segmentation
from regulars.reference.money_text import Money
from regulars.store.settings import SegmentSettings

_KS = range(2, 9)
_STRONG_SILHOUETTE = 0.7  # a silhouette that needs no further test
_SAMPLE_SIZE = 20_000


def segment(customers: pl.DataFrame, settings: SegmentSettings, money: Money) -> Segmentation:
    covered = without_strays(customers)
    fitted = sample_customers(covered, _SAMPLE_SIZE)
    encoder = FeatureEncoder(fitted, settings)
    points = encoder.transform(fitted)
    kept = points[inliers(points)] if settings.without_outliers else points
    is_fuzzy = settings.method.startswith("fuzzy")
    wanted = settings.k or (len(FOUR_CLASSES) if is_fuzzy else "elbow")
    ks = tuple(sorted({*_KS, wanted} if isinstance(wanted, int) else _KS))
    fits, has_groups = _cached_sweep(kept.tobytes(), kept.shape, ks)
    table, choices = _select_k(fits, len(kept))
    k = choices[wanted] if isinstance(wanted, str) else wanted

    assign = partial(_assign_clusters, settings.method, kept, next(t for t in fits if t.k == k))
    labels, scores = assign(encoder.transform(customers))
    described = labelled = customers.with_columns(cluster=labels)
    if covered is not customers:
        described = covered.with_columns(cluster=assign(encoder.transform(covered))[0])
        # A cluster that holds only customers with stray orders still needs a name.
        described = pl.concat([described, labelled.join(described, on="cluster", how="anti")])
    order, segments = describe_clusters(
        sample_customers(described, _SAMPLE_SIZE), described, settings.columns, money
    )
    if is_fuzzy and len(segments) == len(FOUR_CLASSES):
        segments = [
            replace(found, name=name, action=action)
            for found, (name, action) in zip(segments, FOUR_CLASSES, strict=True)
        ]
    own = {"segment": pl.col("cluster").replace_strict(order, [found.name for found in segments])}
    if scores is not None:
        own["confidence"] = pl.lit(pl.Series(scores.max(axis=1).round(4)))
    if scores is not None and is_fuzzy:
        own |= {
            f"membership_{at}": pl.lit(pl.Series(scores[:, cluster].round(4)))
            for at, cluster in enumerate(order, 1)
        }

    on = "recency, orders, spend and units" if settings.columns == INDICATORS else ", ".join(settings.columns)
    counts = " or ".join(map(str, sorted(set(choices.values()))))
    notes = [
        f"{len(segments)} groups of customers who are alike in {on}. The usual tests suggest {counts} groups."
    ]
    if len(kept) < len(points):
        notes.append(
            f"{1 - len(kept) / len(points):.0%} of the customers were left out of the fit as outliers."
        )
    if is_fuzzy and ("profit" not in customers or customers["profit"].has_nulls()):
        notes.append("Not every cost is known, so value and growth are of revenue, not of profit.")
    if not has_groups:
        notes.append("The customers form no natural groups, so the borders between these segments are soft.")
    return Segmentation(
        segments,
        labelled.with_columns(**own).drop("cluster"),
        notes,
        table.with_columns(chosen=pl.col("k") == k),
    )


@lru_cache(8)  # a comparison tries every method on the same points
def _cached_sweep(points: bytes, shape: tuple[int, ...], ks: tuple[int, ...]) -> tuple[list[KMeansFit], bool]:
    """The k-means fit for each k, and whether the points form clusters at all."""
    array = np.frombuffer(points).reshape(shape).copy()
    fits = sweep_k(array, ks)
    return fits, max(fit.silhouette for fit in fits) >= _STRONG_SILHOUETTE or has_clusters(array)


def _select_k(fits: list[KMeansFit], points: int) -> tuple[pl.DataFrame, dict[str, int]]:
    ks, sses = [fit.k for fit in fits], [fit.clustering.sse for fit in fits]
    indices = k_selection.hartigan(ks, sses, points)
    table = pl.DataFrame({"k": ks, "sse": sses, "silhouette": [fit.silhouette for fit in fits]})
    choices = {
        "elbow": k_selection.elbow(ks, sses),
        "silhouette": k_selection.silhouette_k(ks, table["silhouette"].to_list()),
        "hartigan": k_selection.hartigan_k(ks, sses, points),
    }
    return table.with_columns(hartigan=pl.Series(indices, dtype=pl.Float64)), choices


def _assign_clusters(
    method: str, fitted: Floats, fit: KMeansFit, everyone: Floats
) -> tuple[NDArray[np.integer], Floats | None]:
    """Each customer's cluster (n,), and the memberships (n, k) or vote share (n, 1) if the method has any."""
    if method == "ensemble":
        labels, confidence = selective_ensemble(fitted, fit.k).vote(everyone)
        return labels, confidence[:, None]
    if method.startswith("fuzzy"):
        centres = fuzzy_cmeans(fitted, fit.k, density_weighted=method == "fuzzy").centres
        shares = memberships(everyone, centres)
        return shares.argmax(axis=1), shares
    seeded: dict[str, Callable[..., Clustering]] = {"density": density_kmeans, "genetic": genetic_kmeans}
    clustering = seeded[method](fitted, fit.k) if method in seeded else fit.clustering
    return nearest_centre(everyone, clustering.centres), None
