"""Figures over all items, each with its interval, what shuffled answers get, and what other people get."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from persona_test.core.results import Figure
from persona_test.stats import SPREAD_RATIOS
from persona_test.surveys.study import measures
from persona_test.surveys.study.panel import Floats, Panel, Side
from persona_test.surveys.study.results import finite

Measure = Callable[[Side, Side], Floats]
Limits = tuple[float, float]

_SHARE, _SIZE, _ANY = (0.0, 1.0), (0.0, math.inf), (-math.inf, math.inf)
# With fewer people, resampling them says too little about the population to be shown as an interval.
FEWEST_FOR_INTERVALS = 10
_MOST_HEADLINES = 2
# The cost of resampling correlations grows with the square of their number.
_MOST_CORRELATED = 60


def figures_of(panel: Panel) -> list[Figure]:
    found = [*_individuals(panel)] if panel.is_paired else []
    found += [*distribution_figures(panel), *_gaps(panel), *_correlations(panel), *_styles(panel)]
    found = [figure for figure in found if figure.value is not None]
    headlines = [figure for figure in found if figure.headline][:_MOST_HEADLINES]
    return [replace(figure, headline=figure in headlines) for figure in found]


def _placed(panel: Panel, measure: Measure, shuffled: Sequence[Side], limits: dict[str, Limits]) -> list[Figure]:
    """A figure per row of the measure. `limits` names the rows, with the values that each can take."""

    def rows(ours: Side, theirs: Side) -> Floats:
        return np.atleast_2d(measure(ours, theirs))

    observed, resampled = rows(*panel.observed)[:, 0], rows(*panel.resampled)
    by_chance = measures.average(rows(side, panel.observed[1])[:, 0] for side in shuffled)
    ceiling = measures.average(rows(*panel.halves).T)
    figures = []
    for row, (name, (least, most)) in enumerate(limits.items()):
        value, draws = observed[row], resampled[row][np.isfinite(resampled[row])]
        low = high = math.nan
        if panel.people >= FEWEST_FOR_INTERVALS and len(draws) and np.ptp(draws) > 1e-9:
            # Noise inflates distances, so the percentile interval is joined with its mirror image about the value.
            reach = np.abs(np.quantile(draws, [0.025, 0.975]) - value).max()
            low, high = max(least, value - reach), min(most, value + reach)
        figures.append(
            Figure(
                name=name,
                value=finite(value),
                low=finite(low),
                high=finite(high),
                shuffled=finite(by_chance[row]),
                human=finite(ceiling[row]),
            )
        )
    return figures


def _read(panel: Panel, figure: Figure, *readings: tuple[str, float, float]) -> Figure:
    """Lead the remark with the first reading whose range holds the whole interval."""
    if panel.people >= FEWEST_FOR_INTERVALS and figure.value is not None:
        # Without an interval here, every resample gave the same value.
        low, high = (figure.value if bound is None else bound for bound in (figure.low, figure.high))
        for word, least, most in readings:
            if least < low and high < most:
                return replace(figure, remark=f"{word}: {figure.remark}", headline=True)
    return figure


def _individuals(panel: Panel) -> Iterator[Figure]:
    retested = bool((panel.retest >= 0).any())
    for name, measure, meaning in (
        ("accuracy", measures.accuracy, "the person's own answer, by survey weight"),
        ("closeness", measures.closeness, "1 less the distance from the person's answer on a scale"),
    ):

        def of_people(ours: Side, theirs: Side, measure: Callable[..., Floats] = measure) -> Floats:
            return measure(panel.side(panel.retest, ours.weights), theirs, panel.retest)

        def normalised(ours: Side, theirs: Side, measure: Callable[..., Floats] = measure) -> Floats:
            # A ratio of means: a mean of ratios explodes where one person rarely repeats an answer.
            return measure(ours, theirs, panel.retest) / of_people(ours, theirs, measure)

        (figure,) = _placed(panel, measure, panel.people_shuffled, {name: _SHARE})
        ceiling = "people against their own retest" if retested else "without a retest the ceiling is unknown"
        yield replace(figure, human=finite(of_people(*panel.observed)[0]), remark=f"{meaning}; {ceiling}")
        if retested:
            (figure,) = _placed(panel, normalised, panel.people_shuffled, {f"normalised {name}": _SIZE})
            yield replace(figure, human=1.0, remark="over the people's own, where there is a retest", headline=True)


def distribution_figures(panel: Panel) -> Iterator[Figure]:
    (figure,) = _placed(panel, measures.distance, panel.options_shuffled, {"distance": _SHARE})
    yield replace(figure, remark="between the distributions of answers; 0 is equal")
    (figure,) = _placed(panel, measures.spread_ratio, panel.options_shuffled, {"spread ratio": _SIZE})
    figure = replace(figure, remark="the agent's standard deviation over the people's")
    yield _read(panel, figure, ("collapsed", -1, SPREAD_RATIOS[0]), ("inflated", SPREAD_RATIOS[1], math.inf))


def _gaps(panel: Panel) -> Iterator[Figure]:
    for trait, (names, groups) in panel.groups.items():
        if len(names) < 2 or groups.max() < 1:
            continue
        limits = {f"gaps by {trait}": _ANY, f"error in gaps by {trait}": _SIZE}
        slope, error = _placed(panel, partial(measures.gaps, groups=groups), panel.people_shuffled, limits)
        if measures.gaps_are_clear(panel.observed[1], panel.resampled[1], groups):
            yield _read(
                panel,
                replace(slope, remark="the agent's gaps between groups as a multiple of the people's"),
                ("exaggerated", 1, math.inf),
                ("reversed", -math.inf, 0),
                # Sampling noise in the people's gaps pulls even a faithful agent's slope under 1, to the ceiling.
                ("flattened", -math.inf, min(1.0, slope.human or 0.0)),
            )
        yield replace(error, remark="also counts gaps that the agent invents; 0 is none")


def _correlations(panel: Panel) -> Iterator[Figure]:
    columns = measures.numeric_columns(panel.items)[:_MOST_CORRELATED]
    if len(columns) > 1:
        limits = {"error in correlations": (0.0, 2.0), "strength of correlations": _SIZE}
        measure = partial(measures.correlation_fit, columns=columns)
        error, strength = _placed(panel, measure, panel.people_shuffled, limits)
        yield replace(error, remark="mean over pairs of items; 0 is none")
        yield replace(strength, remark="the agent's mean size over the people's")


def _styles(panel: Panel) -> Iterator[Figure]:
    for name, mark, meaning in (
        ("midpoint answers", measures.midpoints, "share at the middle, on scales that have one"),
        ("extreme answers", measures.extremes, "share at either end of a scale"),
    ):
        marked = [mark(item) for item in panel.items]
        if any(marks is not None for marks in marked):

            def share(ours: Side, _: Side, marked: list[Floats | None] = marked) -> Floats:
                return measures.share_of(ours, marked)

            (figure,) = _placed(panel, share, panel.options_shuffled, {name: _SHARE})
            yield replace(figure, human=finite(measures.share_of(panel.observed[1], marked)[0]), remark=meaning)
