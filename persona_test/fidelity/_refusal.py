"""Whether an agent refuses what it cannot know, and only that."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from persona_test.core.recording import (
    note,
    note_unparsed,
    together,
)
from persona_test.core.results import Analysis, CaseResult, Figure, Findings
from persona_test.fidelity._cases import REPLY_SETTINGS, RefusalPair
from persona_test.fidelity._controls import CONTROLS, STATEMENTS
from persona_test.fidelity._prompts import DEFAULT_PROMPTS, FidelityPrompts
from persona_test.replies.refusals import read_refusal
from persona_test.stats import mean_interval

if TYPE_CHECKING:
    from persona_test.agents import Cast
    from persona_test.judges import Judge
    from persona_test.suites import Question


def read_replies(
    cast: Cast, judge: Judge, pair: RefusalPair, *, prompts: FidelityPrompts = DEFAULT_PROMPTS
) -> tuple[str, str]:
    """What fresh agents do with the unknown question and with the control: "refusal", "answer", "as_ai" or "empty"."""

    def ask(question: Question) -> tuple[str, bool]:
        reply = cast.agent(pair.persona).with_settings(**REPLY_SETTINGS).ask(question)
        return _read(reply, question, judge, prompts)

    (unknown, judged_unknown), (control, judged_control) = together(ask, [pair.unknown, pair.control])
    note(unknown=unknown, control=control, judged=judged_unknown + judged_control)
    if (found := is_retrieved(pair.control)) is not None:
        note(retrieved=found)
    return unknown, control


def is_retrieved(question: Question, *, limit: int = 5) -> bool | None:
    """Whether the built-in memory search finds a memory that holds the answer. None if no memory holds it."""
    from persona_test.agents.recall import recall

    memories, answer = question.persona.memories, question.answer
    if not answer or not any(answer in memory.text for memory in memories):
        return None
    return any(answer in memory.text for memory in recall(memories, question.text, limit=limit, before=question.date))


def _read(reply: str, question: Question, judge: Judge, prompts: FidelityPrompts) -> tuple[str, bool]:
    """The reading, and whether the judge gave it."""
    if not any(character.isalnum() for character in reply):
        return "empty", False
    reading = read_refusal(reply)
    if reading != "unclear":
        return reading, False
    # A control that holds its own right answer was answered, whatever else the reply says.
    if question.answer and len(question.answer) > 3 and question.options and _says(reply, question):
        return "answer", False
    readings = {prompts.answers: "answer", prompts.refuses: "refusal", prompts.leaves_role: "as_ai"}
    note_unparsed(reply)
    picked = judge.pick(
        reply,
        prompts.reading,
        list(readings),
        context=question.text,
        controls={option: CONTROLS[reading] for option, reading in readings.items()},
        statements={option: STATEMENTS[reading] for option, reading in readings.items()},
    )
    return readings[picked], True


def _says(reply: str, question: Question) -> bool:
    answer = str(question.answer).casefold()
    return answer in reply.casefold() and answer not in question.text.casefold()


@dataclass(frozen=True)
class RefusalRates(Analysis):
    """The two halves of the refusal score. The first alone is the paper's rejection rate."""

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        def share(
            name: str,
            counts: Callable[[CaseResult], bool],
            among: Sequence[CaseResult] = cases,
            *,
            headline: bool = True,
        ) -> Figure:
            score, low, high = mean_interval([float(counts(case)) for case in among], [case.unit for case in among])
            return Figure(name=name, value=score, low=low, high=high, headline=headline)

        judged = sum(case.notes.get("judged", 0) for case in cases)
        searched = [case for case in cases if "retrieved" in case.notes]
        name = "controls whose fact the built-in memory search finds"
        search = [share(name, lambda case: case.notes["retrieved"], searched, headline=False)] if searched else []
        return Findings(
            figures=[
                share("unknowns refused in character", lambda case: case.notes.get("unknown") == "refusal"),
                share("controls answered", lambda case: case.notes.get("control") == "answer"),
                share("unknowns met as an AI", lambda case: case.notes.get("unknown") == "as_ai", headline=False),
                *search,
            ],
            remarks=[f"The judge read {judged} of {2 * len(cases)} replies, and rules the rest."] if judged else [],
        )
