"""What every method promises."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from regulars.cluster.density import density_kmeans
from regulars.cluster.ensemble import selective_ensemble
from regulars.cluster.fuzzy import fuzzy_cmeans
from regulars.cluster.genetic import genetic_kmeans

METHODS = {
    "density": density_kmeans,
    "old": partial(density_kmeans, tie_break="distance"),
    "genetic": genetic_kmeans,
    "ensemble": partial(selective_ensemble, members=5),
    "fuzzy": fuzzy_cmeans,
    "weighted": partial(fuzzy_cmeans, density_weighted=True),
}
SKEWED = np.random.default_rng(0).lognormal(size=(200, 3))


@pytest.fixture(params=METHODS)
def method(request):
    return METHODS[request.param]


def test_finds_blobs_beyond_its_sample_and_beside_a_constant_column(method):
    points, truth = make_blobs(12_000, centers=20 * np.eye(3), random_state=0)
    result = method(np.column_stack([points, np.full(len(points), 0.1)]), 3)
    assert adjusted_rand_score(truth, result.labels) == 1


def test_repeats_and_leaves_no_cluster_empty(method):
    first, again = method(SKEWED, 5), method(SKEWED, 5)
    assert_array_equal(first.centres, again.centres)
    assert_array_equal(np.unique(first.labels), np.arange(len(first.centres)))


@pytest.mark.parametrize(("distinct", "copies", "features"), [(1, 1, 3), (1, 30, 1), (3, 1, 1), (3, 30, 3)])
def test_few_distinct_points_give_fewer_clusters(method, distinct, copies, features):
    points = np.tile(SKEWED[:distinct, :features], (copies, 1))
    result = method(points, 8)
    assert len(result.centres) == distinct
    assert_allclose(result.centres[result.labels], points)


@pytest.mark.parametrize(("points", "k"), [(SKEWED, 0), ([[np.nan]], 1), ([1, 2], 1)])
def test_rejects_bad_arguments(method, points, k):
    with pytest.raises(ValueError, match="must"):
        method(points, k)
