"""Rubrics, which a judge is asked, and ratings, which it answers with."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

from persona_test.core.errors import InputError

# A local judge names a level by one digit.
MOST_LEVELS = 10


@dataclass(frozen=True)
class Control:
    """A validation example: a text whose rating nobody would dispute.

    Args:
        text: The text to judge.
        context: What the judge is shown beside it.
        options: This example's own options, for a question whose options differ from call to call.

    Raises:
        InputError: An argument is not text.
    """

    text: str
    context: str = ""
    options: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not all(isinstance(text, str) for text in (self.text, self.context, *self.options)):
            raise InputError(f"The text, context and options of a Control must be strings: {self!r:.120}.")
        object.__setattr__(self, "options", tuple(self.options))


@dataclass(frozen=True)
class Rubric:
    """A question about a text, with the scale on which a judge answers it.

    Args:
        name: The name under which reports and calibrations show it.
        question: What the judge is asked.
        low: The bottom of the scale.
        high: The top of the scale.
        levels: What up to ten points on the scale mean. If any are given, both ends must be.
        uses_context: Whether the judge is shown the context of a rating as well as the text.
        good: Validation examples that belong near the top of the scale, about six.
        bad: Validation examples that belong near the bottom. A judge that cannot tell them from `good` gives no score.
        high_if: For an `nli:` judge, statements that are true of a text at the top of the scale.
        low_if: For an `nli:` judge, statements that are true of a text at the bottom.
        examples: For an `nli:` judge, sentences with their values, which it learns from in place of statements.

    Raises:
        InputError: The arguments do not describe a usable scale. The message lists the problems.
    """

    name: str
    question: str
    low: float = 0
    high: float = 10
    levels: Mapping[float, str] = field(default_factory=dict, hash=False)
    uses_context: bool = True
    _: KW_ONLY
    good: Sequence[str | Control] = field(default=(), repr=False)
    bad: Sequence[str | Control] = field(default=(), repr=False)
    high_if: Sequence[str] = field(default=(), repr=False)
    low_if: Sequence[str] = field(default=(), repr=False)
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
            yield "give examples from both halves of the scale"
        elif not all(isinstance(control, str | Control) for control in (*self.good, *self.bad)):
            yield "good and bad are lists of texts or of Controls"
        elif bool(self.good) != bool(self.bad):
            yield "give both `good` and `bad` texts, about six of each"
        elif both := set(as_controls(self.good)) & set(as_controls(self.bad)):
            yield f"{both.pop().text!r:.60} is in both `good` and `bad`"
        elif seen := [one.text for one in as_controls((*self.good, *self.bad)) if one.text in self.examples]:
            yield f"{seen[0]!r:.60} is in `examples` and also in `good` or `bad`. Validate a judge on new texts"

    def _on_scale(self, values: Iterable[object]) -> bool:
        return all(isinstance(at, int | float) and is_number(at) and self.low <= at <= self.high for at in values)


def as_controls(given: Iterable[str | Control]) -> tuple[Control, ...]:
    return tuple(control if isinstance(control, Control) else Control(control) for control in given)


@dataclass(frozen=True, kw_only=True)
class Rating:
    """A judge's rating of one text.

    Attributes:
        score: The rating from 0 to 1.
        value: The rating on the rubric's own scale.
        reason: Why the judge gave it.
    """

    score: float
    value: float
    reason: str


def as_rubric(rubric: str | Rubric) -> Rubric:
    """A bare question is its own name, on a scale from 0 to 10."""
    return rubric if isinstance(rubric, Rubric) else Rubric(rubric, rubric)


def rating(rubric: Rubric, value: float, reason: str) -> Rating:
    return Rating(score=(value - rubric.low) / (rubric.high - rubric.low), value=float(value), reason=reason)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < math.inf


@dataclass(kw_only=True)
class _WrittenRubric:
    question: str
    name: str = ""
    low: float = 0.0
    high: float = 10.0
    levels: dict[str, str] = field(default_factory=dict)
    uses_context: bool = True
    good: list[str | Control] = field(default_factory=list)
    bad: list[str | Control] = field(default_factory=list)
    high_if: list[str] = field(default_factory=list)
    low_if: list[str] = field(default_factory=list)
    examples: dict[str, float] = field(default_factory=dict)


def read_examples(path: Path) -> dict[str, list[str]]:
    """A file of lines `TAGS | sentence` that ships with a method: each sentence with its tags."""
    lines = (line.partition("|") for line in path.read_text(encoding="utf-8").splitlines() if not line.startswith("#"))
    return {sentence.strip(): tags.split() for tags, _, sentence in lines}


def load_rubrics(path: str | Path) -> list[Rubric]:
    """Read rubrics from a YAML or JSON file.

    Args:
        path: A file with a list of entries that have the fields of `Rubric`. An entry with no name is named by its
            question.

    Returns:
        The rubrics in the file's order.

    Raises:
        InputError: The file cannot be read, or has invalid entries. The message lists them all.
    """
    from persona_test.files.documents import read_document
    from persona_test.files.problems import Problems
    from persona_test.files.typed import from_written
    from persona_test.files.values import parse_number

    entries = read_document(path)
    if not isinstance(entries, list | dict) or not entries:
        raise InputError(f"{path}: write a list of rubrics, each with a `name` and a `question`.")
    rubrics: dict[str, Rubric] = {}
    with Problems() as problems:
        for number, written in enumerate(entries if isinstance(entries, list) else [entries], 1):
            place = f"{path}, rubric {number}"
            with problems.catch():
                entry = from_written(written, _WrittenRubric, place)
                with problems.catch(place):
                    levels = {parse_number(at): meaning for at, meaning in entry.levels.items()}
                    if len(levels) < len(entry.levels):
                        raise InputError("two levels have the same number. Keep one.")
                    fields = vars(entry).copy()
                    fields.update(name=entry.name or entry.question, levels=levels)
                    rubric = Rubric(**fields)
                    if rubrics.setdefault(rubric.name, rubric) is not rubric:
                        raise InputError(f"another rubric is named {rubric.name!r}. Rename one.")
    return list(rubrics.values())
