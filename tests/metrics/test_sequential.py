from math import exp, log, sqrt

import numpy as np
import pytest
from scipy import integrate, stats

from regulars.metrics import sequential
from regulars.metrics.sequential import (
    Estimate,
    SampleStats,
    critical_value,
    mean,
    mean_difference,
    rate,
    rate_difference,
    srm_log_bayes_factor,
)


def sample_of(values):
    values = np.asarray(values, dtype=float)
    return SampleStats(len(values), int((values > 0).sum()), values.sum(), (values**2).sum())


@pytest.mark.parametrize(("information", "alpha"), [(3, 0.05), (600, 0.05), (600, 0.01)])
def test_the_mixture_reaches_one_over_alpha_at_the_boundary(information, alpha):
    score = critical_value(information, alpha) * sqrt(information)
    lifts = np.linspace(-4, 4, 20_001)
    ratios = np.exp(lifts * score - lifts**2 * information / 2)
    assert integrate.trapezoid(ratios * stats.norm.pdf(lifts, scale=0.25), lifts) == pytest.approx(1 / alpha)


def test_at_the_usual_width_the_intervals_are_wilsons_and_newcombes(monkeypatch):
    monkeypatch.setattr(sequential, "critical_value", lambda *_: stats.norm.ppf(0.975))
    samples = SampleStats(70, 56), SampleStats(80, 48)
    one, other = (stats.binomtest(s.hits, s.size).proportion_ci(method="wilson") for s in samples)
    assert (rate(samples[0]).low, rate(samples[0]).high) == pytest.approx(one)
    change = rate_difference(*samples)
    assert change.low == pytest.approx(0.2 - sqrt((0.8 - one.low) ** 2 + (other.high - 0.6) ** 2))
    assert (change.value, change.low, change.high) == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)


@pytest.mark.parametrize(("chance", "every"), [(0.05, 1), (0.5, 1), (0.05, 9), (0.9, 9)])
def test_the_exact_chance_of_ever_a_false_sign_is_small(chance, every):
    """Follows every outcome of a small test, which is looked at whenever the smaller arm grows."""
    alive = np.ones((1, 1))
    for size in range(1, 41 if every == 1 else 21):
        for axis in [0] + [1] * every:
            after, before = ([(0, 0), (0, 0)] for _ in range(2))
            after[axis], before[axis] = (0, 1), (1, 0)
            alive = np.pad(alive, after) * (1 - chance) + np.pad(alive, before) * chance
        for hits, others in np.argwhere(alive > 1e-9).tolist():
            if rate_difference(SampleStats(size, hits), SampleStats(size * every, others)).sign:
                alive[hits, others] = 0
    assert 0.95 < alive.sum() < 1 + 1e-9


def test_tiny_samples_claim_nothing():
    assert rate(SampleStats(0, 0)) == rate_difference(SampleStats(0, 0), SampleStats(5, 1)) == Estimate()
    assert rate_difference(SampleStats(3, 3), SampleStats(3, 0)).sign == 0
    assert rate(SampleStats(10, 0)).high > 0.5
    few, many = sample_of([0, 0, 30]), sample_of([5] * 50)
    assert mean(few, few + many) == Estimate(10)
    assert mean_difference(few, many) == Estimate(5)


def test_a_mean_has_the_usual_standard_error():
    values = np.random.default_rng(0).exponential(size=500) * (np.arange(500) < 99)
    estimate = mean(sample_of(values), sample_of(values))
    assert estimate.value == pytest.approx(values.mean())
    assert estimate.value - estimate.low == pytest.approx(critical_value(500 * 100 / 402) * stats.sem(values))
    assert estimate.high - estimate.value > estimate.value - estimate.low


@pytest.mark.parametrize(("own", "other"), [(20, 2000), (2000, 20)])
def test_one_huge_order_wins_nothing(own, other):
    def usual(buyers):
        return [50] * buyers + [0] * buyers * 19

    assert mean_difference(sample_of([*usual(own), 1e7]), sample_of(usual(other))).sign == 0
    assert mean_difference(sample_of([2 * value for value in usual(500)]), sample_of(usual(500))).sign == 1


def test_the_evidence_against_shares_is_a_likelihood_ratio():
    counts, shares = [530, 370, 100], np.array([0.5, 0.4, 0.1])
    mixed = stats.dirichlet_multinomial.logpmf(counts, 200 * shares, 1000)
    assert srm_log_bayes_factor(counts, shares) == pytest.approx(
        mixed - stats.multinomial.logpmf(counts, 1000, shares)
    )
    ratios = [exp(srm_log_bayes_factor([k, 30 - k], [0.1, 0.9])) for k in range(31)]
    assert stats.binom.pmf(range(31), 30, 0.1) @ ratios == pytest.approx(1)
    assert srm_log_bayes_factor([5300, 4700], [0.5, 0.5]) > log(100)


def signs(rng, chances, sizes, delay, runs=400, days=28):
    """For each run, the signs that daily looks have shown."""
    chance_by_day = np.diff(stats.expon.cdf(np.arange(days + 1), scale=delay))
    arms = []
    for chance, size in zip(chances, sizes, strict=True):
        hits = np.zeros((runs, 2 * days), dtype=int)
        for day in range(days):
            late = rng.multinomial(size // days, [*chance * chance_by_day, 0], runs)
            hits[:, day : day + days] += late[:, :-1]
        joined = [size // days * (day + 1) for day in range(days)]
        arms.append([list(map(SampleStats, joined, run)) for run in hits.cumsum(axis=1).tolist()])
    return [{change.sign for change in map(rate_difference, *run)} for run in zip(*arms, strict=True)]


@pytest.mark.parametrize(("sizes", "delay"), [((20_000, 20_000), 0.01), ((4_000, 36_000), 7)])
def test_daily_looks_at_equal_arms_rarely_find_a_difference(sizes, delay):
    runs = signs(np.random.default_rng(1), (0.05, 0.05), sizes, delay)
    assert np.mean([seen != {0} for seen in runs]) <= 0.05


def test_a_rise_from_five_to_six_per_cent_is_found():
    runs = signs(np.random.default_rng(2), (0.06, 0.05), (20_000, 20_000), 0.01)
    assert np.mean([1 in seen for seen in runs]) >= 0.8
