"""The pieces that a log's records are read into, and the readers that all formats share."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, time
from enum import Enum
from typing import Any

import msgspec

from persona_test.core.errors import InputError
from persona_test.core.messages import ToolCall
from persona_test.files.dates import parse_date
from persona_test.files.problems import quoted
from persona_test.files.text import clean
from persona_test.replies.payloads import ROLES, is_tool_result, read_payload, role_of, tool_call

_CONVERSATION_FIELDS = ("conversationid", "chatid", "sessionid", "threadid")
_CHARACTER_FIELDS = (
    *("charactername", "character", "personaname", "persona", "charname", "char", "botname", "bot", "npc"),
    *("assistantname", "agentname", "characterid", "personaid", "npcid", "botid"),
)
_TIME_FIELDS = ("timestamp", "time", "createdat", "created", "createtime", "starttime", "startedat", "senddate", "date")
_LONGEST_NAME = 60
_LAST_PLAUSIBLE_SECOND = 1e10


class Line(msgspec.Struct, array_like=True):
    """One message of a log."""

    role: str
    text: str
    tool_calls: list[ToolCall] = []
    # The name of who said it, where the log gives one.
    speaker: str = ""

    @property
    def is_reply(self) -> bool:
        return self.role == "assistant" and bool(self.text or not self.tool_calls)


class Kind(Enum):
    CHAT = "a whole chat"
    MESSAGE = "one message"
    CALL = "a request and its response"
    # In a trace, the step that holds what the user sent and saw.
    ROOT = "the root of a trace"
    STEP = "any other step of a trace"


class Fragment(msgspec.Struct, array_like=True, kw_only=True):
    """A chat, or a part of one that is joined with others by `conversation`, `trace` or `parent`."""

    kind: Kind
    # For a call, what was sent.
    lines: list[Line] = []
    output: list[Line] = []
    # For a chat with branches, its messages in place of `lines`.
    tree: list[Fragment] = []
    conversation: str = ""
    trace: str = ""
    id: str = ""
    parent: str = ""
    # The chat's id, where there is no `conversation`.
    name: str = ""
    character: str = ""
    profile: str = ""
    # The speakers are characters for certain, and not the inner agents of one.
    names_characters: bool = False
    # Seconds since 1970.
    time: float | None = None


class Fields:
    """A record's fields, and those of its metadata, by their names without case or underscores."""

    def __init__(self, *records: object) -> None:
        self._values: dict[str, Any] = {}
        for record in records:
            if isinstance(record := parsed(record), dict):
                for key, value in record.items():
                    if value is not None and value != "":
                        self._values.setdefault(key.lower().replace("_", ""), value)
        for name in ("metadata", "meta"):
            if name in self._values:
                self._values = Fields(self._values.pop(name))._values | self._values

    def get(self, *names: str) -> Any:
        return next((self._values[name] for name in names if name in self._values), None)

    def text(self, *names: str) -> str:
        values = (self._values.get(name) for name in names)
        return next((clean(str(value)) for value in values if isinstance(value, str | int)), "")

    def fragment(self, kind: Kind, **parts: Any) -> Fragment:
        """A fragment with the conversation, character and time that these fields name, unless `parts` does."""
        character, profile = _character_in(self.get(*_CHARACTER_FIELDS))
        time = seconds_in(self.get(*_TIME_FIELDS))
        conversation = self.text(*_CONVERSATION_FIELDS)
        found = Fragment(kind=kind, conversation=conversation, character=character, profile=profile, time=time)
        return msgspec.structs.replace(found, **{name: part for name, part in parts.items() if part})


def parsed(value: object) -> Any:
    """Exports often hold JSON as text."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def read_lines(messages: object, names: Collection[str] = ()) -> list[Line]:
    """Read a list of messages. A speaker among `names`, which are in lower case, is the character."""
    if not isinstance(messages, list):
        raise InputError("its messages are not a list.")
    lines: list[Line] = []
    for number, message in enumerate(messages, 1):
        try:
            lines += read_message(message, names)
        except InputError as error:
            raise InputError(f"message {number}: {error}") from None
    return lines


def read_message(message: Any, names: Collection[str] = ()) -> Iterator[Line]:
    """Yield the message as a line, unless it is only reasoning or a tool's result."""
    if isinstance(message, list) and len(message) == 2:
        message = {"role": message[0], "content": message[1]}
    if not isinstance(message, dict):
        raise InputError('it is not {"role": ..., "content": ...}.')
    speaker = _speaker_of(message)
    if len(message) == 2 and speaker in ("user", "assistant") and isinstance(message.get("content"), str):
        yield Line(speaker, clean(message["content"]))
        return
    if speaker in ("function_call", "tool_call"):
        call = Fields(message.get("value") or message.get("content"))
        yield Line("assistant", "", [tool_call(call.text("name"), call.get("arguments"))])
        return
    role = ROLES.get(speaker.casefold()) or role_of(message) or ("assistant" if speaker.casefold() in names else None)
    if role == "tool" or is_tool_result(message):
        return
    payload = read_payload(message)
    # The Responses API lists reasoning and tool calls as items of their own, with no role.
    is_item = not speaker and role is None and "type" in message
    if role is None and not is_item:
        raise InputError(
            f"the speaker is {quoted(speaker)}. It must be user, assistant, system or tool (human or gpt in "
            "ShareGPT), or the persona's name."
        )
    if payload is None and not is_item:
        raise InputError('it has no "content" ("value" in ShareGPT).')
    if payload and (payload.texts or payload.tool_calls or role == "user" or not _has_parts(message)):
        calls = [
            tool_call(*map(clean, (call["function"]["name"], call["function"]["arguments"], call["id"])))
            for call in payload.tool_calls
        ]
        name = message.get("name")
        text = "\n".join(filter(None, map(clean, payload.texts)))
        yield Line(role or "assistant", text, calls, clean(name) if role and isinstance(name, str) else "")


def read_output(response: object) -> list[Line]:
    """Read a model's response. One that has no known shape, such as an error, gives no line."""
    payload = read_payload(response)
    if response is None or payload is None or (isinstance(response, dict) and response.get("error")):
        return []
    calls = {"tool_calls": payload.tool_calls}
    return list(read_message({"role": "assistant", "content": payload.text, **calls}))


def seconds_in(value: object) -> float | None:
    """Read a time in ISO form, as a date in words, or as seconds to nanoseconds since 1970. No zone means UTC."""
    if not isinstance(value, str | int | float) or isinstance(value, bool):
        return None
    with contextlib.suppress(ValueError, OverflowError, OSError):
        if isinstance(value, str) and (len(value) == 8 or not value.replace(".", "", 1).isdecimal()):
            moment = datetime.fromisoformat(value)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        scaled = (float(value) / 1000**power for power in range(4))
        return next((seconds for seconds in scaled if 0 <= seconds < _LAST_PLAUSIBLE_SECOND), None)
    with contextlib.suppress(InputError):
        # SillyTavern writes "June 5, 2024 3:12pm", and once wrote "2024-6-5 @15h 12m".
        return datetime.combine(parse_date(str(value).partition("@")[0]), time(), UTC).timestamp()
    return None


def _speaker_of(message: Any) -> str:
    speaker = next((message[key] for key in ("role", "from", "speaker", "author", "sender") if message.get(key)), "")
    return str(speaker.get("role") if isinstance(speaker, dict) else speaker).strip()


def _has_parts(message: Any) -> bool:
    """Tells a message of only reasoning or pictures from an empty reply."""
    return "role" not in message or any(message.get(key) for key in ("content", "parts"))


def _character_in(value: object) -> tuple[str, str]:
    """The character's name and profile. A log may give either, or an object with both."""
    if isinstance(value, dict):
        fields = Fields(value)
        return fields.text("name", "id"), fields.text("description", "profile")
    text = clean(" ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value))
    return ("", text) if isinstance(value, list) or len(text) > _LONGEST_NAME else (text, "")
