"""Turns log files into chats. The fragments wait in a temporary database, so memory does not grow with the log."""

from __future__ import annotations

import hashlib
import itertools
import sqlite3
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from persona_test.conversations._chat import Chat
from persona_test.conversations.importers._draft import slug
from persona_test.conversations.importers.logs._formats import FORMATS, LogFormat
from persona_test.conversations.importers.logs._fragments import Fragment, Kind, Line
from persona_test.conversations.importers.logs._joining import branches_of
from persona_test.conversations.importers.logs._records import SUFFIXES, read_records
from persona_test.core.errors import InputError
from persona_test.core.messages import Message
from persona_test.core.personas import Persona
from persona_test.core.seeding import digest
from persona_test.files.problems import listed
from persona_test.files.text import AnyPath, fold

UNNAMED = "Assistant"
_PROBLEMS_KEPT = 100
# A longer conversation, such as a whole log of messages with no ids, is read in parts.
_MAX_FRAGMENTS = 20_000
_ENCODE = msgspec.msgpack.Encoder().encode
_DECODE = msgspec.msgpack.Decoder(Fragment).decode

_SCHEMA = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE fragments (place INTEGER PRIMARY KEY, data, conversation, trace, id, parent, chat, parent_place);
    CREATE TABLE chats (place, name, ending, data);
    CREATE TABLE continued (ending PRIMARY KEY) WITHOUT ROWID;
"""
# A fragment with no conversation id takes that of its trace, or joins the first of its ancestors.
_LINK = """
    CREATE INDEX by_id ON fragments (id, place) WHERE id IS NOT NULL;
    CREATE INDEX by_trace ON fragments (trace, conversation) WHERE trace IS NOT NULL;
    UPDATE fragments AS own SET chat = coalesce(
        (SELECT max(conversation) FROM fragments WHERE trace = own.trace), chat
    ) WHERE conversation IS NULL AND trace IS NOT NULL;
    UPDATE fragments AS own SET parent_place = coalesce(
        (SELECT max(place) FROM fragments WHERE id = own.parent AND place < own.place),
        (SELECT min(place) FROM fragments WHERE id = own.parent AND place > own.place)
    ) WHERE conversation IS NULL AND parent IS NOT NULL;
    CREATE INDEX by_parent ON fragments (parent_place) WHERE parent_place IS NOT NULL;
    CREATE TABLE trees (place INTEGER PRIMARY KEY, chat);
    WITH RECURSIVE tree (place, chat) AS (
        SELECT place, coalesce(conversation, 'tree ' || place) FROM fragments
        WHERE parent_place IS NULL AND place IN (SELECT parent_place FROM fragments WHERE parent_place IS NOT NULL)
        UNION ALL
        SELECT child.place, tree.chat FROM tree JOIN fragments AS child ON child.parent_place = tree.place
    ) INSERT INTO trees SELECT * FROM tree;
    UPDATE fragments AS own SET chat = (SELECT chat FROM trees WHERE place = own.place)
    WHERE place IN (SELECT place FROM trees);
    CREATE INDEX by_chat ON fragments (chat, place);
"""
_NUMBERED = """
    SELECT rowid, row_number() OVER (PARTITION BY name ORDER BY place, rowid) FROM chats ORDER BY place, rowid
"""


def load_chats(path: AnyPath, persona: Persona | Sequence[Persona] | None = None) -> list[Chat]:
    """Read the recorded chats of a log, as cases that need no agent.

    A chat in which the character never speaks is left out. A truncated line is reported in a warning, and the other
    lines are read.

    Args:
        path: A log in one of the formats of docs/logs.md, or a folder of logs.
        persona: The character, or several. Where the log names its characters, each chat gets the persona of that
            name or id. A chat with no matching persona gets one that has only a name.

    Returns:
        The chats in the log's order: one for each branch of a conversation, and for each character of a group.

    Raises:
        InputError: If a record is of no known format, no chat has a reply, or no persona matches the log's characters.
    """
    personas = [] if persona is None else list(persona) if isinstance(persona, list | tuple) else [persona]
    if not all(isinstance(each, Persona) for each in personas):
        raise InputError(f"load_chats takes a Persona, such as load_persona(...) gives, and got {persona!r:.60}.")
    with Log([Path(path)], personas) as log:  # type: ignore[arg-type]
        if log.unknown_records:
            raise InputError(log.describe_problems())
        if log.problem_count:
            warnings.warn(log.describe_problems(), stacklevel=2)
        return list(log.chats())


def log_files(paths: Iterable[Path]) -> list[Path]:
    """Replace each folder with the logs in it."""
    folders = ([path] if not path.is_dir() else sorted(filter(_is_log, path.iterdir())) for path in paths)
    return list(itertools.chain.from_iterable(folders))


class Log:
    """The chats of some files. Entering the `with` block reads them; `progress` is told the bytes as they are read."""

    def __init__(
        self, paths: Sequence[Path], personas: Sequence[Persona] = (), progress: Callable[[int], object] = int
    ) -> None:
        self._paths, self._personas, self._progress = paths, personas, progress
        self._characters: set[str] = set()
        self._has_groups = self._is_for_all = False
        self._places = itertools.count()
        self.problems: list[str] = []
        self.problem_count = self.unknown_records = self.chat_count = 0

    def __enter__(self) -> Log:
        # An empty name gives a private file, which SQLite deletes even if the process is killed.
        self._database = sqlite3.connect("")
        try:
            self._read()
        except BaseException:
            self._database.close()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self._database.close()

    def chats(self) -> Iterator[Chat]:
        """Yield the chats in the order in which they start in the log."""
        for row, number in self._database.execute(_NUMBERED):
            name, data = self._database.execute("SELECT name, data FROM chats WHERE rowid = ?", (row,)).fetchone()
            yield from self._chats_in(f"{name}#{number}" if number > 1 else name, _DECODE(data))

    def describe_problems(self) -> str:
        more = self.problem_count - len(self.problems)
        return "\n".join([*self.problems, *[f"... and {more:,} more."] * bool(more)])

    def _read(self) -> None:
        self._database.executescript(_SCHEMA)
        for path in log_files(self._paths):
            self._read_file(path)
        self._database.executescript(_LINK)
        rows = self._database.execute("SELECT chat, place, data FROM fragments ORDER BY chat, place")
        for _, own in itertools.groupby(rows, lambda row: row[0]):
            while part := list(itertools.islice(own, _MAX_FRAGMENTS)):
                self._join(part[0][1], [_DECODE(data) for _, _, data in part])
        self._database.execute("DELETE FROM chats WHERE ending IN continued")
        (self.chat_count,) = self._database.execute("SELECT count(*) FROM chats").fetchone()
        files = ", ".join(map(str, self._paths))
        if not self.chat_count:
            raise InputError(self.describe_problems() or f"{files}: no chat has a reply of the character. {FORMATS}")
        names = self._characters - {""}
        if not any(map(self._persona_named, names)):
            # Names that match nothing may be ids or inner agents. Then one persona is taken at its word.
            self._is_for_all = len(self._personas) == 1 and not self._has_groups
        if self._personas and names and not any(map(self._persona_named, names)):
            raise InputError(
                f"{files}: the log's characters are {listed(sorted(names))}, and no persona has such a name or id. "
                "Give the persona of one of them."
            )

    def _read_file(self, path: Path) -> None:
        log_format = LogFormat(path, {persona.name.casefold() for persona in self._personas})
        for record in read_records(path, self._progress):
            problem = record.damage
            try:
                self._store(path, [] if problem else list(log_format.read(record.value)))
            except InputError as error:
                problem = str(error)
            except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
                problem = f"a field of this record has an unexpected shape. {FORMATS}"
            if problem:
                self.problem_count += 1
                self.unknown_records += not record.damage
                if len(self.problems) < _PROBLEMS_KEPT:
                    self.problems.append(f"{path}, line {record.line}: {problem}")

    def _store(self, path: Path, fragments: Iterable[Fragment]) -> None:
        for fragment in fragments:
            place = next(self._places)
            if fragment.kind is Kind.CHAT:
                self._join(place, [fragment, *fragment.tree])
                continue
            conversation = fragment.conversation and f"id {fragment.conversation}"
            alone = f"file {path}" if fragment.kind is Kind.MESSAGE else f"trace {fragment.trace or place}"
            links = (conversation, fragment.trace, fragment.id, fragment.parent, conversation or alone)
            self._database.execute(
                "INSERT INTO fragments VALUES (?, ?, ?, ?, ?, ?, ?, NULL)",
                (place, _ENCODE(fragment), *(link or None for link in links)),
            )

    def _join(self, place: int, fragments: Sequence[Fragment]) -> None:
        def first(field: str) -> str:
            return next(filter(None, (getattr(fragment, field) for fragment in fragments)), "")

        head, character, conversation = fragments[0], first("character"), first("conversation")
        time = min((fragment.time for fragment in fragments if fragment.time is not None), default=None)
        # Requests with no id to join them hold a chat once for each turn. Only the longest is kept.
        is_loose = head.kind not in (Kind.CHAT, Kind.MESSAGE) and not conversation and not first("parent")
        for lines in [head.lines] if head.kind is Kind.CHAT and not head.tree else branches_of(fragments):
            if not any(line.role == "assistant" for line in lines):
                continue
            *earlier, ending = _running_digests(character, lines) if is_loose else [None]
            self._database.executemany("INSERT OR IGNORE INTO continued VALUES (?)", zip(earlier))
            # Not its position, so that a chat keeps its id when the log grows or is sorted.
            spoken = [Message(role=line.role, content=line.text) for line in lines if line.text or not line.tool_calls]
            name = conversation or first("name") or digest(spoken)[:10]
            chat = Fragment(kind=Kind.CHAT, lines=lines, character=character, profile=first("profile"), time=time)
            self._characters.update(speakers := _speakers(chat))
            self._has_groups |= len(speakers) > 1 and head.names_characters
            self._database.execute("INSERT INTO chats VALUES (?, ?, ?, ?)", (place, name, ending, _ENCODE(chat)))

    def _chats_in(self, name: str, chat: Fragment) -> Iterator[Chat]:
        """In a group, each character gets a chat in which the others count as the other party."""
        speakers = [""] if self._is_for_all else _speakers(chat)
        cast = {each: self._persona_named(each) or _named(each or UNNAMED, chat.profile) for each in speakers}
        users = [
            _named(user) for user in dict.fromkeys(line.speaker for line in chat.lines if line.role == "user") if user
        ]
        time = None if chat.time is None else datetime.fromtimestamp(chat.time, UTC)
        for speaker in [each for each in speakers if self._persona_named(each)] or speakers:
            others = (*(persona for each, persona in cast.items() if each != speaker), *users)
            yield Chat(name, cast[speaker], list(_messages(chat.lines, speaker, speakers)), others=others, time=time)

    def _persona_named(self, name: str) -> Persona | None:
        if self._is_for_all or (len(self._personas) == 1 and not name):
            return self._personas[0]
        exact = [each for each in self._personas if fold(name) in (fold(each.name), fold(each.id))]
        partial = [each for each in self._personas if fold(name) in fold(each.name).split()]
        return exact[0] if exact else partial[0] if len(partial) == 1 else None


def _is_log(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def _speakers(chat: Fragment) -> list[str]:
    named = dict.fromkeys(line.speaker for line in chat.lines if line.role == "assistant" and line.speaker)
    return list(named) or [chat.character]


def _messages(lines: Sequence[Line], speaker: str, speakers: Sequence[str]) -> Iterator[Message]:
    for place, line in enumerate(lines):
        # A tool call that names no speaker belongs to whoever speaks next.
        following = (lines[later].speaker for later in range(place, len(lines)) if lines[later].role == "assistant")
        if line.role == "assistant" and len(speakers) > 1 and next(filter(None, following), speaker) != speaker:
            if line.text:
                yield Message(role="user", content=line.text)
        elif line.tool_calls:
            yield Message(role=line.role, content=line.text, tool_calls=line.tool_calls)
        else:
            yield Message(role=line.role, content=line.text)


def _running_digests(character: str, lines: Iterable[Line]) -> list[bytes | None]:
    """A digest of the chat up to each message. An application may rewrite its system prompt at every turn."""
    running = hashlib.blake2b(character.encode(), digest_size=12)
    digests: list[bytes | None] = []
    for line in lines:
        if line.role == "user" or line.is_reply:
            running.update(f"\0{line.role}\0{line.text}".encode())
            digests.append(running.digest())
    return digests or [None]


def _named(name: str, profile: str = "") -> Persona:
    return Persona(slug(name), name, profile)
