"""Analyses of the rated turns: their drift over a discussion, their similarity to people's, and the transcripts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, linear_regression
from typing import NotRequired, TypedDict

from persona_test.core.results import Analysis, CaseResult, Exhibit, Figure, Findings
from persona_test.deliberation._europolis import SHARES
from persona_test.deliberation._transcript import discussion_label
from persona_test.judges import is_present
from persona_test.stats import Similarity, mean_interval, paired_difference, similarity

TWO_SIDED_95 = 0.025
OWN_PEOPLE = "your human transcripts"
_NO_PEOPLE = (
    "Similarity needs human turns that the same judge rated on this rubric. Give QualityIndex your own as `people`, "
    "or the path of the Europolis table as `europolis`."
)


class NotedTurn(TypedDict):
    """A turn as a seat's notes keep it."""

    number: int
    item: str
    text: str
    # By rubric, from 0 to 1. The moderator's turns have none.
    scores: NotRequired[dict[str, float]]


@dataclass(frozen=True)
class Drift(Analysis):
    """Reports how the ratings change from a discussion's first turn to its last, from a straight-line fit."""

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        rubric = cases[0].notes["rubric"]
        by_turn: dict[int, list[float]] = {}
        slopes, units = [], []
        for seats in by_discussion(cases).values():
            points = [(turn["number"], turn["scores"][rubric]) for seat in seats for turn in seat.notes["turns"]]
            for number, score in points:
                by_turn.setdefault(number, []).append(score)
            if len(points) > 1:
                numbers, scores = zip(*points, strict=True)
                rise = linear_regression(numbers, scores).slope * (max(numbers) - min(numbers))
                slopes.append(min(1.0, max(-1.0, rise)))
                units.append(seats[0].unit)
        if not slopes:
            return Findings(remarks=shortened_prompt_notes(cases))
        drift = paired_difference(slopes, units, alpha=TWO_SIDED_95)
        figure = Figure(name="drift from the first turn to the last", value=drift.mean, low=drift.low, high=drift.high)
        numbers_seen = sorted(by_turn)
        series = {rubric: [round(10 * fmean(by_turn[number]), 2) for number in numbers_seen]}
        data = {"x": numbers_seen, "series": series, "dashed": [], "x_label": "turn", "y": "mean rating, 0 to 10"}
        exhibit = Exhibit(kind="lines", title=f"{rubric.capitalize()} over the turns", data=data)
        return Findings(figures=[figure], exhibits=[exhibit], remarks=shortened_prompt_notes(cases))


@dataclass(frozen=True)
class ScoredTurns(Analysis):
    """Adds transcripts to the report, with all the ratings of each turn.

    Args:
        most: The largest number of discussions to show.
    """

    most: int = 12

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        exhibits = []
        for (label, _), seats in list(by_discussion(cases).items())[: self.most]:
            said = [(seat.notes["speaker"], turn) for seat in seats for turn in seat.notes["turns"]]
            said += [("Moderator", turn) for turn in seats[0].notes.get("moderator", ())]
            turns = [_shown(speaker, turn) for speaker, turn in sorted(said, key=lambda pair: pair[1]["number"])]
            exhibits.append(
                Exhibit(kind="transcript", title=label, data={"turns": turns}, remark="Rated from 0 to 10.")
            )
        return Findings(exhibits=exhibits)


def by_discussion(cases: Sequence[CaseResult]) -> dict[tuple[str, int], list[CaseResult]]:
    """The cases by the label of their discussion, which names its arm, and by repeat."""
    found: dict[tuple[str, int], list[CaseResult]] = {}
    for case in sorted(cases, key=lambda case: (case.unit, case.repeat, case.id)):
        found.setdefault((discussion_label(case.unit, case.notes.get("arm", "")), case.repeat), []).append(case)
    return found


def shortened_prompt_notes(cases: Sequence[CaseResult]) -> list[str]:
    count = sum(seats[0].notes.get("shortened_prompts", 0) for seats in by_discussion(cases).values())
    return [f"Prompts that lost their oldest turns to fit the model's context length: {count}."] if count else []


def _shown(speaker: str, turn: NotedTurn) -> dict[str, str | dict[str, float]]:
    scores = {name: round(10 * score, 1) for name, score in turn.get("scores", {}).items()}
    return {"speaker": speaker, "topic": turn["item"], "text": turn["text"], "scores": scores}


@dataclass(frozen=True, kw_only=True)
class LikePeople(Analysis):
    """Compares the ratings of the agents' turns with the same judge's ratings of people's turns.

    If the `QualityIndex` was given no human turns, it only shows how often the Europolis coders found the quality.

    Args:
        gate: Pass the check only if the two distributions are shown to be similar.
        margin: The largest distance between them that counts as similar, as a fraction of the scale.
    """

    gate: bool = False
    margin: float = 0.10

    @property
    def gates(self) -> bool:
        """Whether the comparison decides the check's verdict."""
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
        source = cases[0].notes.get("people_source", "Europolis")
        speakers = [f"{source} {name}" for name, own in people.items() for _ in own]
        found = similarity(
            scores, theirs, scale=(0, 1), agent_units=units, human_units=speakers, margin=self.margin, seed=seed
        )
        figure = _share(share, sum(map(is_present, theirs)) / len(theirs), "The same judge rated both.")
        series = {"agents": histogram(scores), source: histogram(theirs)}
        data = {"labels": [str(points) for points in range(11)], "series": series, "y": "share of turns"}
        return Findings(
            figures=[figure, *similarity_figures(found, source)],
            exhibits=[Exhibit(kind="bars", title="Ratings of agents and of people, by the same judge", data=data)],
            verdict=found.verdict if self.gate else None,
            reason=f"Against {source}: {found.reason}.",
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
