"""95% confidence intervals for a mean of scores from 0 to 1."""

from collections.abc import Sequence
from typing import NamedTuple

from persona_test.stats._quantiles import beta_quantile, t_quantile, unseen_share
from persona_test.stats._samples import Clustered, Units, check_lengths, check_values, clustered_variance

TAIL = 0.025


class Interval(NamedTuple):
    """An estimate with its 95% confidence interval.

    Attributes:
        score: The estimate.
        low: The lower bound.
        high: The upper bound.
    """

    score: float
    low: float
    high: float


def mean_interval(scores: Sequence[float], units: Units, *, weights: Sequence[float] | None = None) -> Interval:
    """Estimate a population's mean score from a sample of clusters, such as personas.

    Args:
        scores: One score from 0 to 1 for each case.
        units: The cluster of each case. Every cluster counts the same, however many cases it has.
        weights: The survey weight of each case. A cluster's weight is the mean of its cases' weights.

    Returns:
        The mean of the clusters' means, with its Korn–Graubard interval.

    Raises:
        InputError: The scores are empty or outside 0 to 1, a weight is negative, or the lengths differ.
    """
    check_lengths(scores=scores, units=units, weights=weights)
    sample = Clustered.of(check_values("scores", scores, 0, 1), units, weights)
    return _korn_graubard(sample.mean, sample.variance, sample.effective_cases, sample.effective_clusters)


def case_interval(
    scores: Sequence[float], cases: Units | None = None, *, weights: Sequence[float] | None = None
) -> Interval:
    """Estimate the mean score of a fixed set of cases from independent samples of them.

    Args:
        scores: One score from 0 to 1 for each sample.
        cases: The case of each sample, if cases were repeated. Every case counts the same in the mean, and every
            repeat narrows the interval.
        weights: The survey weight of each sample's case.

    Returns:
        The mean with its Clopper–Pearson interval.

    Raises:
        InputError: The scores are empty or outside 0 to 1, a weight is negative, or the lengths differ.
    """
    check_lengths(scores=scores, cases=cases, weights=weights)
    checked = check_values("scores", scores, 0, 1)
    sample = Clustered.of(checked, range(len(checked)) if cases is None else cases, weights)
    # No scores from 0 to 1 vary more than passes and fails with the same mean, so it also holds for graded ones.
    return clopper_pearson(sample.mean, sample.effective_cases)


def crossed_interval(
    scores: Sequence[float], units: Units, items: Units, *, weights: Sequence[float] | None = None
) -> Interval:
    """Estimate a mean score when both the personas and the questions that they share are samples.

    Args:
        scores: One score from 0 to 1 for each case.
        units: The cluster of each case, such as its persona.
        items: The item of each case, such as its question.
        weights: The survey weight of each case.

    Returns:
        The mean of the clusters' means, with a Korn–Graubard interval that is clustered both ways.

    Raises:
        InputError: The scores are empty or outside 0 to 1, a weight is negative, or the lengths differ.
    """
    check_lengths(scores=scores, units=units, items=items, weights=weights)
    checked = check_values("scores", scores, 0, 1)
    sample = Clustered.of(checked, units, weights)
    influences = [fraction * (value - sample.mean) for value, fraction in zip(checked, sample.fractions, strict=True)]
    of_units = clustered_variance(influences, units)
    of_items = clustered_variance(influences, items)
    of_cells = clustered_variance(influences, zip(units, items, strict=True))
    # Two-way clustering (Cameron, Gelbach and Miller 2011). Departure: never less than either way alone.
    variance = max(of_units + of_items - of_cells, of_units, of_items)
    clusters = min(sample.effective_clusters, len(set(items)))
    return _korn_graubard(sample.mean, variance, sample.effective_cases, clusters)


def rate_at_most(failures: int, cases: int) -> float:
    """The exact one-sided 95% upper bound on a rate."""
    return beta_quantile(0.95, failures + 1, cases - failures)


def clopper_pearson(score: float, cases: float) -> Interval:
    hits, misses = score * cases, (1 - score) * cases
    low, high = beta_quantile(TAIL, hits, misses + 1), beta_quantile(1 - TAIL, hits + 1, misses)
    return Interval(score, min(low, score), max(high, score))


def _korn_graubard(score: float, variance: float, cases: float, clusters: float) -> Interval:
    """Korn and Graubard (1998): Clopper–Pearson at the effective sample size.

    Departure: the bounds allow for the fraction of a population that so few clusters can miss altogether.
    """
    if clusters < 2:
        return clopper_pearson(score, clusters)
    size = min(score * (1 - score) / variance, cases) if variance > 0 and 0 < score < 1 else cases
    size *= (t_quantile(1 - TAIL, cases - 1) / t_quantile(1 - TAIL, clusters - 1)) ** 2
    _, low, high = clopper_pearson(score, size)
    unseen = unseen_share(clusters, TAIL)
    return Interval(score, min(low, 1 - unseen), max(high, unseen))
