import numpy as np
from numpy.testing import assert_allclose
from scipy.stats import entropy, variation
from sklearn.preprocessing import minmax_scale

from regulars.cluster.feature_weights import entropy_weights, variation_weights


def test_worked_example():
    # The shares are (0, 0, 0, 1) and (0, 0, 1/2, 1/2), with entropies 0 and 1/2; the last column is constant.
    assert_allclose(entropy_weights([[3, 1, 7], [3, 1, 7], [3, 2, 7], [9, 2, 7]]), [2 / 3, 1 / 3, 0])


def test_agrees_with_scipy():
    points = np.random.default_rng(0).lognormal(0, [0.2, 1, 2], (200, 3))
    divergence = 1 - entropy(minmax_scale(points), base=200)
    assert_allclose(entropy_weights(points), divergence / divergence.sum())


def test_equal_weights_when_nothing_varies():
    assert_allclose(entropy_weights([[1, 2]]), [0.5, 0.5])
    assert_allclose(entropy_weights([[1, 2]] * 3), [0.5, 0.5])


def test_variation_weights_agree_with_scipy():
    points = np.random.default_rng(0).lognormal(0, [0.2, 1, 2], (200, 3))
    expected = np.append(variation(minmax_scale(points)), 0)
    assert_allclose(variation_weights(np.column_stack([points, np.ones(200)])), expected / expected.sum())
    assert_allclose(variation_weights([[1, 2]]), [0.5, 0.5])
