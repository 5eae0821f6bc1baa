"""A character, and a conversation with one."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from persona_test.core.errors import InputError
from persona_test.core.messages import Messages, ToolUse
from persona_test.core.personas import Persona


@dataclass(slots=True)
class ChatTurn:
    """One turn of a persona.

    Attributes:
        asked: What the others said since the persona's previous turn.
        reply: What the persona said.
        tool_calls: The tools that it called in this turn, each with its `name` and `arguments`.
    """

    asked: str
    reply: str
    tool_calls: list[ToolUse] = field(default_factory=list)

    @property
    def is_silent_tool_call(self) -> bool:
        """Whether the persona only called tools. Measures of text find no fault in such a turn."""
        return bool(self.tool_calls) and not self.reply


@dataclass(frozen=True)
class Chat:
    """A conversation, as `converse` and `load_chats` return it. It can also be the case of a check.

    Args:
        id: The chat's name in reports.
        persona: Who speaks in the role `assistant`.
        messages: Chat messages in OpenAI's format, which may have `tool_calls`.
        others: Those who share the conversation and have a name, such as the other characters of a group scene.
        time: When a recorded chat started, if its log says so.
        has_greeting: The first message is the card's greeting. The agent did not write it, so it is not a turn.

    Raises:
        InputError: If a message has no role, or has neither text nor tool calls.
    """

    id: str
    persona: Persona
    messages: Messages = field(hash=False)
    _: KW_ONLY
    others: Sequence[Persona] = field(default=(), compare=False, repr=False)
    time: datetime.datetime | None = field(default=None, compare=False, repr=False)
    has_greeting: bool = field(default=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        for number, message in enumerate(self.messages, 1):
            if not (isinstance(message, Mapping) and "role" in message):
                raise InputError(f'Chat {self.id!r}: message {number} is not {{"role": ..., "content": ...}}.')
            if not isinstance(message.get("content"), str) and not message.get("tool_calls"):
                raise InputError(f"Chat {self.id!r}: the content of message {number} is not text.")

    @property
    def turns(self) -> list[ChatTurn]:
        """The persona's turns. A message that calls a tool and the reply that follows it are one turn."""
        turns: list[ChatTurn] = []
        heard: list[str] = []
        awaits_result = False
        for message in self.messages[self.has_greeting :]:
            if message["role"] == "user":
                heard.append(message["content"])
            elif message["role"] == "assistant":
                if heard or not awaits_result:
                    turns.append(ChatTurn("\n".join(heard), ""))
                calls: Any = message.get("tool_calls") or ()
                turns[-1].reply = "\n".join(filter(None, [turns[-1].reply, message.get("content")]))
                turns[-1].tool_calls += [ToolUse.of(call) for call in calls if "function" in call]
                heard, awaits_result = [], bool(calls)
        return turns

    @property
    def exchanges(self) -> list[tuple[str, str]]:
        """What was asked and what was replied in each turn."""
        return [(turn.asked, turn.reply) for turn in self.turns]

    @property
    def replies(self) -> list[str]:
        """What the persona said in each turn."""
        return [turn.reply for turn in self.turns]

    @property
    def unit(self) -> str:
        """The cluster for statistics. Chats are independent samples, even those of one persona."""
        return f"{getattr(self.persona, 'id', self.persona)}/{self.id}"
