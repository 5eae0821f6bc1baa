"""Puts a streamed reply back together, from server-sent events or from lines of JSON."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from persona_test.core.errors import AgentError
from persona_test.core.messages import ToolCall
from persona_test.replies.payloads import Payload, read_payload, tool_call

_LINE_END = re.compile(r"\r\n|\r|\n")
_FAILED = ("error", "run_error", "response.failed")
_WHOLE_RESPONSE = ("response.completed", "response.incomplete")
# Events that a chat window does not show as the reply.
_NOT_SHOWN = re.compile("reason|think|thought|tool|function|ping|status|meta|session|usage|workflow|node|tts")
_LAST = re.compile("done|end|final|finish|complete")


class Event(NamedTuple):
    # From the stream's `event:` line, or else the data's own `type` or `event`, in lower case.
    name: str
    # A JSON object or list, or plain text.
    data: Any


def parse_events(text: str, *, server_sent: bool) -> list[Event]:
    """Split a stream's body into events."""
    lines = _LINE_END.split(text)
    raw = _server_sent_events(lines) if server_sent else (("", line) for line in lines if line.strip())
    return [_parsed(name, data) for name, data in raw if data.strip() != "[DONE]"]


def raise_if_failed(events: Sequence[Event]) -> None:
    """A stream has sent its status 200 before it fails, so it reports the failure in an event."""
    if any(name in _FAILED or (isinstance(data, dict) and data.get("error")) for name, data in events):
        raise AgentError("The agent's endpoint reported an error in the middle of its stream. See the server's log.")


def assemble(events: Sequence[Event]) -> Payload | None:
    """Join the pieces of text and of tool calls. None means that no event has a known shape."""
    for name, data in events:
        if name in _WHOLE_RESPONSE:
            return read_payload(data)
    pieces: list[str] = []
    calls: dict[object, ToolCall] = {}
    for event in events:
        if _add_tool_fragments(event, calls) or _NOT_SHOWN.search(event.name):
            continue
        if (found := read_payload(event.data)) is None:
            continue
        is_last = _LAST.search(event.name) or (isinstance(event.data, dict) and event.data.get("done") is True)
        # Many servers repeat the whole reply in their last event.
        if not (is_last and found.text.strip() == "".join(pieces).strip()):
            pieces.append("".join(found.texts))
        if not _delta_calls(event.data):
            calls |= {object(): call for call in found.tool_calls}
    for call in calls.values():
        call["function"]["arguments"] = call["function"]["arguments"] or "{}"
    return Payload(["".join(pieces)], list(calls.values())) if pieces or calls else None


def _server_sent_events(lines: Sequence[str]) -> Iterator[tuple[str, str]]:
    name, data = "", []
    for line in [*lines, ""]:
        field, _, value = line.partition(":")
        if field == "event":
            name = value.strip()
        elif field == "data":
            data.append(value.removeprefix(" "))
        elif not line:
            if data:
                yield name, "\n".join(data)
            name, data = "", []


def _parsed(name: str, text: str) -> Event:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        data = text
    if isinstance(data, dict):
        return Event(str(data.get("type") or data.get("event") or name).lower(), data)
    # A piece of text such as `4471` or `true` is valid JSON by accident.
    return Event(name.lower(), data if isinstance(data, str) else text)


def _add_tool_fragments(event: Event, calls: dict[object, ToolCall]) -> bool:
    """Collect the tool calls that arrive in pieces. Return whether the event holds nothing else."""
    name, data = event
    if not isinstance(data, dict):
        return False
    for fragment in _delta_calls(data):
        function = fragment.get("function") or {}
        call = calls.setdefault(fragment.get("index", len(calls)), tool_call("", "", fragment.get("id")))
        call["function"]["name"] += function.get("name") or ""
        call["function"]["arguments"] += function.get("arguments") or ""
    # Anthropic's blocks, and then the Vercel AI SDK's and AG-UI's events.
    block, delta = data.get("content_block") or {}, data.get("delta")
    if name == "content_block_start" and str(block.get("type")).endswith("tool_use"):
        calls[data.get("index")] = tool_call(block.get("name"), "", block.get("id"))
    elif isinstance(delta, dict) and "partial_json" in delta and data.get("index") in calls:
        calls[data["index"]]["function"]["arguments"] += delta["partial_json"]
    elif name == "tool-input-available":
        calls[data.get("toolCallId")] = tool_call(data.get("toolName"), data.get("input"), data.get("toolCallId"))
    elif name == "tool_call_start":
        calls[data.get("toolCallId")] = tool_call(data.get("toolCallName"), "", data.get("toolCallId"))
    elif name == "tool_call_args" and data.get("toolCallId") in calls:
        calls[data["toolCallId"]]["function"]["arguments"] += delta or ""
    elif name in ("tool_call", "tool_use", "function_call"):
        calls |= {object(): call for call in (read_payload({**data, "type": name}) or Payload()).tool_calls}
    else:
        return False
    return True


def _delta_calls(data: Any) -> list[Any]:
    """The pieces of tool calls in a chunk of OpenAI's chat completions."""
    try:
        return data["choices"][0]["delta"]["tool_calls"] or []
    except (LookupError, TypeError):
        return []
