"""Analyses of what was said: its drift over a discussion, and the scored transcripts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, linear_regression
from typing import Any

from persona_test.core.results import Analysis, CaseResult, Exhibit, Figure, Findings
from persona_test.stats import paired_difference

TWO_SIDED_95 = 0.025


@dataclass(frozen=True)
class Drift(Analysis):
    """How a rubric's score changes from a discussion's first turn to its last, by a straight line through its turns."""

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        rubric = cases[0].notes["rubric"]
        by_turn: dict[int, list[float]] = {}
        slopes, units = [], []
        for (unit, _), seats in by_discussion(cases).items():
            points = [(turn["number"], turn["scores"][rubric]) for seat in seats for turn in seat.notes["turns"]]
            for number, score in points:
                by_turn.setdefault(number, []).append(score)
            if len(points) > 1:
                numbers, scores = zip(*points, strict=True)
                rise = linear_regression(numbers, scores).slope * (max(numbers) - min(numbers))
                slopes.append(min(1.0, max(-1.0, rise)))
                units.append(unit)
        if not slopes:
            return Findings(remarks=shortening(cases))
        drift = paired_difference(slopes, units, alpha=TWO_SIDED_95)
        figure = Figure(name="drift from the first turn to the last", value=drift.mean, low=drift.low, high=drift.high)
        numbers_seen = sorted(by_turn)
        series = {rubric: [round(10 * fmean(by_turn[number]), 2) for number in numbers_seen]}
        data = {"x": numbers_seen, "series": series, "dashed": [], "x_label": "turn", "y": "mean rating, 0 to 10"}
        exhibit = Exhibit(kind="lines", title=f"{rubric.capitalize()} over the turns", data=data)
        return Findings(figures=[figure], exhibits=[exhibit], remarks=shortening(cases))


@dataclass(frozen=True)
class ScoredTurns(Analysis):
    """Shows the first `most` discussions in the report, each turn with all its ratings."""

    most: int = 12

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        exhibits = []
        for (unit, _), seats in list(by_discussion(cases).items())[: self.most]:
            said = [(seat.notes["speaker"], turn) for seat in seats for turn in seat.notes["turns"]]
            said += [("Moderator", turn) for turn in seats[0].notes.get("moderator", ())]
            turns = [_shown(speaker, turn) for speaker, turn in sorted(said, key=lambda pair: pair[1]["number"])]
            exhibits.append(Exhibit(kind="transcript", title=unit, data={"turns": turns}, remark="Rated from 0 to 10."))
        return Findings(exhibits=exhibits)


def by_discussion(cases: Sequence[CaseResult]) -> dict[tuple[str, int], list[CaseResult]]:
    """By unit and repeat."""
    found: dict[tuple[str, int], list[CaseResult]] = {}
    for case in sorted(cases, key=lambda case: (case.unit, case.repeat, case.id)):
        found.setdefault((case.unit, case.repeat), []).append(case)
    return found


def shortening(cases: Sequence[CaseResult]) -> list[str]:
    count = sum(seats[0].notes.get("shortened_prompts", 0) for seats in by_discussion(cases).values())
    return [f"Prompts that lost their oldest turns to fit the model's window: {count}."] if count else []


def _shown(speaker: str, turn: dict[str, Any]) -> dict[str, Any]:
    scores = {name: round(10 * score, 1) for name, score in turn.get("scores", {}).items()}
    return {"speaker": speaker, "topic": turn["item"], "text": turn["text"], "scores": scores}
