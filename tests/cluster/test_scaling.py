import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from regulars.cluster.scaling import Scaler

METHODS = ["zscore", "minmax", "log"]
POINTS = np.random.default_rng(0).normal(5, [1, 30, 900], (60, 3))


@pytest.mark.parametrize(("method", "peer"), [("zscore", StandardScaler), ("minmax", MinMaxScaler)])
def test_agrees_with_scikit_learn_on_unseen_points(method, peer):
    seen, unseen = POINTS[:40], POINTS[40:]
    assert_allclose(Scaler.fit(seen, method).apply(unseen), peer().fit(seen).transform(unseen))


def test_log_keeps_the_sign():
    points = [[1 - np.e], [0], [np.e - 1]]
    assert_allclose(Scaler.fit(points, "log").apply(points)[:, 0], [-(1.5**0.5), 0, 1.5**0.5])


@pytest.mark.parametrize("method", METHODS)
def test_constant_column_scales_to_zero(method):
    points = np.full((7, 1), 0.1)
    assert not Scaler.fit(points, method).apply(points).any()


def test_applies_to_no_points():
    assert Scaler.fit(POINTS, "log").apply(np.empty((0, 3))).shape == (0, 3)


@pytest.mark.parametrize("points", [[1, 2], [[np.nan]], [[np.inf]], np.empty((0, 2))])
def test_rejects_bad_points(points):
    with pytest.raises(ValueError, match="points must"):
        Scaler.fit(points, "zscore")


def test_rejects_unknown_method_and_wrong_width():
    with pytest.raises(ValueError, match="one of zscore"):
        Scaler.fit(POINTS, "rank")
    with pytest.raises(ValueError, match="3 features"):
        Scaler.fit(POINTS, "zscore").apply([[1.0]])
