"""The server's side of OpenAI's chat protocol: a client's request as a call, and the reply as the client expects it."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from persona_test.core.errors import InputError
from persona_test.core.messages import Messages
from persona_test.models._backend import Reply

# They say who asks or how the reply travels. In a cache key they would only cause misses.
_NOT_SETTINGS = ("model", "user", "metadata", "store", "safety_identifier", "prompt_cache_key")


class ClientRequest(NamedTuple):
    messages: Messages
    settings: Mapping[str, object]
    # The options of a stream, if the client wants one.
    stream: Mapping[str, object] | None


def read_request(data: bytes) -> ClientRequest:
    try:
        body: Any = {name: value for name, value in json.loads(data).items() if value is not None}
        messages, options = body.pop("messages"), dict(body.pop("stream_options", {}))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError('The request must be a JSON object with "messages".') from None
    if body.pop("n", 1) != 1 or body.pop("logprobs", False):
        raise InputError("model.base_url gives one choice and no log-probabilities. Leave out `n` and `logprobs`.")
    stream = options if body.pop("stream", False) else None
    settings = {name: value for name, value in body.items() if name not in _NOT_SETTINGS}
    # A client that sets a limit reads the finish reason. One that hits our default must not be scored on half a reply.
    if not settings.keys().isdisjoint(("max_tokens", "max_completion_tokens")):
        settings["allow_cut_off"] = True
    return ClientRequest(messages, settings, stream)


def as_completion(name: str, reply: Reply) -> dict[str, object]:
    message = {"role": "assistant", "content": reply.text or None}
    tools = {"tool_calls": list(reply.tool_calls)} if reply.tool_calls else {}
    choice = {"index": 0, "message": {**message, **tools}, "finish_reason": _finish_reason(reply)}
    return {**_head(name, reply, "chat.completion"), "choices": [choice], "usage": _usage(reply)}


def as_events(name: str, reply: Reply, options: Mapping[str, object]) -> Iterator[dict[str, object]]:
    """The reply is whole before the first event, so a cached one streams as a fresh one does."""
    head = _head(name, reply, "chat.completion.chunk")
    deltas: list[Mapping[str, object]] = [{"role": "assistant", "content": ""}]
    deltas += [{"content": words} for words in re.findall(r"(?:\s*\S+){1,4}", reply.text)]
    deltas += [{"tool_calls": [{**call, "index": index}]} for index, call in enumerate(reply.tool_calls)]
    for delta in deltas:
        yield {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": _finish_reason(reply)}]}
    if options.get("include_usage"):
        yield {**head, "choices": [], "usage": _usage(reply)}


def _head(name: str, reply: Reply, kind: str) -> dict[str, object]:
    return {"id": "chatcmpl-persona-test", "object": kind, "created": 1, "model": reply.served_by or name}


def _finish_reason(reply: Reply) -> str:
    return "length" if reply.cut_off else "tool_calls" if reply.tool_calls else "stop"


def _usage(reply: Reply) -> dict[str, int]:
    read, written = reply.input_tokens, reply.output_tokens
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
