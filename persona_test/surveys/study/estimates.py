"""Means, shares and effects from a few people, made more precise by the agents of many."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from persona_test.stats import FEWEST_TO_CORRECT, Estimate, Interval, Sample, corrected_mean
from persona_test.surveys.study.effects import contrasts_of
from persona_test.surveys.study.panel import Floats, Mask, Panel, outcomes_of, values_of
from persona_test.surveys.study.results import EstimateRow, interval_columns

# How unlikely the gap between the people's own agents and all agents must be, before it is pointed out.
_NOT_RANDOM = 0.001


class _Means(NamedTuple):
    """The estimates are None where fewer than two people answered."""

    people: Estimate | None
    corrected: Estimate | None
    uncorrected: float | None
    n: int
    n_agents: int
    looks_random: bool = True


def estimates_of(panel: Panel, controls: Sequence[str]) -> tuple[list[EstimateRow], list[str]]:
    """The rows for the items that some agents answered and their people did not, and notes on what they assume."""
    rows: list[EstimateRow] = []
    doubtful = []
    for column, item in enumerate(panel.items):
        if not panel.is_paired or not ((panel.agent[:, column] >= 0) & (panel.human[:, column] < 0)).any():
            continue
        for outcome, by_option in outcomes_of(item).items():
            answers = _Answers(panel, column, by_option)
            rows += answers.rows(outcome, controls)
            doubtful += [outcome] * (not answers.means(True).looks_random)
    note = (
        f"The people who answered {', '.join(doubtful[:3])} do not look like a random sample of those with agents: "
        "their own agents differ from the others. The corrected estimates assume that they are one."
    )
    return rows, [note] if doubtful else []


class _Answers:
    def __init__(self, panel: Panel, column: int, by_option: Floats) -> None:
        self._panel, self._column = panel, column
        self._people, self._agents = (values_of(by_option, side[:, column]) for side in (panel.human, panel.agent))
        # Two values are worked on as 0 and 1, so that they get the interval of a share.
        self._is_share = len(set(by_option)) == 2
        self._low, self._span = (float(by_option.min()), float(np.ptp(by_option))) if self._is_share else (0.0, 1.0)

    def rows(self, outcome: str, controls: Sequence[str]) -> Iterator[EstimateRow]:
        kind: Literal["mean", "share"] = "share" if self._is_share and (self._low, self._span) == (0, 1) else "mean"
        yield self._row(outcome, kind, self.means(True))
        for trait, grouping in self._panel.groups.items():
            for level, members in grouping.members():
                yield self._row(f"{outcome}, where {trait} = {level}", kind, self.means(members))
        for contrast in contrasts_of(self._panel, self._column, controls):
            treated, control = self.means(contrast.treated), self.means(contrast.control)
            people, corrected = (a and b and a - b for a, b in zip(treated[:2], control[:2], strict=True))
            alone = None
            if treated.uncorrected is not None and control.uncorrected is not None:
                alone = treated.uncorrected - control.uncorrected
            effect = _Means(people, corrected, alone, treated.n + control.n, treated.n_agents + control.n_agents)
            yield self._row(f"{outcome}, {contrast.name}", "effect", effect)

    def means(self, rows: Mask | bool) -> _Means:
        theirs, ours = self._panel.sample, Sample(self._panel.agent_weights, self._panel.clusters)
        people, agents = (
            np.where(rows, side - self._low, np.nan) / self._span for side in (self._people, self._agents)
        )
        counts = theirs.size(people), ours.size(agents)
        everyone = ours.mean(agents) if counts[1] else None
        if counts[0] < 2:
            return _Means(None, None, everyone.value if everyone else None, *counts)
        alone, own_agents = theirs.mean(people), agents + 0 * people
        if everyone is None or ours.size(own_agents) < FEWEST_TO_CORRECT:
            return _Means(alone, alone, everyone.value if everyone else None, *counts)
        paired = ours.mean(own_agents)
        _, low, high = (
            (everyone - paired)
            .with_variance_at_least(everyone.variance * (counts[1] / counts[0] - 1))
            .interval(_NOT_RANDOM)
        )
        corrected = corrected_mean(alone, paired, everyone, is_share=self._is_share)
        return _Means(alone, corrected, everyone.value, *counts, looks_random=low <= 0 <= high)

    def _row(self, name: str, kind: Literal["mean", "share", "effect"], found: _Means) -> EstimateRow:
        start = 0.0 if kind == "effect" else self._low

        def interval(estimate: Estimate) -> Interval:
            ends = estimate.share_interval() if self._is_share and kind != "effect" else estimate.interval()
            return Interval(*(start + self._span * end for end in ends))

        uncorrected = None if found.uncorrected is None else start + self._span * found.uncorrected
        if found.people is None or found.corrected is None:
            return EstimateRow(item=name, kind=kind, uncorrected=uncorrected, n=found.n, n_agents=found.n_agents)
        gain = found.people.variance / found.corrected.variance if found.corrected.variance else 1.0
        return EstimateRow(
            item=name,
            kind=kind,
            **interval_columns("people", interval(found.people)),
            **interval_columns("corrected", interval(found.corrected)),
            uncorrected=uncorrected,
            n=found.n,
            n_agents=found.n_agents,
            agents_worth=max(0, math.floor(found.n * (gain - 1))),
        )
