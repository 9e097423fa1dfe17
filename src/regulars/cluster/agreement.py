"""Measures of agreement between two labelings of the same points, invariant to renumbering clusters."""

import numpy as np
from numpy.typing import ArrayLike

from regulars.cluster.arrays import Labels


def adjusted_rand(labels_a: ArrayLike, labels_b: ArrayLike) -> float:
    """The adjusted Rand index of two labelings (n,): 1 if identical, about 0 if independent.

    Hubert and Arabie (1985), doi:10.1007/BF01908075.
    """
    sizes_a, sizes_b, shared = _sizes(labels_a, labels_b)
    pairs_a, pairs_b, pairs_both = (int(sizes @ (sizes - 1)) for sizes in (sizes_a, sizes_b, shared))
    if pairs_a == pairs_b == pairs_both:
        return 1.0
    n = int(shared.sum())
    expected = pairs_a * pairs_b / (n * (n - 1))
    return (pairs_both - expected) / ((pairs_a + pairs_b) / 2 - expected)


def normalized_mutual_information(labels_a: ArrayLike, labels_b: ArrayLike) -> float:
    """The mutual information of two labelings (n,) over the mean of their entropies, from 0 to 1.

    Strehl and Ghosh (2002), "Cluster ensembles", who divide by the geometric mean instead.
    """
    entropy_a, entropy_b, joint = map(_entropy, _sizes(labels_a, labels_b))
    if joint == 0:
        return 1.0
    return min(max(2 - 2 * joint / (entropy_a + entropy_b), 0.0), 1.0)


def match_labels(labels: ArrayLike, reference: ArrayLike) -> Labels:
    """A renumbering (k,) of clusters, such that `match_labels(...)[labels]` best agrees with `reference`.

    Both labelings (n,) number their clusters from zero. Clusters without a partner get unused numbers.

    The Hungarian method: Kuhn (1955), doi:10.1002/nav.3800020109.
    """
    # Imported here because it takes longer to load than the rest of this package.
    from scipy.optimize import linear_sum_assignment

    labels, reference = np.asarray(labels), np.asarray(reference)
    _check_shapes(labels, reference)
    if any(each.dtype.kind not in "iu" or each.min() < 0 for each in (labels, reference)):
        raise ValueError("labels must be whole numbers from zero")
    own = int(labels.max()) + 1
    shared = np.zeros((own, max(own, int(reference.max()) + 1)))
    np.add.at(shared, (labels, reference), 1)
    return np.asarray(linear_sum_assignment(shared, maximize=True)[1], dtype=np.int64)


def _check_shapes(labels_a: ArrayLike, labels_b: ArrayLike) -> None:
    shape = np.shape(labels_a)
    if len(shape) != 1 or shape == (0,) or shape != np.shape(labels_b):
        raise ValueError("labelings must be non-empty sequences of the same length")


def _sizes(labels_a: ArrayLike, labels_b: ArrayLike) -> tuple[Labels, Labels, Labels]:
    """The sizes of the clusters of each labeling, and of their non-empty intersections."""
    _check_shapes(labels_a, labels_b)
    (a, sizes_a), (b, sizes_b) = (
        np.unique(np.asarray(labels), return_inverse=True, return_counts=True)[1:]
        for labels in (labels_a, labels_b)
    )
    return sizes_a, sizes_b, np.unique(a * len(sizes_b) + b, return_counts=True)[1]


def _entropy(sizes: Labels) -> float:
    shares = sizes / sizes.sum()
    return float(-shares @ np.log(shares))
