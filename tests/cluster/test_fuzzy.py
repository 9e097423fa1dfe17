import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from regulars.cluster.fuzzy import density_weights, fuzzy_cmeans, memberships

SKEWED = np.random.default_rng(0).lognormal(size=(700, 5))


def test_memberships_worked_example():
    assert_allclose(memberships([[1], [0], [1.5]], [[0], [3]]), [[0.8, 0.2], [1, 0], [0.5, 0.5]], atol=1e-12)
    assert memberships(np.empty((0, 1)), [[0], [3]]).shape == (0, 2)


@pytest.mark.parametrize("features", [1, 5])
@pytest.mark.parametrize("rounds", [3, 300])
def test_agrees_with_scikit_fuzzy_from_equal_starts(features, rounds):
    skfuzzy = pytest.importorskip("skfuzzy")
    points, start = SKEWED[:, :features], SKEWED[:3, :features]
    ours = fuzzy_cmeans(points, 3, centres=start, tolerance=0, rounds=rounds)
    centres, shares, *_ = skfuzzy.cmeans(points.T, 3, 2, 0, rounds, init=memberships(points, start).T)
    assert_allclose(ours.centres, centres)
    assert_allclose(memberships(points, ours.centres), shares.T, atol=1e-9)
    assert_array_equal(ours.labels, shares.argmax(axis=0))


def test_weighted_centres_satisfy_their_equation():
    points = SKEWED[:, :2]
    centres = fuzzy_cmeans(points, 3, density_weighted=True, tolerance=1e-10).centres
    pull = density_weights(points)[:, None] * memberships(points, centres) ** 2
    assert_allclose(centres, pull.T @ points / pull.sum(axis=0)[:, None], rtol=1e-6)


def test_density_weights_agree_with_brute_force():
    points = np.random.default_rng(0).random((200, 2))
    distances = np.sort(cdist(points, points))[:, 1:]
    radius = np.median(distances[:, 9])
    densities = np.array([(1 / row[row <= radius].clip(radius / 10)).sum() for row in distances])
    densities = densities.clip(np.median(densities) / 3, np.median(densities) * 3)
    assert_allclose(density_weights(points), densities / densities.sum())


def test_duplicates_and_lone_points_have_bounded_weights():
    weights = density_weights(np.vstack([np.zeros((300, 5)), SKEWED, np.full((1, 5), 1e6)]))
    assert weights[0] / weights[-1] == pytest.approx(9)


@pytest.mark.parametrize("centres", [[[0]], [[0, 0], [1, 1]]])
def test_rejects_centres_of_the_wrong_shape(centres):
    with pytest.raises(ValueError, match="centres must"):
        fuzzy_cmeans([[0], [1]], 2, centres=centres)
