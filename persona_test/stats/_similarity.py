"""Whether an agent's answers are distributed like people's: a test of equivalence, not of difference."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from persona_test.core.errors import InputError
from persona_test.stats._bootstrap import RESAMPLES, draw_counts, generator, numbered
from persona_test.stats._intervals import Interval
from persona_test.stats._quantiles import unseen_share
from persona_test.stats._samples import Units, check_between, check_lengths, check_values

if TYPE_CHECKING:
    from numpy.random import Generator

    from persona_test.stats._bootstrap import Array

SPREAD_RATIOS = (0.8, 1.25)
# Stands for a ratio to no spread at all, since records hold no infinities.
_LARGEST_RATIO = 100.0
# Resamples are drawn in batches, so that memory stays small for a large survey.
_BATCH = 50


@dataclass(frozen=True, kw_only=True)
class Similarity:
    """The result of `similarity`.

    Attributes:
        distance: Wasserstein's distance over the scale's range, or total variation for unordered options.
        spread_ratio: The agent's standard deviation over the people's. None if unordered, or if neither side varies.
        verdict: Whether similarity was shown, its absence was shown, or neither.
        reason: The figures behind the verdict, as text.
    """

    distance: Interval
    spread_ratio: Interval | None
    verdict: Literal["pass", "fail", "inconclusive"]
    reason: str


def similarity(
    agent: Sequence[Any],
    human: Sequence[Any],
    *,
    ordered: bool = True,
    scale: tuple[float, float] | None = None,
    agent_units: Units | None = None,
    human_units: Units | None = None,
    agent_weights: Sequence[float] | None = None,
    human_weights: Sequence[float] | None = None,
    margin: float = 0.10,
    alpha: float = 0.05,
    comparisons: int = 1,
    seed: int = 0,
) -> Similarity:
    """Test whether the agent's answers are distributed like the people's, within a margin.

    Args:
        agent: The agent's answers: numbers, or any labels if `ordered` is false.
        human: The people's answers.
        ordered: Whether the answers are numbers on a scale.
        scale: The scale's two ends. By default it is the range that the people used.
        agent_units: The cluster of each of the agent's answers. Clusters are resampled whole.
        human_units: The same for the people. A cluster that is named on both sides is drawn for both.
        agent_weights: The survey weight of each of the agent's answers.
        human_weights: The same for the people.
        margin: The largest distance that counts as similar, as a share of the scale's range.
        alpha: The one-sided error rate of each bound.
        comparisons: The number of tests among which one failure fails all. Each then needs more evidence to fail.
        seed: Seeds the bootstrap.

    Returns:
        The distance, the ratio of the spreads, the verdict and its reason.

    Raises:
        InputError: A side is empty, the lengths differ, or an answer, weight or setting is out of range.
    """
    import numpy as np

    check_between("margin", margin, 0, 1)
    check_between("alpha", alpha, 0, 0.5)
    check_between("comparisons", comparisons, 0, math.inf)
    check_lengths(agent=agent, agent_units=agent_units, agent_weights=agent_weights)
    check_lengths(human=human, human_units=human_units, human_weights=human_weights)
    if not len(agent) or not len(human):
        raise InputError("Similarity needs answers from both the agent and the people.")
    points, columns = _positions(agent, human, scale) if ordered else (None, np.array(numbered([*agent, *human])))
    width = int(columns.max()) + 1
    sides = (
        _histograms("agent", columns[: len(agent)], width, agent_units, agent_weights),
        _histograms("human", columns[len(agent) :], width, human_units, human_weights),
    )
    ours, theirs = _resampled_shares(sides, generator(seed, "similarity"))

    def bounds(alpha: float) -> tuple[Interval, Interval | None]:
        unseen = (unseen_share(len(sides[0]), alpha), unseen_share(len(sides[1]), alpha))
        ratio = None if points is None else _spread_ratio(ours, theirs, points, unseen, alpha)
        return _distance(ours - theirs, points, unseen, alpha), ratio

    distance, ratio = bounds(alpha)
    strict_distance, strict_ratio = bounds(alpha / comparisons)
    least, most = SPREAD_RATIOS
    verdict: Literal["pass", "fail", "inconclusive"] = "inconclusive"
    if strict_distance.low > margin or (strict_ratio and (strict_ratio.high < least or strict_ratio.low > most)):
        verdict = "fail"
    elif distance.high < margin and (ratio is None or least <= ratio.low <= ratio.high <= most):
        verdict = "pass"
    reason = "distance {:.3f} ({:.3f} to {:.3f}) against a margin of {:g}".format(*distance, margin)
    if ratio:
        reason += "; spread {:.2f} ({:.2f} to {:.2f}) times the people's, against {:g} to {:g}".format(
            *ratio, least, most
        )
    return Similarity(distance=distance, spread_ratio=ratio, verdict=verdict, reason=reason)


def distance_of(gaps: Array, points: Array | None) -> Array:
    """The distance that gaps between shares (on the last axis) amount to, at `points` from 0 to 1 or unordered."""
    import numpy as np

    if points is None:
        return np.abs(gaps).sum(axis=-1) / 2
    return np.abs(gaps.cumsum(axis=-1)[..., :-1]) @ np.diff(points)


def variance_of(shares: Array, points: Array) -> Array:
    return (shares * (points - (shares @ points)[..., None]) ** 2).sum(axis=-1)


def _positions(
    agent: Sequence[float], human: Sequence[float], scale: tuple[float, float] | None
) -> tuple[Array, Array]:
    """The distinct answers as shares of the scale's range, and which of them each answer is."""
    import numpy as np

    limits = scale or (-math.inf, math.inf)
    ours, theirs = check_values("agent", agent, *limits), check_values("human", human, *limits)
    # The agent's answers must not stretch the range: one wild answer would shrink every distance.
    low, high = scale or (min(theirs), max(theirs))
    if not low < high:
        raise InputError(f"The scale runs from {low:g} to {high:g}. Give its two ends as `scale=(lowest, highest)`.")
    shares = (np.array([*ours, *theirs]) - low) / (high - low)
    # Memory grows with units times distinct answers, so many distinct ones are rounded to 0.1% of the range.
    points, columns = np.unique(shares if len(set(shares)) <= 1000 else shares.round(3), return_inverse=True)
    return points, columns


def _histograms(
    side: str, columns: Array, width: int, units: Units | None, weights: Sequence[float] | None
) -> dict[Hashable, Array]:
    """Each unit's weight on each answer. A unit without weight is no part of the sample."""
    import numpy as np

    labels: Units = [(side, row) for row in range(len(columns))] if units is None else units
    rows = np.array(numbered(labels))
    table = np.zeros((rows.max() + 1, width))
    np.add.at(table, (rows, columns), 1.0 if weights is None else check_values(f"{side}_weights", weights, 0))
    if not table.any():
        raise InputError(f"`{side}_weights` are all zero.")
    kept = table.sum(axis=1) > 0
    return {label: row for label, row, keep in zip(dict.fromkeys(labels), table, kept, strict=True) if keep}


def _resampled_shares(sides: Sequence[dict[Hashable, Array]], random: Generator) -> tuple[Array, Array]:
    """Each side's share of each answer: as observed in row 0, and in a resample in each later row."""
    import numpy as np

    strata: dict[tuple[bool, ...], list[Hashable]] = {}
    for unit in {**sides[0], **sides[1]}:
        strata.setdefault(tuple(unit in side for side in sides), []).append(unit)
    totals: list[Any] = [0.0, 0.0]
    for present, units in strata.items():
        tables = {index: np.array([side[unit] for unit in units]) for index, side in enumerate(sides) if present[index]}
        sums = {index: [table.sum(axis=0)] for index, table in tables.items()}
        for _ in range(RESAMPLES // _BATCH):
            counts = draw_counts(random, len(units), _BATCH)
            for index, table in tables.items():
                sums[index].append(counts @ table)
        for index, rows in sums.items():
            totals[index] += np.vstack(rows)
    ours, theirs = (total / total.sum(axis=1, keepdims=True) for total in totals)
    return ours, theirs


def _distance(gaps: Array, points: Array | None, unseen: tuple[float, float], alpha: float) -> Interval:
    import numpy as np

    distances = distance_of(gaps, points)
    observed = float(distances[0])
    # Sampling noise inflates a distance. That makes the percentile a safe upper bound and an unsafe lower one, so
    # the lower bound takes off the whole of the noise (the triangle inequality).
    noise = float(np.quantile(distance_of(gaps[1:] - gaps[0], points), 1 - alpha))
    high = max(float(np.quantile(distances[1:], 1 - alpha)), max(unseen))
    return Interval(observed, max(0.0, observed - max(noise, sum(unseen))), max(high, observed))


def _spread_ratio(
    ours: Array, theirs: Array, points: Array, unseen: tuple[float, float], alpha: float
) -> Interval | None:
    import numpy as np

    def ratio(top: Any, bottom: Any) -> Any:
        return np.minimum(np.sqrt((top + 1e-18) / (bottom + 1e-18)), _LARGEST_RATIO)

    def widest(shares: Array, share: float) -> float:
        """The variance if the people whom the sample missed all sat at the far end of the scale."""
        centre = float(shares @ points)
        return (1 - share) * (float(variance_of(shares, points)) + share * max(centre, 1 - centre) ** 2)

    top, bottom = variance_of(ours, points), variance_of(theirs, points)
    if top[0] == 0 and bottom[0] == 0:
        return None
    ratios = ratio(top, bottom)
    low, high = np.quantile(ratios[1:], [alpha, 1 - alpha])
    return Interval(
        float(ratios[0]),
        float(min(low, ratios[0], ratio(top[0], widest(theirs[0], unseen[1])))),
        float(max(high, ratios[0], ratio(widest(ours[0], unseen[0]), bottom[0]))),
    )
