"""Chat messages, in the shape that OpenAI's protocol gives them, and a summary of the requests that sent them."""

import json
import sys
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, NotRequired, TypedDict, cast
from zlib import crc32

import msgspec

from persona_test.core.encoding import to_json_bytes
from persona_test.core.secrets import HIDDEN, names_a_secret, redact

# A prompt that holds recalled memories differs in every call, so only the first few values of anything are kept.
MOST_VALUES = 4
_LONGEST_VALUE = 160
# System messages are looked for this far from each end, so that a turn of a long conversation costs no more.
_END = 8
_SYSTEM_ROLES = ("system", "developer")

_Values = tuple[str, ...]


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
    return cast("list[Message]", [*map(dict, messages)])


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


class Requests(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """The distinct values that some calls sent to the model under test. This summary outlives their transcript.

    Attributes:
        models: The names of the models that were asked.
        served_by: The names that their servers reported.
        settings: The values of each setting, as JSON. A long one is shortened and ends with a checksum.
        tools: The definitions of each tool, in the same form.
        system_prompts: The system messages of a call, joined.
        most_sent: The most messages in one call, without system messages.
        most_heard: The most messages in a conversation when its agent made a call.
    """

    models: _Values = ()
    served_by: _Values = ()
    settings: dict[str, _Values] = msgspec.field(default_factory=dict)
    tools: dict[str, _Values] = msgspec.field(default_factory=dict)
    system_prompts: _Values = ()
    most_sent: int = 0
    most_heard: int = 0

    @classmethod
    def of_call(cls, model: str, served_by: str, settings: Mapping[str, object], messages: Messages) -> "Requests":
        """The summary of one call."""
        system = list(map(text_of, _system_messages(messages)))
        shown, tools = _described(to_json_bytes(settings))
        return cls(
            models=(model,) if model else (),
            served_by=(served_by,) if served_by else (),
            settings=shown,
            tools=tools,
            # Thousands of cases can then share one copy of a prompt.
            system_prompts=(sys.intern("\n".join(system)),) if any(system) else (),
            most_sent=len(messages) - len(system),
        )

    def having_heard(self, messages: Messages) -> "Requests":
        """With all that an agent had heard in a turn in which it made a call."""
        heard = len(messages) - len(_system_messages(messages))
        return msgspec.structs.replace(self, most_heard=max(self.most_heard, heard))

    def __or__(self, other: "Requests") -> "Requests":
        if self is NO_REQUESTS:
            return other
        return Requests(
            models=_union(self.models, other.models),
            served_by=_union(self.served_by, other.served_by),
            settings=_union_by_name(self.settings, other.settings),
            tools=_union_by_name(self.tools, other.tools),
            system_prompts=_union(self.system_prompts, other.system_prompts),
            most_sent=max(self.most_sent, other.most_sent),
            most_heard=max(self.most_heard, other.most_heard),
        )


NO_REQUESTS = Requests()


def _union(first: _Values, second: _Values) -> _Values:
    return first if first == second else tuple(dict.fromkeys(first + second))[:MOST_VALUES]


def _union_by_name(first: dict[str, _Values], second: dict[str, _Values]) -> dict[str, _Values]:
    return first if first == second else first | {name: _union(first.get(name, ()), second[name]) for name in second}


def _system_messages(messages: Messages) -> Messages:
    ends = messages if len(messages) <= 2 * _END else [*messages[:_END], *messages[-_END:]]
    return [message for message in ends if message["role"] in _SYSTEM_ROLES]


def _tool_name(tool: Any) -> str:
    if not isinstance(tool, Mapping):
        return str(tool)
    named = tool.get(str(tool.get("type")))
    return str((named if isinstance(named, Mapping) else tool).get("name") or tool.get("type"))


@lru_cache(maxsize=256)
def _described(encoded: bytes) -> tuple[dict[str, _Values], dict[str, _Values]]:
    """The settings and the tools of a call, from its settings as JSON. Most calls of a run have the same."""
    settings = json.loads(encoded, object_hook=_without_secrets)
    tools = settings.pop("tools") if isinstance(settings.get("tools"), list) else ()
    # Each sample has a seed of its own.
    settings.pop("seed", None)
    shown = {name: (HIDDEN if names_a_secret(name) else _short(value),) for name, value in settings.items()}
    return shown, {_tool_name(tool): (_short(tool),) for tool in tools}  # type: ignore[return-value]


def _short(value: object) -> str:
    if isinstance(value, int | float):
        return str(value).removesuffix(".0")
    text = redact(json.dumps(value, ensure_ascii=False, sort_keys=True))
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}… {crc32(text.encode()):08x}"


def _without_secrets(fields: dict[str, object]) -> object:
    """A setting such as `extra_headers` can hold a key that no environment variable has."""
    return {name: HIDDEN if isinstance(item, str) and names_a_secret(name) else item for name, item in fields.items()}
