"""A judge against human labels."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from persona_test.core.errors import InputError
from persona_test.stats._bootstrap import RESAMPLES, draw_counts, generator, numbered
from persona_test.stats._intervals import TAIL, Interval
from persona_test.stats._quantiles import t_quantile, unseen_share
from persona_test.stats._samples import Units, check_lengths, check_values, clustered_variance, mean

if TYPE_CHECKING:
    from persona_test.stats._bootstrap import Array


def auc(
    scores: Sequence[float], labels: Sequence[bool], units: Units | None = None, *, seed: int = 0
) -> Interval | None:
    """The chance that a positive case outscores a negative one (ties count half), or None with only one class."""
    import numpy as np

    check_lengths(scores=scores, labels=labels, units=units)
    levels, positive = _levels("scores", scores), np.asarray(labels, dtype=bool)

    def statistic(weights: Array) -> float | None:
        positives, negatives = weights * positive, weights * ~positive
        pairs = positives.sum() * negatives.sum()
        return float(positives @ _midranks(levels, negatives) / pairs) if pairs else None

    rows = np.array(numbered(range(len(scores)) if units is None else units))
    found = _percentile_interval(statistic, rows, seed)
    if found is None:
        return None
    unseen = unseen_share(min(len(set(rows[positive])), len(set(rows[~positive]))), TAIL)
    return _leaving_room(found, unseen, lowest=0)


def rank_correlation(
    first: Sequence[float], second: Sequence[float], units: Units | None = None, *, seed: int = 0
) -> Interval | None:
    """Spearman's correlation, or None if either side is constant."""
    import numpy as np

    check_lengths(first=first, second=second, units=units)
    levels = (_levels("first", first), _levels("second", second))

    def statistic(weights: Array) -> float | None:
        x, y = (_midranks(side, weights) - weights.sum() / 2 for side in levels)
        spread = math.sqrt((weights @ x**2) * (weights @ y**2))
        return max(-1.0, min(1.0, float(weights @ (x * y)) / spread)) if spread else None

    rows = np.array(numbered(range(len(first)) if units is None else units))
    found = _percentile_interval(statistic, rows, seed)
    return found and _leaving_room(found, unseen_share(int(rows.max()) + 1, TAIL), lowest=-1)


def ppi_mean(judged: Sequence[float], labels: Sequence[float | None], units: Units | None = None) -> Interval:
    """The mean that people would give, from a judge's score of every case and human labels of a random few.

    Both run from 0 to 1, and a case without a label has None. This is PPI++ (Angelopoulos, Duchi and Zrnic 2023).
    Departure: the labelled cases are among the judged ones, and the variance comes from sums over units.
    """
    check_lengths(judged=judged, labels=labels, units=units)
    scores = check_values("judged", judged, 0, 1)
    known = {row: label for row, label in enumerate(labels) if label is not None}
    if not known:
        raise InputError("No case has a human label. Label about 100, drawn at random from the run.")
    human, judge = check_values("labels", known.values(), 0, 1), [scores[row] for row in known]
    human_mean, judge_mean, overall = mean(human), mean(judge), mean(scores)
    variance = math.fsum((score - judge_mean) ** 2 for score in judge)
    covariance = math.fsum((y - human_mean) * (j - judge_mean) for y, j in zip(human, judge, strict=True))
    reliance = min(1.0, max(0.0, covariance / variance)) if variance > 1e-18 else 0.0
    correction = human_mean - reliance * judge_mean
    estimate = min(1.0, max(0.0, reliance * overall + correction))

    influences = [reliance * (score - overall) / len(scores) for score in scores]
    for row, label in known.items():
        influences[row] += (label - reliance * scores[row] - correction) / len(known)
    clusters: Units = range(len(scores)) if units is None else units
    labelled_units = len({clusters[row] for row in known})
    if labelled_units == 1:
        return Interval(estimate, 0.0, 1.0)
    reach = t_quantile(1 - TAIL, labelled_units - 1) * math.sqrt(clustered_variance(influences, clusters))
    found = Interval(estimate, max(0.0, estimate - reach), min(1.0, estimate + reach))
    return _leaving_room(found, unseen_share(len(known), TAIL), lowest=0)


def _levels(name: str, values: Sequence[float]) -> Array:
    import numpy as np

    return np.unique(check_values(name, values), return_inverse=True)[1]


def _midranks(levels: Array, weights: Array) -> Array:
    """The weight below each observation, plus half of the weight that ties with it."""
    import numpy as np

    totals = np.bincount(levels, weights)
    return (totals.cumsum() - totals / 2)[levels]


def _percentile_interval(statistic: Callable[[Array], float | None], rows: Array, seed: int) -> Interval | None:
    import numpy as np

    observed = statistic(np.ones(len(rows)))
    if observed is None:
        return None
    counts = draw_counts(generator(seed, "agreement"), int(rows.max()) + 1, RESAMPLES)
    values = [value for drawn in counts if (value := statistic(drawn[rows])) is not None]
    low, high = np.quantile([observed, *values], [TAIL, 1 - TAIL])
    return Interval(observed, float(low), float(high))


def _leaving_room(found: Interval, unseen: float, *, lowest: float) -> Interval:
    """Widen an interval that is narrow only because a small sample happened to agree."""
    score, low, high = found
    return Interval(score, min(low, score - unseen * (score - lowest)), max(high, score + unseen * (1 - score)))
