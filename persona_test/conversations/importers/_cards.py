"""Character Cards, V1 to V3."""

from __future__ import annotations

import re

import msgspec

from persona_test.conversations.importers._draft import Draft, labelled, paragraphs
from persona_test.core.personas import LoreEntry

_DECORATOR = re.compile(r"^@@+(\w+).*\n?", re.MULTILINE)
_PATTERN_WORD = re.compile(r"(?:\\.)*+([^\W\d_]{3,})")


class _Entry(msgspec.Struct):
    content: str = ""
    keys: list[str] | str = ""
    enabled: str = "true"
    constant: str = "false"

    @property
    def text(self) -> str:
        return _DECORATOR.sub("", self.content).strip()

    @property
    def active(self) -> bool:
        decorators = set(_DECORATOR.findall(self.content))
        switched_off = "dont_activate" in decorators and "activate" not in decorators
        return bool(self.text) and self.enabled.lower() not in ("false", "0") and not switched_off

    @property
    def lore(self) -> LoreEntry:
        given = (self.keys.split(",") if isinstance(self.keys, str) else self.keys)[:100]
        # Of a key that is a pattern, such as /brother|sibling/i, the plain words are kept.
        keys = (
            _PATTERN_WORD.findall(key.rpartition("/")[0]) if key.startswith("/") else [key]
            for key in map(str.strip, given)
        )
        return LoreEntry(self.text, tuple(key for each in keys for key in each if key))


class _DepthPrompt(msgspec.Struct):
    prompt: str = ""


class _Extensions(msgspec.Struct):
    depth_prompt: _DepthPrompt | str = ""


class _Lorebook(msgspec.Struct):
    entries: list[_Entry] | dict[str, _Entry] = []


class Card(msgspec.Struct):
    name: str = ""
    nickname: str = ""
    description: str = ""
    personality: str = ""
    scenario: str = ""
    first_mes: str = ""
    mes_example: str = ""
    system_prompt: str = ""
    post_history_instructions: str = ""
    alternate_greetings: list[str] | str = []
    character_book: _Lorebook = msgspec.field(default_factory=_Lorebook)
    extensions: _Extensions = msgspec.field(default_factory=_Extensions)

    def draft(self) -> Draft:
        book, greetings = self.character_book.entries, self.alternate_greetings
        entries = [entry for entry in (book.values() if isinstance(book, dict) else book) if entry.active]
        always = [entry.text for entry in entries if entry.constant.lower() in ("true", "1")]
        note = self.extensions.depth_prompt
        return Draft(
            name=self.name,
            nickname=self.nickname,
            opening=self.system_prompt,
            description=paragraphs(
                self.description,
                labelled("Personality", self.personality),
                labelled("Scenario", self.scenario),
                *always,
            ),
            closing=paragraphs(note if isinstance(note, str) else note.prompt, self.post_history_instructions),
            examples=self.mes_example,
            greeting=self.first_mes,
            sayings=[greetings] if isinstance(greetings, str) else greetings,
            lorebook=[entry.lore for entry in entries],
            fields={"description": self.description, "personality": self.personality, "scenario": self.scenario},
        )
