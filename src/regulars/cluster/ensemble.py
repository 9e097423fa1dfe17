"""Selective cluster ensemble: k-means on subsamples, then a majority vote of the most consistent fits.

Yang and Hou (2022), "A Clustering Algorithm for Cross-border E-commerce Customer Segmentation".
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from regulars.cluster.agreement import match_labels, normalized_mutual_information
from regulars.cluster.arrays import Floats, Labels, as_points, check_count, spawn_rng, subsample, to_columns
from regulars.cluster.density import density_kmeans
from regulars.cluster.lloyd import assign

_SUBSAMPLE_SHARE = 0.8
_SUBSAMPLE = 1_000
_COMPARISON_SIZE = 5_000
_ABSTAINS = -1


@dataclass(frozen=True, eq=False)
class Member:
    """One base clustering: its centres (m, d), and the ensemble cluster (m,) of each, or -1 for none."""

    centres: Floats
    clusters: Labels


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Each cluster's mean (k, d), each point's cluster (n,), and the share of members (n,) that chose it.

    No cluster is empty. A point's cluster is not always that of the nearest mean, so use `vote`.
    """

    centres: Floats
    labels: Labels
    confidence: Floats
    members: tuple[Member, ...]

    def vote(self, points: ArrayLike) -> tuple[Labels, Floats]:
        """The cluster (n,) and confidence (n,) of any points (n, d). A tie goes to the first cluster."""
        return _vote(to_columns(as_points(points, features=self.centres.shape[1])), self.members)


def selective_ensemble(points: ArrayLike, k: int, *, seed: int = 0, members: int = 30) -> Ensemble:
    """Cluster points (n, d) by a vote among the better of `members` density-seeded k-means.

    Each sees four fifths of the points, and at most 1,000. Those vote whose mean normalised mutual
    information with the others is at least the average.
    """
    check_count("k", k)
    check_count("members", members)
    points, rng = as_points(points), spawn_rng(seed)
    size = max(k, min(round(_SUBSAMPLE_SHARE * len(points)), _SUBSAMPLE))
    candidates = [density_kmeans(subsample(points, size, rng), k).centres for _ in range(members)]
    voters = _select(candidates, subsample(points, _COMPARISON_SIZE, rng))
    columns = to_columns(points)
    labels, confidence = _vote(columns, voters)
    # A cluster that wins no point is dropped, with the votes for it.
    sizes = np.bincount(labels, minlength=max(len(centres) for centres in candidates))
    numbers = np.where(sizes > 0, np.cumsum(sizes > 0) - 1, _ABSTAINS)
    voters = tuple(Member(voter.centres, numbers[voter.clusters]) for voter in voters)
    labels = numbers[labels]
    sums = np.column_stack([np.bincount(labels, column) for column in columns])
    return Ensemble(sums / sizes[sizes > 0, None], labels, confidence, voters)


def _select(candidates: list[Floats], points: Floats) -> tuple[Member, ...]:
    """The candidates that agree best on the points, their clusters numbered like those of the very best."""
    # The centres count as points too, so that no cluster is missing from the comparison.
    columns = to_columns(np.vstack([points, *candidates]))
    labelings = [assign(columns, centres) for centres in candidates]
    scores = np.zeros(len(candidates))
    for a, b in combinations(range(len(candidates)), 2):
        scores[[a, b]] += normalized_mutual_information(labelings[a], labelings[b])
    # Rounding can lift the mean of equal scores above them all.
    kept = np.flatnonzero((scores >= scores.mean()) | np.isclose(scores, scores.mean()))
    reference = labelings[scores.argmax()]
    return tuple(Member(candidates[i], match_labels(labelings[i], reference)) for i in kept)


def _vote(columns: Floats, members: tuple[Member, ...]) -> tuple[Labels, Floats]:
    k, n = max(member.clusters.max() for member in members) + 1, columns.shape[1]
    # The extra last column collects abstentions.
    votes = np.zeros((n, k + 1), dtype=np.min_scalar_type(len(members)))
    rows = np.arange(n)
    for member in members:
        votes[rows, member.clusters[assign(columns, member.centres)]] += 1
    labels = votes[:, :k].argmax(axis=1)
    return labels, votes[rows, labels] / len(members)
