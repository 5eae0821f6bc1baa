"""PoliSim's section 5.5: the same memories, in the prompt or trained into the weights."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from persona_test.agents import DEFAULT_MEMORIES, DEFAULT_PROMPTS, Cast, agent_factory, recall_query
from persona_test.core.errors import InputError
from persona_test.fidelity import RefusalPair
from persona_test.fidelity.experiments._experiment import ConditionScore, Experiment, compare
from persona_test.suites import Memory, Persona, Question

if TYPE_CHECKING:
    from persona_test.models import Model

Dialogue = list[dict[str, str]]


def prompt_or_weights(
    experiment: Experiment, model: Model, writer: Model, train: Callable[[list[Dialogue]], Model]
) -> list[ConditionScore]:
    """`writer` turns memories into questions, and `train` gives `model` with those dialogues trained in."""
    cases = experiment.cases()
    questions = [question for kind in cases.values() for case in kind for question in _questions(case)]
    personas = {persona.id: _before_all_questions(persona, questions) for persona in experiment.suite.personas}
    recalled = _recalled(questions, personas)
    if not recalled:
        raise InputError("Nothing to train on: no memory that precedes the questions shares a word with them.")
    trained = train(experiment.each("memories into pairs", lambda pair: _dialogue(experiment, writer, *pair), recalled))

    def cast(agent: str, player: Model) -> Cast:
        return Cast(agent_factory(agent), player, seed=experiment.seed, swap=lambda persona: personas[persona.id])

    casts = {
        "memory in the prompt": cast("memory", model),
        "memory trained in": cast("profile", trained),
        "no memory": cast("profile", model),
    }
    rows = []
    for kind, asked in cases.items():
        rows += compare(
            kind, asked, {name: experiment.scores(f"{kind}, {name}", c, asked) for name, c in casts.items()}
        )
    return rows


def _questions(case: Question | RefusalPair) -> list[Question]:
    return [case.unknown, case.control] if isinstance(case, RefusalPair) else [case]


def _before_all_questions(persona: Persona, questions: Sequence[Question]) -> Persona:
    """Weights cannot hide a late memory from an early question, so neither condition gets one."""
    dates = [question.date for question in questions if question.persona.id == persona.id and question.date]
    if not dates:
        return persona
    first = min(dates)
    early = tuple(memory for memory in persona.memories if memory.date is None or memory.date < first)
    return dataclasses.replace(persona, memories=early)


def _recalled(questions: Sequence[Question], personas: dict[str, Persona]) -> list[tuple[Persona, Memory]]:
    """Just what the memory agent will be shown."""
    from persona_test.agents.recall import recall

    found: dict[tuple[str, Memory], None] = {}
    for question in questions:
        memories = personas[question.persona.id].memories
        for memory in recall(memories, recall_query(question.text, question.options), limit=DEFAULT_MEMORIES):
            found[question.persona.id, memory] = None
    return [(personas[persona_id], memory) for persona_id, memory in found]


def _dialogue(experiment: Experiment, writer: Model, persona: Persona, memory: Memory) -> Dialogue:
    """Departure: the answer is the memory word for word, so that both conditions hold the same facts."""
    request = experiment.prompts.memory_question.format(name=persona.name, memory=memory.text)
    written = writer.with_defaults(max_tokens=32, allow_cut_off=True)([{"role": "user", "content": request}])
    question, mark, _ = written.strip().partition("\n")[0].partition("?")
    return [
        {"role": "system", "content": DEFAULT_PROMPTS.persona.format(name=persona.name, profile=persona.profile)},
        {"role": "user", "content": question.strip('" ') + mark},
        {"role": "assistant", "content": memory.text},
    ]
