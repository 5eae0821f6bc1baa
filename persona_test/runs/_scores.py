"""Means, intervals and paired differences of case results, with their clusters and weights."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from persona_test import stats
from persona_test.core.results import CaseResult
from persona_test.runs._schema import Over


def units_of(cases: Sequence[CaseResult], over: Over) -> list[str]:
    """The cluster of each result. The repeats of one case are always in the same one."""
    return [f"{case.persona}/{case.id}" if over == "cases" else case.unit for case in cases]


def scores_of(cases: Sequence[CaseResult]) -> list[float]:
    """A case without a score counts as a miss."""
    return [case.score or 0.0 for case in cases]


def means_by(keys: Iterable[str], values: Iterable[float]) -> dict[str, float]:
    groups: dict[str, list[float]] = defaultdict(list)
    for key, value in zip(keys, values, strict=True):
        groups[key].append(value)
    return {key: fmean(group) for key, group in groups.items()}


def interval_of(cases: Sequence[CaseResult], over: Over, scores: Sequence[float] | None = None) -> stats.Interval:
    """The cases' score with its interval, or that of other `scores` on the same cases."""
    scores, units, weights = scores or scores_of(cases), units_of(cases, over), [case.weight for case in cases]
    if over == "both":
        return stats.crossed_interval(scores, units, [case.item for case in cases], weights=weights)
    return (stats.case_interval if over == "cases" else stats.mean_interval)(scores, units, weights=weights)


def difference_from(
    cases: Sequence[CaseResult], others: Sequence[float], over: Over, *, alpha: float
) -> stats.Difference:
    """How much the cases gain on `others`. Each bound is one-sided at `alpha`."""
    gains = [score - other for score, other in zip(scores_of(cases), others, strict=True)]
    units, weights = units_of(cases, over), [case.weight for case in cases]
    if over != "cases":
        return stats.paired_difference(gains, units, alpha=alpha, weights=weights)
    # Each repeat of a fixed case is a sample of its own, and the repeats share their case's weight.
    repeats = Counter(units)
    shared = [weight / repeats[unit] for weight, unit in zip(weights, units, strict=True)]
    return stats.paired_difference(gains, range(len(gains)), alpha=alpha, weights=shared)
