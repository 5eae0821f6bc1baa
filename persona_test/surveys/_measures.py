"""The measures of an agent against people. Each gives a value per set of weights, or NaN where there is none."""

from collections.abc import Iterable

import numpy as np

from persona_test.stats import distance_of, variance_of
from persona_test.surveys._items import Item
from persona_test.surveys._panel import NO_ANSWER, Codes, Floats, Side, points_of

# Fewer people than this in common say nothing about how two items correlate.
_FEWEST_IN_COMMON = 10


def average(values: Iterable[Floats]) -> Floats:
    """The mean over the first axis, of the values that exist."""
    stacked = np.array(list(values))
    return np.nansum(stacked, axis=0) / np.isfinite(stacked).sum(axis=0)


def accuracy(ours: Side, theirs: Side, among: Codes | None = None) -> Floats:
    """The weighted mean of each person's share of equal answers, on the cells where `among` has an answer."""
    return _mean_over_people(ours.answers == theirs.answers, theirs, among)


def closeness(ours: Side, theirs: Side, among: Codes | None = None) -> Floats:
    """As `accuracy` on the scales alone, where an answer scores 1 less its distance from the person's."""
    scores = np.full(ours.answers.shape, np.nan)
    for column, item in enumerate(ours.items):
        if (points := points_of(item)) is not None:
            ours_at, theirs_at = (points[side.answers[:, column]] for side in (ours, theirs))
            scores[:, column] = np.where(ours.answers[:, column] >= 0, 1 - np.abs(ours_at - theirs_at), 0)
    return _mean_over_people(scores, theirs, among)


def _mean_over_people(scores: Floats, theirs: Side, among: Codes | None) -> Floats:
    counted = ((theirs.answers if among is None else among) >= 0) & np.isfinite(scores)
    cells = counted.sum(axis=1)
    means = np.where(counted, scores, 0).sum(axis=1) / np.maximum(cells, 1)
    return theirs.weights @ means / (theirs.weights @ (cells > 0))


def item_distance(ours: Side, theirs: Side, column: int) -> Floats:
    """An agent that gives no answer is as far from the person as can be, or it could refuse its way to a match."""
    between = distance_of(ours.shares[column] - theirs.shares[column], points_of(ours.items[column]))
    silent = ours.weights @ (ours.answers[:, column] == NO_ANSWER) / (ours.weights @ (theirs.answers[:, column] >= 0))
    return silent + (1 - silent) * np.nan_to_num(between)


def distance(ours: Side, theirs: Side) -> Floats:
    return average(item_distance(ours, theirs, column) for column in range(len(ours.items)))


def item_variance(side: Side, column: int) -> Floats:
    """Without an order, half the chance that two people differ. For two options that is the variance."""
    points, shares = points_of(side.items[column]), side.shares[column]
    return np.nan_to_num((1 - (shares**2).sum(axis=1)) / 2 if points is None else variance_of(shares, points))


def spread_ratio(ours: Side, theirs: Side) -> Floats:
    top, bottom = (sum(item_variance(side, column) for column in range(len(side.items))) for side in (ours, theirs))
    return np.sqrt(np.maximum(top, 0) / bottom)


def midpoints(item: Item) -> Floats | None:
    points = points_of(item)
    return None if points is None or not np.isclose(points, 0.5).any() else np.isclose(points, 0.5).astype(float)


def extremes(item: Item) -> Floats | None:
    points = points_of(item)
    return None if points is None or len(set(points)) < 3 else np.isin(points, (0, 1)).astype(float)


def share_of(side: Side, marked: list[Floats | None]) -> Floats:
    return average(shares @ marks for shares, marks in zip(side.shares, marked, strict=True) if marks is not None)


def departures(side: Side, groups: Codes, column: int) -> tuple[Floats, Floats]:
    """How far each group's mean answer is from everyone's (sets by groups by features), and each group's share."""
    totals, points = side.shares_by(groups, column), points_of(side.items[column])
    # At 1/√2, any two unordered options are 1 apart, like the ends of a scale.
    features = totals / np.sqrt(2) if points is None else (totals @ points)[..., None]
    sizes = totals.sum(axis=2, keepdims=True)
    everyone = sizes.sum(axis=1, keepdims=True)
    gaps = features / sizes - features.sum(axis=1, keepdims=True) / everyone
    return np.nan_to_num(gaps), np.nan_to_num(sizes / everyone)


def gaps(ours: Side, theirs: Side, groups: Codes) -> Floats:
    """Two rows: the slope of the agent's group departures on the people's, and their root-mean-square difference."""
    sums = np.zeros((3, len(ours.weights)))
    for column in range(len(ours.items)):
        (agent, _), (human, sizes) = departures(ours, groups, column), departures(theirs, groups, column)
        sums += [(sizes * term).sum(axis=(1, 2)) for term in (agent * human, human**2, (agent - human) ** 2)]
    return np.array([np.where(sums[1] > 1e-18, sums[0] / sums[1], np.nan), np.sqrt(sums[2] / len(ours.items))])


def numeric_columns(items: Iterable[Item]) -> list[int]:
    return [column for column, item in enumerate(items) if item.positions is not None or len(item.options) == 2]


def correlations(side: Side, columns: list[int]) -> Floats:
    """Pairs by sets: Pearson's correlation over those who answered both, for the pairs in `np.triu_indices` order."""
    answered = (side.answers[:, columns] >= 0).astype(float)
    values = answered * np.column_stack([_places(side.items[column])[side.answers[:, column]] for column in columns])
    found = []
    for first in range(len(columns) - 1):
        x, y = values[:, first, None], values[:, first + 1 :]
        both = answered[:, first, None] * answered[:, first + 1 :]
        total = side.weights @ both
        mx, my, xx, yy, xy = (side.weights @ (both * term) / total for term in (x, y, x * x, y * y, x * y))
        spread = np.minimum(xx - mx**2, yy - my**2)
        usable = (spread > 1e-12) & (both.sum(axis=0) >= _FEWEST_IN_COMMON)
        found.append(np.where(usable, (xy - mx * my) / np.sqrt((xx - mx**2) * (yy - my**2)), np.nan).T)
    return np.concatenate(found)


def _places(item: Item) -> Floats:
    points = points_of(item)
    return np.array([0.0, 1.0]) if points is None else points


def correlation_fit(ours: Side, theirs: Side, columns: list[int]) -> Floats:
    """Two rows: the mean difference between the two sides' correlations, and the ratio of their mean sizes."""
    human = correlations(theirs, columns)
    # An agent that always gives one answer has lost the correlation, which must not drop out of the mean.
    agent = np.where(np.isfinite(human), np.nan_to_num(correlations(ours, columns)), np.nan)
    return np.array([average(np.abs(agent - human)), average(np.abs(agent)) / average(np.abs(human))])
