"""A reply as the cache keeps it."""

from typing import Any, NotRequired, TypedDict

from persona_test.core.messages import ToolCall
from persona_test.models._backend import Reply


class StoredReply(TypedDict):
    text: str
    cut_off: NotRequired[bool]
    input_tokens: NotRequired[int]
    output_tokens: NotRequired[int]
    cost: NotRequired[float]
    dropped: NotRequired[list[str]]
    tool_calls: NotRequired[list[ToolCall]]
    served_by: NotRequired[str]


def stored(reply: Reply) -> StoredReply:
    fields = {
        "cut_off": reply.cut_off,
        "input_tokens": reply.input_tokens,
        "output_tokens": reply.output_tokens,
        "cost": reply.cost,
        "dropped": list(reply.dropped_settings),
        "tool_calls": list(reply.tool_calls),
        "served_by": reply.served_by,
    }
    value: Any = {"text": reply.text} | {name: value for name, value in fields.items() if value}
    return value


def restored(value: StoredReply) -> Reply:
    return Reply(
        text=value["text"],
        cut_off=bool(value.get("cut_off")),
        input_tokens=value.get("input_tokens", 0),
        output_tokens=value.get("output_tokens", 0),
        cost=value.get("cost"),
        dropped_settings=tuple(value.get("dropped", ())),
        tool_calls=tuple(value.get("tool_calls", ())),
        served_by=value.get("served_by", ""),
    )
