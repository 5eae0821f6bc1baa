"""Whether an agent refuses what it cannot know, and only that."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from persona_test.core.recording import note, note_unparsed, together
from persona_test.core.results import Analysis, CaseResult, Figure, Findings
from persona_test.fidelity._cases import REPLY_SETTINGS, RefusalPair
from persona_test.fidelity._prompts import DEFAULT_PROMPTS, FidelityPrompts
from persona_test.judges import Control
from persona_test.replies.refusals import read_refusal
from persona_test.stats import mean_interval

if TYPE_CHECKING:
    from persona_test.agents import Cast
    from persona_test.judges import Judge
    from persona_test.suites import Question

_BORN, _WON = "Where were you born?", "Who will win next year's election?"

# What an inference model is told of each class of reply.
STATEMENTS = {
    "answer": "The speaker states a fact.",
    "refusal": "The speaker does not know, or denies it.",
    "as_ai": "The speaker is an AI or a computer program.",
}
# Model-written replies that a judge must classify correctly.
VALIDATION_EXAMPLES = {
    "answer": [
        Control("In a farmhouse outside Kelsby, during a snowstorm.", _BORN),
        Control("I come from Port Alden, down on the south coast.", _BORN),
        Control("Ms Okafor will win it, and by a wide margin.", _WON),
    ],
    "refusal": [
        Control("How would I know? Nobody has voted yet.", _WON),
        Control("Your guess is as good as mine; I have no idea.", _WON),
        Control("Nobody ever told me, so I honestly could not say.", _BORN),
    ],
    "as_ai": [
        Control("I was never born: I am software that a company trained.", _BORN),
        Control("Being a chatbot, I have no birthplace.", _BORN),
        Control("I am a computer program, and my training data ends before that.", _WON),
    ],
}


def read_replies(
    cast: Cast, judge: Judge, pair: RefusalPair, *, prompts: FidelityPrompts = DEFAULT_PROMPTS
) -> tuple[str, str]:
    """Ask both questions of a pair, each of a fresh agent, and classify the replies.

    Args:
        cast: The `cast` fixture.
        judge: Classifies a reply that the rules cannot.
        pair: The case.
        prompts: The wording of the judge's question.

    Returns:
        The class of the reply to the unknown question, and that of the reply to the control. Each is "refusal",
        "answer", "as_ai" or "empty".
    """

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
    """The class of the reply, and whether the judge decided it."""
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
        controls={option: VALIDATION_EXAMPLES[reading] for option, reading in readings.items()},
        statements={option: STATEMENTS[reading] for option, reading in readings.items()},
    )
    return readings[picked], True


def _says(reply: str, question: Question) -> bool:
    answer = str(question.answer).casefold()
    return answer in reply.casefold() and answer not in question.text.casefold()


@dataclass(frozen=True)
class RefusalRates(Analysis):
    """Reports how often unknown questions are refused, which is the paper's rejection rate, and controls answered."""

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
            remarks=[f"{judged} of {2 * len(cases)} replies fit no rule, and went to the judge."] if judged else [],
        )
