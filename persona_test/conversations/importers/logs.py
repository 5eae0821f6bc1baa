"""Chat logs: OpenAI-style messages, ShareGPT and SillyTavern."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from persona_test.conversations._chat import Chat
from persona_test.conversations.importers._draft import slug
from persona_test.core.errors import InputError
from persona_test.core.messages import Message
from persona_test.core.personas import Persona
from persona_test.core.seeding import digest
from persona_test.files.documents import parse_json_values
from persona_test.files.limits import TABLE_BYTES
from persona_test.files.problems import Problems, quoted
from persona_test.files.text import AnyPath, read_text, without_fence
from persona_test.files.typed import convert

_SUFFIXES = (".jsonl", ".json", ".ndjson")
_MESSAGES = 1_000_000
_LIST_KEYS = ("messages", "conversations", "conversation", "items")
_ROLES = {
    **dict.fromkeys(("user", "human", "prompter"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "bot", "model", "ai", "bing", "bard", "char"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    # The character says none of this.
    **dict.fromkeys(("tool", "function", "function_call", "observation", "function_response", "tool_call"), ""),
}
_FORMATS = 'A log holds chats as {"messages": [...]} or {"conversations": [...]}, or is a SillyTavern export.'


class _Part(msgspec.Struct):
    text: str = ""


class _Turn(msgspec.Struct):
    """OpenAI has `role` and `content`, and ShareGPT `from` and `value`."""

    role: str = ""
    content: str | list[_Part | str] | None = None
    refusal: str = ""
    sender: str = msgspec.field(name="from", default="")
    value: str | None = None
    tool_calls: object = None
    function_call: object = None

    @property
    def text(self) -> str:
        parts = [self.content] if isinstance(self.content, str) else self.content or []
        said = "\n".join(filter(None, (part if isinstance(part, str) else part.text for part in parts)))
        return said or self.value or self.refusal


class _TavernTurn(msgspec.Struct):
    mes: str
    name: str = ""
    is_user: str = "false"
    is_system: str = "false"


def load_chats(path: AnyPath, persona: Persona | None = None) -> list[Chat]:
    """The chats of an OpenAI-style JSON Lines, ShareGPT or SillyTavern log, or of a folder of them.

    Without `persona`, each chat gets one that has only a name. A chat in which the persona never speaks is left out.
    """
    if persona is not None and not isinstance(persona, Persona):
        raise InputError(f"load_chats takes a Persona, such as load_persona(...) gives, and got {persona!r:.60}.")
    path = Path(path)
    files = sorted(file for file in path.iterdir() if file.suffix.lower() in _SUFFIXES) if path.is_dir() else [path]
    chats = [chat for file in files for chat in _chats_in(file, persona) if chat.replies]
    if not chats:
        raise InputError(f"{path}: no chat has a reply of the character. {_FORMATS}")
    seen: Counter[str] = Counter()
    for index, chat in enumerate(chats):
        seen[chat.id] += 1
        if seen[chat.id] > 1:
            chats[index] = dataclasses.replace(chat, id=f"{chat.id}#{seen[chat.id]}")
    return chats


def _chats_in(path: Path, persona: Persona | None) -> list[Chat]:
    text = without_fence(read_text(path, max_bytes=TABLE_BYTES))
    if sum(map(text.count, "{[")) > 4 * _MESSAGES:
        raise InputError(f"{path}: over the limit of about {_MESSAGES:,} messages. Split the log, or take a sample.")
    values = parse_json_values(text, path)
    if len(values) == 1 and isinstance(values[0], list):
        (values,) = values
    records = [{key.lower(): item for key, item in v.items()} if isinstance(v, dict) else v for v in values]
    if any(isinstance(record, dict) and "mes" in record for record in records[:2]):
        return [_tavern_chat(records, path, persona)]
    records = [_with_request(record) if isinstance(record, dict) else record for record in records]
    chats = []
    with Problems() as problems:
        for place, name, turns in _conversations(records, path):
            with problems.catch():
                messages = list(_messages(convert(turns, list[_Turn], place), place, persona))
                # Not its position, so that a chat keeps its id when the log grows or is sorted.
                chats.append(Chat(name or digest(messages)[:10], persona or _named("Assistant"), messages))
    return _longest(chats) if any(isinstance(record, dict) and _completion(record) for record in records) else chats


def _with_request(record: Mapping[str, object]) -> Mapping[str, object]:
    request = record.get("request") or record.get("body")
    return {**request, **record} if isinstance(request, dict) else record


def _longest(chats: list[Chat]) -> list[Chat]:
    """A log of requests holds a chat once for each of its turns, and early turns must not count many times over."""
    continued, ends = set(), []
    for chat in chats:
        so_far = ""
        for message in chat.messages:
            # An application may rewrite its system prompt at each turn.
            if message["role"] != "system":
                continued.add(so_far)
                so_far = digest(so_far, message)
        ends.append(so_far)
    return [chat for chat, end in zip(chats, ends, strict=True) if end not in continued]


def _conversations(records: list[object], path: Path) -> Iterator[tuple[str, str, object]]:
    """Each chat's place, id and turns. A log of bare messages is one chat for each conversation id."""
    loose: dict[str, list[object]] = {}
    for number, record in enumerate(records, 1):
        place = f"{path}, chat {number}"
        if isinstance(record, list):
            yield place, "", record
        elif isinstance(record, dict) and record.keys() & {"role", "from"}:
            loose.setdefault(_id_in(record) or path.stem, []).append(record)
        elif isinstance(record, dict) and (key := next((key for key in _LIST_KEYS if key in record), None)):
            yield place, _id_in(record, "id"), [*_listed(record[key], place), *_completion(record)]
        else:
            raise InputError(f"{place}: this is not a chat. {_FORMATS}")
    for name, turns in loose.items():
        yield f"{path}, chat {quoted(name)}", name, turns


def _listed(turns: object, place: str) -> list[object]:
    if turns and not isinstance(turns, list):
        raise InputError(f"{place}: its messages are not a list. {_FORMATS}")
    return turns if isinstance(turns, list) else []


def _completion(record: Mapping[str, object]) -> list[object]:
    """The reply, where a log keeps each request with its response."""
    response = record.get("response", record)
    choices = response.get("choices") if isinstance(response, dict) else None
    first = choices[0] if isinstance(choices, list) and choices else None
    return [first["message"]] if isinstance(first, dict) and "message" in first else []


def _id_in(record: Mapping[str, object], *first: str) -> str:
    ids = (record.get(key) for key in (*first, "conversation_id", "chat_id", "session_id", "thread_id"))
    return next((name for name in ids if name and isinstance(name, str)), "")


def _messages(turns: list[_Turn], place: str, persona: Persona | None) -> Iterator[Message]:
    roles = {persona.name.casefold(): "assistant", **_ROLES} if persona else _ROLES
    for number, turn in enumerate(turns, 1):
        speaker = turn.role or turn.sender
        if (role := roles.get(speaker.casefold())) is None:
            raise InputError(
                f"{place}, message {number}: the speaker is {quoted(speaker)}. It must be user, assistant, system or "
                "tool (human or gpt in ShareGPT), or the persona's name."
            )
        calls_a_tool = turn.tool_calls or turn.function_call
        if role and turn.content is None and turn.value is None and not (calls_a_tool or turn.refusal):
            raise InputError(f'{place}, message {number}: it has no "content" ("value" in ShareGPT).')
        if role and (turn.text or not calls_a_tool):
            yield Message(role=role, content=turn.text)


def _tavern_chat(records: list[object], path: Path, persona: Persona | None) -> Chat:
    """The first line may describe the chat. In a group chat, the other characters count as the other party."""
    has_header = isinstance(records[0], dict) and "mes" not in records[0]
    turns = convert(records[has_header:], list[_TavernTurn], path)
    turns = [turn for turn in turns if turn.is_system.lower() != "true"]
    speakers = list(dict.fromkeys(turn.name for turn in turns if turn.is_user.lower() != "true"))
    if len(speakers) > 1:
        name = persona.name.casefold() if persona else ""
        own = [s for s in speakers if s.casefold() == name] or [s for s in speakers if s.casefold() in name.split()]
        if not own:
            shown = ", ".join(map(quoted, speakers[:5]))
            raise InputError(f"{path}: several characters speak ({shown}). Pass the `persona` of one of them.")
        speakers = own[:1]
    messages = [
        Message(
            role="assistant" if turn.is_user.lower() != "true" and turn.name in speakers else "user", content=turn.mes
        )
        for turn in turns
    ]
    return Chat(path.stem, persona or _named(next(iter(speakers), "") or "Assistant"), messages)


def _named(name: str) -> Persona:
    return Persona(slug(name), name, "")
