"""Criteria for the number of clusters: silhouette, elbow, Hartigan's index and the gap statistic."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from regulars.cluster.arrays import Floats, Labels, as_points, check_choice, check_count, spawn_rng, subsample
from regulars.cluster.kmeans import kmeans
from regulars.cluster.lloyd import Clustering
from regulars.cluster.silhouette import mean_silhouettes

Criterion = Literal["elbow", "silhouette", "hartigan"]

_SAMPLE_SIZE = 5_000
_MAX_K = 10
_HARTIGAN_THRESHOLD = 10
_GAP_SAMPLE = 1_000
_GAP_REFERENCES = 10
_GAP_MAX_K = 8
_GAP_STARTS = 2
# In standard errors. Tibshirani asks for one, but of a single k; here any of several may pass.
_GAP_MARGIN = 3


@dataclass(frozen=True, eq=False)
class KMeansFit:
    """K-means at one k. The clustering has fewer clusters if there are fewer distinct points."""

    k: int
    clustering: Clustering
    silhouette: float


def sweep_k(points: ArrayLike, ks: Iterable[int], *, seed: int = 0) -> list[KMeansFit]:
    """Fit k-means to points (n, d) for each k in the order given, with its mean silhouette."""
    points, ks = as_points(points), list(ks)
    if not ks:
        raise ValueError("ks must hold at least one k")
    clusterings = [kmeans(points, k, seed=seed) for k in ks]
    silhouettes = mean_silhouettes(points, [clustering.labels for clustering in clusterings], seed)
    return [KMeansFit(*fields) for fields in zip(ks, clusterings, silhouettes, strict=True)]


def elbow(ks: ArrayLike, sses: ArrayLike) -> int:
    """The k at which the SSE curve, with both axes scaled to [0, 1], has its greatest curvature.

    `ks` must increase. A curve with no elbow, or with fewer than three points, gives the first k.
    """
    ks, sses = _as_curve(ks, sses, "sses")
    if len(ks) < 3 or np.ptp(sses) == 0:
        return int(ks[0])
    dx, dy = np.diff(ks) / np.ptp(ks), np.diff(sses) / np.ptp(sses)
    # Curvature is the angle turned per length of curve.
    turns, lengths = np.diff(np.arctan2(dy, dx)), np.hypot(dx, dy)
    curvature = 2 * turns / (lengths[:-1] + lengths[1:])
    return int(ks[1 + curvature.argmax()] if curvature.max() > 1e-9 else ks[0])


def hartigan(ks: ArrayLike, sses: ArrayLike, n: int) -> list[float | None]:
    """For each k, (SSE_k / SSE_k+1 - 1)(n - k - 1) on n points. Above 10, another cluster is worth adding.

    None where k + 1 was not tried, or leaves no error to divide by. The index grows with n, and passes on
    one large Gaussian: ask `has_clusters` whether there are clusters at all.

    Hartigan (1975), "Clustering Algorithms".
    """
    ks, sses = _as_curve(ks, sses, "sses")
    sse = dict(zip(ks.tolist(), sses.tolist(), strict=True))
    return [(sse[k] / sse[k + 1] - 1) * (n - k - 1) if sse.get(k + 1) else None for k in sse]


def hartigan_k(ks: ArrayLike, sses: ArrayLike, n: int) -> int:
    """The first k with a Hartigan index of 10 or less, or with zero SSE; otherwise the last k."""
    ks, sses = _as_curve(ks, sses, "sses")
    for k, sse, index in zip(ks, sses, hartigan(ks, sses, n), strict=True):
        if sse == 0 or (index is not None and index <= _HARTIGAN_THRESHOLD):
            return int(k)
    return int(ks[-1])


def silhouette_k(ks: ArrayLike, silhouettes: ArrayLike, *, patience: int = 3) -> int:
    """The k of the highest silhouette, looking no further once it has fallen `patience` times in a row.

    Yang and Hou (2022), "A Clustering Algorithm for Cross-border E-commerce Customer Segmentation".
    """
    ks, silhouettes = _as_curve(ks, silhouettes, "silhouettes")
    check_count("patience", patience)
    seen, falls = 1, 0
    while seen < len(ks) and falls < patience:
        falls = falls + 1 if silhouettes[seen] < silhouettes[seen - 1] else 0
        seen += 1
    return int(ks[silhouettes[:seen].argmax()])


def choose_k(points: ArrayLike, rule: Criterion, *, seed: int = 0) -> int:
    """The number of clusters, up to 10, in points (n, d) by the criterion `rule`, from a sample of at most 5,000."""
    check_choice("rule", rule, Criterion)
    points = subsample(as_points(points), _SAMPLE_SIZE, spawn_rng(seed))
    ks = range(1, min(_MAX_K, len(np.unique(points, axis=0))) + 1)
    if rule == "silhouette":
        return silhouette_k(ks, [fit.silhouette for fit in sweep_k(points, ks, seed=seed)])
    sses = [kmeans(points, k, seed=seed).sse for k in ks]
    return elbow(ks, sses) if rule == "elbow" else hartigan_k(ks, sses, len(points))


def has_clusters(points: ArrayLike) -> bool:
    """Test by the gap statistic whether points (n, d) form clusters, on a sample of at most 1,000.

    True if some k from 2 to 8 has a clearly greater gap statistic than k = 1. The reference is uniform in
    the box of the principal components.

    Tibshirani, Walther and Hastie (2001), doi:10.1111/1467-9868.00293.
    """
    rng = spawn_rng(0)
    points = subsample(as_points(points), _GAP_SAMPLE, rng)
    # With under three points to a cluster, the SSE says nothing.
    ks = range(2, min(_GAP_MAX_K, len(points) // 3) + 1)
    if not ks or not np.ptp(points, axis=0).any():
        return False
    centred = points - points.mean(axis=0)
    sides = np.ptp(centred @ np.linalg.svd(centred, full_matrices=False).Vh.T, axis=0)
    boxes = (rng.random((len(points), len(sides))) * sides for _ in range(_GAP_REFERENCES))
    references = np.array([_log_sse_ratios(box, ks) for box in boxes])
    errors = references.std(axis=0) * np.sqrt(1 + 1 / _GAP_REFERENCES)
    gains = references.mean(axis=0) - _log_sse_ratios(points, ks)
    return bool((gains > _GAP_MARGIN * errors).any())


def _log_sse_ratios(points: Floats, ks: range) -> Floats:
    """For each k, log(SSE_k / SSE_1)."""
    sses = np.array([kmeans(points, k, starts=_GAP_STARTS).sse for k in ks])
    shares = sses / (len(points) * points.var(axis=0).sum())
    logs: Floats = np.log(np.maximum(shares, np.finfo(np.float64).tiny))
    return logs


def _as_curve(ks: ArrayLike, values: ArrayLike, name: str) -> tuple[Labels, Floats]:
    ks, values = np.asarray(ks, dtype=np.int64), np.asarray(values, dtype=np.float64)
    if ks.ndim != 1 or ks.size == 0 or ks.shape != values.shape:
        raise ValueError(f"ks and {name} must be non-empty sequences of the same length")
    if (ks[1:] <= ks[:-1]).any():
        raise ValueError("ks must increase")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} must not hold NaN or infinity")
    return ks, values
