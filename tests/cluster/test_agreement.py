from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from regulars.cluster.agreement import adjusted_rand, match_labels, normalized_mutual_information

A, B = np.random.default_rng(0).integers(4, size=(2, 200_000))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (A, B),
        (A, A + B // 3 - 7),
        (["x", "x", "y"], [5, 5, 2]),
        ([0, 0, 0], [1, 1, 1]),
        ([0, 1, 2], [2, 0, 1]),
        ([0, 0, 0], [0, 1, 2]),
        ([0], [0]),
    ],
)
def test_agrees_with_scikit_learn(a, b):
    assert adjusted_rand(a, b) == pytest.approx(adjusted_rand_score(a, b))
    assert normalized_mutual_information(a, b) == pytest.approx(normalized_mutual_info_score(a, b))


def test_alignment_is_the_best_permutation():
    a, b = A[:60], B[:60]
    best = max((np.array(order)[a] == b).sum() for order in permutations(range(4)))
    assert (match_labels(a, b)[a] == b).sum() == best


def test_alignment_of_unequal_numbers_of_clusters():
    assert_array_equal(match_labels([0, 1, 1, 2, 2], [1, 1, 1, 0, 0]), [2, 1, 0])
    assert_array_equal(match_labels([0, 0, 0, 1], [2, 2, 1, 0]), [2, 0])


@pytest.mark.parametrize("function", [adjusted_rand, normalized_mutual_information, match_labels])
@pytest.mark.parametrize(("a", "b"), [([], []), ([0], [0, 1]), ([[0]], [[0]])])
def test_rejects_bad_shapes(function, a, b):
    with pytest.raises(ValueError, match="same length"):
        function(a, b)


def test_alignment_rejects_negative_labels():
    with pytest.raises(ValueError, match="from zero"):
        match_labels([-1], [0])
