"""Always-valid confidence intervals and tests, for experiments that are monitored continuously.

An ordinary 95% interval, looked at daily, soon misses by chance. These are wider, so that the chance of
ever missing is at most `alpha`.

Information is counted as customers times the odds of ordering, which grows at the right pace both when
customers join and when earlier ones order. For a mean, each arm's variance is the larger of its own and the
pooled one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot, lgamma, log, log1p, sqrt

ALPHA = 0.05
MIN_HITS_FOR_MEAN = 10  # non-zero values; with fewer, the variance cannot be estimated
_LIKELY_LIFT = 0.25  # the relative change that is found soonest; any value keeps the guarantee
_CONCENTRATION = 200  # likewise for shares: a slip of a few points


@dataclass(frozen=True)
class SampleStats:
    """Sufficient statistics of `size` non-negative values: `hits` are successes, and the rest are zero."""

    size: int
    hits: int
    total: float = 0.0
    squares: float = 0.0

    def __add__(self, other: "SampleStats") -> "SampleStats":
        return SampleStats(
            self.size + other.size,
            self.hits + other.hits,
            self.total + other.total,
            self.squares + other.squares,
        )

    @property
    def variance(self) -> float:
        return max(self.squares - self.total**2 / self.size, 0) / max(self.size - 1, 1)


@dataclass(frozen=True)
class Estimate:
    """A point estimate and its confidence interval. A field is None if the sample is too small for it."""

    value: float | None = None
    low: float | None = None
    high: float | None = None

    @property
    def sign(self) -> int:
        """1 or -1 if the whole interval lies on that side of zero, and otherwise 0."""
        if self.low is None or self.high is None:
            return 0
        return int(self.low > 0) - int(self.high < 0)

    def times(self, factor: float) -> "Estimate":
        figures = (self.value, self.high, self.low) if factor < 0 else (self.value, self.low, self.high)
        return Estimate(*(None if figure is None else figure * factor for figure in figures))


def critical_value(information: float, alpha: float = ALPHA) -> float:
    """The z value at which the mixture sequential probability ratio test (mSPRT) rejects at `alpha`.

    This replaces the fixed-sample 1.96. `information` is one over the variance of the estimated relative change.

    Robbins (1970), "Statistical methods related to the law of the iterated logarithm".
    """
    ratio = information * _LIKELY_LIFT**2
    return sqrt((1 + 1 / ratio) * (log1p(ratio) - 2 * log(alpha)))


def rate(sample: SampleStats, alpha: float = ALPHA) -> Estimate:
    """The proportion of hits, with Wilson's interval at the sequential critical value."""
    if not sample.size:
        return Estimate()
    return Estimate(*_wilson(sample, _z_value(alpha, sample)))


def rate_difference(sample: SampleStats, control: SampleStats, alpha: float = ALPHA) -> Estimate:
    """The difference of proportions, with Newcombe's interval, which holds even with few hits or none."""
    if not (sample.size and control.size):
        return Estimate()
    width = _z_value(alpha, sample, control)
    (own, low, high), (other, other_low, other_high) = _wilson(sample, width), _wilson(control, width)
    change = own - other
    return Estimate(
        change, change - hypot(own - low, other_high - other), change + hypot(high - own, other - other_low)
    )


def mean(sample: SampleStats, pooled: SampleStats, alpha: float = ALPHA) -> Estimate:
    """The mean and its interval. `pooled` is the sum of this sample and those it is compared with."""
    if not sample.size:
        return Estimate()
    value = sample.total / sample.size
    if sample.hits < MIN_HITS_FOR_MEAN:
        return Estimate(value)
    margin = _z_value(alpha, sample) * _standard_error(sample, pooled)
    # A mean that is too low comes with an error that is too low, so the interval reaches further upwards.
    stretch = 1 + (margin / value if margin < value else 1)
    return Estimate(value, max(value - margin, 0.0), value + margin * stretch)


def mean_difference(sample: SampleStats, control: SampleStats, alpha: float = ALPHA) -> Estimate:
    if not (sample.size and control.size):
        return Estimate()
    change = sample.total / sample.size - control.total / control.size
    if min(sample.hits, control.hits) < MIN_HITS_FOR_MEAN:
        return Estimate(change)
    both = sample + control
    error = hypot(_standard_error(sample, both), _standard_error(control, both))
    margin = _z_value(alpha, sample, control) * error
    return Estimate(change, change - margin, change + margin)


def srm_log_bayes_factor(counts: Sequence[int], shares: Sequence[float]) -> float:
    """The log Bayes factor for a sample ratio mismatch: a Dirichlet mixture against the planned `shares`.

    If the shares are true, the chance that it ever reaches log(1 / alpha) is at most alpha, at any size.
    """
    evidence = lgamma(_CONCENTRATION) - lgamma(_CONCENTRATION + sum(counts))
    for count, share in zip(counts, shares, strict=True):
        prior = _CONCENTRATION * share
        evidence += lgamma(prior + count) - lgamma(prior) - count * log(share)
    return evidence


def _z_value(alpha: float, *samples: SampleStats) -> float:
    # Information is counted in odds. It then grows at the right pace both when members join and when
    # earlier ones turn into hits, so hits may come late.
    pooled = sum(samples[1:], samples[0])
    odds = (pooled.hits + 1) / (pooled.size - pooled.hits + 1)
    return critical_value(odds / sum(1 / sample.size for sample in samples), alpha)


def _wilson(sample: SampleStats, width: float) -> tuple[float, float, float]:
    share, pull = sample.hits / sample.size, width**2 / sample.size
    centre, margin = share + pull / 2, sqrt(pull * share * (1 - share) + pull**2 / 4)
    return share, max((centre - margin) / (1 + pull), 0.0), min((centre + margin) / (1 + pull), 1.0)


def _standard_error(sample: SampleStats, pooled: SampleStats) -> float:
    # With heavy tails, a sample that has met no large value yet looks both low and steady. One that has is
    # described by its own variance.
    return sqrt(max(sample.variance, pooled.variance) / sample.size)
