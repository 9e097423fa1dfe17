import numpy as np
import pytest
from scipy import stats

from regulars.metrics.bootstrap import bootstrap_interval


def test_agrees_with_scipy_on_skewed_values():
    values = np.random.default_rng(0).exponential(size=60)
    low, high = stats.bootstrap((values,), np.mean, method="percentile", rng=0).confidence_interval
    assert bootstrap_interval(values) == pytest.approx((low, high), abs=0.05 * (high - low))


def test_many_sorted_rows_give_the_normal_interval():
    values = np.sort(np.random.default_rng(0).random(300_001))
    low, high = stats.norm.interval(0.95, values.mean(), stats.sem(values))
    assert bootstrap_interval(values) == pytest.approx((low, high), abs=0.06 * (high - low))


def test_rare_hits_among_many_rows_give_the_binomial_interval():
    n = 200_000
    low, high = bootstrap_interval(np.arange(n) < 10)
    assert (low * n, high * n) == pytest.approx(stats.binom.interval(0.95, n, 10 / n), abs=1.1)


def test_measures_share_their_resamples():
    values = np.random.default_rng(0).random((100, 3))
    lows, highs = bootstrap_interval(values, seed=4)
    for measure, low, high in zip(values.T, lows, highs, strict=True):
        assert bootstrap_interval(measure, seed=4) == pytest.approx((low, high))


def test_one_row():
    assert bootstrap_interval([0.25]) == (0.25, 0.25)


@pytest.mark.parametrize("values", [[], 1.0, [np.nan], [[[1.0]]]])
def test_rejects_bad_values(values):
    with pytest.raises(ValueError, match="values must"):
        bootstrap_interval(values)
