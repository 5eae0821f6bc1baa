"""What a check of survey questions adds to its score."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

from persona_test.core.errors import InputError
from persona_test.core.results import CaseResult, Exhibit, Findings
from persona_test.stats import Interval, Similarity, similarity
from persona_test.surveys._items import Item
from persona_test.surveys._responses import Response, SurveyAnalysis, read_responses

_MOST_REASONS = 3
# The worst verdict first.
_SUMMARIES = {
    "fail": "Not similar to the people on {} items.",
    "inconclusive": "Similarity is undecided on {} items. Even a faithful agent needs about 400 people to show it.",
    "pass": "Similar to the people on {} items.",
}


@dataclass(frozen=True, kw_only=True)
class AgainstPeople(SurveyAnalysis):
    """Reports accuracy, distance, spread, gaps between groups, correlations, and midpoint and extreme answers."""

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        import numpy as np

        from persona_test.surveys._exhibits import exhibits_of
        from persona_test.surveys._figures import figures_of
        from persona_test.surveys._panel import Panel

        panel = Panel(read_responses(cases), seed=seed)
        # A measure that does not exist, such as a ratio to no spread, is NaN until it becomes None.
        with np.errstate(invalid="ignore", divide="ignore"):
            return Findings(figures=figures_of(panel), exhibits=exhibits_of(panel))


@dataclass(frozen=True, kw_only=True)
class SimilarToPeople(SurveyAnalysis):
    """Passes when, on every item, the agent's answers are shown to be distributed like the people's.

    Without `gate` the verdict is only reported. With `as_score` the check's score is 1 less the mean distance.
    """

    margin: float = 0.10
    gate: bool = True
    as_score: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.margin, int | float) or not 0 < self.margin < 1:
            raise InputError(f"`margin` is a share of the scale's range, above 0 and below 1, not {self.margin!r}.")

    @property
    def gates(self) -> bool:
        return self.gate

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        import numpy as np

        from persona_test.surveys._exhibits import distributions
        from persona_test.surveys._figures import distribution_figures
        from persona_test.surveys._panel import Panel

        responses = read_responses(cases)
        results = {
            item: self._compare(item, answers, comparisons=len(responses), seed=seed)
            for item, answers in responses.items()
        }
        verdict, summary, details = _overall(results)
        panel = Panel(responses, seed=seed)
        with np.errstate(invalid="ignore", divide="ignore"):
            figures = [replace(one, headline=one.name == "distance") for one in distribution_figures(panel)]
            exhibits = [_table(results, responses), *distributions(panel)]
        findings = Findings(figures=[one for one in figures if one.value is not None], exhibits=exhibits)
        if verdict == "pass" and (figures[0].shuffled or 0) < self.margin:
            summary += " Random answers would be within the margin too, so this shows little."
        if self.as_score:
            wider = [self._compare(item, answers, alpha=0.025, seed=seed) for item, answers in responses.items()]
            distance, low, high = map(fmean, zip(*(result.distance for result in wider), strict=True))
            findings = replace(findings, score=(1 - distance, 1 - high, 1 - low))
            if (by_chance := figures[0].shuffled) is not None:
                findings = replace(findings, beside={"chance": 1 - by_chance})
        if self.gate:
            return replace(findings, verdict=verdict, reason=f"{summary} {details}")
        return replace(findings, remarks=[summary])

    def _compare(
        self, item: Item, responses: Sequence[Response], *, seed: int, alpha: float = 0.05, comparisons: int = 1
    ) -> Similarity:
        places = item.positions or range(len(item.options))
        answered = [one for one in responses if one.agent is not None]
        if not answered:
            return Similarity(distance=Interval(1, 1, 1), spread_ratio=None, verdict="fail", reason="no answer at all")
        found = similarity(
            [places[one.agent] for one in answered if one.agent is not None],
            [places[one.human] for one in responses],
            ordered=item.positions is not None,
            scale=(places[0], places[-1]),
            agent_units=[one.person for one in answered],
            human_units=[one.person for one in responses],
            agent_weights=[one.weight for one in answered],
            human_weights=[one.weight for one in responses],
            margin=self.margin,
            alpha=alpha,
            comparisons=comparisons,
            seed=seed,
        )
        if len(answered) == len(responses):
            return found
        # No answer is as far from the person's as can be, or an agent could refuse its way to a match.
        silent = 1 - sum(one.weight for one in answered) / sum(one.weight for one in responses)
        distance = Interval(*(silent + (1 - silent) * value for value in found.distance))
        verdict = "inconclusive" if found.verdict == "pass" and distance.high >= self.margin else found.verdict
        reason = f"{found.reason}; no answer for {silent:.0%} of the people raises the distance to {distance.score:.3f}"
        return replace(found, distance=distance, verdict=verdict, reason=reason)


def _overall(results: dict[Item, Similarity]) -> tuple[Literal["pass", "fail", "inconclusive"], str, str]:
    """The verdict, a sentence that states it, and the figures of the items that decided it."""
    verdict = min((result.verdict for result in results.values()), key=list(_SUMMARIES).index)
    items = [item for item, result in results.items() if result.verdict == verdict]
    items.sort(key=lambda item: -results[item].distance.score)
    details = " ".join(f"{item.key}: {results[item].reason}." for item in items[:_MOST_REASONS])
    return verdict, _SUMMARIES[verdict].format(f"{len(items)} of {len(results)}"), details


def _table(results: dict[Item, Similarity], responses: dict[Item, list[Response]]) -> Exhibit:
    rows = [
        [
            item.key,
            len({one.person for one in responses[item]}),
            round(result.distance.score, 4),
            round(result.distance.high, 4),
            result.spread_ratio and "{:.2f} ({:.2f} to {:.2f})".format(*result.spread_ratio),
            result.verdict,
        ]
        for item, result in results.items()
    ]
    columns = ["Item", "People", "Distance", "Upper bound", "Spread ratio (90% interval)", "Verdict"]
    return Exhibit(kind="table", title="Similarity by item", data={"columns": columns, "rows": rows})
