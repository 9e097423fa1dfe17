"""The array types of this package, and the check that points pass on their way in."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Labels = NDArray[np.int64]


def as_points(points: ArrayLike, *, name: str = "points", features: int | None = None) -> Floats:
    """Finite floats of shape (n, d). There may be no rows only if a fit has already fixed `features`."""
    array = np.asarray(points, dtype=np.float64)
    if array.ndim != 2:
        raise ValueError(f"{name} must have shape (rows, features), not {array.shape}")
    if features is None and array.size == 0:
        raise ValueError(f"{name} must have at least one row and one feature")
    if features is not None and array.shape[1] != features:
        raise ValueError(f"{name} must have {features} features, not {array.shape[1]}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must not hold NaN or infinity")
    return array


def to_columns(points: Floats) -> Floats:
    """The kernels' layout, (d, n). Always a copy: a read-only array would compile them a second time."""
    return np.array(points.T, order="C")


def check_count(name: str, count: int) -> None:
    if count < 1:
        raise ValueError(f"{name} must be at least 1, not {count}")


def sampling_rng(seed: int) -> np.random.Generator:
    """A stream of its own, or points generated from the same seed would be sampled by their values."""
    return np.random.default_rng(seed).spawn(1)[0]


def sample_rows(points: Floats, size: int, rng: np.random.Generator) -> Floats:
    """At most `size` of the rows, drawn without replacement."""
    return points if len(points) <= size else points[rng.choice(len(points), size, replace=False)]
