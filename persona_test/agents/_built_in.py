"""The built-in agents: a profile, optionally with recalled memories and a step of private thought."""

import functools
import re
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from msgspec import Struct

from persona_test.core.context import current_case
from persona_test.core.errors import InputError, PromptTooLong
from persona_test.core.messages import Message
from persona_test.core.observations import Observations
from persona_test.core.personas import Character, Memory, Persona
from persona_test.models import Model
from persona_test.replies.ordering import LETTERS

T = TypeVar("T")
DEFAULT_MEMORIES = 5
_CARD_PROMPT = "You are {name}. {profile}\nStay in character, and answer as {name} would."


@dataclass(frozen=True, kw_only=True)
class AgentPrompts:
    """The wording of the built-in agents, as templates for `str.format`. Each may use the fields of its default.

    Attributes:
        persona: The system prompt. For a character card, the default leaves the grammatical person to the card.
        memories: How recalled memories are introduced.
        choice: A question whose options are scored by log-probability.
        written_choice: A question that is answered in words.
        choice_leads: The prefills after which the letters are scored.
        chain_of_thought: The instruction for the `cot` step.
        belief_desire_intention: The instruction for the `bdi` step.
        thoughts: How the result of those steps is introduced.
    """

    persona: str = "You are {name}. {profile}\nAnswer as this person would, in the first person."
    memories: str = "Things you remember:\n{memories}"
    # The question comes before the options, so that all orders of the options share one prefix.
    choice: str = "{question}\n{options}\nAnswer with the letter of one option."
    # A reply in words is parsed, so its format is shown. A real letter in the example would attract answers.
    written_choice: str = '{question}\n{options}\nPick one option. Reply with its letter, as in "Answer: X".'
    # Each prefill has a bias of its own, so the probabilities are averaged.
    choice_leads: tuple[str, ...] = ("", "Answer:", "The answer is")
    chain_of_thought: str = "Do not answer yet. Think it through step by step, as yourself, in a few sentences."
    belief_desire_intention: str = (
        "Do not answer yet. Write three short lines: what you believe about this, what you want, and what you "
        "therefore intend to do."
    )
    thoughts: str = "Your private thoughts on what follows:\n{thoughts}"

    def __post_init__(self) -> None:
        check_templates(self)
        if isinstance(self.choice_leads, str) or not self.choice_leads:
            raise InputError('`choice_leads` takes one or more texts, such as ("Answer:",).')


def check_templates(prompts: Any) -> None:
    """Refuse a template of a prompts dataclass that names a field which its default does not."""
    for field in fields(prompts):
        if isinstance(field.default, tuple):
            continue
        allowed = _placeholders(str(field.default))
        try:
            unknown = _placeholders(getattr(prompts, field.name)) - allowed
        except (TypeError, ValueError) as error:
            raise InputError(f"The prompt {field.name!r} is not a template: {error}.") from None
        if unknown:
            raise InputError(
                f"The prompt {field.name!r} uses {sorted(unknown)}, but its fields are {sorted(allowed)}. "
                "Write a literal brace twice."
            )


def _placeholders(template: str) -> set[str]:
    return {name for _, name, _, _ in string.Formatter().parse(template) if name is not None}


DEFAULT_PROMPTS = AgentPrompts()


def agent_factory(
    name: str = "profile", *, prompts: AgentPrompts = DEFAULT_PROMPTS, thought_tokens: int = 128
) -> Callable[[Persona, Model], "BuiltInAgent"]:
    """Make the factory of a built-in agent, for the `make_agent` fixture or a `Cast`.

    Args:
        name: One or more parts joined by "+": `profile`, `memory` (or `memory:K`), `cot` and `bdi`.
        prompts: The wording of its prompts.
        thought_tokens: The token limit of each step of private thought.

    Returns:
        A function from a persona and a model to an agent.

    Raises:
        InputError: If a part is unknown.
    """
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
    return functools.partial(BuiltInAgent, _Design(memories, tuple(thinking), prompts, thought_tokens))


def recall_query(text: str, options: Sequence[str]) -> str:
    # Sorted, so that the order in which options are shown cannot change what is recalled.
    return " ".join([text, *sorted(options)])


def _system_prompt(template: str, persona: Persona) -> str:
    if isinstance(persona, Character) and template == DEFAULT_PROMPTS.persona:
        template = _CARD_PROMPT
    if persona.profile.strip():
        return _filled(template, persona.name, persona.profile)
    # A persona with traits and no profile would otherwise be played from its name alone.
    traits = [f"{name.capitalize()}: {value}." for name, value in persona.traits.items() if value not in ("", None)]
    return _filled(template, persona.name, " ".join(traits))


@functools.lru_cache(maxsize=256)
def _filled(template: str, name: str, profile: str) -> str:
    """All cases of a persona then share one text, which is quick to compare."""
    return template.format(name=name, profile=profile)


class _Design(Struct):
    """What all agents of one factory share."""

    # How many memories to recall, and the instruction of each step of private thought.
    memories: int
    thinking: Sequence[str]
    prompts: AgentPrompts
    thought_tokens: int


class BuiltInAgent:
    """A function from chat messages to text, like a user's agent, that can also score options by log-probability."""

    def __init__(self, design: _Design, persona: Persona, model: Model) -> None:
        self.prompts, self._design, self._persona, self._model = design.prompts, design, persona, model
        # A card's lorebook is part of the card, so every built-in agent recalls from it.
        has_lorebook = isinstance(persona, Character) and bool(persona.lorebook)
        self._memories = design.memories or DEFAULT_MEMORIES * has_lorebook

    def can_score(self, options: Sequence[str]) -> bool:
        return self._model.can_weigh and len(options) <= len(LETTERS)

    @property
    def chosen_temperature(self) -> float:
        """The temperature that the user set for the model. Above 0, a choice is sampled from its probabilities."""
        temperature = self._model.chosen_settings.get("temperature")
        return float(temperature) if isinstance(temperature, int | float) else 0.0

    def __call__(self, messages: Sequence[Message]) -> str:
        if not (self._memories or self._design.thinking):
            return self._model(self._prompt(messages, []))
        return self._within_context_length(messages, lambda preface: self._model(self._prompt(messages, preface)))

    def score_labels(self, variants: Sequence[Sequence[Message]], labels: Sequence[str]) -> list[list[float]]:
        """The labels' log-probabilities after all variants of one question, for each prefill in turn.

        It recalls and thinks once for all.
        """
        leads: list[list[Message]] = [
            [{"role": "assistant", "content": lead}] if lead else [] for lead in self.prompts.choice_leads
        ]

        def weigh(preface: list[str]) -> list[list[float]]:
            prompts = [self._prompt(messages, preface) for messages in variants]
            return self._model.weigh([[*prompt, *lead] for lead in leads for prompt in prompts], labels)

        return self._within_context_length(variants[0], weigh)

    def _within_context_length(self, messages: Sequence[Message], answer: Callable[[list[str]], T]) -> T:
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
                texts = [memory.text for memory in recalled]
                current_case().add(Observations(memories=texts, dropped_memories=found - len(recalled)))
            return result

    def _recall(self, messages: Sequence[Message]) -> list[Memory]:
        if not self._memories:
            return []
        from persona_test.agents.recall import recall

        question = current_case().question
        query = recall_query(question.text, question.options) if question else messages[-1]["content"]
        return recall(self._persona.memories, query, limit=self._memories, before=question.date if question else None)

    def _with_thoughts(self, messages: Sequence[Message], preface: list[str]) -> list[str]:
        question = current_case().question
        # No letters, since they change from one order to the next; and sorted, since a file's order may be a hint.
        listed = [f"- {option}" for option in sorted(question.options)] if question else []
        subject = "\n".join([question.text if question else messages[-1]["content"], *listed])
        for step in self._design.thinking:
            request: list[Message] = [*messages[:-1], {"role": "user", "content": f"{subject}\n{step}"}]
            model = self._model.with_defaults(max_tokens=self._design.thought_tokens, allow_cut_off=True)
            thought = model(self._prompt(request, preface))
            current_case().add(Observations(thoughts=(thought,) if thought else ()))
            preface = [*preface, self.prompts.thoughts.format(thoughts=thought)]
        return preface

    def _prompt(self, messages: Sequence[Message], preface: list[str]) -> list[Message]:
        """The persona and history lead and what was recalled comes last, so successive prompts share a prefix."""
        instructions = [turn["content"] for turn in messages if turn["role"] == "system"]
        system = "\n\n".join([_system_prompt(self.prompts.persona, self._persona), *instructions])
        turns = [turn for turn in messages if turn["role"] != "system"]
        if preface and turns and turns[-1]["role"] == "user":
            turns[-1] = {"role": "user", "content": "\n\n".join([*preface, turns[-1]["content"]])}
        elif preface:
            system = "\n\n".join([system, *preface])
        return [{"role": "system", "content": system}, *turns]
