"""The difference between two sets of scores on the same cases."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from persona_test.stats._intervals import TAIL, Interval
from persona_test.stats._quantiles import beta_quantile, normal_quantile, t_quantile, unseen_share
from persona_test.stats._samples import Clustered, Units, check_between, check_lengths, check_values

POWER = 0.8
# A smaller difference is rounding, as in a score that was read from a file.
_ROUNDING = 1e-9


@dataclass(frozen=True, kw_only=True)
class Difference:
    """A mean difference between paired scores.

    Attributes:
        mean: The new score minus the old score, averaged over clusters.
        low: The one-sided lower bound at `alpha`.
        high: The one-sided upper bound at `alpha`.
        detectable: The smallest rate of new failures that makes `high` negative with 80% power. At 1, only a total
            collapse could be found.
        units: The number of clusters.
        spread: The standard deviation of the clusters' mean differences.
    """

    mean: float
    low: float
    high: float
    detectable: float
    units: int
    spread: float = 0.0


def paired_difference(
    differences: Sequence[float], units: Units, *, alpha: float = 0.05, weights: Sequence[float] | None = None
) -> Difference:
    """Estimate how much scores changed on the same cases.

    The two bounds answer different questions, so they are not symmetric. `high < 0` shows a drop, by a t test. `low`
    shows a gain or the absence of a drop, and so has to allow for clusters that the sample missed.

    Args:
        differences: The new score minus the old score of each case.
        units: The cluster of each case, such as its persona.
        alpha: The error rate of each bound.
        weights: The survey weight of each case.

    Returns:
        The mean difference over clusters, with its bounds.

    Raises:
        InputError: The differences are empty or outside -1 to 1, the lengths differ, a weight is negative, or `alpha`
            is not between 0 and 0.5.
    """
    check_lengths(differences=differences, units=units, weights=weights)
    check_between("alpha", alpha, 0, 0.5)
    checked = [0.0 if abs(value) < _ROUNDING else value for value in check_values("differences", differences, -1, 1)]
    sample = Clustered.of(checked, units, weights)
    count, error = len(sample.means), math.sqrt(sample.variance)

    z = normal_quantile(1 - alpha)
    t, t_power = z, normal_quantile(POWER)
    if count > 1:
        freedom = max(1, sample.effective_clusters - 1)
        t, t_power = t_quantile(1 - alpha, freedom), t_quantile(POWER, freedom)
    # Clusters that happen to agree give the t test no variance. So the cases must also pass a sign-flip test, which
    # is McNemar's for passes and fails. With one cluster it is the only test.
    flipped = math.hypot(*(value * fraction for value, fraction in zip(checked, sample.fractions, strict=True)))
    # Even where nothing else changes, a drop shows only once about t² cases have failed. The root of such a count
    # has a standard deviation of 1/2.
    fewest_failures = (t + t_power / 2) ** 2
    return Difference(
        mean=sample.mean,
        low=_lower_bound(sample, alpha),
        high=min(1.0, sample.mean + max(t * error, z * flipped)),
        detectable=min(1.0, max((t + t_power) * error, fewest_failures / sample.effective_cases)),
        units=count,
        spread=error * math.sqrt(count),
    )


def difference_interval(
    differences: Sequence[float], units: Units, *, weights: Sequence[float] | None = None
) -> Interval:
    """A symmetric 95% interval for the difference between two models: swapping them mirrors it."""
    ahead = paired_difference(differences, units, alpha=TAIL, weights=weights)
    behind = paired_difference([-value for value in differences], units, alpha=TAIL, weights=weights)
    return Interval(ahead.mean, ahead.low, -behind.low)


def _lower_bound(sample: Clustered, alpha: float) -> float:
    """Gaffke's (2005) bound for a bounded mean: a quantile of the Bayesian bootstrap with one more, worst, cluster.

    Departures: the quantile is that of a beta distribution with the same mean and variance, and at most the exact
    one for clusters that all agree. The added cluster has the largest weight.
    """
    shifted = [(value + 1) / 2 for value in (*sample.means, -1.0)]
    count = len(shifted)
    padded = Clustered.of(shifted, range(count), [*sample.weights, max(sample.weights)])
    centre, variance = padded.mean, padded.variance * (count - 1) / (count + 1)
    if variance == 0:
        return -1.0
    size = centre * (1 - centre) / variance - 1
    matched = beta_quantile(alpha, centre * size, (1 - centre) * size)
    agreeing = (sample.mean + 1) / 2 * (1 - unseen_share(sample.effective_clusters, alpha))
    return 2 * min(matched, agreeing) - 1
