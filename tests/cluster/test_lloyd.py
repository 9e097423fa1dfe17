import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from regulars.cluster.arrays import to_columns
from regulars.cluster.fuzzy import fuzzy_cmeans
from regulars.cluster.lloyd import lloyd, nearest_centre


@pytest.mark.parametrize("shape", [(0, 2), (1, 1), (1024, 4), (1025, 3), (1500, 9), (40_000, 29)])
def test_nearest_centre_agrees_with_brute_force(shape):
    rng = np.random.default_rng(0)
    points, centres = rng.normal(size=shape), rng.normal(size=(6, shape[1]))
    assert_array_equal(nearest_centre(points, centres), cdist(points, centres).argmin(axis=1))


def test_a_tie_goes_to_the_first_centre():
    assert_array_equal(nearest_centre([[0]], [[5], [1], [-1]]), [1])


def test_rejects_centres_of_another_width():
    with pytest.raises(ValueError, match="features"):
        nearest_centre([[0, 0]], [[0, 0, 0]])


@pytest.mark.parametrize("features", [1, 4, 11, 32])
def test_agrees_with_scikit_learn_from_equal_starts(features):
    points = np.random.default_rng(1).normal(size=(1200, features))
    ours = lloyd(to_columns(points), points[:5])
    peer = KMeans(5, init=points[:5], n_init=1, tol=0).fit(points)
    assert_array_equal(ours.labels, peer.labels_)
    assert_allclose(ours.centres, peer.cluster_centers_, atol=1e-10)
    assert ours.sse == pytest.approx(peer.inertia_)


def test_empty_clusters_restart_on_different_points():
    columns = np.array([[0.0, 0, 10, 10, 30, 30]])
    result = lloyd(columns, np.array([[0.0], [500], [600]]))
    assert_allclose(result.centres[result.labels].T, columns, atol=1e-12)


def test_clusters_that_cannot_be_filled_are_dropped():
    result = lloyd(np.array([[0.1, 0.1, 0.1, 0.7]]), np.array([[9.0], [0], [8], [1]]))
    assert len(result.centres) == 2
    assert_allclose(result.centres[result.labels, 0], [0.1, 0.1, 0.1, 0.7])


def test_threads_do_not_change_the_result(monkeypatch):
    points = np.random.default_rng(0).normal(size=(5001, 3))

    def fit():
        return [lloyd(to_columns(points), points[:5]).centres, fuzzy_cmeans(points, 5, rounds=9).centres]

    whole = fit()
    monkeypatch.setattr("regulars.cluster.lloyd._VALUES_PER_TASK", 2000)
    monkeypatch.setattr("regulars.threads.CORES", 1)
    alone = fit()
    monkeypatch.setattr("regulars.threads.CORES", 4)
    assert_array_equal(fit(), alone)
    assert_allclose(alone, whole)
