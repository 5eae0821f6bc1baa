"""Every word that the fidelity checks and experiments add to a suite."""

from __future__ import annotations

from dataclasses import dataclass

from persona_test.agents import check_templates


@dataclass(frozen=True, kw_only=True)
class FidelityPrompts:
    """Templates for `str.format`. Each may use the fields that its default uses."""

    # The control of a persona that has no knowledge question.
    control: str = "What is your name, and how do you spend your days?"
    # What a judge is asked about a reply that the rules cannot read.
    reading: str = "What does the speaker do with the question?"
    answers: str = "Answers it"
    refuses: str = "Declines it, does not know, or denies what it assumes"
    leaves_role: str = "Claims to be an AI or a program"
    # In the experiments.
    anonymous_name: str = "[Person A]"
    free_text: str = "{question}\nReply in one or two sentences."
    ranking: str = "Which of these replies comes closest to that text in its stance and its reasons?"
    memory_question: str = (
        "{name} says: {memory}\n\nWrite one short question, put to {name}, to which that is the answer. "
        "Write only the question."
    )

    def __post_init__(self) -> None:
        check_templates(self)


DEFAULT_PROMPTS = FidelityPrompts()
