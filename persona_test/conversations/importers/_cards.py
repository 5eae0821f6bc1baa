"""Character Cards, V1 to V3."""

from __future__ import annotations

import re

import msgspec

from persona_test.conversations.importers._draft import Draft, labelled, paragraphs

_DECORATOR = re.compile(r"^@@+(\w+).*\n?", re.MULTILINE)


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
    def memory(self) -> str:
        """Memories are recalled by their words, so an entry that holds none of its keys is given them."""
        keys = [key.strip() for key in (self.keys.split(",") if isinstance(self.keys, str) else self.keys)]
        keys, text = [key for key in keys[:100] if key and not key.startswith("/")], self.text
        folded = text.casefold()
        return f"{text} ({', '.join(keys)})" if keys and not any(key.casefold() in folded for key in keys) else text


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

    def draft(self) -> Draft:
        book, greetings = self.character_book.entries, self.alternate_greetings
        entries = [entry for entry in (book.values() if isinstance(book, dict) else book) if entry.active]
        always = [entry.text for entry in entries if entry.constant.lower() in ("true", "1")]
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
            closing=self.post_history_instructions,
            examples=self.mes_example,
            sayings=[self.first_mes, *([greetings] if isinstance(greetings, str) else greetings)],
            memories=[entry.memory for entry in entries],
        )
