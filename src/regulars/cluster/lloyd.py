"""Lloyd's algorithm: the k-means iteration that follows every kind of seeding.

The kernels take points as columns, shape (d, n), a cache-sized block at a time. Their inner loops then run
along the points, and vectorise however few features there are.

Lloyd (1982), doi:10.1109/TIT.1982.1056489.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from regulars.cluster.arrays import Floats, Labels, as_points, to_columns
from regulars.jit import fused_subkernel, kernel
from regulars.threads import in_threads, thread_pool

_BLOCK_SIZE = 1024
# Coordinates in one thread's task: enough to be worth starting it for.
_VALUES_PER_TASK = 2**19
_MAX_ROUNDS = 300
_UNASSIGNED = -1


@dataclass(frozen=True, eq=False)
class Clustering:
    """Centres (k, d), each point's nearest centre (n,), and the sum of squared distances to it.

    No cluster is empty.
    """

    centres: Floats
    labels: Labels
    sse: float


def nearest_centre(points: ArrayLike, centres: ArrayLike) -> Labels:
    """For points (n, d), the index (n,) of the nearest of centres (k, d); the first, if several tie."""
    centres = as_points(centres, name="centres").copy()
    return assign(to_columns(as_points(points, features=centres.shape[1])), centres)


def assign(columns: Floats, centres: Floats) -> Labels:
    """`nearest_centre` of columns (d, n). For use within this package: nothing is validated."""
    partition = _Partition(columns, len(centres))
    partition.assign(centres)
    return partition.labels


def lloyd(
    columns: Floats, centres: Floats, *, tolerance: float = 0.0, rounds: int = _MAX_ROUNDS
) -> Clustering:
    """Improve centres (k, d) on columns (d, n). For use within this package: nothing is validated.

    Stops when no point changes cluster, or the squared moves of the centres sum to `tolerance` or less.
    An empty cluster restarts at the worst-served point, and is dropped if that does not fill it.
    """
    partition = _Partition(columns, len(centres))
    with thread_pool() as pool:
        partition.assign(centres, pool)
        least = np.inf
        for _ in range(rounds):
            previous, centres = centres, partition.next_centres()
            moved = partition.assign(centres, pool)
            if not partition.sizes.all():
                # With too few distinct points, restarts would trade rounding errors for ever.
                if (sse := float(partition.errors.sum())) >= least:
                    break
                least = sse
            elif not moved or np.square(centres - previous).sum() <= tolerance:
                break
    filled = partition.sizes > 0
    labels = partition.labels if filled.all() else (np.cumsum(filled) - 1)[partition.labels]
    return Clustering(centres[filled], labels, float(partition.errors.sum()))


def lloyd_from_seeds(points: Floats, seeds: Floats, k: int) -> Clustering:
    """Lloyd's algorithm on points (n, d), from up to k seeds found on a sample of them."""
    columns = to_columns(points)
    missing = min(k, len(points)) - len(seeds)
    # The sample may lack rare points. Repeated seeds start empty, and so restart on those.
    return lloyd(columns, np.vstack([seeds, np.repeat(seeds[:1], missing, axis=0)]))


def task_ranges(columns: Floats) -> list[tuple[int, int]]:
    """The range of points for each thread task. Independent of the core count, so sums are reproducible."""
    parts, n = max(columns.size // _VALUES_PER_TASK, 1), columns.shape[1]
    return [(n * part // parts, n * (part + 1) // parts) for part in range(parts)]


class _Partition:
    """Each point's cluster and squared error, and each cluster's size and sum."""

    def __init__(self, columns: Floats, k: int) -> None:
        features, n = columns.shape
        self.columns = columns
        self.labels = np.full(n, _UNASSIGNED, dtype=np.int64)
        self.errors = np.empty(n)
        self.sizes = np.zeros(k)
        self.task_ranges = task_ranges(columns)
        self.task_sums = np.zeros((len(self.task_ranges), k, features))
        self.task_sizes = np.zeros((len(self.task_ranges), k))

    def assign(self, centres: Floats, pool: ThreadPoolExecutor | None = None) -> int:
        """Send each point to its nearest centre, and count those that moved."""

        def work(part: int) -> int:
            outputs = self.labels, self.errors, self.task_sums[part], self.task_sizes[part]
            scratch = np.empty((2, _BLOCK_SIZE)), np.empty(_BLOCK_SIZE, dtype=np.int64)
            first, last = self.task_ranges[part]
            return _assign(self.columns, first, last, centres, *outputs, *scratch)

        moved = sum(in_threads(work, range(len(self.task_ranges)), pool))
        self.sizes = self.task_sizes.sum(axis=0)
        return moved

    def next_centres(self) -> Floats:
        centres: Floats = self.task_sums.sum(axis=0) / np.maximum(self.sizes, 1)[:, None]
        if self.sizes.all():
            return centres
        errors, distances = self.errors.copy(), np.empty_like(self.errors)
        for cluster in np.flatnonzero(self.sizes == 0):
            centres[cluster] = self.columns[:, errors.argmax()]
            # Or the next empty cluster could restart on a duplicate of the same point.
            squared_distances(self.columns, 0, centres[cluster], distances)
            np.minimum(errors, distances, out=errors)
        return centres


@kernel
def squared_distances(columns: Floats, start: int, centre: Floats, out: Floats) -> None:
    """Fill `out` (m,) with the squared distances from centre (d,) to the m points from `start` on."""
    stop = start + len(out)
    for i in range(len(out)):
        out[i] = 0.0
    # Four features at a time spare three in four trips to `out`.
    grouped = len(centre) - len(centre) % 4
    for j in range(0, grouped, 4):
        w, x = columns[j, start:stop], columns[j + 1, start:stop]
        y, z = columns[j + 2, start:stop], columns[j + 3, start:stop]
        cw, cx, cy, cz = centre[j], centre[j + 1], centre[j + 2], centre[j + 3]
        for i in range(len(out)):
            dw, dx, dy, dz = w[i] - cw, x[i] - cx, y[i] - cy, z[i] - cz
            out[i] += (dw * dw + dx * dx) + (dy * dy + dz * dz)
    for j in range(grouped, len(centre)):
        x, cx = columns[j, start:stop], centre[j]
        for i in range(len(out)):
            out[i] += (x[i] - cx) * (x[i] - cx)


@fused_subkernel
def _add_squares(
    columns: Floats, start: int, first: int, count: int, a: Floats, b: Floats, to_a: Floats, to_b: Floats
) -> None:
    """Adds `count` features' squares. The count is a constant, so that the compiler unrolls its loop."""
    for i in range(len(to_a)):
        # The first features overwrite, which spares a pass of zeros.
        from_a, from_b = (to_a[i], to_b[i]) if first else (0.0, 0.0)
        for offset in range(count):
            j = np.uint64(first + offset)  # a signed index would be checked for a sign, and not vectorise
            x = columns[j, np.uint64(start + i)]
            from_a += (x - a[j]) ** 2
            from_b += (x - b[j]) ** 2
        to_a[i], to_b[i] = from_a, from_b


@fused_subkernel
def _distances_to_two(columns: Floats, start: int, a: Floats, b: Floats, to_a: Floats, to_b: Floats) -> None:
    """`squared_distances` for two centres at once, which reads each point half as often."""
    eights, fours = len(a) - len(a) % 8, len(a) - len(a) % 4
    for j in range(0, eights, 8):
        _add_squares(columns, start, j, 8, a, b, to_a, to_b)
    if fours > eights:
        _add_squares(columns, start, eights, 4, a, b, to_a, to_b)
    for j in range(fours, len(a)):
        _add_squares(columns, start, j, 1, a, b, to_a, to_b)


@kernel
def _assign(
    columns: Floats,
    first: int,
    last: int,
    centres: Floats,
    labels: Labels,
    errors: Floats,
    sums: Floats,
    sizes: Floats,
    distances: Floats,
    nearest: Labels,
) -> int:
    # The caller lends `distances` and `nearest`, because allocating here is slow to compile.
    moved = 0
    for start in range(first, last, _BLOCK_SIZE):
        best = errors[start : min(start + _BLOCK_SIZE, last)]
        size = len(best)
        to_a, to_b = distances[0, :size], distances[1, :size]
        for i in range(size):
            best[i], nearest[i] = np.inf, 0
        # Two centres a trip: with one, the compiler picks masked stores, which are slow.
        for a in range(0, len(centres), 2):
            b = min(a + 1, len(centres) - 1)
            _distances_to_two(columns, start, centres[a], centres[b], to_a, to_b)
            for i in range(size):
                least, label, from_a, from_b = best[i], nearest[i], to_a[i], to_b[i]
                label = a if from_a < least else label
                least = from_a if from_a < least else least
                nearest[i] = b if from_b < least else label
                best[i] = from_b if from_b < least else least
        # Few points move after the first rounds, so correcting the sums beats adding them up afresh.
        current = labels[start : start + _BLOCK_SIZE]
        for i in range(size):
            old, new = current[i], nearest[i]
            if old == new:
                continue
            moved += 1
            current[i] = new
            sizes[new] += 1
            for j in range(len(columns)):
                sums[new, j] += columns[j, start + i]
            if old != _UNASSIGNED:
                sizes[old] -= 1
                for j in range(len(columns)):
                    sums[old, j] -= columns[j, start + i]
    return moved
