import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import zscore
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from regulars.cluster.preprocessing import Scaler, fill_missing, inliers

METHODS = ["zscore", "minmax", "log"]
POINTS = np.random.default_rng(0).normal(5, [1, 30, 900], (60, 3))


@pytest.mark.parametrize(("method", "peer"), [("zscore", StandardScaler), ("minmax", MinMaxScaler)])
def test_agrees_with_scikit_learn_on_unseen_points(method, peer):
    seen, unseen = POINTS[:40], POINTS[40:]
    assert_allclose(Scaler.fit(seen, method).transform(unseen), peer().fit(seen).transform(unseen))


def test_log_keeps_the_sign():
    points = [[1 - np.e], [0], [np.e - 1]]
    assert_allclose(Scaler.fit(points, "log").transform(points)[:, 0], [-(1.5**0.5), 0, 1.5**0.5])


@pytest.mark.parametrize("method", METHODS)
def test_constant_column_scales_to_zero(method):
    points = np.full((7, 1), 0.1)
    assert not Scaler.fit(points, method).transform(points).any()


def test_applies_to_no_points():
    assert Scaler.fit(POINTS, "log").transform(np.empty((0, 3))).shape == (0, 3)


@pytest.mark.parametrize("points", [[1, 2], [[np.nan]], [[np.inf]], np.empty((0, 2))])
def test_rejects_bad_points(points):
    with pytest.raises(ValueError, match="points must"):
        Scaler.fit(points, "zscore")


def test_rejects_unknown_method_and_wrong_width():
    with pytest.raises(ValueError, match="one of zscore"):
        Scaler.fit(POINTS, "rank")
    with pytest.raises(ValueError, match="3 features"):
        Scaler.fit(POINTS, "zscore").transform([[1.0]])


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
