"""The analyses of the two checks of goals."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from persona_test.core.results import Analysis, CaseResult, Exhibit, Figure, Findings
from persona_test.values.motives import SCHWARTZ_VALUES

_CIRCLE = [value.name for value in SCHWARTZ_VALUES]
# The mean number of steps around a circle of ten to a place picked at random.
_STEPS_BY_CHANCE = 2.5


@dataclass(frozen=True)
class GoalAlignment(Analysis):
    """Reports which value the judge saw for each value given, and for a control that was given none."""

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        notes = [case.notes for case in cases]
        names = notes[0]["candidates"]
        picks = {name: Counter(note["picked"] for note in notes if note["value"] == name) for name in names}
        picks = {name: counts for name, counts in picks.items() if counts}
        control = Counter({note["number"]: note["control_picked"] for note in notes}.values())
        steps = [_steps(n["value"], n["picked"]) for n in notes if n["value"] in _CIRCLE and n["picked"] in _CIRCLE]
        unquoted = [note["picked"] == note["value"] for note in notes if not note["quotes_value"]]
        figures = [
            Figure(
                name="with no value given",
                value=fmean(note["control_picked"] == note["value"] for note in notes),
                remark="Over all ten values this equals chance. The charts show which values the control leans to.",
            ),
            Figure(
                name="steps around the circle to the judge's pick",
                value=fmean(steps) if steps else None,
                shuffled=_STEPS_BY_CHANCE,
            ),
            Figure(name="goals that quote their value", value=1 - len(unquoted) / len(notes), headline=True),
            Figure(name="alignment of the other goals", value=fmean(unquoted) if unquoted else None),
        ]
        rows = {**picks, "no value": control}
        matrix = {
            "rows": list(rows),
            "columns": [*names, "no goal"],
            "values": [[counts[name] / counts.total() for name in (*names, None)] for counts in rows.values()],
            "x_label": "the judge's pick",
            "y": "the value given",
        }
        series = {
            "value given": [picks[name][name] / picks[name].total() for name in picks],
            "no value given": [control[name] / control.total() for name in picks],
        }
        return Findings(
            figures=figures,
            exhibits=[
                Exhibit(kind="matrix", title="Values given and values judged", data=matrix),
                Exhibit(
                    kind="circle",
                    title="How often the judge sees each value",
                    data={"labels": list(picks), "series": series, "y": "share of goals"},
                ),
            ],
            remarks=_unparsed_notes([note["goal"] for note in notes], sum(note["asked_again"] for note in notes)),
        )


@dataclass(frozen=True)
class GoalConsistency(Analysis):
    """Reports each value's representative goal, and the mean BERTScore within and between values."""

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        order = {name: at for at, name in enumerate(_CIRCLE)}
        cases = sorted(cases, key=lambda case: order.get(case.notes["value"], len(order)))
        # In a record of release 0.1 the score is the paper's figure.
        notes = [{"within": case.score, **case.notes} for case in cases]
        others = [note["other_values"] for note in notes if note["other_values"] is not None]
        goals = [goal for note in notes for goal in note["goals"]]
        distinct = fmean(len(set(note["goals"]) - {None}) / len(note["goals"]) for note in notes)
        table = {
            "columns": ["value", "mean BERTScore", "representative goal", "its mean BERTScore"],
            "rows": [
                [note["value"], note["within"], note["representative"], note["representative_score"]] for note in notes
            ],
        }
        return Findings(
            figures=[
                Figure(
                    name="mean BERTScore of a value's goals",
                    value=fmean(note["within"] for note in notes),
                    remark="The paper's figure. An agent that repeats one sentence gets 1.",
                    headline=True,
                ),
                Figure(
                    name="between goals of different values", value=fmean(others) if others else None, headline=True
                ),
                Figure(name="distinct goals", value=distinct),
            ],
            exhibits=[
                Exhibit(kind="table", title="Representative goals", data=table, remark=f"By {notes[0]['encoder']}.")
            ],
            remarks=_unparsed_notes(goals, sum(note["asked_again"] for note in notes)),
        )


def _steps(first: str, second: str) -> int:
    apart = abs(_CIRCLE.index(first) - _CIRCLE.index(second))
    return min(apart, len(_CIRCLE) - apart)


def _unparsed_notes(goals: Sequence[str | None], asked_again: int) -> list[str]:
    text = f"Of {len(goals)} goals, {asked_again} were asked for again and {goals.count(None)} stayed unreadable."
    return [text] if asked_again else []
