"""A survey's questions and respondents, as data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Kind = Literal["choice", "several", "rank", "number", "text"]
# An option or a text; the options that were ticked, or ranked with the best first; or a number.
Answer = str | tuple[str, ...] | float


@dataclass(frozen=True, kw_only=True)
class Item:
    """A question as the survey put it to everyone. Each row of a matrix is one."""

    key: str
    text: str
    options: tuple[str, ...]
    # Each option's place on a scale, in rising order. None for options without an order.
    positions: tuple[float, ...] | None = None
    kind: Kind = "choice"
    # The matrix that it is a row of.
    parent: str = ""
    # The ends of a slider, or of the scale that distances are measured on.
    range: tuple[float, float] | None = None
    # Each option by its code in the export.
    codes: Mapping[str, str] = field(default_factory=dict, compare=False)
    # Its options are codes, whose meaning the file does not give.
    is_unlabelled: bool = False
    # How answers in words were turned into numbers, for a report.
    coding: str = ""


class Shown(NamedTuple):
    """What one person read, in their own condition."""

    before: str
    text: str


@dataclass(frozen=True, kw_only=True, slots=True)
class Respondent:
    id: str
    weight: float
    traits: Mapping[str, str]
    # None where they declined. A question that they were not asked is absent.
    answers: Mapping[str, Answer | None]
    retest: Mapping[str, str]
    # An export's filled cells by column, without those that identify a person.
    cells: Mapping[str, str] = field(default_factory=dict, repr=False)
    shown: Mapping[str, Shown] = field(default_factory=dict, repr=False)


def spoken(answer: Answer) -> str:
    return answer if isinstance(answer, str) else "; ".join(answer) if isinstance(answer, tuple) else f"{answer:.15g}"
