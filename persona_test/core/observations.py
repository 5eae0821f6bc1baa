"""From a case's events to typed fields, and the rule for whether an agent recovered from a failed call."""

import re
from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict, TypeVar

from msgspec import field, structs

from persona_test.core.errors import PersonaTestError, PromptTooLong, RequestRejected
from persona_test.core.events import (
    AgentTurn,
    Answer,
    Call,
    CallFailure,
    Chose,
    Event,
    FailedCall,
    Group,
    Judgement,
    MeasuredChat,
)
from persona_test.core.messages import NO_REQUESTS, Requests, text_of

T = TypeVar("T")
# A user's own JSON values by name.
Notes = dict[str, Any]

_FAILURES_KEPT = 5
# The events that hold further events.
_NESTING = (AgentTurn, Group)
# The fields of a `Call` that its `Exchange` has if they are set.
_CALL_DETAILS = ("tool_calls", "prompts", "with_reasoning", "dropped_settings", "served_by", "cut_off")


class Exchange(TypedDict):
    """One entry of a transcript: a call, or an agent's turn whose reply is not that of its last call."""

    # "model", "judge", "user" or "agent".
    by: str
    messages: Sequence[Any]
    reply: str
    # The agent's conversation that it belongs to, counted from 1 within the case.
    session: NotRequired[int]
    tool_calls: NotRequired[Sequence[Any]]
    error: NotRequired[str]
    cut_off: NotRequired[bool]
    with_reasoning: NotRequired[str]
    dropped_settings: NotRequired[Sequence[str]]
    served_by: NotRequired[str]
    prompts: NotRequired[int]


class Observations(Event, kw_only=True):
    """What happened in a case, or in side work.

    It is also the event for a plain fact: `Observations(unparsed=1)` adds one to the case's count.

    Attributes:
        notes: The values that were kept with `note`. They belong to the user, and no built-in gate reads them.
        transcript: The calls and the agent's replies. A run drops it from memory once it is in the record.
        turns: How many times an agent was asked.
        turn_replies: The agent's reply in each turn. A `CaseResult` keeps only what its `conversation` needs.
        model_calls: How many calls the model under test answered.
        sent: A summary of what those calls sent, from which a report says what a release changed.
        failed_calls: The first few distinct failures of calls.
        empty_reply: An agent's reply was empty.
        no_answer: An agent's reply held no answer.
        unparsed: How many replies no rule could parse.
        choice: The agent's last choice.
        probabilities: The probability of each option, if that choice was made from log-probabilities.
        judgements: One entry for each judge and subject, with its ratings.
        heuristics: The names of the rules of thumb that scored it.
        chats: The conversations, with what measures found in them.
        memories: What a built-in agent last recalled.
        thoughts: What a built-in agent thought before it answered.
        dropped_memories: How many memories were dropped to fit the context length.
        dropped_turns: How many turns were dropped to fit the context length.
    """

    # With a lambda as its factory, msgspec writes the field to cases.jsonl even when it is empty.
    notes: Notes = field(default_factory=lambda: {})
    transcript: list[Exchange] = field(default_factory=lambda: [])
    turns: int = 0
    # Tuples from here on: a run keeps every case, and the garbage collector would walk each list again and again.
    turn_replies: tuple[str, ...] = ()
    model_calls: int = 0
    sent: Requests = NO_REQUESTS
    failed_calls: tuple[CallFailure, ...] = ()
    empty_reply: bool = False
    no_answer: bool = False
    unparsed: int = 0
    choice: Answer | None = None
    probabilities: dict[str, float] | None = None
    judgements: tuple[Judgement, ...] = ()
    heuristics: tuple[str, ...] = ()
    chats: tuple[MeasuredChat, ...] = ()
    memories: list[str] | None = None
    thoughts: tuple[str, ...] = ()
    dropped_memories: int = 0
    dropped_turns: int = 0

    @staticmethod
    def of(events: Sequence[Event]) -> "Observations":
        """What these events show."""
        observations = Observations()
        observations.add(events)
        return observations

    def add(self, events: Sequence[Event]) -> None:
        """Take in a list of events."""
        self._add(events, 0, {})

    def _add(self, events: Sequence[Event], session: int, sessions: dict[int, int]) -> None:
        for event in events:
            match event:
                case Call():
                    if event.by == "model":
                        self.model_calls += 1
                        self.sent |= Requests.of_call(event.model, event.served_by, event.settings, event.messages)
                    details = {name: value for name in _CALL_DETAILS if (value := getattr(event, name))}
                    self._add_exchange(event.by, event.messages, event.reply, session, **details)
                case AgentTurn():
                    self._add_turn(event, sessions)
                case Chose():
                    self.choice = event.answer
                    self.probabilities = dict(event.probabilities) if event.probabilities else None
                    self.no_answer |= event.answer is None
                case Observations():
                    self._add_facts(event)
                case Group():
                    self._add(event.events, session, sessions)
                case FailedCall():
                    self._add_failure(CallFailure(by=event.by, kind=event.error.kind, message=str(event.error)))
                    # The shortened prompt follows one that was too long, and the long one would only swell the record.
                    if not isinstance(event.error, PromptTooLong):
                        self._add_exchange(event.by, event.messages, event.reply, session, error=str(event.error))
                case Judgement():
                    self._add_judgement(event)
                case MeasuredChat():
                    self._add_chat(event)

    def _add_facts(self, facts: "Observations") -> None:
        """Take in the fields that have no event of their own. Calls are counted, but stay out of the transcript."""
        self.notes |= facts.notes
        self.model_calls += facts.model_calls
        self.sent = self.sent | facts.sent if facts.model_calls else self.sent
        self.no_answer |= facts.no_answer
        self.unparsed += facts.unparsed
        self.heuristics = tuple(sorted({*self.heuristics, *facts.heuristics}))
        self.memories = self.memories if facts.memories is None else facts.memories
        self.thoughts += facts.thoughts
        self.dropped_memories = facts.dropped_memories or self.dropped_memories
        self.dropped_turns = facts.dropped_turns or self.dropped_turns
        for failure in facts.failed_calls:
            self._add_failure(failure)

    def _add_exchange(self, by: str, messages: Sequence[Any], reply: str, session: int, **details: Any) -> None:
        if session:
            details["session"] = session
        self.transcript.append({"by": by, "messages": messages, "reply": reply, **details})  # type: ignore[typeddict-item]

    def _add_turn(self, turn: AgentTurn, sessions: dict[int, int]) -> None:
        session = turn.session and sessions.setdefault(turn.session, len(sessions) + 1)
        start, answered = len(self.transcript), self.model_calls
        self.turns += bool(session)
        self._add(turn.events, session, sessions)
        if self.model_calls > answered:
            self.sent = self.sent.having_heard(turn.messages)
        if turn.reply is None:
            return
        self.turn_replies += (turn.reply,)
        if session and not turn.reply.strip():
            # A turn may end with a tool call in place of words.
            calls = [event for event in flattened(turn.events) if isinstance(event, Call)]
            self.empty_reply |= not (turn.tool_calls or (calls and calls[-1].tool_calls))
        if len(self.transcript) == start or self.transcript[-1]["reply"] != turn.reply:
            tools = {"tool_calls": turn.tool_calls} if turn.tool_calls else {}
            self._add_exchange("agent", turn.messages, turn.reply, session, **tools)

    def _add_failure(self, failure: CallFailure) -> None:
        same_kind = [known for known in self.failed_calls if (known.by, known.kind) == (failure.by, failure.kind)]
        if failure not in same_kind and len(same_kind) < _FAILURES_KEPT:
            self.failed_calls += (failure,)

    def _add_judgement(self, new: Judgement) -> None:
        for index, old in enumerate(self.judgements):
            if (old.judge, old.subject, old.status) == (new.judge, new.subject, new.status):
                merged = structs.replace(new, scale=new.scale or old.scale, ratings=old.ratings + new.ratings)
                self.judgements = _replaced(self.judgements, index, merged)
                return
        self.judgements += (new,)

    def _add_chat(self, new: MeasuredChat) -> None:
        for index, old in enumerate(self.chats):
            if old.messages == new.messages:
                comparable = len(old.levels) == len(new.levels)
                levels = list(map(max, old.levels, new.levels)) if comparable else new.levels or old.levels
                merged = MeasuredChat(messages=old.messages, levels=levels, broken=old.broken + new.broken)
                self.chats = _replaced(self.chats, index, merged)
                return
            if not (old.levels or old.broken) and new.messages[: len(old.messages)] == old.messages:
                self.chats = _replaced(self.chats, index, new)
                return
        self.chats += (new,)


def _replaced(items: tuple[T, ...], index: int, new: T) -> tuple[T, ...]:
    return (*items[:index], new, *items[index + 1 :])


def last_exchange(transcript: Sequence[Exchange]) -> tuple[str, str]:
    """The last thing that the agent was asked, and its reply."""
    for exchange in reversed(transcript):
        if exchange["by"] in ("model", "agent"):
            asked = (text_of(message) for message in reversed(exchange["messages"]) if message["role"] == "user")
            return next(asked, ""), exchange["reply"]
    return "", ""


def flattened(events: Sequence[Event]) -> list[Event]:
    """Every event, with those inside turns and groups."""
    found = []
    for event in events:
        found.append(event)
        if isinstance(event, _NESTING):
            found += flattened(event.events)
    return found


def model_calls(events: Sequence[Event]) -> list[Call]:
    """The calls that the model under test answered."""
    return [event for event in flattened(events) if isinstance(event, Call) and event.by == "model"]


def unrecovered_failure(events: Sequence[Event]) -> PersonaTestError | None:
    """The first failure of the test's own infrastructure that nothing made up for.

    A failure is made up for if the same messages were answered later, or if it happened in a turn whose reply still
    came from the model. What the provider itself rejected is never such a failure.
    """
    for index, event in enumerate(events):
        if isinstance(event, FailedCall) and not isinstance(event.error, RequestRejected):
            later = (call for call in flattened(events[index + 1 :]) if isinstance(call, Call))
            if not any((call.by, call.messages) == (event.by, event.messages) for call in later):
                return event.error
        elif isinstance(event, _NESTING):
            error = unrecovered_failure(event.events)
            if error and not (isinstance(event, AgentTurn) and came_from_model(event)):
                return error
    return None


def unanswered_failure(events: Sequence[Event]) -> PersonaTestError | None:
    """For work that is no agent's, such as a fixture's: also a rejected call, unless a later call was answered."""
    calls = [event for event in flattened(events) if isinstance(event, Call | FailedCall)]
    return unrecovered_failure(events) or (calls[-1].error if calls and isinstance(calls[-1], FailedCall) else None)


def came_from_model(turn: AgentTurn) -> bool:
    """Whether most words of the agent's reply are in one reply that a model gave during the turn."""
    words = re.findall(r"\w+", turn.reply or "")
    for call in flattened(turn.events) if words else ():
        if isinstance(call, Call):
            arguments = (str(tool_call.get("function", "")) for tool_call in call.tool_calls)
            written = set(re.findall(r"\w+", " ".join([call.reply, *arguments])))
            if 2 * sum(word in written for word in words) > len(words):
                return True
    return False
