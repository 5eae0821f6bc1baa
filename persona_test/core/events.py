"""What can happen while a case runs. `Observations.of` turns a list of these into the fields of a `CaseResult`."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct, field, structs

from persona_test.core.errors import FailureKind, PersonaTestError
from persona_test.core.messages import Messages, ToolCall

# A chosen option, several options, a number or a free text.
Answer = str | float | list[str]


class Event(Struct):
    """Something that happened in a case."""


class Call(Event, kw_only=True):
    """A model replied, or the cache did in its place."""

    # The model's role: "model" (under test), "judge" or "user".
    by: str
    messages: Messages
    reply: str
    tool_calls: Sequence[ToolCall] = ()
    cached: bool = False
    cut_off: bool = False
    # The whole text, if reasoning was removed from the reply.
    with_reasoning: str = ""
    # The model's name and the settings as they were sent, tools included.
    model: str = ""
    settings: Mapping[str, object] = field(default_factory=dict)
    dropped_settings: Sequence[str] = ()
    # The name that the server reported for the model.
    served_by: str = ""
    # How many prompts were scored by log-probability. `messages` is the first of them.
    prompts: int = 0


class FailedCall(Event, kw_only=True):
    """A call gave no usable reply. The type of `error` says whether the provider or the infrastructure failed."""

    by: str
    messages: Messages
    error: PersonaTestError
    # What came back, if anything did.
    reply: str = ""


class CallFailure(Struct, frozen=True, kw_only=True):
    """A failed call as a result keeps it."""

    by: str
    kind: FailureKind
    message: str


class AgentTurn(Event, kw_only=True):
    """An agent was asked something. `events` holds its calls, including those that end after its reply."""

    messages: Messages
    # None while it runs, after a crash, and for a choice that was made from log-probabilities.
    reply: str | None = None
    # Those that the agent reported with its reply, as an endpoint may.
    tool_calls: Sequence[ToolCall] = ()
    # Equal for the turns of one unbroken conversation. 0 for a turn that is only shown, as from a simulation.
    session: int = 0
    events: list[Event] = field(default_factory=list)


class Group(Event):
    """The events of one of several jobs that run at the same time."""

    events: list[Event]


class Chose(Event):
    """The agent answered a question. `answer` is None if its reply chose nothing."""

    answer: Answer | None
    probabilities: Mapping[str, float] | None = None


class RatedText(Struct, frozen=True, kw_only=True):
    """One text with the rating that a judge gave it, on the rubric's own scale."""

    text: str
    value: float
    reason: str
    context: str = ""


class RubricScale(Struct, frozen=True, kw_only=True):
    """A rubric's question and scale."""

    question: str
    low: float
    high: float
    levels: tuple[tuple[float, str], ...] = ()


class Judgement(Event, kw_only=True):
    """A judge contributed to the case's score."""

    judge: str
    # A rubric's name, or the question that it picked an option for.
    subject: str
    # How far this judge agrees with people, in words.
    calibration: str
    # How the judge did on this subject's validation examples in this run, and a sentence with the numbers.
    status: Literal["tested", "untested", "failed"] = "untested"
    evidence: str = ""
    scale: RubricScale | None = None
    ratings: tuple[RatedText, ...] = ()

    def without_ratings(self) -> "Judgement":
        """For a case whose score rests on judgements that were made elsewhere."""
        return structs.replace(self, scale=None, ratings=())


class BrokenTurn(Struct, frozen=True, kw_only=True):
    """A turn of a conversation in which a measure found a fault."""

    # Counted from 1.
    turn: int
    asked: str
    text: str
    why: str
    # From 0 to 1: how sure the measure is.
    level: float = 1.0
    # The turn that it conflicts with, or 0 for a line of the card, and that text.
    earlier: int = 0
    earlier_text: str = ""


class MeasuredChat(Event, kw_only=True):
    """A conversation, with what measures found in it. Several for the same messages are merged."""

    # Chat messages. In a group scene each has its speaker's `name`.
    messages: list[Any]
    # For each of the persona's turns, from 0 (sound) to 1 (broken). Empty if nothing measured it.
    levels: list[float] = field(default_factory=list)
    broken: list[BrokenTurn] = field(default_factory=list)
