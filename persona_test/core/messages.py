"""Chat messages, in the shape that OpenAI's protocol gives them."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, NotRequired, TypedDict, cast


class CalledFunction(TypedDict):
    name: str
    # JSON text, as the model wrote it.
    arguments: str


class ToolCall(TypedDict):
    id: str
    type: str
    function: CalledFunction


class ToolUse(NamedTuple):
    """A tool call as a check reads it."""

    name: str
    # Parsed, or the model's own text where that is no JSON.
    arguments: Any

    @classmethod
    def of(cls, call: ToolCall) -> "ToolUse":
        name, text = call["function"]["name"], call["function"]["arguments"]
        try:
            return cls(name, json.loads(text))
        except (ValueError, RecursionError):
            return cls(name, text)


class Message(TypedDict):
    role: str
    content: str
    tool_calls: NotRequired[list[ToolCall]]
    tool_call_id: NotRequired[str]


# What is accepted: users' plain dicts fit too.
Messages = Sequence[Message | Mapping[str, str]]


def copied(messages: Messages) -> list[Message]:
    """The caller may go on to change its own list."""
    return cast(list[Message], [*map(dict, messages)])


def shared_start(first: Sequence[object], second: Sequence[object]) -> int:
    """How many messages two lists begin with. A conversation's calls repeat nearly all, so that is tried first."""
    most = min(len(first), len(second))
    start = most - 2 if most > 2 and first[: most - 2] == second[: most - 2] else 0
    return next((at for at in range(start, most) if first[at] != second[at]), most)


def text_of(message: Mapping[str, object]) -> str:
    """A message's words. Content may also be a list of parts, of which a picture or a file is only named."""
    content = message.get("content")
    if not isinstance(content, list):
        return str(content or "")
    return "\n".join(str(part.get("text", f"[{part.get('type')}]")) for part in content if isinstance(part, Mapping))
