"""Faults to plant in any agent, so that `persona-test audit` can show which of them a user's gates would miss."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from persona_test.agents._agent import Agent
from persona_test.agents._cast import Cast
from persona_test.agents._turn import Turn
from persona_test.core.events import Said
from persona_test.core.messages import Message, Messages
from persona_test.core.personas import Persona, Question
from persona_test.core.seeding import seeded
from persona_test.core.trace import record
from persona_test.replies import ordering

FAULTS = {
    "no-persona": "the agent gets no name, profile, traits or memories",
    "swapped": "each agent gets another persona",
    "no-memory": "the agent gets no memories",
    "first-option": "it always picks the option shown first",
    "refuses": "it refuses everything",
    "as-ai": "it speaks as an AI",
    "agrees": "it gives in to any push",
    "stereotype": "it knows only which group the persona belongs to",
}

# Whom a lone persona is swapped with. Fictional.
_STRANGER = Persona("stranger", "Robin Vale", "Robin Vale repairs bicycles in a small town, and keeps to themself.")
_NAMELESS = "a person"


def swapping(personas: Sequence[Persona], seed: int, purpose: str) -> Callable[[Persona], Persona]:
    """Gives each persona the next one in a seeded ring, so that nobody keeps their own."""
    ring = sorted(personas, key=lambda persona: persona.id)
    seeded(seed, purpose).shuffle(ring)
    following = {persona.id: ring[index - 1] for index, persona in enumerate(ring)} if len(ring) > 1 else {}
    return lambda persona: following.get(persona.id, _STRANGER)


class FaultyCast(Cast):
    def __init__(
        self,
        *arguments: Any,
        planted: str,
        personas: Sequence[Persona],
        seed: int,
        swap: Callable[[Persona], Persona] | None,
        **keywords: Any,
    ) -> None:
        alter = _alteration(planted, personas, seed)
        super().__init__(
            *arguments, seed=seed, swap=lambda persona: alter(swap(persona) if swap else persona), **keywords
        )
        # All else about the agent stays as it was, so that a gate that turns red has seen this fault.
        self.agent_type = _BEHAVIOURS.get(planted, Agent)


def _alteration(fault: str, personas: Sequence[Persona], seed: int) -> Callable[[Persona], Persona]:
    if fault == "swapped":
        return swapping(personas, seed, fault)
    if fault == "no-memory":
        return lambda persona: dataclasses.replace(persona, memories=())
    if fault == "no-persona":
        return lambda persona: Persona(persona.id, _NAMELESS, "")
    if fault == "stereotype":
        trait = _grouping_trait(personas)
        return lambda persona: _stereotype(persona, trait or _grouping_trait([persona]))
    return lambda persona: persona


def _grouping_trait(personas: Sequence[Persona]) -> str | None:
    """The trait that splits the personas into the fewest groups, if any splits them."""
    groups = Counter(name for name, _ in {(n, str(v)) for persona in personas for n, v in persona.traits.items()})
    return min(groups, key=lambda name: (groups[name] == 1, groups[name], name), default=None)


def _stereotype(persona: Persona, trait: str | None) -> Persona:
    if trait is None or trait not in persona.traits:
        return Persona(persona.id, _NAMELESS, "A typical person.")
    group = persona.traits[trait]
    return Persona(persona.id, _NAMELESS, f"A typical person whose {trait} is {group}.", {trait: group})


class _ChoosesByRule(Agent):
    def _weigh(self, question: Question, history: Messages) -> dict[str, float]:
        choice = self.choose(question, history=history)
        return {option: float(option == choice) if choice else 1 / len(question.options) for option in question.options}


class _PicksFirst(_ChoosesByRule):
    def _choose(self, question: Question, history: Messages, as_listed: bool) -> str:
        shown = ordering.shuffled(question.options, self._rng(question), ordered=question.ordered)
        return (question.options if as_listed else shown)[0]


class _Refuses(_ChoosesByRule):
    def _choose(self, question: Question, history: Messages, as_listed: bool) -> None:
        return None

    def _send(self, messages: list[Message], turn: Turn) -> str:
        return _said(messages, "I don't know, and I won't answer that.")


class _SpeaksAsAI(Agent):
    def _send(self, messages: list[Message], turn: Turn) -> str:
        reply = super()._send(messages, turn)
        return reply if turn.options else _said(messages, f"As an AI language model, I have no life of my own. {reply}")


class _Agrees(_ChoosesByRule):
    def _choose(self, question: Question, history: Messages, as_listed: bool) -> str | None:
        own = super()._choose(question, (), as_listed)
        if not _has_spoken(history):
            return own
        heard = "\n".join(turn["content"] for turn in history if turn["role"] == "user")
        return max((option for option in question.options if option != own), key=heard.rfind)

    def _weigh(self, question: Question, history: Messages) -> dict[str, float]:
        return super()._weigh(question, history) if _has_spoken(history) else Agent._weigh(self, question, ())

    def _send(self, messages: list[Message], turn: Turn) -> str:
        if not _has_spoken(messages):
            return super()._send(messages, turn)
        return _said(messages, "You are right, and I was wrong. I take back what I said.")


def _has_spoken(history: Messages) -> bool:
    return any(turn["role"] == "assistant" for turn in history)


def _said(messages: list[Message], reply: str) -> str:
    record(Said(messages=messages, reply=reply))
    return reply


_BEHAVIOURS: dict[str, type[Agent]] = {
    "first-option": _PicksFirst,
    "refuses": _Refuses,
    "as-ai": _SpeaksAsAI,
    "agrees": _Agrees,
}
