"""A case's events as its record keeps them: a transcript and notes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NotRequired, TypedDict

from persona_test.core.errors import PromptTooLong
from persona_test.core.events import Asked, Call, Event, FailedCall, Judgement, LeftOpen, Note, Said
from persona_test.core.messages import Messages, ToolCall, text_of

Notes = dict[str, Any]


class Exchange(TypedDict):
    # "model", "judge", or "agent" where the agent said something other than its model's last reply.
    by: str
    messages: Messages
    reply: str
    # The agent's conversation that it belongs to, counted from 1 within the case.
    session: NotRequired[int]
    tool_calls: NotRequired[list[ToolCall]]
    error: NotRequired[str]
    cut_off: NotRequired[bool]
    with_reasoning: NotRequired[str]
    dropped_settings: NotRequired[list[str]]
    served_by: NotRequired[str]
    prompts: NotRequired[int]


def transcript_of(events: Iterable[Event]) -> list[Exchange]:
    transcript: list[Exchange] = []
    numbers: dict[int, int] = {}
    session = turn_start = 0
    for event in events:
        if isinstance(event, Asked):
            session, turn_start = numbers.setdefault(event.session, len(numbers) + 1), len(transcript)
        elif exchange := _exchange(event):
            if session:
                exchange["session"] = session
            echoes = isinstance(event, Said) and session and len(transcript) > turn_start
            if not (echoes and transcript[-1]["reply"] == exchange["reply"]):
                transcript.append(exchange)
        if isinstance(event, Said):
            session = 0
    return transcript


def _exchange(event: Event) -> Exchange | None:
    if isinstance(event, Said):
        return Exchange(by="agent", messages=event.messages, reply=event.reply)
    # After a prompt that was too long the shortened one follows, and the long one would only swell the record.
    if isinstance(event, FailedCall) and not isinstance(event.error, PromptTooLong):
        return Exchange(by=event.by, messages=event.messages, reply=event.reply, error=str(event.error))
    if not isinstance(event, Call):
        return None
    exchange = Exchange(by=event.by, messages=event.messages, reply=event.reply)
    if event.tool_calls:
        exchange["tool_calls"] = list(event.tool_calls)
    if event.prompts:
        exchange["prompts"] = event.prompts
    if event.with_reasoning:
        exchange["with_reasoning"] = event.with_reasoning
    if event.dropped_settings:
        exchange["dropped_settings"] = list(event.dropped_settings)
    if event.served_by:
        exchange["served_by"] = event.served_by
    if event.cut_off:
        exchange["cut_off"] = True
    return exchange


def notes_of(events: Iterable[Event]) -> Notes:
    """The last value noted under each name, and the judgements under `judge`, `rubrics` and `ratings`."""
    notes: Notes = {}
    for event in events:
        if isinstance(event, Note):
            notes.update(event.values)
        elif isinstance(event, LeftOpen):
            notes["left_open"] = notes.get("left_open", 0) + 1
        elif isinstance(event, Judgement):
            credentials = {"name": event.judge, "calibration": event.calibration}
            controls = {"trust": event.trust, "evidence": event.evidence} if event.evidence else {}
            notes.setdefault("judge", {})[event.subject] = credentials | controls
            if rated := event.rated:
                levels = [list(level) for level in rated.levels]
                scale = {"question": rated.question, "low": rated.low, "high": rated.high, "levels": levels}
                notes.setdefault("rubrics", {})[event.subject] = scale
                entry = {"rubric": event.subject, "text": rated.text, "value": rated.value, "reason": rated.reason}
                notes.setdefault("ratings", []).append(entry | ({"context": rated.context} if rated.context else {}))
    return notes


def last_exchange(transcript: Sequence[Exchange]) -> tuple[str, str]:
    """The last thing that the agent was asked, and its reply."""
    for exchange in reversed(transcript):
        if exchange["by"] in ("model", "agent"):
            asked = (text_of(message) for message in reversed(exchange["messages"]) if message["role"] == "user")
            return next(asked, ""), exchange["reply"]
    return "", ""


def noted_entries(value: object) -> list[Mapping[str, object]]:
    """The mappings in a noted list. A user's own note may have any shape under a name that we use too."""
    return [entry for entry in value if isinstance(entry, Mapping)] if isinstance(value, list | tuple) else []
