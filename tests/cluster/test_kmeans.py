import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score

from regulars.cluster.kmeans import kmeans
from regulars.cluster.lloyd import nearest_centre

SKEWED = np.random.default_rng(0).lognormal(size=(2000, 4))


def test_finds_the_known_optimum_of_iris():
    assert kmeans(load_iris().data, 3).sse == pytest.approx(78.8514, abs=1e-4)


def test_finds_small_far_clusters():
    points, truth = make_blobs([900, 5, 5], centers=[[0, 0], [60, 0], [0, 60]], random_state=0)
    assert adjusted_rand_score(truth, kmeans(points, 3, starts=1).labels) == 1


def test_is_as_good_as_scikit_learn():
    assert kmeans(SKEWED, 6).sse <= 1.01 * KMeans(6, n_init=10, random_state=0).fit(SKEWED).inertia_


@pytest.mark.parametrize("k", [1, 5])
def test_centres_labels_and_sse_agree(k):
    result = kmeans(SKEWED, k)
    assert_array_equal(result.labels, nearest_centre(SKEWED, result.centres))
    assert_allclose(result.centres, [SKEWED[result.labels == label].mean(axis=0) for label in range(k)])
    assert result.sse == pytest.approx(np.square(SKEWED - result.centres[result.labels]).sum())


def test_the_seed_decides_the_result():
    first, again, other = (kmeans(SKEWED, 8, seed=seed, starts=1) for seed in (1, 1, 2))
    assert_array_equal(first.centres, again.centres)
    assert not np.array_equal(first.centres, other.centres)


@pytest.mark.parametrize(("distinct", "copies"), [(1, 1), (1, 30), (3, 1), (3, 30)])
def test_few_distinct_points_give_fewer_clusters(distinct, copies):
    points = np.tile(SKEWED[:distinct], (copies, 1))
    result = kmeans(points, 8)
    assert len(result.centres) == distinct
    assert_allclose(result.centres[result.labels], points)


@pytest.mark.parametrize("options", [{"k": 0}, {"k": 2, "starts": 0}])
def test_rejects_bad_options(options):
    with pytest.raises(ValueError, match="at least 1"):
        kmeans(SKEWED, **options)
