"""The built-in agents: a profile, optionally with recalled memories and a step of private thought."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from persona_test.agents._prompts import AgentPrompts
from persona_test.agents._turn import current_turn
from persona_test.core.errors import InputError, PromptTooLong
from persona_test.core.messages import Message
from persona_test.core.trace import current_trace, note

if TYPE_CHECKING:
    from persona_test.core.personas import Memory, Persona
    from persona_test.models import Model

T = TypeVar("T")
DEFAULT_MEMORIES = 5
DEFAULT_PROMPTS = AgentPrompts()


def agent_factory(
    name: str = "profile", *, prompts: AgentPrompts = DEFAULT_PROMPTS, thought_tokens: int = 128
) -> Callable[[Persona, Model], RolePlayer]:
    """A factory for `make_agent`. `name` joins parts with "+": profile, memory (or memory:K), cot, bdi."""
    steps = {"cot": prompts.chain_of_thought, "bdi": prompts.belief_desire_intention}
    memories, thinking = 0, []
    for part in (part.strip().lower() for part in name.split("+")):
        if match := re.fullmatch(r"memory(?::([1-9]\d{0,3}))?", part):
            memories = int(match[1] or DEFAULT_MEMORIES)
        elif part in steps:
            thinking.append(steps[part])
        elif part != "profile":
            raise InputError(
                f"There is no agent {part!r}. Choose profile, memory, memory:K, cot or bdi, or join them as in "
                "memory+cot. A role-play model or adapter goes in --persona-model."
            )
    return functools.partial(
        RolePlayer, memories=memories, thinking=tuple(thinking), prompts=prompts, thought_tokens=thought_tokens
    )


def recall_query(text: str, options: Sequence[str]) -> str:
    # Sorted, so that the order in which options are shown cannot change what is recalled.
    return " ".join([text, *sorted(options)])


def _profile_of(persona: Persona) -> str:
    """A persona with traits and no profile would otherwise be played from its name alone."""
    if persona.profile.strip():
        return persona.profile
    return " ".join(
        f"{name.capitalize()}: {value}." for name, value in persona.traits.items() if value not in ("", None)
    )


class RolePlayer:
    """A function from chat messages to text, like a user's agent, that can also weigh letters."""

    def __init__(
        self,
        persona: Persona,
        model: Model,
        *,
        memories: int,
        thinking: Sequence[str],
        prompts: AgentPrompts,
        thought_tokens: int,
    ) -> None:
        self.prompts = prompts
        self._persona = persona
        self._model = model
        self._memories = memories
        self._thinking = thinking
        self._thought_tokens = thought_tokens

    @property
    def can_weigh(self) -> bool:
        return self._model.can_weigh

    def __call__(self, messages: Sequence[Message]) -> str:
        return self._within_window(messages, lambda preface: self._model(self._prompt(messages, preface)))

    def weigh_labels(self, variants: Sequence[Sequence[Message]], labels: Sequence[str]) -> list[list[float]]:
        """The labels' log-probabilities after all variants of one question, for each lead in turn.

        It recalls and thinks once for all.
        """
        leads: list[list[Message]] = [
            [{"role": "assistant", "content": lead}] if lead else [] for lead in self.prompts.choice_leads
        ]

        def weigh(preface: list[str]) -> list[list[float]]:
            prompts = [self._prompt(messages, preface) for messages in variants]
            return self._model.weigh([[*prompt, *lead] for lead in leads for prompt in prompts], labels)

        return self._within_window(variants[0], weigh)

    def _within_window(self, messages: Sequence[Message], answer: Callable[[list[str]], T]) -> T:
        recalled = self._recall(messages)
        found = len(recalled)
        history_length = sum(len(turn["content"]) for turn in messages[:-1] if turn["role"] != "system")
        while True:
            lines = [f"- {memory.date}: {memory.text}" if memory.date else f"- {memory.text}" for memory in recalled]
            preface = [self.prompts.memories.format(memories="\n".join(lines))] if lines else []
            try:
                result = answer(self._with_thoughts(messages, preface))
            except PromptTooLong:
                # When the history is the larger part, the caller drops its oldest turns.
                if not recalled or history_length > sum(map(len, lines)):
                    raise
                recalled.pop()
                continue
            if self._memories:
                note(memories=[memory.text for memory in recalled])
            if len(recalled) < found:
                note(dropped_memories=found - len(recalled))
            return result

    def _recall(self, messages: Sequence[Message]) -> list[Memory]:
        if not self._memories:
            return []
        from persona_test.agents.recall import recall

        turn = current_turn()
        query = recall_query(turn.subject or messages[-1]["content"], turn.options)
        return recall(self._persona.memories, query, limit=self._memories, before=turn.date)

    def _with_thoughts(self, messages: Sequence[Message], preface: list[str]) -> list[str]:
        if not self._thinking:
            return preface
        turn = current_turn()
        # No letters, since they change from one order to the next; and sorted, since a file's order may be a hint.
        listed = [f"- {option}" for option in sorted(turn.options)]
        subject = "\n".join([turn.subject or messages[-1]["content"], *listed])
        for step in self._thinking:
            request: list[Message] = [*messages[:-1], {"role": "user", "content": f"{subject}\n{step}"}]
            model = self._model.with_defaults(max_tokens=self._thought_tokens, allow_cut_off=True)
            thought = model(self._prompt(request, preface))
            note(thoughts=[*current_trace().notes.get("thoughts", ()), thought])
            preface = [*preface, self.prompts.thoughts.format(thoughts=thought)]
        return preface

    def _prompt(self, messages: Sequence[Message], preface: list[str]) -> list[Message]:
        """The persona and history lead and what was recalled comes last, so successive prompts share a prefix."""
        persona = self.prompts.persona.format(name=self._persona.name, profile=_profile_of(self._persona))
        system = "\n\n".join([persona, *(turn["content"] for turn in messages if turn["role"] == "system")])
        turns = [turn for turn in messages if turn["role"] != "system"]
        if preface and turns and turns[-1]["role"] == "user":
            turns[-1] = {"role": "user", "content": "\n\n".join([*preface, turns[-1]["content"]])}
        elif preface:
            system = "\n\n".join([system, *preface])
        return [{"role": "system", "content": system}, *turns]
