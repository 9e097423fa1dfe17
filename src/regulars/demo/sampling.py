"""Array types, and vectorised random sampling."""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.signedinteger]
Floats = NDArray[np.floating]
Flags = NDArray[np.bool_]


class WeightedGroups:
    """Draws positions in `weights`, each from within a group. Groups are consecutive runs from 0 up."""

    def __init__(self, weights: Floats, groups: Ints) -> None:
        # Scaled so that group g covers g to g + 1, and one search serves all the groups.
        self._cumulative = np.cumsum(weights / np.bincount(groups, weights)[groups])

    @classmethod
    def of_rows(cls, weights: Floats) -> "WeightedGroups":
        """Each row of a matrix is a group; a drawn position modulo the width is the column."""
        return cls(weights.ravel(), np.arange(weights.size) // weights.shape[1])

    def draw(self, rng: np.random.Generator, groups: Ints) -> Ints:
        # The margin keeps rounding in the running sum from reaching a neighbouring group.
        points = groups + rng.uniform(1e-7, 1 - 1e-7, len(groups))
        return np.searchsorted(self._cumulative, points).astype(np.int32)


def draw_weighted(rng: np.random.Generator, weights: Floats, size: int) -> Ints:
    return rng.choice(len(weights), size, p=weights / weights.sum()).astype(np.int32)


def repeat_positions(counts: Ints) -> Ints:
    """[2, 0, 1] gives [0, 0, 2]."""
    return np.repeat(np.arange(len(counts), dtype=np.int32), counts)


def count_within_runs(counts: Ints) -> Ints:
    """[2, 0, 1] gives [0, 1, 0]."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
