"""Putting a survey's question to an agent, and reading the answers back from the cases of a check."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from persona_test.core.errors import InputError
from persona_test.core.trace import note
from persona_test.surveys._survey import Item, SurveyQuestion

if TYPE_CHECKING:
    from persona_test.agents import Agent
    from persona_test.core.personas import Question
    from persona_test.core.results import CaseResult


@dataclass(frozen=True, kw_only=True, slots=True)
class Response:
    """Answers are positions in the item's options."""

    person: str
    repeat: int
    weight: float
    groups: Mapping[str, str]
    human: int
    agent: int | None
    retest: int | None


def respond(agent: Agent, question: Question) -> str | None:
    """`agent.choose(question)`, kept beside the real person's answer for the analyses of a survey."""
    options = list(question.options)
    if question.answer not in options:
        raise InputError(f"Question {question.id!r} has no recorded answer among its options to compare with.")
    choice = agent.choose(question)
    kept: dict[str, object] = {
        "key": question.text,
        "text": question.text,
        "options": options,
        "positions": list(range(len(options))) if question.ordered else None,
        "human": question.answer,
        "agent": choice,
    }
    if isinstance(question, SurveyQuestion):
        kept |= {"key": question.key, "positions": question.positions and list(question.positions)}
        note(survey={**kept, "weight": question.weight, "retest": question.retest, "groups": dict(question.groups)})
    else:
        note(survey=kept)
    return choice


def read_responses(cases: Sequence[CaseResult]) -> dict[Item, list[Response]]:
    responses: dict[Item, list[Response]] = {}
    for case in cases:
        kept = case.notes.get("survey")
        if not isinstance(kept, Mapping):
            raise InputError(
                f"Case {case.id!r} kept no survey answer to analyse. In the check's body, ask with "
                "`persona_test.surveys.respond(agent, question)` in place of `agent.choose(question)`."
            )
        options = tuple(kept["options"])
        positions = kept["positions"] and tuple(kept["positions"])
        item = Item(key=kept["key"], text=kept["text"], options=options, positions=positions)
        agent, retest = (None if kept.get(name) is None else options.index(kept[name]) for name in ("agent", "retest"))
        responses.setdefault(item, []).append(
            Response(
                person=case.persona,
                repeat=case.repeat,
                weight=kept.get("weight", 1.0),
                groups=kept.get("groups", {}),
                human=options.index(kept["human"]),
                agent=agent,
                retest=retest,
            )
        )
    return dict(sorted(responses.items(), key=lambda entry: (entry[0].key, entry[0].options)))
