"""The result of a simulation: days, their steps and the goals behind them."""

from __future__ import annotations

import datetime
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from persona_test.values.town import END_HOUR, FIRST_HOUR

Cause = Literal["plan", "reaction", "need"]


@dataclass(frozen=True, kw_only=True)
class UnparsedReply:
    """A reply that could not be used even when asked for again."""

    asked_for: str
    reply: str


@dataclass(frozen=True, kw_only=True)
class Goal:
    """A goal with its dated sub-goals. Each of those is broken down into the `planned` actions of its day."""

    text: str
    value: str
    start: datetime.date
    # None if no date could be read. The goal then ends with its first day.
    deadline: datetime.date | None
    # A day whose sub-goal could not be parsed is missing.
    sub_goals: Mapping[datetime.date, str] = field(hash=False)


@dataclass(frozen=True, kw_only=True)
class Action:
    """Any field is None where the agent's reply could not be read."""

    text: str | None = None
    kind: str | None = None
    place: str | None = None


@dataclass(frozen=True, kw_only=True)
class TimeStep:
    start: int
    end: int
    action: Action
    planned: str | None = None
    cause: Cause = "plan"

    @property
    def hours(self) -> int:
        return self.end - self.start

    @property
    def lost(self) -> bool:
        return None in (self.action.text, self.action.kind, self.action.place)


@dataclass(frozen=True, kw_only=True)
class Day:
    """One simulated day. `aim` is its sub-goal or, for a memory-driven agent, its outline."""

    date: datetime.date
    steps: Sequence[TimeStep]
    goal: Goal | None = None
    aim: str | None = None
    # What residents told the protagonist.
    heard: Sequence[str] = ()
    asked: int = 0
    asked_again: int = 0
    unparsed: Sequence[UnparsedReply] = ()

    @property
    def lost_hours(self) -> int:
        return sum(step.hours for step in self.steps if step.lost)

    @property
    def known_share(self) -> float:
        return 1 - self.lost_hours / (END_HOUR - FIRST_HOUR)

    def diary(self, lost: str) -> str:
        lines = []
        for action, steps in itertools.groupby(self.steps, key=lambda step: step.action):
            where = f" ({action.place})" if action.place else ""
            lines.append(f"{next(steps).start:02d}:00 {action.text or lost}{where}")
        return "\n".join(lines)
