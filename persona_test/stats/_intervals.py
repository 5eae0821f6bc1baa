"""95% intervals for a mean of scores from 0 to 1."""

from collections.abc import Sequence
from typing import NamedTuple

from persona_test.stats._quantiles import beta_quantile, t_quantile, unseen_share
from persona_test.stats._samples import (
    Units,
    by_unit,
    check_lengths,
    check_values,
    clustered_variance,
    effective_cases,
    mean,
    variance_of_mean,
)

TAIL = 0.025


class Interval(NamedTuple):
    score: float
    low: float
    high: float


def mean_interval(scores: Sequence[float], units: Units) -> Interval:
    """The mean of the units' means, for units (such as personas) that are a sample of a population."""
    check_lengths(scores=scores, units=units)
    groups = list(by_unit(check_values("scores", scores, 0, 1), units).values())
    means = [mean(group) for group in groups]
    return _korn_graubard(mean(means), variance_of_mean(means), effective_cases(groups), len(groups))


def case_interval(scores: Sequence[float]) -> Interval:
    """The mean of independent cases. For passes and fails this is the Clopper–Pearson interval."""
    checked = check_values("scores", scores, 0, 1)
    # No scores from 0 to 1 vary more than passes and fails with the same mean, so it also holds for graded ones.
    return clopper_pearson(mean(checked), len(checked))


def crossed_interval(scores: Sequence[float], units: Units, items: Units) -> Interval:
    """As `mean_interval`, where the items (such as questions) that the units share are a sample too."""
    check_lengths(scores=scores, units=units, items=items)
    checked = check_values("scores", scores, 0, 1)
    groups = by_unit(checked, units)
    score = mean([mean(group) for group in groups.values()])
    influences = [
        (value - score) / (len(groups) * len(groups[unit])) for value, unit in zip(checked, units, strict=True)
    ]
    of_units = clustered_variance(influences, units)
    of_items = clustered_variance(influences, items)
    of_cells = clustered_variance(influences, zip(units, items, strict=True))
    # Two-way clustering (Cameron, Gelbach and Miller 2011). Departure: never less than either way alone.
    variance = max(of_units + of_items - of_cells, of_units, of_items)
    return _korn_graubard(score, variance, effective_cases(list(groups.values())), min(len(groups), len(set(items))))


def rate_at_most(failures: int, cases: int) -> float:
    """The exact one-sided 95% upper bound on a rate."""
    return beta_quantile(0.95, failures + 1, cases - failures)


def clopper_pearson(score: float, cases: float) -> Interval:
    hits, misses = score * cases, (1 - score) * cases
    low, high = beta_quantile(TAIL, hits, misses + 1), beta_quantile(1 - TAIL, hits + 1, misses)
    return Interval(score, min(low, score), max(high, score))


def _korn_graubard(score: float, variance: float, cases: float, units: int) -> Interval:
    """Korn and Graubard (1998): Clopper–Pearson at the effective sample size.

    Departure: the bounds leave room for the share of units that a sample of this size can miss altogether.
    """
    if units == 1:
        return clopper_pearson(score, 1)
    size = min(score * (1 - score) / variance, cases) if variance > 0 and 0 < score < 1 else cases
    size *= (t_quantile(1 - TAIL, cases - 1) / t_quantile(1 - TAIL, units - 1)) ** 2
    _, low, high = clopper_pearson(score, size)
    unseen = unseen_share(units, TAIL)
    return Interval(score, min(low, 1 - unseen), max(high, unseen))
