"""Chat messages, in the shape that OpenAI's protocol gives them, and a summary of the requests that sent them."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple, NotRequired, TypedDict, cast
from zlib import crc32

from persona_test.core.secrets import HIDDEN, names_a_secret, redact

# A prompt that holds recalled memories differs in every call, so only the first few values of anything are kept.
MOST_VALUES = 4
_LONGEST_VALUE = 160
# System messages are looked for this far from each end, so that a turn of a long conversation costs no more.
_END = 8
_SYSTEM_ROLES = ("system", "developer")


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


@dataclass(kw_only=True, slots=True)
class Requests:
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

    models: tuple[str, ...] = ()
    served_by: tuple[str, ...] = ()
    settings: dict[str, tuple[str, ...]] = field(default_factory=dict)
    tools: dict[str, tuple[str, ...]] = field(default_factory=dict)
    system_prompts: tuple[str, ...] = ()
    most_sent: int = 0
    most_heard: int = 0

    def add_call(self, model: str, served_by: str, settings: Mapping[str, Any], messages: Messages) -> None:
        """Take in one call."""
        system = _system_texts(messages)
        self.models = _with(self.models, [model])
        self.served_by = _with(self.served_by, [served_by])
        self.system_prompts = _with(self.system_prompts, ["\n".join(system)])
        self.most_sent = max(self.most_sent, len(messages) - len(system))
        for name, value in settings.items():
            if name == "tools" and isinstance(value, list | tuple):
                for tool in value:
                    self.tools[_tool_name(tool)] = _with(self.tools.get(_tool_name(tool), ()), [_short(tool)])
            # Each sample has a seed of its own.
            elif name != "seed":
                shown = HIDDEN if names_a_secret(name) else _short(value)
                self.settings[name] = _with(self.settings.get(name, ()), [shown])

    def add_conversation(self, messages: Messages) -> None:
        """Take in all that an agent had heard in a turn in which it made a call."""
        if len(messages) > self.most_heard:
            self.most_heard = max(self.most_heard, len(messages) - len(_system_texts(messages)))

    def update(self, other: "Requests") -> None:
        """Take in another summary."""
        self.models = _with(self.models, other.models)
        self.served_by = _with(self.served_by, other.served_by)
        self.system_prompts = _with(self.system_prompts, other.system_prompts)
        for own, theirs in ((self.settings, other.settings), (self.tools, other.tools)):
            for name, values in theirs.items():
                own[name] = _with(own.get(name, ()), values)
        self.most_sent, self.most_heard = max(self.most_sent, other.most_sent), max(self.most_heard, other.most_heard)


def _with(known: tuple[str, ...], values: Iterable[str]) -> tuple[str, ...]:
    for value in values:
        if value and value not in known and len(known) < MOST_VALUES:
            # Thousands of cases can then share one copy of a prompt.
            known += (sys.intern(str(value)),)
    return known


def _system_texts(messages: Messages) -> list[str]:
    ends = messages if len(messages) <= 2 * _END else [*messages[:_END], *messages[-_END:]]
    return [text_of(message) for message in ends if message["role"] in _SYSTEM_ROLES]


def _tool_name(tool: Any) -> str:
    if not isinstance(tool, Mapping):
        return str(tool)
    named = tool.get(str(tool.get("type")))
    return str((named if isinstance(named, Mapping) else tool).get("name") or tool.get("type"))


def _short(value: object) -> str:
    if isinstance(value, int | float):
        return str(value).removesuffix(".0")
    return _shortened(json.dumps(value, default=str, skipkeys=True))


@lru_cache(maxsize=256)
def _shortened(encoded: str) -> str:
    text = redact(json.dumps(json.loads(encoded, object_hook=_without_secrets), ensure_ascii=False, sort_keys=True))
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}… {crc32(text.encode()):08x}"


def _without_secrets(fields: dict[str, object]) -> object:
    """A setting such as `extra_headers` can hold a key that no environment variable has."""
    return {name: HIDDEN if isinstance(item, str) and names_a_secret(name) else item for name, item in fields.items()}
