import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import zscore

from regulars.cluster.preparation import fill_missing, inliers


def test_inliers_lie_within_two_deviations():
    points = np.random.default_rng(0).normal(size=(500, 3))
    expected = (np.abs(zscore(points)) <= 2).all(axis=1)
    assert_array_equal(inliers(np.column_stack([points, np.full(500, 0.1)])), expected)


@pytest.mark.parametrize(("at_least", "kept"), [(1, 50), (80, 80), (500, 100)])
def test_inliers_are_never_too_few(at_least, kept):
    assert inliers(np.random.default_rng(0).normal(size=(100, 200)), at_least=at_least).sum() == kept


def test_fills_with_medians_or_given_values():
    points = [[1, np.nan], [np.nan, np.nan], [2, np.nan], [90, np.nan]]
    assert_array_equal(fill_missing(points), [[1, 0], [2, 0], [2, 0], [90, 0]])
    assert_array_equal(fill_missing(points, fills=[7, 8])[1], [7, 8])


@pytest.mark.parametrize(("points", "fills"), [([1], None), ([[np.inf]], None), ([[1]], [1, 2])])
def test_rejects_bad_arguments(points, fills):
    with pytest.raises(ValueError, match="must"):
        fill_missing(points, fills=fills)
