"""The human standard for the quality rubrics."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from persona_test.core.results import Analysis, CaseResult, Exhibit, Figure, Findings
from persona_test.deliberation._europolis import SHARES
from persona_test.judges import is_present
from persona_test.stats import Similarity, mean_interval, similarity

_NO_PEOPLE = "Similarity needs Europolis's turns scored by the same judge: give QualityIndex their path as `europolis`."


@dataclass(frozen=True, kw_only=True)
class LikePeople(Analysis):
    """Compares the utterances' scores with those of Europolis's turns, or else with its coders' shares.

    With `gate`, the check passes only if the two distributions are shown to lie within `margin` of each other.
    """

    gate: bool = False
    margin: float = 0.10

    @property
    def gates(self) -> bool:
        return self.gate

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        rubric, people = cases[0].notes["rubric"], cases[0].notes.get("people")
        scores = [turn["scores"][rubric] for case in cases for turn in case.notes["turns"]]
        units = [case.unit for case in cases for _ in case.notes["turns"]]
        if not scores:
            return Findings(verdict="fail" if self.gate else None, reason="No one spoke.")
        share = mean_interval([float(is_present(score)) for score in scores], units)
        if not people:
            remark = "People coded Europolis and this judge rated the agents, so a gap may be the judge's."
            figure = _share(share, SHARES.get(rubric), remark if rubric in SHARES else "")
            return Findings(figures=[figure], verdict="inconclusive" if self.gate else None, reason=_NO_PEOPLE)
        theirs = [score for own in people.values() for score in own]
        speakers = [f"Europolis {name}" for name, own in people.items() for _ in own]
        found = similarity(
            scores, theirs, scale=(0, 1), agent_units=units, human_units=speakers, margin=self.margin, seed=seed
        )
        figure = _share(share, sum(map(is_present, theirs)) / len(theirs), "The same judge rated both.")
        series = {"agents": histogram(scores), "Europolis": histogram(theirs)}
        data = {"labels": [str(points) for points in range(11)], "series": series, "y": "share of turns"}
        return Findings(
            figures=[figure, *similarity_figures(found, "Europolis")],
            exhibits=[Exhibit(kind="bars", title="Ratings of agents and of people, by the same judge", data=data)],
            verdict=found.verdict if self.gate else None,
            reason=f"Against Europolis: {found.reason}.",
        )


def similarity_figures(found: Similarity, people: str) -> list[Figure]:
    value, low, high = found.distance
    figures = [
        Figure(name=f"distance from {people}", value=value, low=low, high=high, remark=f"Similar: {found.verdict}.")
    ]
    if found.spread_ratio:
        value, low, high = found.spread_ratio
        figures.append(Figure(name=f"spread over that of {people}", value=value, low=low, high=high))
    return figures


def histogram(values: Sequence[float]) -> list[float]:
    """The share of values from 0 to 1 that is nearest to each tenth."""
    points = [round(10 * value) for value in values]
    return [round(points.count(point) / len(points), 4) for point in range(11)]


def _share(share: Sequence[float], human: float | None, remark: str) -> Figure:
    value, low, high = share
    return Figure(name="share of turns rated over 5", value=value, low=low, high=high, human=human, remark=remark)
