"""Bootstrap confidence intervals of a mean."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_RESAMPLES, _RESAMPLES_AT_ONCE = 2_000, 50
_MAX_GROUPS = 2_000


def bootstrap_interval(values: ArrayLike, *, seed: int = 0) -> tuple[Any, Any]:
    """The 95% percentile bootstrap interval of the mean, as (low, high).

    Values of shape (rows,) give two floats. Values of shape (rows, measures) give two arrays of shape
    (measures,), all from the same resamples.

    Above 2,000 rows, they are dealt at random into 2,000 groups, and the groups are resampled. The mean
    varies just as much, the cost stops growing, and, unlike in a subsample, every rare hit still counts.

    Efron (1979), doi:10.1214/aos/1176344552.
    """
    values = np.asarray(values, dtype=np.float64)
    if values.ndim not in (1, 2) or values.size == 0:
        raise ValueError(
            f"values must be non-empty, of shape (rows,) or (rows, measures), not {values.shape}"
        )
    if not np.isfinite(values).all():
        raise ValueError("values must not hold NaN or infinity")
    means = _resampled_means(values.reshape(len(values), -1), seed)
    low, high = np.quantile(means, [0.025, 0.975], axis=0)
    return (low, high) if values.ndim == 2 else (float(low[0]), float(high[0]))


def _resampled_means(values: NDArray[np.float64], seed: int) -> NDArray[np.float64]:
    group_of_row, draws = _resamples(len(values), seed)
    sums = np.column_stack([np.bincount(group_of_row, measure) for measure in values.T])
    return np.asarray(draws @ sums / (draws @ np.bincount(group_of_row))[:, None])


@lru_cache(1)  # the methods of a backtest are measured on the same cases
def _resamples(rows: int, seed: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Each row's group, and how often each resample has each group."""
    rng, groups = np.random.default_rng(seed), min(rows, _MAX_GROUPS)
    group_of_row = rng.permutation(rows) % groups
    draws = np.empty((_RESAMPLES, groups))
    for block in draws.reshape(-1, _RESAMPLES_AT_ONCE * groups):
        drawn = rng.integers(groups, size=(_RESAMPLES_AT_ONCE, groups), dtype=np.uint16)
        block[:] = np.bincount(
            (drawn + np.arange(0, len(block), groups)[:, None]).ravel(), minlength=len(block)
        )
    return group_of_row, draws
