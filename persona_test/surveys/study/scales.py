"""Whether the agents' answers to different items hang together as the people's do."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from persona_test.core.errors import InputError
from persona_test.files.problems import listed, suggestion
from persona_test.files.tables import column_name
from persona_test.stats import SPREAD_RATIOS, normal_quantile
from persona_test.surveys.study.measures import correlations, numbers_in_columns, numeric_columns
from persona_test.surveys.study.panel import (
    FEWEST_TO_CONCLUDE,
    MOST_UNANSWERED,
    Floats,
    Panel,
    numbers_of,
)
from persona_test.surveys.study.results import ScaleRow, SurveyFinding, Verdict, finite

# For Cronbach's alpha, and for correlations.
MARGIN = 0.10
# Of all pairs of items, only those that differ most are tested. The correction still counts every pair.
_MOST_PAIRS_TESTED = 30


class _Moments(NamedTuple):
    """Each has the observed value first, and then one for each resample."""

    alpha: Floats
    deviation: Floats
    correlations: Floats


def compare_scales(
    panel: Panel, scales: Mapping[str, Sequence[str]], alpha: float
) -> tuple[list[ScaleRow], list[SurveyFinding]]:
    found = [_compare_scale(panel, name, _signs(panel, name, items), alpha) for name, items in scales.items()]
    return [row for row, _ in found], [finding for _, finding in found if finding]


def _signs(panel: Panel, scale: str, names: Sequence[str]) -> dict[int, int]:
    """By column, 1 for an item of the scale and -1 for a reversed one."""
    columns = {column_name(item.key): column for column, item in enumerate(panel.items)}
    signs = {}
    for name in names:
        key, keys = name.removeprefix("-"), [item.key for item in panel.items]
        if (column := columns.get(column_name(key))) is None:
            raise InputError(f"The scale {scale} names {key!r}{suggestion(key, keys)}. The items are {listed(keys)}.")
        if numbers_of(panel.items[column]) is None:
            raise InputError(f"The scale {scale} names {key}, whose options have no known order. Give them numbers.")
        signs[column] = 1 if key == name else -1
    if len(signs) < max(2, len(names)):
        raise InputError(f"The scale {scale} needs two or more items, each named once, and has {listed(names)}.")
    return signs


def _compare_scale(
    panel: Panel, name: str, signs: Mapping[int, int], alpha: float
) -> tuple[ScaleRow, SurveyFinding | None]:
    people, agents = (
        numbers_in_columns(panel.items, side, list(signs)) * list(signs.values()) for side in (panel.human, panel.agent)
    )
    sizes = [panel.sample.size(side.sum(axis=1)) for side in (people, agents)]
    if min(sizes) < 3:
        return ScaleRow(scale=name, n=sizes[0], n_agents=sizes[1]), None
    weights = np.vstack([panel.weights, panel.resampled[0].weights])
    theirs, ours = _moments(people, weights), _moments(agents, weights)
    gap, ratio = ours.alpha - theirs.alpha, ours.deviation / theirs.deviation
    differences = ours.correlations - theirs.correlations
    errors, noise = np.abs(differences).mean(axis=1), np.abs(differences - differences[0]).mean(axis=1)

    def reach(values: Floats, tail: float) -> float:
        # A few agents that all equal their people do not prove that every agent would.
        return max(normal_quantile(1 - tail) * float(np.nanstd(values[1:])), 3 / min(sizes))

    # Noise inflates a mean absolute difference, so its lower bound takes off all of the noise.
    least_error = errors[0] - np.nanmean(noise[1:]) - reach(noise, alpha)
    most_error = max(errors[0], np.nanquantile(errors[1:], 0.95))
    alphas, spreads = (f"{a[0]:.2f} against {b[0]:.2f}" for a, b in zip(ours[:2], theirs[:2], strict=True))
    shown = {
        f"alpha too {'high' if gap[0] > 0 else 'low'}": (abs(gap[0]) - reach(gap, alpha) > MARGIN, alphas),
        "scores too alike": (ratio[0] + reach(ratio, alpha) < SPREAD_RATIOS[0], f"a spread of {spreads}"),
        "scores too varied": (ratio[0] - reach(ratio, alpha) > SPREAD_RATIOS[1], f"a spread of {spreads}"),
        "other correlations": (least_error > MARGIN, f"off by {errors[0]:.2f} on average"),
    }
    enough = min(sizes) >= FEWEST_TO_CONCLUDE
    faults = {fault: detail for fault, (is_shown, detail) in shown.items() if is_shown and enough}
    gaps, ratios = (values[0] + reach(values, 0.05) * np.array([-1, 1]) for values in (gap, ratio))
    is_close = (
        max(*np.abs(gaps), most_error) < MARGIN and SPREAD_RATIOS[0] <= ratios[0] <= ratios[1] <= SPREAD_RATIOS[1]
    )
    is_whole = all(panel.unanswered(column) <= MOST_UNANSWERED for column in signs)
    verdict: Verdict = "fail" if faults else "pass" if is_close and enough and is_whole else "inconclusive"
    row = ScaleRow(
        scale=name,
        people_alpha=finite(theirs.alpha[0]),
        agent_alpha=finite(ours.alpha[0]),
        verdict=verdict,
        alpha_difference_low=finite(gaps[0]),
        alpha_difference_high=finite(gaps[1]),
        people_sd=finite(theirs.deviation[0]),
        agent_sd=finite(ours.deviation[0]),
        sd_ratio_low=finite(max(0.0, ratios[0])),
        sd_ratio_high=finite(ratios[1]),
        correlation_error=finite(errors[0]),
        correlation_error_high=finite(most_error),
        n=sizes[0],
        n_agents=sizes[1],
        failures="; ".join(faults),
    )
    said = "; ".join(f"{fault} ({detail})" for fault, detail in faults.items())
    size = round(float(max(min(1, abs(gap[0])), errors[0], finite(abs(1 - ratio[0])) or 0)), 3)
    return row, SurveyFinding(
        text=f"The scale {name}: {said}.", size=size, about="scales", dissimilar=True
    ) if faults else None


def _moments(answers: Floats, weights: Floats) -> _Moments:
    """Over the rows with every item. Answers that never vary count as unrelated, so that they fail."""
    complete = ~np.isnan(answers).any(axis=1)
    answers, weights, count = answers[complete] - answers[complete][0], weights[:, complete], answers.shape[1]
    shares = weights / weights.sum(axis=1, keepdims=True)
    means = shares @ answers
    products = np.stack([shares @ (answers * answers[:, [column]]) for column in range(count)], axis=1)
    covariances = (products - means[:, :, None] * means[:, None, :]) * len(answers) / (len(answers) - 1)
    variances, total = np.diagonal(covariances, axis1=1, axis2=2), np.maximum(0, covariances.sum(axis=(1, 2)))
    alpha = np.where(total > 1e-12, count / (count - 1) * (1 - variances.sum(axis=1) / total), 0)
    first, second = np.triu_indices(count, 1)
    scale = variances[:, first] * variances[:, second]
    return _Moments(
        alpha, np.sqrt(total) / count, np.where(scale > 1e-18, covariances[:, first, second] / np.sqrt(scale), 0)
    )


def correlation_findings(panel: Panel, alpha: float) -> Iterator[SurveyFinding]:
    """One finding, if any two items are shown to correlate otherwise among the agents. It needs no declared scale."""
    if len(columns := numeric_columns(panel.items)) < 2:
        return
    pairs = np.triu_indices(len(columns), 1)
    theirs, ours = (correlations(side, columns)[:, 0] for side in reversed(panel.observed))
    gaps = np.nan_to_num(np.abs(ours - theirs))
    for pair in np.argsort(-gaps, kind="stable")[:_MOST_PAIRS_TESTED]:
        both = [columns[index[pair]] for index in pairs]
        people, agents = (
            panel.sample.correlation(*numbers_in_columns(panel.items, side, both).T)
            for side in (panel.human, panel.agent)
        )
        if not people or not agents or min(people.freedom, agents.freedom) + 1 < FEWEST_TO_CONCLUDE:
            continue
        # A few people who happen to agree perfectly have no sampling error to show.
        people, agents = (one.with_variance_at_least((3 / one.freedom) ** 2) for one in (people, agents))
        _, low, high = (agents - people).interval(alpha / len(gaps))
        if low > MARGIN or high < -MARGIN:
            names = " and ".join(panel.items[column].key for column in both)
            figures = f"{ours[pair]:.2f} against {theirs[pair]:.2f}"
            text = f"Items do not go together as among people: {names} correlate at {figures}."
            yield SurveyFinding(text=text, size=round(float(gaps[pair]), 3), about="correlations", dissimilar=True)
            return
