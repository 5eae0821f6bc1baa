"""The measures of an agent against people. Each gives a value per set of weights, or NaN where there is none."""

from collections.abc import Iterable, Sequence

import numpy as np

from persona_test.stats import distance_of, variance_of
from persona_test.surveys._items import Item
from persona_test.surveys.study.panel import NO_ANSWER, NOT_ASKED, Codes, Floats, Side, numbers_of, points_of, values_of

# Fewer people than this in common say nothing about how two items correlate.
_FEWEST_IN_COMMON = 10
_BATCH_CELLS = 4_000_000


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
            ours_at, theirs_at = (values_of(points, side.answers[:, column]) for side in (ours, theirs))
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
    silent = (
        ours.weights @ (ours.answers[:, column] == NO_ANSWER) / (ours.weights @ (ours.answers[:, column] != NOT_ASKED))
    )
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
    item, codes = side.items[column], side.answers[:, column]
    # At 1/√2, any two unordered options are 1 apart, like the ends of a scale.
    by_option = np.eye(len(item.options)) / np.sqrt(2) if (points := points_of(item)) is None else points[:, None]
    members = [(groups == group) & (codes >= 0) for group in range(groups.max() + 1)]
    features = np.stack([side.weights[:, rows] @ by_option[codes[rows]] for rows in members], axis=1)
    sizes = np.stack([side.weights @ rows for rows in members], axis=1)[..., None]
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


def gaps_are_clear(observed: Side, resampled: Side, groups: Codes) -> bool:
    """Whether the people's groups differ by well over sampling noise. A slope on gaps that do not is arbitrary."""
    size, noise = 0.0, np.zeros(len(resampled.weights))
    for column in range(len(observed.items)):
        (found, shares), (drawn, _) = departures(observed, groups, column), departures(resampled, groups, column)
        size += (shares * found**2).sum()
        noise += (shares * (drawn - found) ** 2).sum(axis=(1, 2))
    return bool(size > 2 * np.quantile(noise, 0.95))


def numeric_columns(items: Iterable[Item]) -> list[int]:
    return [column for column, item in enumerate(items) if numbers_of(item) is not None]


def numbers_in_columns(items: Sequence[Item], answers: Codes, columns: Sequence[int]) -> Floats:
    """Rows by columns: the number that each answer stands for, or NaN."""
    numbers = {column: own for column in columns if (own := numbers_of(items[column])) is not None}
    return np.column_stack([values_of(own, answers[:, column]) for column, own in numbers.items()])


def correlations(side: Side, columns: list[int]) -> Floats:
    """Pairs by sets: Pearson's correlation over those who answered both, for the pairs in `np.triu_indices` order."""
    numbers = numbers_in_columns(side.items, side.answers, columns)
    known = np.isfinite(numbers).astype(float)
    values = np.nan_to_num(numbers - np.nansum(numbers, axis=0) / known.sum(axis=0))
    count, enough, found = len(columns), known.T @ known >= _FEWEST_IN_COMMON, []
    powers, pairs = np.hstack([known, values, values**2]), np.triu_indices(count, 1)
    # A few large products are much faster than one for each set of weights, and batches keep memory small.
    for weights in np.array_split(side.weights, min(len(side.weights), 1 + side.weights.size * count // _BATCH_CELLS)):
        total, sums, squares = np.split(_weighted_products(powers, known, weights), 3, axis=1)
        means = sums / total
        variances = squares / total - means**2
        covariances = _weighted_products(values, values, weights) / total - means * means.swapaxes(1, 2)
        usable = enough & (np.minimum(variances, variances.swapaxes(1, 2)) > 1e-12)
        matrices = np.where(usable, covariances / np.sqrt(variances * variances.swapaxes(1, 2)), np.nan)
        found.append(matrices[:, *pairs])
    return np.concatenate(found).T


def _weighted_products(left: Floats, right: Floats, weights: Floats) -> Floats:
    """Sets by left columns by right columns: the weighted sum over rows of their product."""
    return np.tensordot(left, weights.T[:, :, None] * right[:, None, :], axes=(0, 0)).swapaxes(0, 1)


def correlation_fit(ours: Side, theirs: Side, columns: list[int]) -> Floats:
    """Two rows: the mean difference between the two sides' correlations, and the ratio of their mean sizes."""
    human = correlations(theirs, columns)
    # An agent that always gives one answer has lost the correlation, which must not drop out of the mean.
    agent = np.where(np.isfinite(human), np.nan_to_num(correlations(ours, columns)), np.nan)
    return np.array([average(np.abs(agent - human)), average(np.abs(agent)) / average(np.abs(human))])
