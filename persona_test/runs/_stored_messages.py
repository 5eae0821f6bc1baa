"""Stores a message once per case, though every call of a conversation repeats those before it.

In a stored exchange, `[exchange, start, stop]` stands for a slice of an earlier one's messages and reply.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from persona_test.core.messages import shared_start, text_of
from persona_test.core.transcript import Exchange

_SHORTEST_RUN = 2
# A message's role and text.
_Key = tuple[str, str]


def shortened(transcript: Sequence[Exchange]) -> Sequence[Mapping[str, object]]:
    if len(transcript) < 2:
        return transcript
    stored: list[Mapping[str, object]] = []
    wholes: list[list[Any]] = []
    keys: list[list[_Key]] = []
    latest: dict[_Key, int] = {}
    for exchange in transcript:
        messages, at = exchange["messages"], 0
        parts: list[object] = []
        own_keys: list[_Key] = []
        while at < len(messages):
            source = latest.get(key := _key(messages[at]))
            start = 0 if source is None else keys[source].index(key)
            length = 0 if source is None else shared_start(wholes[source][start:], messages[at:])
            if source is not None and length >= _SHORTEST_RUN:
                parts.append([source, start, start + length])
                own_keys += keys[source][start : start + length]
            else:
                parts.append(messages[at])
                own_keys.append(key)
            at = len(own_keys)
        stored.append({**exchange, "messages": parts})
        wholes.append(_with_reply(exchange))
        keys.append([*own_keys, _key(wholes[-1][-1])])
        latest |= dict.fromkeys(keys[-1], len(keys) - 1)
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


def _key(message: Any) -> _Key:
    return message["role"], text_of(message)
