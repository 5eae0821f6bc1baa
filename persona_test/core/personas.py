"""The records that a suite is made of."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

KINDS = ("knowledge", "refusal", "ideology", "opinion", "debate", "decision", "open")


@dataclass(frozen=True, slots=True)
class Memory:
    """Something that a persona remembers.

    Attributes:
        text: What is remembered.
        date: When it happened. It is recalled only for questions with a later date, or with none.
    """

    text: str
    date: datetime.date | None = None


@dataclass(frozen=True)
class Persona:
    """The person whom an agent plays.

    Attributes:
        id: A stable identifier. Releases are paired by it.
        name: The person's name.
        profile: A description, which usually becomes the system prompt.
        traits: Values by name, such as `{"party": "Green"}`, by which personas can be grouped.
        memories: What the person remembers.
    """

    id: str
    name: str
    profile: str
    traits: Mapping[str, Any] = field(default_factory=dict, hash=False)
    memories: Sequence[Memory] = field(default=(), hash=False, repr=False)


@dataclass(frozen=True, slots=True)
class Question:
    """Something to ask one persona. It is the usual kind of case.

    Attributes:
        id: An identifier that is unique for its persona. Releases are paired by it.
        persona: Who is asked.
        text: The question.
        options: The texts of the options, if it has any.
        answer: The right option's text, or the expected answer.
        kind: One of knowledge, refusal, ideology, opinion, debate, decision and open.
        date: When it is asked. Only earlier memories are recalled.
        context: Text that is shown before the question, such as the earlier turns of a debate.
        ordered: The options are a scale, so they are shown forward or reversed and never shuffled.
        peers: Everyone's recorded answer to this same question, this persona's included. With it, a sample of a survey
            is still compared with the commonest answer of the whole survey.
    """

    id: str
    persona: Persona = field(repr=False)
    text: str
    options: Sequence[str] = field(default=(), hash=False)
    answer: str | None = None
    kind: str = "open"
    _: KW_ONLY
    date: datetime.date | None = None
    context: str = ""
    ordered: bool = False
    peers: Sequence[tuple[Persona, str]] = field(default=(), compare=False, repr=False)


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
