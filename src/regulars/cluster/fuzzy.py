"""Fuzzy c-means with m = 2, plain or weighted by density.

Bezdek, Ehrlich and Full (1984), doi:10.1016/0098-3004(84)90020-7. The weights are those of Cai and Li (2022),
"Research on design of customer portrait system for E-commerce".
"""

import numba
import numpy as np
from numpy.typing import ArrayLike

from regulars.cluster.arrays import Floats, as_points, check_count, spawn_rng, subsample, to_columns
from regulars.cluster.kmeans import kmeans
from regulars.cluster.lloyd import Clustering, lloyd, squared_distances, task_ranges
from regulars.jit import kernel
from regulars.threads import in_threads

_BLOCK_SIZE = 512
_SAMPLE_SIZE = 10_000
# Keeps a point that lies on a centre from dividing by zero.
_EPSILON = 1e-200
_RADIUS_NEIGHBOUR = 10
_NEIGHBOURS = 40
# As a share of the radius.
_MIN_DISTANCE = 0.1
# No point weighs more than this many times the median, or less than its inverse.
_WEIGHT_BOUND = 3.0


def fuzzy_cmeans(
    points: ArrayLike,
    k: int,
    *,
    density_weighted: bool = False,
    seed: int = 0,
    centres: ArrayLike | None = None,
    tolerance: float = 1e-4,
    rounds: int = 300,
) -> Clustering:
    """Fuzzy centres of points (n, d), with each point labelled by the nearest; see also `memberships`.

    Starts from `centres` (k, d), or else from k-means on a sample, and stops when no membership moves by more
    than `tolerance`. With `density_weighted`, the centres are fitted on at most 10,000 points. A centre that
    is nearest to no point is dropped, as happens when centres merge on many features without groups.
    """
    check_count("k", k)
    check_count("rounds", rounds)
    points = as_points(points)
    sampled = subsample(points, _SAMPLE_SIZE, spawn_rng(seed))
    if centres is None:
        centres = kmeans(sampled, k, seed=seed).centres
    else:
        centres = as_points(centres, name="centres", features=points.shape[1]).copy()
        if len(centres) != k:
            raise ValueError(f"centres must have {k} rows, not {len(centres)}")
    columns = to_columns(points)
    fitted = to_columns(sampled) if density_weighted else columns
    weights = density_weights(sampled) if density_weighted else np.ones(len(points))
    shares = np.zeros((len(centres), len(weights)))
    for _ in range(rounds):
        centres, moved = _step(fitted, weights, centres, shares, tolerance)
        if not moved:
            break
    return lloyd(columns, centres, rounds=0)


def memberships(points: ArrayLike, centres: ArrayLike) -> Floats:
    """The membership matrix (n, k) of points (n, d) in clusters with centres (k, d). Rows sum to one."""
    centres = as_points(centres, name="centres").copy()
    columns = to_columns(as_points(points, features=centres.shape[1]))
    shares = np.zeros((len(centres), columns.shape[1]))
    _step(columns, np.ones(columns.shape[1]), centres, shares, 0.0)
    return shares.T


def density_weights(points: ArrayLike) -> Floats:
    """Weights (n,), summing to one, that grow with the inverse distances from points (n, d) to neighbours.

    Neighbours are the nearest 40 within the median distance to the tenth. Weights stay within a factor of
    three of their median, or duplicates would outweigh everything and a lone point count for nothing.
    """
    # Imported here because it takes longer to load than the rest of this package.
    from scipy.spatial import KDTree

    points = as_points(points)
    n = len(points)
    # The first neighbour is the point itself, and those that do not exist are infinitely far.
    distances = KDTree(points).query(points, _NEIGHBOURS + 1)[0][:, 1:]
    reaches = distances[:, _RADIUS_NEIGHBOUR - 1]
    reaches = reaches[np.isfinite(reaches) & (reaches > 0)]
    if not len(reaches):
        return np.full(n, 1 / n)
    radius = np.median(reaches)
    densities = ((distances <= radius) / np.maximum(distances, _MIN_DISTANCE * radius)).sum(axis=1)
    weights: Floats = np.clip(densities / np.median(densities), 1 / _WEIGHT_BOUND, _WEIGHT_BOUND)
    weights /= weights.sum()
    return weights


def _step(
    columns: Floats, weights: Floats, centres: Floats, shares: Floats, tolerance: float
) -> tuple[Floats, int]:
    """Update the memberships `shares` (k, n). Returns the next centres, and how many memberships moved."""
    k, features = centres.shape
    parts = task_ranges(columns)
    sums, masses = np.zeros((len(parts), k, features)), np.zeros((len(parts), k))

    def work(part: int) -> int:
        outputs = shares, sums[part], masses[part]
        scratch = np.empty((k, _BLOCK_SIZE)), np.empty(_BLOCK_SIZE)
        return _update_memberships(
            columns, *parts[part], weights, centres, float(tolerance), *outputs, *scratch
        )

    moved = sum(in_threads(work, range(len(parts))))
    mass = masses.sum(axis=0)[:, None]
    return np.divide(sums.sum(axis=0), mass, out=centres.copy(), where=mass > 0), moved


@kernel
def _update_memberships(
    columns: Floats,
    first: int,
    last: int,
    weights: Floats,
    centres: Floats,
    tolerance: float,
    shares: Floats,
    sums: Floats,
    masses: Floats,
    closeness: Floats,
    scales: Floats,
) -> int:
    moved = 0
    for start in range(first, last, _BLOCK_SIZE):
        stop = min(start + _BLOCK_SIZE, last)
        size, own_weights = stop - start, weights[start:stop]
        for i in range(size):
            scales[i] = 0.0
        for cluster in range(len(centres)):
            row = closeness[cluster, :size]
            squared_distances(columns, start, centres[cluster], row)
            for i in range(size):
                row[i] = 1 / (row[i] + _EPSILON)
                scales[i] += row[i]
        for i in range(size):
            scales[i] = 1 / scales[i]
        for cluster in range(len(centres)):
            row, held = closeness[cluster, :size], shares[cluster, start:stop]
            for i in range(size):
                share = row[i] * scales[i]
                moved += abs(share - held[i]) > tolerance
                held[i] = share
                row[i] = share * share
            masses[cluster] += _dot(row, own_weights)
            for i in range(size):
                row[i] *= own_weights[i]
            for j in range(len(columns)):
                sums[cluster, j] += _dot(row, columns[j, start:stop])
    return moved


# Only a sum that may be reordered vectorises. The order is fixed on compiling, so results still repeat.
@numba.njit(fastmath={"reassoc", "contract"})  # type: ignore[untyped-decorator]
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total
