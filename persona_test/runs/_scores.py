"""Means, intervals and paired differences of case results, with the right cases taken as one unit."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from persona_test.core.results import CaseResult
from persona_test.runs._schema import Over

if TYPE_CHECKING:
    from persona_test.stats import Difference, Interval


def units_of(cases: Sequence[CaseResult], over: Over) -> list[str]:
    """Repeats of one case share a unit either way."""
    return [f"{case.persona}/{case.id}" if over == "cases" else case.unit for case in cases]


def scores_of(cases: Sequence[CaseResult]) -> list[float]:
    """A case without a score counts as a miss."""
    return [case.score or 0.0 for case in cases]


def means_by(keys: Iterable[str], values: Iterable[float]) -> dict[str, float]:
    groups: dict[str, list[float]] = defaultdict(list)
    for key, value in zip(keys, values, strict=True):
        groups[key].append(value)
    return {key: fmean(group) for key, group in groups.items()}


def interval_of(cases: Sequence[CaseResult], over: Over) -> Interval:
    from persona_test import stats

    scores, units = scores_of(cases), units_of(cases, over)
    if over == "cases":
        return stats.case_interval(list(means_by(units, scores).values()))
    if over == "both":
        return stats.crossed_interval(scores, units, [case.item for case in cases])
    return stats.mean_interval(scores, units)


def difference_from(cases: Sequence[CaseResult], others: Sequence[float], over: Over, *, alpha: float) -> Difference:
    """How much the cases gain on `others`. Each bound is one-sided at `alpha`."""
    from persona_test.stats import paired_difference

    gains = [score - other for score, other in zip(scores_of(cases), others, strict=True)]
    return paired_difference(gains, units_of(cases, over), alpha=alpha)
