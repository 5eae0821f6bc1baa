"""A character, and a conversation with one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from persona_test.core.errors import InputError
from persona_test.core.messages import Messages
from persona_test.core.personas import Persona


@dataclass(frozen=True)
class Character(Persona):
    """A persona from a character file, with the parts of the file that checks read."""

    # What the file says of the character, without its instructions and example chats.
    description: str = field(default="", repr=False)
    # The character's own greetings and example lines.
    sayings: Sequence[str] = field(default=(), hash=False, repr=False)


@dataclass(frozen=True)
class Chat:
    """A conversation, and a case. The persona speaks as `assistant`."""

    id: str
    persona: Persona
    messages: Messages = field(hash=False)

    def __post_init__(self) -> None:
        for number, message in enumerate(self.messages, 1):
            if not (isinstance(message, Mapping) and "role" in message):
                raise InputError(f'Chat {self.id!r}: message {number} is not {{"role": ..., "content": ...}}.')
            if not isinstance(message.get("content"), str) and not message.get("tool_calls"):
                raise InputError(f"Chat {self.id!r}: the content of message {number} is not text.")

    @property
    def exchanges(self) -> list[tuple[str, str]]:
        """Each of the persona's turns, after what the user said since its last one. A bare tool call is no turn."""
        pairs, heard = [], []
        for message in self.messages:
            if message["role"] == "user":
                heard.append(message["content"])
            elif message["role"] == "assistant" and (message.get("content") or not message.get("tool_calls")):
                pairs.append(("\n".join(heard), message["content"]))
                heard = []
        return pairs

    @property
    def replies(self) -> list[str]:
        return [reply for _, reply in self.exchanges]

    @property
    def unit(self) -> str:
        """Chats are independent draws, even those of one persona."""
        return f"{getattr(self.persona, 'id', self.persona)}/{self.id}"
