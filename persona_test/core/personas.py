"""The records that a suite is made of."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

KINDS = ("knowledge", "refusal", "ideology", "opinion", "debate", "decision", "open")


@dataclass(frozen=True, slots=True)
class Memory:
    text: str
    date: datetime.date | None = None


@dataclass(frozen=True)
class Persona:
    id: str
    name: str
    profile: str
    traits: Mapping[str, Any] = field(default_factory=dict, hash=False)
    memories: Sequence[Memory] = field(default=(), hash=False, repr=False)


@dataclass(frozen=True, slots=True)
class Question:
    id: str
    persona: Persona = field(repr=False)
    text: str
    options: Sequence[str] = field(default=(), hash=False)
    answer: str | None = None
    kind: str = "open"
    _: KW_ONLY
    date: datetime.date | None = None
    # Shown before the text, such as the earlier turns of a debate.
    context: str = ""
    # The options are a scale, so they are shown forward or reversed and never shuffled.
    ordered: bool = False
    # Everyone's recorded answer to this same question, this persona's included. With it, a sample of a survey is
    # still compared with the commonest answer of the whole survey.
    peers: Sequence[tuple[Persona, str]] = field(default=(), compare=False, repr=False)
