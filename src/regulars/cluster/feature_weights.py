"""Objective feature weighting, by entropy or by the coefficient of variation."""

import numpy as np
from numpy.typing import ArrayLike

from regulars.cluster.arrays import Floats
from regulars.cluster.preprocessing import Scaler


def entropy_weights(points: ArrayLike) -> Floats:
    """Weights of shape (d,), summing to one, for points of shape (n, d) in any units.

    Columns are min-max scaled here; the more a column's total is concentrated in a few rows, the more it
    weighs. A constant column weighs nothing, unless all are constant: then they weigh alike.

    Chen et al. (2025), doi:10.3389/fdata.2025.1680669.
    """
    scaled = Scaler.fit(points, "minmax").transform(points)
    totals = scaled.sum(axis=0)
    varies = totals > 0
    shares = scaled[:, varies] / totals[varies]
    logs = np.log(shares, out=np.zeros_like(shares), where=shares > 0)
    weights = np.zeros(len(totals))
    weights[varies] = 1 + (shares * logs).sum(axis=0) / np.log(len(scaled))
    return _normalized(weights)


def variation_weights(points: ArrayLike) -> Floats:
    """Weights of shape (d,), summing to one, for points of shape (n, d) in any units.

    Each is in proportion to the standard deviation over the mean of its min-max scaled column. A constant
    column weighs nothing, unless all are constant: then they weigh alike.

    Chen and Wang (2024), doi:10.31449/inf.v48i11.5996.
    """
    scaled = Scaler.fit(points, "minmax").transform(points)
    means = scaled.mean(axis=0)
    return _normalized(np.divide(scaled.std(axis=0), means, out=np.zeros_like(means), where=means > 0))


def _normalized(weights: Floats) -> Floats:
    return weights / float(weights.sum()) if weights.any() else np.full(len(weights), 1 / len(weights))
