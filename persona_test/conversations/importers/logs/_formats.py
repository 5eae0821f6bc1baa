"""Recognises a record's format by its fields, and reads it into fragments."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from persona_test.conversations.importers.logs import _traces
from persona_test.conversations.importers.logs._fragments import (
    Fields,
    Fragment,
    Kind,
    Line,
    parsed,
    read_lines,
    read_message,
    read_output,
    seconds_in,
)
from persona_test.core.errors import InputError
from persona_test.files.text import clean
from persona_test.replies.payloads import tool_call

FORMATS = (
    'A log holds chats such as {"messages": [...]}, single messages, or requests with their responses, or is an export '
    "of SillyTavern, OpenTelemetry or Langfuse."
)
_MESSAGE_LISTS = ("messages", "conversations", "conversation", "items", "turns", "history", "chatmessages")
_RECORD_LISTS = ("data", "chats", "conversations", "traces", "spans", "records")
_SPEAKER_FIELDS = ("role", "from", "speaker", "sender")
# The Responses API's items that have no role, and LangChain's messages.
_ITEM_TYPES = ("function_call", "function_call_output", "reasoning", "human", "ai")
_PARENT_FIELDS = ("parentid", "parentmessageid", "parent")
_TAVERN_SYSTEM_NAMES = ("System", "SillyTavern System")


@dataclass(frozen=True)
class LogFormat:
    """Reads the records of one file. `names` are the personas' names in lower case, which a log may use as roles."""

    path: Path
    names: Collection[str]

    def read(self, record: Any) -> Iterator[Fragment]:
        """Raises InputError if the record is of no known format."""
        if isinstance(record, list) and not all(map(_is_message, record)):
            yield from (fragment for each in record for fragment in self.read(each))
            return
        if isinstance(record, list):
            record = {"messages": record}
        if not isinstance(record, dict):
            raise InputError(f"this is not a chat. {FORMATS}")
        fields = Fields(record)
        if "mes" in record:
            yield self._tavern_message(record, fields)
        elif "chat_metadata" in record or record.keys() >= {"user_name", "character_name", "create_date"}:
            return
        elif _is_message(record):
            yield self._message(record, fields, scope=str(self.path), name=_stem(self.path))
        elif _traces.is_opentelemetry(record):
            yield from _traces.read_opentelemetry(record)
        elif _traces.is_langfuse(record):
            yield from _traces.read_langfuse(record)
        elif call := self._call(record, fields):
            yield call
        elif records := _records_in(fields):
            yield from (fragment for each in records for fragment in self.read(each))
        else:
            yield self._chat(record)

    def _chat(self, record: Any) -> Fragment:
        fields = Fields(record, record.get("chat"))
        messages = parsed(fields.get(*_MESSAGE_LISTS))
        # Open WebUI and ChatGPT keep every branch in a mapping by id.
        if tree := Fields(fields.get("history")).get("messages") or fields.get("mapping"):
            messages = list(map(_tree_node, tree.values())) if isinstance(tree, dict) else tree
        if messages is None:
            raise InputError(f"this is not a chat. {FORMATS}")
        chat = fields.fragment(Kind.CHAT)
        chat.name, chat.conversation = fields.text("id") or chat.conversation, ""
        names = {*self.names, chat.character.casefold()} - {""}
        objects = [each for each in messages if isinstance(each, dict)] if isinstance(messages, list) else []
        chat.lines = read_lines(messages, names)
        if objects and chat.time is None:
            chat.time = Fields(objects[0]).fragment(Kind.MESSAGE).time
        if any(len(each) > 2 and Fields(each).text(*_PARENT_FIELDS) for each in objects):
            chat.lines, chat.tree = [], [LogFormat(self.path, names)._message(each, Fields(each)) for each in objects]
        # Beside the chat's one character, names on messages are those of the application's inner agents.
        for line in chat.lines if chat.character else ():
            line.speaker = "" if line.role == "assistant" else line.speaker
        return chat

    def _message(self, record: Any, fields: Fields, *, scope: str = "", name: str = "") -> Fragment:
        own, parent = fields.text("id", "messageid"), fields.text(*_PARENT_FIELDS)
        fragment = fields.fragment(Kind.MESSAGE, name=name, id=own and f"{scope}/{own}")
        fragment.parent = parent and f"{scope}/{parent}"
        fragment.lines = list(read_message(record, {*self.names, fragment.character.casefold()} - {""}))
        for line in fragment.lines:
            line.speaker = (fragment.character or line.speaker) if line.role == "assistant" else line.speaker
        return fragment

    def _call(self, record: Any, fields: Fields) -> Fragment | None:
        """A request with its response, in the format of OpenAI's chat completions or Responses, or of Anthropic."""
        response = parsed(fields.get("response", "responsebody"))
        if isinstance(response, dict) and "body" in response:
            response = parsed(response["body"])
        if response is None and record.keys() & {"choices", "output"}:
            response = {key: value for key, value in record.items() if key != "messages"}
        request = fields.get("request", "requestbody", "body")
        if response is None and request is None:
            return None
        both = Fields(record, request, Fields(request).get("body"), response)
        sent = parsed(both.get("messages", "input", "contents", "prompt"))
        if sent is None and not (isinstance(response, dict) and response.keys() & {"choices", "output", "content"}):
            return None
        system = both.get("system", "instructions")
        lines = [Line("system", clean(system))] if isinstance(system, str) else []
        lines += [Line("user", clean(sent))] if isinstance(sent, str) else read_lines(sent or [], self.names)
        return both.fragment(
            Kind.CALL,
            lines=lines,
            output=read_output(response),
            conversation=both.text("conversation") or Fields(both.get("conversation")).text("id"),
            id=Fields(response).text("id"),
            parent=both.text("previousresponseid"),
            name=fields.text("id"),
        )

    def _tavern_message(self, record: Any, fields: Fields) -> Fragment:
        extra, speaker, text = Fields(record.get("extra")), fields.text("name"), fields.text("mes")
        is_user, is_system = (fields.text(flag).lower() == "true" for flag in ("isuser", "issystem"))
        if isinstance(invocations := extra.get("toolinvocations"), list):
            calls = [tool_call(each.text("name"), each.text("parameters")) for each in map(Fields, invocations)]
            lines = [Line("assistant", "", calls)]
        elif is_user or extra.text("type") == "narrator":
            lines = [Line("user", text, speaker=speaker if is_user else "")]
        # `is_system` marks the application's own notes, but also a turn that was hidden from the prompt by /hide.
        elif is_system and (speaker in _TAVERN_SYSTEM_NAMES or extra.text("type", "generationtype")):
            lines = []
        else:
            lines = [Line("assistant", text, speaker=speaker)]
        time = seconds_in(fields.get("senddate"))
        return Fragment(kind=Kind.MESSAGE, lines=lines, name=_stem(self.path), time=time, names_characters=True)


def _is_message(value: object) -> bool:
    if isinstance(value, list):
        return len(value) == 2 and isinstance(value[0], str)
    if not isinstance(value, dict) or any(isinstance(value.get(key), list) for key in _MESSAGE_LISTS):
        return False
    return any(key in value for key in _SPEAKER_FIELDS) or value.get("type") in _ITEM_TYPES


def _records_in(fields: Fields) -> list[object]:
    """The records in a wrapper such as `{"data": [...]}`."""
    records = None if fields.get("messages") else fields.get(*_RECORD_LISTS)
    return records if isinstance(records, list) and not any(map(_is_message, records)) else []


def _tree_node(node: Any) -> Any:
    if not isinstance(node, dict) or "message" not in node:
        return node
    # ChatGPT's root holds no message. Its custom instructions and its messages to tools are not shown.
    fields = Fields(node["message"])
    is_context = Fields(fields.get("content")).text("contenttype").endswith("_context")
    is_hidden = is_context or fields.get("isvisuallyhiddenfromconversation") is True
    message = None if is_hidden or fields.text("recipient") not in ("", "all") else node["message"]
    return {**(message or {"role": "tool", "content": ""}), "id": node.get("id"), "parent": node.get("parent")}


def _stem(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem
