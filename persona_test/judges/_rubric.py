"""What a judge is asked, and what it answers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

from persona_test.core.errors import InputError

# A local judge names a level by one digit.
MOST_LEVELS = 10


@dataclass(frozen=True)
class Control:
    """A text whose rating nobody would dispute, with what the judge is shown beside it."""

    text: str
    context: str = ""
    # For a judged question whose options differ from call to call: this control's own.
    options: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not all(isinstance(text, str) for text in (self.text, self.context, *self.options)):
            raise InputError(f"A control's text, context and options are texts, unlike those of {self!r:.120}.")
        object.__setattr__(self, "options", tuple(self.options))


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
    _: KW_ONLY
    # Controls: texts that belong near the top and near the bottom of the scale. A judge must tell them apart.
    good: Sequence[str | Control] = field(default=(), repr=False)
    bad: Sequence[str | Control] = field(default=(), repr=False)
    # For an `nli:` judge: statements that are true of a text at the top, and at the bottom, of the scale.
    high_if: Sequence[str] = field(default=(), repr=False)
    low_if: Sequence[str] = field(default=(), repr=False)
    # For an `nli:` judge, in place of statements: sentences with their values, which it learns from.
    examples: Mapping[str, float] = field(default_factory=dict, hash=False, repr=False)

    def __post_init__(self) -> None:
        for name in ("good", "bad", "high_if", "low_if"):
            given = getattr(self, name)
            object.__setattr__(self, name, (given,) if isinstance(given, str | Control) else tuple(given))
        if problems := list(self._problems()):
            raise InputError(f"Rubric {self.name!r}: {'; '.join(problems)}.")

    def _problems(self) -> Iterable[str]:
        if not all(isinstance(text, str) and text.strip() for text in (self.name, self.question)):
            yield "give it a name and a question"
        if not (is_number(self.low) and is_number(self.high) and self.low < self.high):
            yield f"low must be a number under high, not {self.low!r} and {self.high!r}"
            return
        scale = f"numbers from {self.low:g} to {self.high:g}"
        if not isinstance(self.levels, Mapping) or not self._on_scale(self.levels):
            yield f"levels must map {scale} to their meanings"
        elif self.levels and not {self.low, self.high} <= set(self.levels):
            yield f"levels must describe both {self.low:g} and {self.high:g}"
        elif len(self.levels) > MOST_LEVELS:
            yield f"describe at most {MOST_LEVELS} levels"
        if not all(isinstance(text, str) and text.strip() for text in (*self.high_if, *self.low_if)):
            yield "high_if and low_if are lists of statements"
        if not isinstance(self.examples, Mapping) or not self._on_scale(self.examples.values()):
            yield f"examples must map sentences to {scale}"
        elif len({value > (self.low + self.high) / 2 for value in self.examples.values()}) == 1:
            yield "give examples both over the middle of the scale and not"
        elif not all(isinstance(control, str | Control) for control in (*self.good, *self.bad)):
            yield "good and bad are lists of texts or of Controls"
        elif bool(self.good) != bool(self.bad):
            yield "give both good and bad controls, about six of each"
        elif both := set(as_controls(self.good)) & set(as_controls(self.bad)):
            yield f"{both.pop().text!r:.60} is both a good and a bad control"
        elif seen := [one.text for one in as_controls((*self.good, *self.bad)) if one.text in self.examples]:
            yield f"{seen[0]!r:.60} is both an example and a control, but a judge must be tested on other texts"

    def _on_scale(self, values: Iterable[object]) -> bool:
        return all(isinstance(at, int | float) and is_number(at) and self.low <= at <= self.high for at in values)


def as_controls(given: Iterable[str | Control]) -> tuple[Control, ...]:
    return tuple(control if isinstance(control, Control) else Control(control) for control in given)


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
