"""Bring features to a common scale, so that none dominates a distance by its unit alone."""

from dataclasses import dataclass
from typing import Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike

from regulars.cluster.arrays import Floats, as_points

Scaling = Literal["zscore", "minmax", "log"]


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
        if method not in get_args(Scaling):
            raise ValueError(f"method must be one of {', '.join(get_args(Scaling))}, not {method!r}")
        values = _warp(as_points(points), method)
        low, high = values.min(axis=0), values.max(axis=0)
        offset, spread = (
            (low, high - low) if method == "minmax" else (values.mean(axis=0), values.std(axis=0))
        )
        # Rounding can give a constant column a standard deviation just above zero, so ask its range.
        constant = low == high
        return cls(method, np.where(constant, low, offset), np.where(constant, 1.0, spread))

    def apply(self, points: ArrayLike) -> Floats:
        """Scale points of shape (n, d)."""
        values = _warp(as_points(points, features=len(self.offset)), self.method)
        return (values - self.offset) / self.spread


def _warp(points: Floats, method: Scaling) -> Floats:
    return np.copysign(np.log1p(np.abs(points)), points) if method == "log" else points
