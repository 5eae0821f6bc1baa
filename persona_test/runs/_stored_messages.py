"""Stores a message once per case, though every call of a conversation repeats those before it.

In a stored exchange, `[exchange, start, stop]` stands for a slice of an earlier one's messages and reply.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from persona_test.core.messages import text_of
from persona_test.core.transcript import Exchange

_SHORTEST_RUN = 2


def shortened(transcript: Sequence[Exchange]) -> Sequence[Mapping[str, object]]:
    if len(transcript) < 2:
        return transcript
    stored: list[Mapping[str, object]] = []
    wholes: list[list[Any]] = []
    latest: dict[tuple[str, str], tuple[int, int]] = {}
    for exchange in transcript:
        messages, at = exchange["messages"], 0
        parts: list[object] = []
        while at < len(messages):
            source, start = latest.get((messages[at]["role"], text_of(messages[at])), (0, -1))
            length = _common(wholes[source][start:], messages[at:]) if start >= 0 else 0
            parts.append([source, start, start + length] if length >= _SHORTEST_RUN else messages[at])
            at += length if length >= _SHORTEST_RUN else 1
        stored.append({**exchange, "messages": parts})
        wholes.append(_with_reply(exchange))
        for position, message in reversed(list(enumerate(wholes[-1]))):
            latest[message["role"], text_of(message)] = len(wholes) - 1, position
    return stored


def written_out(stored: Sequence[Any]) -> list[Exchange]:
    transcript: list[Exchange] = []
    for exchange in stored:
        messages = []
        for part in exchange["messages"]:
            messages += _with_reply(transcript[part[0]])[part[1] : part[2]] if isinstance(part, list) else [part]
        transcript.append(exchange | {"messages": messages})
    return transcript


def _with_reply(exchange: Exchange) -> list[Any]:
    return [*exchange["messages"], {"role": "assistant", "content": exchange["reply"]}]


def _common(first: Sequence[object], second: Sequence[object]) -> int:
    unequal = (at for at, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(unequal, min(len(first), len(second)))
