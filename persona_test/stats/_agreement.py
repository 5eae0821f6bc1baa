"""Agreement between a model's scores and people's labels, and a mean that is corrected by those labels."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from persona_test.core.errors import InputError
from persona_test.stats._bootstrap import RESAMPLES, draw_counts, generator, numbered
from persona_test.stats._estimates import Sample, corrected_mean
from persona_test.stats._intervals import TAIL, Interval
from persona_test.stats._quantiles import unseen_share
from persona_test.stats._samples import Units, check_lengths, check_values

if TYPE_CHECKING:
    from persona_test.stats._bootstrap import Array


def auc(
    scores: Sequence[float], labels: Sequence[bool], units: Units | None = None, *, seed: int = 0
) -> Interval | None:
    """Estimate the chance that a positive case outscores a negative one. A tie counts half.

    Args:
        scores: Each case's score.
        labels: Whether each case is positive.
        units: The cluster of each case. Clusters are resampled whole. By default the cases are independent.
        seed: Seeds the bootstrap.

    Returns:
        The area under the ROC curve with its 95% interval, or None if the labels have only one class.

    Raises:
        InputError: The lengths differ, or a score is not a finite number.
    """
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
    """Estimate Spearman's rank correlation.

    Args:
        first: One value for each case.
        second: The other value for each case.
        units: The cluster of each case. Clusters are resampled whole. By default the cases are independent.
        seed: Seeds the bootstrap.

    Returns:
        The correlation with its 95% interval, or None if either side is constant.

    Raises:
        InputError: The lengths differ, or a value is not a finite number.
    """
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


def ppi_mean(
    judged: Sequence[float],
    labels: Sequence[float | None],
    units: Units | None = None,
    *,
    weights: Sequence[float] | None = None,
) -> Interval:
    """Estimate the mean that people would give, from a model's value for every case and people's for a random few.

    This is prediction-powered inference (PPI++). The arguments are read by position, so a pandas index plays no part.

    Args:
        judged: A judge's score or an agent's answer for each case, on the same scale as the labels.
        labels: The person's value for each case, or None or NaN where there is none.
        units: The cluster of each case, such as its persona. By default the cases are independent.
        weights: Each case's survey weight, above 0.

    Returns:
        The corrected mean with its 95% interval. If all values lie from 0 to 1, so does the interval.

    Raises:
        InputError: No case has a label, the lengths differ, or a value or weight is not a usable number.
    """
    import numpy as np

    check_lengths(judged=judged, labels=labels, units=units, weights=weights)
    scores = np.array(check_values("judged", judged))
    # pandas.NA has no float value.
    human = np.array([math.nan if label is None or str(label) == "<NA>" else float(label) for label in labels])
    if np.isnan(human).all():
        raise InputError("No case has a human label. Label about 100, drawn at random from the run.")
    known = check_values("labels", human[~np.isnan(human)])
    shares = np.ones(len(scores)) if weights is None else np.array(check_values("weights", weights, 0))
    if not shares.all():
        raise InputError("`weights` holds a 0. Leave those cases out.")
    sample = Sample(shares, np.array(numbered(range(len(scores)) if units is None else units)))
    means = sample.mean(human), sample.mean(scores + 0 * human), sample.mean(scores)
    found = corrected_mean(*means, is_share=set(known) <= {0, 1}, most=1).interval()
    if min(*known, *scores) < 0 or max(*known, *scores) > 1:
        return found
    bounded = Interval(*(min(1.0, max(0.0, end)) for end in found))
    return _leaving_room(bounded, unseen_share(len(known), TAIL), lowest=0)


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
