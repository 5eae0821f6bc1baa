"""Means of a weighted, clustered sample, and their sums and differences, with linearised standard errors."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from persona_test.stats._intervals import Interval, clopper_pearson
from persona_test.stats._quantiles import t_quantile

if TYPE_CHECKING:
    from persona_test.stats._bootstrap import Array

_NO_VARIANCE = 1e-24
# With fewer people, the slope of their answers on their agents' is too uncertain to use.
FEWEST_TO_CORRECT = 20


@dataclass(frozen=True, eq=False)
class Estimate:
    """A statistic, with each cluster's contribution to its sampling error.

    Estimates from one `Sample` can be added and subtracted. Errors in a cluster that both use cancel, so one formula
    serves paired, independent and partly paired data.
    """

    value: float
    influence: Array
    # The effective number of clusters, less one.
    freedom: float
    # Variance that the sample is too small to show.
    unseen: float = 0.0

    @property
    def variance(self) -> float:
        return float(self.influence @ self.influence) + self.unseen

    @property
    def error(self) -> float:
        return math.sqrt(self.variance)

    def __mul__(self, factor: float) -> Estimate:
        return Estimate(self.value * factor, self.influence * factor, self.freedom, self.unseen * factor**2)

    def __add__(self, other: Estimate) -> Estimate:
        freedom, variance = min(self.freedom, other.freedom), self.variance + other.variance
        if freedom and variance > _NO_VARIANCE and not (self.influence * other.influence).any():
            # Welch and Satterthwaite's approximation, for independent parts.
            freedom = variance**2 / sum(part.variance**2 / part.freedom for part in (self, other))
        value = round(self.value + other.value, 12)
        return Estimate(value, self.influence + other.influence, freedom, self.unseen + other.unseen)

    def __sub__(self, other: Estimate) -> Estimate:
        return self + other * -1

    def with_variance_at_least(self, variance: float) -> Estimate:
        return replace(self, unseen=self.unseen + max(0.0, variance - self.variance))

    def interval(self, alpha: float = 0.05) -> Interval:
        """Student's two-sided interval. A single cluster gives one without ends."""
        reach = t_quantile(1 - alpha / 2, self.freedom) * self.error if self.freedom else math.inf
        return Interval(self.value, self.value - reach, self.value + reach)

    def share_interval(self) -> Interval:
        """For a mean of values from 0 to 1: Korn and Graubard's 95% interval, at the effective sample size."""
        share = min(1.0, max(0.0, self.value))
        if not self.freedom:
            return Interval(share, 0.0, 1.0)
        varies = self.variance > _NO_VARIANCE and 1e-9 < share < 1 - 1e-9
        size = share * (1 - share) / self.variance if varies else self.freedom + 1
        return clopper_pearson(share, size)


@dataclass(frozen=True, eq=False)
class Sample:
    """Each row's weight, and the number (from 0) of its cluster, such as the person who gave it."""

    weights: Array
    clusters: Array

    def mean(self, values: Array) -> Estimate:
        """The weighted mean of the values that are not NaN, of which there must be one."""
        import numpy as np

        known = ~np.isnan(values)
        values, clusters, count = values[known], self.clusters[known], int(self.clusters.max()) + 1
        shares = self.weights[known] / self.weights[known].sum()
        value = float(shares @ values) if np.ptp(values) else float(values[0])
        totals = np.bincount(clusters, shares, count)
        used = int(np.count_nonzero(totals))
        # A heavy cluster pulls the mean towards itself, and so hides part of its own error (Bell and McCaffrey 2002).
        influence = np.bincount(clusters, shares * (values - value), count) / np.sqrt(np.maximum(1 - totals, 1e-12))
        # Kish's effective sample size.
        size = 1 / float(totals @ totals)
        return Estimate(value, influence, max(1.0, size - 1) if used > 1 else 0.0)

    def size(self, values: Array) -> int:
        """The number of clusters with a value."""
        import numpy as np

        return len(np.unique(self.clusters[~np.isnan(values)]))

    def deviation(self, values: Array) -> float:
        """The weighted standard deviation. With equal weights it is the usual one, with n - 1."""
        import numpy as np

        count = int(np.count_nonzero(~np.isnan(values)))
        return math.sqrt(self.mean((values - self.mean(values).value) ** 2).value * count / max(1, count - 1))

    def correlation(self, first: Array, second: Array) -> Estimate | None:
        """Pearson's, over the rows with both values. None if either is constant there."""
        import numpy as np

        if np.isnan(first + second).all():
            return None
        x, y = (side - self.mean(side).value for side in (first + 0 * second, second + 0 * first))
        spreads = [math.sqrt(self.mean(side**2).value) for side in (x, y)]
        if not all(spreads):
            return None
        x, y = x / spreads[0], y / spreads[1]
        value = max(-1.0, min(1.0, self.mean(x * y).value))
        return replace(self.mean(x * y - value * (x**2 + y**2) / 2), value=value)


def corrected_mean(
    people: Estimate, paired: Estimate, everyone: Estimate, *, is_share: bool, most: float = math.inf
) -> Estimate:
    """The people's mean, moved by as much as their own agents differ from all agents.

    This is PPI++ (Angelopoulos, Duchi and Zrnic 2023). Departure: the paired agents are among all agents.

    Args:
        people: The mean of the few people who answered.
        paired: The mean of those people's agents.
        everyone: The mean of all agents.
        is_share: Whether each answer is 0 or 1.
        most: An upper limit on the reliance on the agents, which is the slope of the people's answers on theirs.
    """
    if paired.variance < _NO_VARIANCE:
        return people
    reliance = min(most, max(0.0, float(people.influence @ paired.influence) / paired.variance))
    shift = (everyone - paired) * reliance
    influence, size = people.influence + shift.influence, people.freedom + 1
    saved = max(0.0, people.variance - float(influence @ influence))
    # The reliance was fitted to these few people, who may also lack the rare ones whom their agents get badly wrong.
    rare = 2 / max(people.value * (1 - people.value), 1e-9) if is_share else 8
    unpaired = max(0.0, 1 - (paired.freedom + 1) / (everyone.freedom + 1))
    unseen = saved * min(1.0, rare / size) + (people.variance - saved) * unpaired * 2 / size
    return Estimate(people.value + shift.value, influence, people.freedom, unseen)
