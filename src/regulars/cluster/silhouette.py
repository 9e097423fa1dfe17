"""The silhouette coefficient."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from regulars.cluster.arrays import Floats, Labels, as_points, spawn_rng, to_columns
from regulars.jit import kernel

_BLOCK_SIZE = 256
_SAMPLE_SIZE = 5_000
_SAMPLE_PER_CLUSTER = 50


def mean_silhouette(points: ArrayLike, labels: ArrayLike, *, seed: int = 0) -> float:
    """The mean silhouette coefficient of points (n, d) with labels (n,), from -1 to 1.

    Exact up to 5,000 points, and estimated from a sample above that. A point alone in its cluster scores
    zero, and so does a single cluster.

    Rousseeuw (1987), doi:10.1016/0377-0427(87)90125-7.
    """
    points, labels = as_points(points), np.asarray(labels)
    if labels.shape != (len(points),):
        raise ValueError(f"labels must have shape ({len(points)},), not {labels.shape}")
    return mean_silhouettes(points, [_renumber(labels)], seed)[0]


def mean_silhouettes(points: Floats, labelings: list[Labels], seed: int) -> list[float]:
    """One mean silhouette per labeling, computing each pairwise distance for all of them at once."""
    rows, weights = _sample(labelings, seed)
    columns = to_columns(points[rows])
    labelings = [_renumber(labels[rows]) for labels in labelings]
    sizes = [np.bincount(labels, weights).astype(np.float64) for labels in labelings]
    # The clusters of all labelings are numbered in one series, so that one table holds their sums.
    bounds = np.cumsum([0, *map(len, sizes)])
    clusters = np.column_stack(labelings) + bounds[:-1]
    totals = np.zeros(len(labelings))
    for start in range(0, len(rows), _BLOCK_SIZE):
        block = slice(start, start + _BLOCK_SIZE)
        own_weights = weights[block]
        sums = np.zeros((bounds[-1], len(own_weights)))
        _sum_distances(columns, start, clusters, weights, sums, np.empty(len(own_weights)))
        for i, part in enumerate(np.split(sums, bounds[1:-1])):
            totals[i] += own_weights @ _silhouettes(part, sizes[i], labelings[i][block], own_weights)
    return [float(total) for total in totals / weights.sum()]


def _sample(labelings: list[Labels], seed: int) -> tuple[NDArray[np.intp], Floats]:
    """The indices (m,) of at most about twice `_SAMPLE_SIZE` points, and their sampling weights (m,).

    Small clusters are oversampled: a few big spenders would be missed, yet they shape everyone's score.
    """
    n = len(labelings[0])
    chances = np.full(n, _SAMPLE_SIZE / n)
    for labels in labelings:
        sizes = np.bincount(labels)
        quota = min(_SAMPLE_PER_CLUSTER, _SAMPLE_SIZE / (len(labelings) * len(sizes)))
        np.maximum(chances, quota / sizes[labels], out=chances)
    rows = np.flatnonzero(spawn_rng(seed).random(n) < chances)
    return rows, 1 / np.minimum(chances[rows], 1)


def _renumber(labels: NDArray[np.generic]) -> Labels:
    return np.unique(labels, return_inverse=True)[1].astype(np.int64, copy=False)


def _silhouettes(sums: Floats, sizes: Floats, labels: Labels, weights: Floats) -> Floats:
    """The silhouettes of m points, from their summed distances (k, m) to clusters of `sizes` (k,)."""
    scores = np.zeros(len(labels))
    if len(sizes) == 1:
        return scores
    own = labels, np.arange(len(labels))
    neighbours = sizes[labels] - weights
    within = sums[own] / np.maximum(neighbours, 1)
    means = sums / sizes[:, None]
    means[own] = np.inf
    between = means.min(axis=0)
    larger = np.maximum(within, between)
    np.divide(between - within, larger, out=scores, where=(neighbours > 0) & (larger > 0))
    return scores


@kernel
def _sum_distances(
    columns: Floats, start: int, clusters: Labels, weights: Floats, sums: Floats, distances: Floats
) -> None:
    """Add to `sums` (clusters, m) the weighted distances from every point to the m from `start` on."""
    size = len(distances)
    for other in range(len(weights)):
        for i in range(size):
            distances[i] = 0.0
        for j in range(len(columns)):
            block, value = columns[j, start : start + size], columns[j, other]
            for i in range(size):
                distances[i] += (block[i] - value) * (block[i] - value)
        weight = weights[other]
        for i in range(size):
            distances[i] = weight * np.sqrt(distances[i])
        for labeling in range(clusters.shape[1]):
            row = sums[clusters[other, labeling]]
            for i in range(size):
                row[i] += distances[i]
