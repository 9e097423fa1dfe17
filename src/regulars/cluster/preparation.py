"""Missing values and outliers, dealt with before a fit.

Yang and Hou (2022), "A Clustering Algorithm for Cross-border E-commerce Customer Segmentation".
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from regulars.cluster.arrays import Floats, as_points
from regulars.cluster.scaling import Scaler

_DEVIATIONS = 2.0


def inliers(points: ArrayLike, *, at_least: int = 1) -> NDArray[np.bool_]:
    """Which of points (n, d) lie within two standard deviations of the mean in every feature.

    With many features few would, so the limit widens until half the points, and `at_least`, are kept.
    """
    extremes: Floats = np.abs(Scaler.fit(points, "zscore").apply(points)).max(axis=1)
    last = min(max(at_least, (len(extremes) + 1) // 2), len(extremes)) - 1
    return extremes <= max(_DEVIATIONS, float(np.partition(extremes, last)[last]))


def medians(points: ArrayLike) -> Floats:
    """The median (d,) of each feature of points (n, d), ignoring NaN. Zero for one that is all NaN."""
    known = (column[~np.isnan(column)] for column in _with_gaps(points).T)
    return np.array([np.median(values) if len(values) else 0.0 for values in known])


def fill_missing(points: ArrayLike, *, fills: ArrayLike | None = None) -> Floats:
    """Points (n, d) with each NaN replaced by its feature's entry in `fills` (d,), by default its median."""
    points = _with_gaps(points)
    fills = medians(points) if fills is None else np.asarray(fills, dtype=np.float64)
    if fills.shape != points.shape[1:]:
        raise ValueError(f"fills must have shape {points.shape[1:]}, not {fills.shape}")
    return as_points(np.where(np.isnan(points), fills, points), features=len(fills))


def _with_gaps(points: ArrayLike) -> Floats:
    array = np.asarray(points, dtype=np.float64)
    if array.ndim != 2:
        raise ValueError(f"points must have shape (rows, features), not {array.shape}")
    return array
