"""Array types, input validation and sampling for the clustering algorithms."""

from typing import get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from regulars.threads import in_threads

Floats = NDArray[np.float64]
Labels = NDArray[np.int64]

_VALUES_IN_CACHE, _BLOCKS_PER_TASK = 2**15, 32


def as_matrix(points: ArrayLike, name: str = "points") -> Floats:
    array = np.asarray(points, dtype=np.float64)
    if array.ndim != 2:
        raise ValueError(f"{name} must have shape (rows, features), not {array.shape}")
    return array


def as_points(points: ArrayLike, *, name: str = "points", features: int | None = None) -> Floats:
    """Validate `points` as finite floats (n, d). Zero rows are allowed only if `features` gives d."""
    array = as_matrix(points, name)
    if features is None and array.size == 0:
        raise ValueError(f"{name} must have at least one row and one feature")
    if features is not None and array.shape[1] != features:
        raise ValueError(f"{name} must have {features} features, not {array.shape[1]}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must not hold NaN or infinity")
    return array


def to_columns(points: Floats) -> Floats:
    """Transpose to the kernels' layout (d, n). Copies, since a read-only array would recompile them."""
    columns = np.empty(points.shape[::-1], points.dtype)

    def copy(task: range) -> None:
        for start in task:
            columns[:, start : start + rows] = points[start : start + rows].T

    rows = max(1, _VALUES_IN_CACHE // max(1, points.shape[1]))
    blocks = range(0, len(points), rows)
    in_threads(copy, (blocks[at : at + _BLOCKS_PER_TASK] for at in range(0, len(blocks), _BLOCKS_PER_TASK)))
    return columns


def check_count(name: str, count: int) -> None:
    if count < 1:
        raise ValueError(f"{name} must be at least 1, not {count}")


def check_choice(name: str, value: str, literal: object) -> None:
    if value not in get_args(literal):
        raise ValueError(f"{name} must be one of {', '.join(get_args(literal))}, not {value!r}")


def spawn_rng(seed: int) -> np.random.Generator:
    """A generator independent of `default_rng(seed)`, which may have generated the points themselves."""
    return np.random.default_rng(seed).spawn(1)[0]


def subsample(points: Floats, size: int, rng: np.random.Generator) -> Floats:
    """At most `size` of the rows, drawn without replacement."""
    return points if len(points) <= size else points[rng.choice(len(points), size, replace=False)]
