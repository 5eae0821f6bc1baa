"""Reads chat JSON as a user would see it: the text of every message, without reasoning, and the tool calls apart.

It knows OpenAI's chat completions and Responses, Anthropic's Messages, Gemini, OpenTelemetry's message parts, and
the plain objects that applications send, such as `{"reply": "..."}`.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from persona_test.core.messages import ToolCall

# The most specific come first: beside a `reply`, a `message` is often a status such as "ok".
_TEXT_FIELDS = (
    *("choices", "candidates", "reply", "replies", "answer", "response", "responses", "output", "output_text"),
    *("delta", "message", "messages", "content", "parts", "text", "token", "value", "data", "result"),
)
ROLES = {
    **dict.fromkeys(("user", "human", "prompter"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "bot", "model", "ai", "bing", "bard", "char"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function", "observation", "function_response"), "tool"),
}
_ALTERNATIVES = ("choices", "candidates")
_STATUSES = ("ok", "success")
_REASONING = ("reasoning", "thinking", "redacted_thinking", "thoughts", "reasoning_recap")
_CALLS = ("_call", "tool_use")
_RESULTS = ("_result", "_call_output", "_call_response")
_ATTACHMENTS = ("image", "audio", "file", "document", "blob", "uri")


class Payload(NamedTuple):
    """What one side of a chat said and did."""

    texts: Sequence[str] = ()
    tool_calls: Sequence[ToolCall] = ()

    @property
    def text(self) -> str:
        return "\n".join(filter(None, self.texts))


def read_payload(value: object) -> Payload | None:
    """Read a response, a message or its content. None means that it has no known shape."""
    if value is None or isinstance(value, str):
        return Payload([value or ""])
    if isinstance(value, list):
        return _joined(map(read_payload, _latest_replies(value))) if value else Payload()
    return _read_object(value) if isinstance(value, dict) else None


def role_of(message: object) -> str | None:
    """Return "user", "assistant", "system" or "tool", or None if the value names no known role."""
    if not isinstance(message, dict):
        return None
    # LangChain names the role in `type`, and ShareGPT in `from`.
    name = message.get("role") or message.get("from") or message.get("type")
    return ROLES.get(name.casefold()) if isinstance(name, str) else None


def is_tool_result(value: object) -> bool:
    """Whether a message or block holds only what a tool returned. Anthropic sends that in the user's role."""
    if not isinstance(value, dict):
        return False
    blocks = value.get("content") or value.get("parts")
    if role_of(value) == "tool" or str(value.get("type")).endswith(_RESULTS) or "functionResponse" in value:
        return True
    return isinstance(blocks, list) and bool(blocks) and all(map(is_tool_result, blocks))


def tool_call(name: object, arguments: object, call_id: object = "") -> ToolCall:
    """Build a tool call in OpenAI's shape. `arguments` is JSON text or the parsed value."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {}, ensure_ascii=False)
    return {"id": str(call_id or ""), "type": "function", "function": {"name": str(name or ""), "arguments": text}}


def _latest_replies(items: list[object]) -> list[object]:
    """Where a server sends back the whole conversation, the reply is what follows the user's last message."""
    asked = [place for place, item in enumerate(items, 1) if role_of(item) == "user" and not is_tool_result(item)]
    return [item for item in items[max(asked, default=0) :] if role_of(item) != "system"] or [""]


def _read_object(value: Any) -> Payload | None:
    kind = str(value.get("type") or value.get("content_type") or "")
    if kind in _REASONING or value.get("thought") is True or is_tool_result(value):
        return Payload()
    if kind.endswith(_CALLS) or "functionCall" in value:
        return Payload(tool_calls=[_read_call(value.get("functionCall") or value)])
    listed = value.get("tool_calls") or [value.get("function_call")]
    calls = [_read_call(call) for call in listed if isinstance(call, dict)] if isinstance(listed, list) else []
    if any(word in kind for word in _ATTACHMENTS) and "text" not in kind and "text" not in value:
        return Payload()
    refusal = value.get("refusal")
    extras = Payload([refusal] if isinstance(refusal, str) else [], calls) if calls or refusal else None
    return _joined([_read_first_field(value), extras])


def _read_first_field(value: Any) -> Payload | None:
    for name in ("content",) if "role" in value and value.get("content") else _TEXT_FIELDS:
        if name not in value:
            continue
        inner = value[name]
        if name == "message" and isinstance(inner, str) and inner.lower() in _STATUSES and value.get("data"):
            continue
        # The user sees one of several alternatives.
        found = read_payload(inner[:1] if name in _ALTERNATIVES and isinstance(inner, list) else inner)
        if found is not None:
            return found
    return None


def _read_call(call: Any) -> ToolCall:
    inner = next((call[key] for key in ("function", "custom") if isinstance(call.get(key), dict)), call)
    arguments: object = next((inner[key] for key in ("arguments", "input", "args", "action") if key in inner), {})
    # A provider's own tool, such as `web_search_call`, is named only by its type.
    name = inner.get("name") or str(call.get("type") or "").removesuffix("_call")
    return tool_call(name, arguments, call.get("call_id") or call.get("id"))


def _joined(parts: Iterable[Payload | None]) -> Payload | None:
    known = [part for part in parts if part is not None]
    if len(known) < 2:
        return known[0] if known else None
    texts = [text for part in known for text in part.texts]
    return Payload(texts, [call for part in known for call in part.tool_calls])
