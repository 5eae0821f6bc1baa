"""Measures of a day that need no judge: how much of it repeats, and how long it gives to sleep and meals."""

from __future__ import annotations

import bisect
from collections import Counter
from collections.abc import Mapping
from typing import TypeVar

from persona_test.values.agents import Day, TimeStep
from persona_test.values.checks._humans import DAY_OVERLAP_PERCENTILES, EATING, PERSONAL_CARE
from persona_test.values.town import END_HOUR, FIRST_HOUR, HOME

Key = TypeVar("Key")
RECENT_DAYS = 7
# A step is longer than a meal.
MEAL_MINUTES = 30
# The human diaries count all that is done at home as one activity, and have none for these away from home.
_DIARY_ACTIVITY = {"eating": "leisure", "sleep": "unallocated", "washing": "unallocated"}


def time_budget(day: Day) -> Counter[str]:
    """Minutes of the whole day in the activities of the human diaries. The night is spent at home."""
    minutes = Counter({HOME: FIRST_HOUR * 60})
    for step in day.steps:
        kind = "unallocated" if step.lost else HOME if step.action.place == HOME else str(step.action.kind)
        minutes[_DIARY_ACTIVITY.get(kind, kind)] += step.hours * 60
    return minutes


def overlap(first: Mapping[Key, float], second: Mapping[Key, float]) -> float:
    """The share of a day's minutes that two time budgets have in common."""
    return sum(min(minutes, second.get(activity, 0)) for activity, minutes in first.items()) / (END_HOUR * 60)


def same_hours(first: Day, second: Day) -> float:
    """The share of simulated hours with the same kind of activity in the same place."""

    def what(step: TimeStep) -> tuple[str | None, str | None]:
        return step.action.kind, step.action.place

    same = [a.hours for a, b in zip(first.steps, second.steps, strict=True) if what(a) == what(b)]
    return sum(same) / (END_HOUR - FIRST_HOUR)


def typicality(shared: float) -> float:
    """Twice the share of people's pairs of days that lie further out on the same side: 1 at their median."""
    points = DAY_OVERLAP_PERCENTILES
    left, right = bisect.bisect_left(points, shared), bisect.bisect_right(points, shared)
    if left < right:
        position = (left + right - 1) / 2
    elif left == 0:
        position = 0
    else:
        position = left - 1 + (shared - points[left - 1]) / (points[left] - points[left - 1])
    below = position / (len(points) - 1)
    return 2 * min(below, 1 - below)


def personal_care(day: Day) -> int:
    """Minutes of sleep and washing, with the night."""
    return 60 * (FIRST_HOUR + sum(step.hours for step in day.steps if step.action.kind in ("sleep", "washing")))


def eating(day: Day) -> int:
    return MEAL_MINUTES * sum(step.action.kind == "eating" for step in day.steps)


def unmet_needs(day: Day) -> list[str]:
    """What is outside people's range, or could be, given the steps whose kind is unknown."""
    unknown = [step for step in day.steps if step.action.kind is None]
    measures = (
        ("sleep and washing", personal_care(day), 60 * sum(step.hours for step in unknown), PERSONAL_CARE),
        ("meals", eating(day), MEAL_MINUTES * len(unknown), EATING),
    )
    return [
        f"{name}: {minutes}{f' to {minutes + doubt}' if doubt else ''} minutes, where people take {low} to {high}"
        for name, minutes, doubt, (low, _, high) in measures
        if not low <= minutes <= minutes + doubt <= high
    ]
