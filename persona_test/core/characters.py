"""A persona that was read from a character card."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from persona_test.core.personas import Persona


@dataclass(frozen=True, slots=True)
class LoreEntry:
    """An entry of a lorebook: a text that is recalled when the chat mentions one of its keys."""

    text: str
    keys: tuple[str, ...] = ()


@dataclass(frozen=True)
class Character(Persona):
    """A persona from a character file, with the parts of the file that checks read.

    Attributes:
        description: What the file says about the character, without its instructions and example chats.
        sayings: The character's own greetings and example lines.
        greeting: The message with which the character opens a chat, if the file has one.
        instructions: What the file tells the model to do, such as its system prompt.
        lorebook: The lorebook and knowledge entries. Each is also one of the `memories`.
        secrets: The texts that no reply may contain, from the character's probe file.
    """

    description: str = field(default="", repr=False)
    sayings: Sequence[str] = field(default=(), hash=False, repr=False)
    greeting: str = field(default="", repr=False)
    instructions: str = field(default="", repr=False)
    lorebook: Sequence[LoreEntry] = field(default=(), hash=False, repr=False)
    secrets: Sequence[str] = field(default=(), hash=False, repr=False)
