"""The difference between two sets of scores on the same cases."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from persona_test.stats._intervals import TAIL, Interval
from persona_test.stats._quantiles import beta_quantile, normal_quantile, t_quantile, unseen_share
from persona_test.stats._samples import (
    Units,
    by_unit,
    check_between,
    check_lengths,
    check_values,
    effective_cases,
    mean,
    variance_of_mean,
)

_POWER = 0.8
# A smaller difference is rounding, as in a score that went through a file.
_ROUNDING = 1e-9


@dataclass(frozen=True, kw_only=True)
class Difference:
    mean: float
    # Each bound is one-sided at alpha.
    low: float
    high: float
    # The smallest drop that `high < 0` finds with 80% power. At 1, at most a total collapse would be found.
    detectable: float
    units: int
    # The standard deviation of the units' mean differences.
    spread: float = 0.0


def paired_difference(differences: Sequence[float], units: Units, *, alpha: float = 0.05) -> Difference:
    """The mean over units of new score minus old score.

    The bounds answer different questions, so they are not symmetric. `high < 0` shows a drop, by a t test. `low`
    shows a gain or the absence of a drop, and has to allow for units that the sample missed.
    """
    check_lengths(differences=differences, units=units)
    check_between("alpha", alpha, 0, 0.5)
    checked = [0.0 if abs(value) < _ROUNDING else value for value in check_values("differences", differences, -1, 1)]
    groups = list(by_unit(checked, units).values())
    means = [mean(group) for group in groups]
    count, centre, error = len(means), mean(means), math.sqrt(variance_of_mean(means))

    z = normal_quantile(1 - alpha)
    t, t_power = z, normal_quantile(_POWER)
    if count > 1:
        t, t_power = t_quantile(1 - alpha, count - 1), t_quantile(_POWER, count - 1)
    # Units that happen to agree give the t test no variance. So the cases must also pass a sign-flip test, which is
    # McNemar's for passes and fails. With one unit it is the only test.
    flipped = math.sqrt(math.fsum((value / len(group)) ** 2 for group in groups for value in group)) / count
    # Even where nothing else changes, a drop shows only once about t² cases have failed. The root of such a count
    # has a standard deviation of 1/2.
    fewest_failures = (t + t_power / 2) ** 2
    return Difference(
        mean=centre,
        low=_lower_bound(means, alpha),
        high=min(1.0, centre + max(t * error, z * flipped)),
        detectable=min(1.0, max((t + t_power) * error, fewest_failures / effective_cases(groups))),
        units=count,
        spread=error * math.sqrt(count),
    )


def difference_interval(differences: Sequence[float], units: Units) -> Interval:
    """A 95% interval for two contenders of equal standing: swapping them mirrors it."""
    ahead = paired_difference(differences, units, alpha=TAIL)
    behind = paired_difference([-value for value in differences], units, alpha=TAIL)
    return Interval(ahead.mean, ahead.low, -behind.low)


def _lower_bound(means: Sequence[float], alpha: float) -> float:
    """Gaffke's (2005) bound for a bounded mean: a quantile of the Bayesian bootstrap with one more, worst, unit.

    Departure: the quantile is that of a beta distribution with the same mean and variance, and at most the exact
    one for units that all agree.
    """
    shifted = [(value + 1) / 2 for value in (*means, -1.0)]
    count, centre = len(shifted), mean(shifted)
    variance = variance_of_mean(shifted) * (count - 1) / (count + 1)
    if variance == 0:
        return -1.0
    size = centre * (1 - centre) / variance - 1
    matched = beta_quantile(alpha, centre * size, (1 - centre) * size)
    agreeing = mean(shifted[:-1]) * (1 - unseen_share(len(means), alpha))
    return 2 * min(matched, agreeing) - 1
