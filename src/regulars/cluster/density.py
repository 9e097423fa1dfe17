"""Deterministic k-means, seeded at the densest points.

Yang and Hou (2022), "A Clustering Algorithm for Cross-border E-commerce Customer Segmentation".
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from regulars.cluster.arrays import Floats, as_points, check_choice, check_count, to_columns
from regulars.cluster.lloyd import Clustering, lloyd_from_seeds, squared_distances

TieBreak = Literal["density", "distance"]

_SAMPLE_SIZE = 2_000
_RADIUS_DECAY = 0.8


def density_kmeans(points: ArrayLike, k: int, *, tie_break: TieBreak = "density") -> Clustering:
    """K-means of points (n, d) from quadratic-density seeds, which the order of the rows does not affect.

    A seed is the point with the most others within half the mean pairwise distance; these are then set
    aside. Among equals, "density" takes the one with most of those equals within half that radius, and
    "distance" (OLD-means) the one with the least total distance to all points. Densities are counted among
    at most 2,000 points, evenly spaced in sorted order.
    """
    check_count("k", k)
    check_choice("tie_break", tie_break, TieBreak)
    points = as_points(points)
    size = min(len(points), _SAMPLE_SIZE)
    rows = np.lexsort(points.T)[(2 * np.arange(size) + 1) * len(points) // (2 * size)]
    return lloyd_from_seeds(points, _seeds(points[rows], k, tie_break), k)


def _seeds(points: Floats, k: int, tie_break: TieBreak) -> Floats:
    """The initial centres (k, d): k of the points, or every distinct point if there are fewer."""
    n, columns = len(points), to_columns(points)
    distances = np.empty((n, n))
    for point, row in zip(np.ascontiguousarray(points), distances, strict=True):
        squared_distances(columns, 0, point, row)
    np.sqrt(distances, out=distances)
    radius = distances.sum() / max(n * (n - 1), 1) / 2
    closest = distances.min(where=distances > 0, initial=np.inf)
    while len(chosen := _densest(distances, radius, k, tie_break)) < k and radius >= closest:
        radius *= _RADIUS_DECAY
    return points[chosen]


def _densest(distances: Floats, radius: float, k: int, tie_break: TieBreak) -> list[int]:
    """The rows of up to k seeds, stopping early if their neighbourhoods use up the points."""
    near = distances <= radius
    densities = near.sum(axis=1)
    left = np.ones(len(near), dtype=bool)
    chosen: list[int] = []
    while len(chosen) < k and left.any():
        tied = np.flatnonzero(left & (densities == densities[left].max()))
        if tie_break == "density":
            seed = tied[(distances[np.ix_(tied, tied)] <= radius / 2).sum(axis=1).argmax()]
        else:
            seed = tied[distances[tied].sum(axis=1).argmin()]
        chosen.append(int(seed))
        densities -= near[near[seed] & left].sum(axis=0)
        left &= ~near[seed]
    return chosen
