"""Chat messages, in the shape that OpenAI's protocol gives them."""

from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict, cast


class CalledFunction(TypedDict):
    name: str
    # JSON text, as the model wrote it.
    arguments: str


class ToolCall(TypedDict):
    id: str
    type: str
    function: CalledFunction


class Message(TypedDict):
    role: str
    content: str
    tool_calls: NotRequired[list[ToolCall]]
    tool_call_id: NotRequired[str]


# What is accepted: users' plain dicts fit too.
Messages = Sequence[Message | Mapping[str, str]]


def copied(messages: Messages) -> list[Message]:
    """The caller may go on to change its own list."""
    return [cast(Message, dict(message)) for message in messages]
