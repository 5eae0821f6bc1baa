"""What every character format is read into, before its macros are filled in."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from persona_test.conversations.importers._macros import NAME_CHARACTERS, USER, Macros
from persona_test.core.errors import InputError
from persona_test.core.personas import Character, LoreEntry, Memory
from persona_test.core.seeding import digest

_START = re.compile(r"<start>", re.IGNORECASE)
_PROFILE_CHARACTERS = 32_000_000


@dataclass(frozen=True, kw_only=True)
class Draft:
    """The parts of a character file, with their macros still in them."""

    name: str
    id: str = ""
    # What {{char}} stands for, where that is not the name.
    nickname: str = ""
    description: str
    # Instructions to the model that go before and after the description.
    opening: str = ""
    closing: str = ""
    # Chats whose turns begin with "{{char}}:" or "{{user}}:".
    examples: str = ""
    # Other lines in the character's own voice.
    sayings: Sequence[str] = ()
    greeting: str = ""
    lorebook: Sequence[LoreEntry] = ()
    # What macros such as {{description}} stand for.
    fields: Mapping[str, str] = field(default_factory=dict)
    traits: Mapping[str, str] = field(default_factory=dict)

    def finished(self) -> Character:
        """The character, with its macros filled in."""
        called = self.nickname or self.name
        if not self.name:
            raise InputError("the character has no name. Give it one.")
        if max(len(self.name), len(called)) > NAME_CHARACTERS or "{{" in called:
            raise InputError(f"a name has at most {NAME_CHARACTERS} characters, and no macro.")
        lore = [entry.text for entry in self.lorebook]
        texts = [self.opening, self.description, self.examples, self.closing, self.greeting, *self.sayings, *lore]
        if sum(text.count("{{") + text.count("<") for text in texts) * len(called) > _PROFILE_CHARACTERS:
            raise InputError(f"with its macros filled in, it is over the limit of {_PROFILE_CHARACTERS:,} characters.")
        fill = Macros(called, self.fields).fill
        opening, description, examples, closing, greeting = map(fill, texts[:5])
        shown = re.sub(r"\n{3,}", "\n\n", _START.sub("", examples)).strip()
        profile = paragraphs(opening, description, labelled("Example dialogue", shown, "\n"), closing)
        sayings = [greeting, *map(fill, self.sayings), *_own_lines(examples, (self.name, called))]
        lorebook = [LoreEntry(text, entry.keys) for entry in self.lorebook if (text := fill(entry.text))]
        memories = [Memory(_with_keys(entry)) for entry in lorebook]
        if not (profile or memories or any(sayings)):
            raise InputError(f"it says nothing about {self.name}. Give the character a description.")
        return Character(
            self.id or slug(self.name),
            self.name,
            profile,
            dict(self.traits),
            tuple(memories),
            description=description,
            sayings=tuple(dict.fromkeys(filter(None, sayings))),
            greeting=greeting,
            instructions=paragraphs(opening, closing),
            lorebook=tuple(lorebook),
        )


def slug(name: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", name.casefold()))[:60] or digest(name)[:8]


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def labelled(label: str, text: str, gap: str = " ") -> str:
    return f"{label}:{gap}{text}" if text else ""


def _with_keys(entry: LoreEntry) -> str:
    """Memories are recalled by their words, so an entry is given each of its keys that it does not contain."""
    words = set(re.findall(r"\w+", entry.text.casefold()))
    missing = [key for key in entry.keys if not words.issuperset(re.findall(r"\w+", key.casefold()))]
    missing = [key for key in missing if key.isascii() or key not in entry.text]
    return f"{entry.text} ({', '.join(missing)})" if missing else entry.text


def _own_lines(examples: str, names: Sequence[str]) -> list[str]:
    speakers = "|".join(map(re.escape, (*names, USER)))
    lines = []
    for chat in _START.split(examples):
        _, *parts = re.split(rf"^[ \t>-]*+\**({speakers})\**:\**[ \t]", chat, flags=re.MULTILINE | re.IGNORECASE)
        turns = zip(parts[::2], parts[1::2], strict=True)
        lines += [text.strip() for speaker, text in turns if speaker.casefold() != USER.casefold()]
    return lines
