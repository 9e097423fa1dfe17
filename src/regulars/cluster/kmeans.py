"""K-means from greedy k-means++ starts."""

import numpy as np
from numpy.typing import ArrayLike

from regulars.cluster.arrays import Floats, as_points, check_count, to_columns
from regulars.cluster.lloyd import Clustering, lloyd, squared_distances

# As a share of the mean variance of the features.
_TOLERANCE = 1e-4


def kmeans(points: ArrayLike, k: int, *, seed: int = 0, starts: int = 10) -> Clustering:
    """The clustering of points (n, d) with the lowest SSE among several starts.

    It has fewer than k clusters if there are fewer than k distinct points.

    Arthur and Vassilvitskii (2007), "k-means++: the advantages of careful seeding".
    """
    check_count("k", k)
    check_count("starts", starts)
    columns = to_columns(as_points(points))
    rng = np.random.default_rng(seed)
    tolerance = _TOLERANCE * float(columns.var(axis=1).mean())
    runs = (lloyd(columns, _kmeans_plus_plus(columns, k, rng), tolerance=tolerance) for _ in range(starts))
    # The last few points take many rounds to settle, which only the winner is worth.
    return lloyd(columns, min(runs, key=lambda run: run.sse).centres)


def _kmeans_plus_plus(columns: Floats, k: int, rng: np.random.Generator) -> Floats:
    """Up to k distinct points, each the best of a few drawn by squared distance from those before."""
    n = columns.shape[1]
    chosen = [rng.integers(n)]
    errors = np.empty(n)
    squared_distances(columns, 0, columns[:, chosen[0]].copy(), errors)
    outcomes = np.empty((2 + int(np.log(k)), n))
    while len(chosen) < k:
        cumulative = errors.cumsum()
        if cumulative[-1] == 0:
            break
        candidates = cumulative.searchsorted(rng.random(len(outcomes)) * cumulative[-1], side="right")
        for candidate, outcome in zip(candidates, outcomes, strict=True):
            squared_distances(columns, 0, columns[:, candidate].copy(), outcome)
        best = np.minimum(outcomes, errors, out=outcomes).sum(axis=1).argmin()
        chosen.append(candidates[best])
        errors[:] = outcomes[best]
    return columns[:, chosen].T.copy()
