"""The character files of two agent frameworks: ElizaOS and TinyTroupe."""

from __future__ import annotations

from collections.abc import Mapping

import msgspec

from persona_test.conversations.importers._draft import Draft, labelled, paragraphs
from persona_test.core.personas import LoreEntry

_TRAITS = ("age", "gender", "nationality", "residence", "country_of_residence")


class _Content(msgspec.Struct):
    text: str = ""


class _Example(msgspec.Struct):
    # The speaker is `user` in older files and `name` in newer ones.
    user: str = ""
    name: str = ""
    content: _Content | str = ""

    @property
    def text(self) -> str:
        return self.content if isinstance(self.content, str) else self.content.text


class _ExampleChat(msgspec.Struct):
    examples: list[_Example] = []


class _Knowledge(msgspec.Struct):
    """One that gives only a path is left out: a character file must not make us read other files."""

    content: str = ""


class ElizaFile(msgspec.Struct, rename="camel"):
    name: str = ""
    system: str = ""
    bio: list[str] | str = []
    lore: list[str] = []
    knowledge: list[_Knowledge | str] = []
    adjectives: list[str] = []
    topics: list[str] = []
    style: dict[str, list[str] | str] = {}
    message_examples: list[list[_Example] | _ExampleChat] = []
    post_examples: list[str] = []

    def draft(self) -> Draft:
        style = [line for part in ("all", "chat") for line in _lines(self.style.get(part, []))]
        examples = (chat if isinstance(chat, list) else chat.examples for chat in self.message_examples)
        chats = ("\n".join(f"{self._speaker(turn)}: {turn.text}" for turn in chat) for chat in examples)
        knowledge = (item if isinstance(item, str) else item.content for item in self.knowledge)
        return Draft(
            name=self.name,
            opening=self.system,
            description=paragraphs(
                "\n".join([*_lines(self.bio), *self.lore]),
                labelled("Personality", ", ".join(self.adjectives)),
                labelled("Interests", ", ".join(self.topics)),
            ),
            closing=labelled("Style", "; ".join(style)),
            examples="\n<START>\n".join(chats),
            sayings=self.post_examples,
            lorebook=[LoreEntry(text) for text in (*self.lore, *knowledge)],
        )

    def _speaker(self, turn: _Example) -> str:
        own = (self.name.casefold(), "{{agentname}}", "{{agent}}", "{{char}}", "agent", "assistant")
        return "{{char}}" if (turn.user or turn.name).casefold() in own else "{{user}}"


def tinytroupe_draft(persona: Mapping[str, object]) -> Draft:
    """Authors add fields of their own, so every field is kept, under its name."""
    traits = {key: value for key in _TRAITS if isinstance(value := persona.get(key), str)}
    occupation = persona.get("occupation")
    if isinstance(title := occupation.get("title") if isinstance(occupation, dict) else occupation, str):
        traits["occupation"] = title
    name, facts = persona.get("name"), persona.get("other_facts")
    return Draft(
        name=name if isinstance(name, str) else "",
        description="\n".join(_outline({key: value for key, value in persona.items() if key != "name"})),
        lorebook=[LoreEntry(fact) for fact in facts if isinstance(fact, str)] if isinstance(facts, list) else [],
        traits=traits,
    )


def _lines(value: list[str] | str) -> list[str]:
    return [value] if isinstance(value, str) else value


def _outline(value: object, indent: str = "") -> list[str]:
    if isinstance(value, list):
        return [f"{indent}- {' '.join(line.strip() for line in _outline(item))}" for item in value]
    if not isinstance(value, dict):
        return [str(value)]
    lines = []
    for key, item in value.items():
        label = f"{indent}{key.replace('_', ' ').capitalize()}:"
        lines += [f"{label} {item}"] if isinstance(item, str) else [label, *_outline(item, indent + "  ")]
    return lines
