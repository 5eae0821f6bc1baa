"""What can happen while a case runs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from persona_test.core.errors import PersonaTestError
from persona_test.core.messages import Messages, ToolCall


@dataclass(frozen=True, kw_only=True, slots=True)
class Call:
    """A model replied, or the cache did in its place."""

    # The model's role: "model" or "judge".
    by: str
    messages: Messages
    reply: str
    tool_calls: Sequence[ToolCall] = ()
    cached: bool = False
    cut_off: bool = False
    # The whole text, where reasoning was taken out of the reply.
    with_reasoning: str = ""
    dropped_settings: Sequence[str] = ()
    # The name that the server gave for the model.
    served_by: str = ""
    # How many prompts were weighed. `messages` is the first of them.
    prompts: int = 0


@dataclass(frozen=True, kw_only=True, slots=True)
class FailedCall:
    by: str
    messages: Messages
    error: PersonaTestError
    # What came back, if anything did.
    reply: str = ""


@dataclass(frozen=True, kw_only=True, slots=True)
class Asked:
    """An agent's turn begins. The calls up to the next `Said` are its own."""

    # Equal for the turns of one unbroken conversation.
    session: int


@dataclass(frozen=True, kw_only=True, slots=True)
class Said:
    """An agent's turn ends with a reply."""

    messages: Messages
    reply: str


@dataclass(frozen=True, slots=True)
class NoAnswer:
    """The agent replied to a question and chose nothing."""


@dataclass(frozen=True, slots=True)
class LeftOpen:
    """The rules could not read a reply, so it went to a second ask or to a judge, or stayed unread."""

    reply: str


@dataclass(frozen=True, kw_only=True, slots=True)
class RatedText:
    text: str
    context: str
    value: float
    reason: str
    # The rubric's question and scale.
    question: str
    low: float
    high: float
    levels: Sequence[tuple[float, str]]


@dataclass(frozen=True, kw_only=True, slots=True)
class Judgement:
    """A judge had a say in the case's score."""

    judge: str
    # A rubric's name, or the question that it picked an option for.
    subject: str
    # How far this judge agrees with people, in words.
    calibration: str
    rated: RatedText | None = None
    # How the judge did on this subject's controls in this run, and a sentence that gives the figures.
    trust: Literal["tested", "untested", "failed"] = "untested"
    evidence: str = ""


@dataclass(frozen=True, slots=True)
class Note:
    values: Mapping[str, object]


Event = Call | FailedCall | Asked | Said | NoAnswer | LeftOpen | Judgement | Note
