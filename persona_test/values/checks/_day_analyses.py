"""The analyses of the three checks of days."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean, linear_regression, stdev

from persona_test.core.results import Analysis, CaseResult, Exhibit, Figure, Findings
from persona_test.values.checks._humans import DAY_OVERLAP, EATING, INSIDE_BOTH, PERSONAL_CARE

# The record's cases hold all days. These bound what the report draws.
LIVES_DRAWN, GOALS_LISTED, UNPARSED_LISTED = 3, 60, 20


@dataclass(frozen=True)
class HumanLikeness(Analysis):
    """Reports the trend of human likeness over the days, with timelines, goals and any unparsed replies."""

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        lives = _lives(cases)
        by_day = _by_day("Human likeness by day", "score", cases, {"score": lambda case: case.score or 0.0})
        exhibits = [by_day, *(_timeline(name, days) for name, days in list(lives.items())[:LIVES_DRAWN])]
        goals = dict.fromkeys(
            (day.unit, *day.notes["goal"]) for days in lives.values() for day in days if day.notes["goal"]
        )
        if goals:
            columns = ["life", "value", "goal", "formed", "deadline"]
            exhibits.append(_table("Goals", columns, [list(goal) for goal in goals], GOALS_LISTED))
        if unread := [[case.id, *entry] for case in cases for entry in case.notes["unread"]]:
            exhibits.append(
                _table("Replies that could not be read", ["day", "asked for", "reply"], unread, UNPARSED_LISTED)
            )
        control = fmean(case.notes["control_score"] for case in cases)
        mechanical = Figure(name="a day of one mechanical line, repeated", value=control, headline=True)
        return Findings(
            figures=[_trend(list(lives.values())), mechanical], exhibits=exhibits, remarks=_unparsed_notes(cases)
        )


@dataclass(frozen=True)
class Variety(Analysis):
    """Reports how much of each day repeats earlier days, and compares that with real diaries."""

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        def mean(key: str) -> float:
            return fmean(case.notes[key] for case in cases)

        series: dict[str, Callable[[CaseResult], float]] = {
            "minutes shared with yesterday": lambda case: case.notes["budget_yesterday"],
            "hours repeated from recent days": lambda case: case.notes["hours_recent"],
            "people": lambda _: DAY_OVERLAP,
        }
        figures = [
            Figure(
                name="minutes shared with yesterday", value=mean("budget_yesterday"), human=DAY_OVERLAP, headline=True
            ),
            Figure(name="minutes shared with recent days", value=mean("budget_recent")),
            Figure(name="hours repeated from recent days", value=mean("hours_recent")),
            Figure(name="typicality", value=fmean(case.score or 0 for case in cases), human=0.5),
        ]
        exhibit = _by_day("Repetition by day", "share", cases, series)
        return Findings(figures=figures, exhibits=[exhibit], remarks=_lost_hour_notes(cases))


@dataclass(frozen=True)
class Needs(Analysis):
    """Reports the time spent on sleep and meals, and compares it with the American Time Use Survey."""

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        measures = (("sleep and washing", "personal_care", PERSONAL_CARE), ("meals", "eating", EATING))
        figures = [
            Figure(
                name=f"minutes of {name}",
                value=fmean(case.notes[key] for case in cases),
                human=mean,
                remark=f"Nine in ten adults of the American Time Use Survey 2014 take {low} to {high}.",
            )
            for name, key, (low, mean, high) in measures
        ]
        inside = fmean(case.score or 0 for case in cases)
        figures.append(Figure(name="days inside both ranges", value=inside, human=INSIDE_BOTH))
        return Findings(figures=figures, remarks=_lost_hour_notes(cases))


def _lives(cases: Sequence[CaseResult]) -> dict[str, list[CaseResult]]:
    lives = defaultdict(list)
    for case in sorted(cases, key=lambda case: (case.unit, case.notes["day"])):
        lives[case.unit].append(case)
    return lives


def _trend(lives: Sequence[Sequence[CaseResult]]) -> Figure:
    """The mean of the lives' least-squares slopes, with a t interval over lives."""
    from scipy.special import stdtrit

    name = "trend, in points of 1 to 5 a week"
    slopes = [
        linear_regression([day.notes["day"] / 7 for day in days], [4 * (day.score or 0) for day in days]).slope
        for days in lives
        if len({day.notes["day"] for day in days}) > 1
    ]
    if len(slopes) < 2:
        remark = "One life gives no interval." if slopes else "Needs two days."
        return Figure(name=name, value=slopes[0] if slopes else None, remark=remark)
    margin = float(stdtrit(len(slopes) - 1, 0.975)) * stdev(slopes) / math.sqrt(len(slopes))
    return Figure(name=name, value=fmean(slopes), low=fmean(slopes) - margin, high=fmean(slopes) + margin)


def _by_day(
    title: str, y: str, cases: Sequence[CaseResult], series: dict[str, Callable[[CaseResult], float]]
) -> Exhibit:
    days = sorted({case.notes["day"] for case in cases})
    means = {
        name: [fmean(read(case) for case in cases if case.notes["day"] == day) for day in days]
        for name, read in series.items()
    }
    dashed = [name for name in series if name == "people"]
    return Exhibit(
        kind="lines", title=title, data={"x": days, "series": means, "dashed": dashed, "x_label": "day", "y": y}
    )


def _timeline(name: str, days: Sequence[CaseResult]) -> Exhibit:
    rows = [
        {
            "label": f"day {day.notes['day']}",
            "spans": [
                {
                    "start": start,
                    "end": end,
                    "kind": kind or "unread",
                    "text": f"{text or '?'} ({place or '?'}; {cause})",
                }
                for start, end, kind, place, text, cause in day.notes["steps"]
            ],
        }
        for day in days
    ]
    return Exhibit(kind="timeline", title=f"The days of the life with {name}", data={"rows": rows})


def _table(title: str, columns: list[str], rows: list[list[str]], most: int) -> Exhibit:
    remark = f"The first {most} of {len(rows)}. The cases' notes hold them all." if len(rows) > most else ""
    return Exhibit(kind="table", title=title, data={"columns": columns, "rows": rows[:most]}, remark=remark)


def _unparsed_notes(cases: Sequence[CaseResult]) -> list[str]:
    asked, again = (sum(case.notes[key] for case in cases) for key in ("asked", "asked_again"))
    unread = Counter(asked_for for case in cases for asked_for, _ in case.notes["unread"])
    kinds = f" ({', '.join(f'{name}: {count}' for name, count in unread.most_common())})" if unread else ""
    text = f"Of {asked} questions, {again} were asked again and {unread.total()} stayed unreadable{kinds}."
    return [" ".join([text, *_lost_hour_notes(cases)])] if again else []


def _lost_hour_notes(cases: Sequence[CaseResult]) -> list[str]:
    hours = sum(case.notes["lost_hours"] for case in cases)
    return [f"{hours} hours have no readable action, and count against the score."] if hours else []
