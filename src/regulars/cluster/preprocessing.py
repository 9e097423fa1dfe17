"""Scaling, median imputation and outlier detection, applied before clustering.

The last two follow Yang and Hou (2022), "A Clustering Algorithm for Cross-border E-commerce Customer Segmentation".
"""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from regulars.cluster.arrays import Floats, as_matrix, as_points, check_choice

Scaling = Literal["zscore", "minmax", "log"]

_MAX_Z_SCORE = 2.0


@dataclass(frozen=True, eq=False)
class Scaler:
    """A fitted scaling. `offset` and `spread` have shape (d,)."""

    method: Scaling
    offset: Floats
    spread: Floats

    @classmethod
    def fit(cls, points: ArrayLike, method: Scaling) -> Self:
        """Learn a scaling from points of shape (n, d). A constant column scales to zero.

        "zscore" divides by the population standard deviation, "minmax" maps to [0, 1], and "log" takes
        the z-score of sign(x) * log(1 + |x|), which tames long tails.
        """
        check_choice("method", method, Scaling)
        values = _log_if_asked(as_points(points), method)
        low, high = values.min(axis=0), values.max(axis=0)
        offset, spread = (
            (low, high - low) if method == "minmax" else (values.mean(axis=0), values.std(axis=0))
        )
        # Rounding can give a constant column a standard deviation just above zero, so ask its range.
        constant = low == high
        return cls(method, np.where(constant, low, offset), np.where(constant, 1.0, spread))

    def transform(self, points: ArrayLike) -> Floats:
        """Scale points of shape (n, d)."""
        values = _log_if_asked(as_points(points, features=len(self.offset)), self.method)
        return (values - self.offset) / self.spread


def _log_if_asked(points: Floats, method: Scaling) -> Floats:
    return np.copysign(np.log1p(np.abs(points)), points) if method == "log" else points


def inliers(points: ArrayLike, *, at_least: int = 1) -> NDArray[np.bool_]:
    """A mask (n,) of the points (n, d) within two standard deviations of the mean in every feature.

    With many features few would, so the limit widens until half the points, and `at_least`, are kept.
    """
    extremes: Floats = np.abs(Scaler.fit(points, "zscore").transform(points)).max(axis=1)
    last = min(max(at_least, (len(extremes) + 1) // 2), len(extremes)) - 1
    return extremes <= max(_MAX_Z_SCORE, float(np.partition(extremes, last)[last]))


def medians(points: ArrayLike) -> Floats:
    """The median (d,) of each feature of points (n, d), ignoring NaN. Zero for one that is all NaN."""
    known = (column[~np.isnan(column)] for column in as_matrix(points).T)
    return np.array([np.median(values) if len(values) else 0.0 for values in known])


def fill_missing(points: ArrayLike, *, fills: ArrayLike | None = None) -> Floats:
    """Points (n, d) with each NaN replaced by its feature's entry in `fills` (d,), by default its median."""
    points = as_matrix(points)
    fills = medians(points) if fills is None else np.asarray(fills, dtype=np.float64)
    if fills.shape != points.shape[1:]:
        raise ValueError(f"fills must have shape {points.shape[1:]}, not {fills.shape}")
    return as_points(np.where(np.isnan(points), fills, points), features=len(fills))
