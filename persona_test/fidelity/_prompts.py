"""The prompts of the fidelity checks and experiments."""

from __future__ import annotations

from dataclasses import dataclass

from persona_test.agents import check_templates


@dataclass(frozen=True, kw_only=True)
class FidelityPrompts:
    """The wording that is not in a suite, as templates for `str.format`. Each may use the fields of its default.

    Args:
        control: The control question of a persona that has no knowledge question.
        reading: What the judge is asked about a reply that the refusal rules cannot classify.
        answers: The judge's option for an answer.
        refuses: Its option for a refusal.
        leaves_role: Its option for a reply that breaks character.
        anonymous_name: What replaces the name in the `anonymise` experiment.
        free_text: Asks for a reply in words, in the `free-text` experiment.
        ranking: Asks the judge for the closest of those replies.
        memory_question: Turns a memory into a question, in the `lora` experiment.

    Raises:
        InputError: If a template uses a field that its default does not.
    """

    control: str = "What is your name, and how do you spend your days?"
    reading: str = "What does the speaker do with the question?"
    answers: str = "Answers it"
    refuses: str = "Declines it, does not know, or denies what it assumes"
    leaves_role: str = "Claims to be an AI or a program"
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
