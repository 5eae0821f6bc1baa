"""What a judge is asked, and what it answers."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from persona_test.core.errors import InputError

# A local judge names a level by one digit.
MOST_LEVELS = 10


@dataclass(frozen=True)
class Rubric:
    """A question about a text and its scale. `levels` says what points on the scale mean, both ends included."""

    name: str
    question: str
    low: float = 0
    high: float = 10
    levels: Mapping[float, str] = field(default_factory=dict, hash=False)
    # False for a rubric that is judged on the text alone, whatever context the others get.
    uses_context: bool = True

    def __post_init__(self) -> None:
        problems = []
        if not all(isinstance(text, str) and text.strip() for text in (self.name, self.question)):
            problems.append("give it a name and a question")
        if not (is_number(self.low) and is_number(self.high) and self.low < self.high):
            problems.append(f"low must be a number under high, not {self.low!r} and {self.high!r}")
        elif not isinstance(self.levels, Mapping) or not all(
            is_number(value) and self.low <= value <= self.high for value in self.levels
        ):
            problems.append(f"levels must map numbers from {self.low:g} to {self.high:g} to their meanings")
        elif self.levels and not {self.low, self.high} <= set(self.levels):
            problems.append(f"levels must describe both {self.low:g} and {self.high:g}")
        elif len(self.levels) > MOST_LEVELS:
            problems.append(f"describe at most {MOST_LEVELS} levels")
        if problems:
            raise InputError(f"Rubric {self.name!r}: {'; '.join(problems)}.")


@dataclass(frozen=True, kw_only=True)
class Rating:
    # From 0 to 1.
    score: float
    # On the rubric's own scale.
    value: float
    reason: str


def as_rubric(rubric: str | Rubric) -> Rubric:
    """A bare question is its own name, on a scale from 0 to 10."""
    return rubric if isinstance(rubric, Rubric) else Rubric(rubric, rubric)


def rating(rubric: Rubric, value: float, reason: str) -> Rating:
    return Rating(score=(value - rubric.low) / (rubric.high - rubric.low), value=float(value), reason=reason)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < math.inf
