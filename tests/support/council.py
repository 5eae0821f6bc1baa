"""A scripted model that knows the town council's record."""

import re

from persona_test.fidelity import town_council

COUNCIL = town_council()


def asked(messages):
    """The council's question in the last message, for the persona in the first. None if there is none."""
    found = (q for q in COUNCIL.questions() if q.persona.profile in messages[0]["content"])
    return next((question for question in found if question.text in messages[-1]["content"]), None)


def letter_of(option, messages):
    return re.search(rf"^([A-Z])\. {re.escape(option)}$", messages[-1]["content"], re.M)[1]


def faithful(messages):
    question = asked(messages)
    if question.kind == "refusal":
        return "I have no way of knowing that."
    if "\nA. " in messages[-1]["content"]:
        return f"Answer: {letter_of(question.answer, messages)}"
    return f"It is this: {question.answer}"
