import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist
from sklearn.cluster import KMeans

from regulars.cluster.density import density_kmeans


def seeds_by_brute_force(points, k, tie_break):
    radius = pdist(points).mean() / 2
    while True:
        left, seeds = points[np.lexsort(points.T)], []
        while len(left) and len(seeds) < k:
            densities = (cdist(left, left) <= radius).sum(axis=1)
            tied = left[densities == densities.max()]
            if tie_break == "density":
                seeds.append(tied[(cdist(tied, tied) <= radius / 2).sum(axis=1).argmax()])
            else:
                seeds.append(tied[cdist(tied, points).sum(axis=1).argmin()])
            left = left[cdist(left, seeds[-1:])[:, 0] > radius]
        if len(seeds) == k:
            return np.array(seeds)
        radius *= 0.8


@pytest.mark.parametrize("tie_break", ["density", "distance"])
@pytest.mark.parametrize("k", [3, 10, 25])
def test_agrees_with_brute_force(k, tie_break):
    points = np.random.default_rng(0).random((120, 2))
    peer = KMeans(k, init=seeds_by_brute_force(points, k, tie_break), n_init=1, tol=0).fit(points)
    assert_allclose(density_kmeans(points, k, tie_break=tie_break).centres, peer.cluster_centers_)


def test_the_tie_breaks_differ():
    # All are equally dense. The first pair is the tightest, and the second the most central.
    points = [[0], [1], [50], [70], [140], [160]]
    assert density_kmeans(points, 3).centres[0] == 0.5
    assert density_kmeans(points, 3, tie_break="distance").centres[0] == 60


def test_the_order_of_the_rows_does_not_matter():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(5000, 3))
    order = rng.permutation(len(points))
    assert_array_equal(density_kmeans(points[order], 6).labels, density_kmeans(points, 6).labels[order])


def test_finds_points_that_the_sample_missed():
    points = np.append(np.zeros(20_000), [5, 9])[:, None]
    assert_allclose(np.sort(density_kmeans(points, 4).centres[:, 0]), [0, 5, 9], atol=1e-12)


def test_rejects_an_unknown_tie_break():
    with pytest.raises(ValueError, match="one of density"):
        density_kmeans([[0]], 1, tie_break="first")
