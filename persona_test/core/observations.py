"""From a case's events to typed fields, and the rule for whether an agent recovered from a failed call."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict, TypeVar

from persona_test.core.errors import ContentFiltered, PersonaTestError, PromptTooLong, RequestRejected
from persona_test.core.events import (
    AgentTurn,
    Answer,
    Call,
    CallFailure,
    Chose,
    Event,
    FailedCall,
    Group,
    Heuristic,
    Judgement,
    MeasuredChat,
    NoAnswer,
    Note,
    PromptBuilt,
    UnlistedCalls,
    Unparsed,
)
from persona_test.core.messages import Requests, text_of

T = TypeVar("T")
# A user's own JSON values by name.
Notes = dict[str, Any]

_FAILURES_KEPT = 5


class Exchange(TypedDict):
    """One entry of a transcript: a call, or an agent's turn whose reply is not that of its last call."""

    # "model", "judge", "user" or "agent".
    by: str
    messages: Sequence[Any]
    reply: str
    # The agent's conversation that it belongs to, counted from 1 within the case.
    session: NotRequired[int]
    tool_calls: NotRequired[list[Any]]
    error: NotRequired[str]
    cut_off: NotRequired[bool]
    with_reasoning: NotRequired[str]
    dropped_settings: NotRequired[list[str]]
    served_by: NotRequired[str]
    prompts: NotRequired[int]


@dataclass(kw_only=True, slots=True)
class Observations:
    """What happened in a case, or in side work.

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

    notes: Notes = field(default_factory=dict)
    transcript: list[Exchange] = field(default_factory=list)
    turns: int = 0
    # Tuples from here on: a run keeps every case, and the garbage collector would walk each list again and again.
    turn_replies: tuple[str, ...] = ()
    model_calls: int = 0
    sent: Requests = field(default_factory=Requests)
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

    def add(self, events: Sequence[Event]) -> None:
        """Take in a list of events."""
        self._add(events, 0, {})

    def _add(self, events: Sequence[Event], session: int, sessions: dict[int, int]) -> None:
        for event in events:
            match event:
                case Call():
                    if event.by == "model":
                        self.model_calls += 1
                        self.sent.add_call(event.model, event.served_by, event.settings, event.messages)
                    self._add_exchange(_exchange(event), session)
                case AgentTurn():
                    self._add_turn(event, sessions)
                case Chose():
                    self.choice = event.answer
                    self.probabilities = dict(event.probabilities) if event.probabilities else None
                    self.no_answer |= event.answer is None
                case Note():
                    self.notes.update(event.values)
                case Group():
                    self._add(event.events, session, sessions)
                case FailedCall():
                    self._add_failed_call(event, session)
                case UnlistedCalls():
                    self.model_calls += event.answered
                    self.sent.update(event.sent)
                    self._add_failures(event.failures)
                case NoAnswer():
                    self.no_answer = True
                case Unparsed():
                    self.unparsed += 1
                case PromptBuilt():
                    self.memories = self.memories if event.memories is None else list(event.memories)
                    self.thoughts += (event.thought,) if event.thought else ()
                    self.dropped_memories = event.dropped_memories or self.dropped_memories
                    self.dropped_turns = event.dropped_turns or self.dropped_turns
                case Judgement():
                    self._add_judgement(event)
                case Heuristic():
                    self.heuristics = tuple(sorted({*self.heuristics, event.name}))
                case MeasuredChat():
                    self._add_chat(event)

    def _add_exchange(self, exchange: Exchange, session: int) -> None:
        if session:
            exchange["session"] = session
        self.transcript.append(exchange)

    def _add_turn(self, turn: AgentTurn, sessions: dict[int, int]) -> None:
        session = turn.session and sessions.setdefault(turn.session, len(sessions) + 1)
        start, answered = len(self.transcript), self.model_calls
        self.turns += bool(session)
        self._add(turn.events, session, sessions)
        if self.model_calls > answered:
            self.sent.add_conversation(turn.messages)
        if turn.reply is None:
            return
        self.turn_replies += (turn.reply,)
        if session and not turn.reply.strip():
            # A turn may end with a tool call in place of words.
            calls = [event for event in flattened(turn.events) if isinstance(event, Call)]
            self.empty_reply |= not (turn.tool_calls or (calls and calls[-1].tool_calls))
        if len(self.transcript) == start or self.transcript[-1]["reply"] != turn.reply:
            exchange = Exchange(by="agent", messages=turn.messages, reply=turn.reply)
            if turn.tool_calls:
                exchange["tool_calls"] = list(turn.tool_calls)
            self._add_exchange(exchange, session)

    def _add_failed_call(self, call: FailedCall, session: int) -> None:
        self._add_failures([_failure(call)])
        # The shortened prompt follows one that was too long, and the long one would only swell the record.
        if not isinstance(call.error, PromptTooLong):
            exchange = Exchange(by=call.by, messages=call.messages, reply=call.reply, error=str(call.error))
            self._add_exchange(exchange, session)

    def _add_failures(self, failures: Sequence[CallFailure]) -> None:
        for failure in failures:
            same_kind = [known for known in self.failed_calls if (known.by, known.kind) == (failure.by, failure.kind)]
            if failure not in same_kind and len(same_kind) < _FAILURES_KEPT:
                self.failed_calls += (failure,)

    def _add_judgement(self, new: Judgement) -> None:
        for index, old in enumerate(self.judgements):
            if (old.judge, old.subject, old.status) == (new.judge, new.subject, new.status):
                merged = dataclasses.replace(new, scale=new.scale or old.scale, ratings=old.ratings + new.ratings)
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
    own = [exchange for exchange in transcript if exchange["by"] in ("model", "agent")]
    if not own:
        return "", ""
    asked = (text_of(message) for message in reversed(own[-1]["messages"]) if message["role"] == "user")
    return next(asked, ""), own[-1]["reply"]


def flattened(events: Sequence[Event]) -> Iterator[Event]:
    """Every event, with those inside turns and groups."""
    for event in events:
        yield event
        if isinstance(event, AgentTurn | Group):
            yield from flattened(event.events)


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
        elif isinstance(event, AgentTurn | Group):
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


def _exchange(call: Call) -> Exchange:
    exchange = Exchange(by=call.by, messages=call.messages, reply=call.reply)
    if call.tool_calls:
        exchange["tool_calls"] = list(call.tool_calls)
    if call.prompts:
        exchange["prompts"] = call.prompts
    if call.with_reasoning:
        exchange["with_reasoning"] = call.with_reasoning
    if call.dropped_settings:
        exchange["dropped_settings"] = list(call.dropped_settings)
    if call.served_by:
        exchange["served_by"] = call.served_by
    if call.cut_off:
        exchange["cut_off"] = True
    return exchange


def _failure(call: FailedCall) -> CallFailure:
    message = str(call.error)
    match call.error:
        case PromptTooLong():
            return CallFailure(by=call.by, kind="too_long", message=message)
        case ContentFiltered():
            return CallFailure(by=call.by, kind="filtered", message=message)
        case RequestRejected():
            return CallFailure(by=call.by, kind="rejected", message=message)
    return CallFailure(by=call.by, kind="infrastructure", message=message)
