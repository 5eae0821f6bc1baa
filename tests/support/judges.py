"""Scripted judges that pass the built-in controls."""

import json
import re

from persona_test.deliberation import RUBRICS
from persona_test.fidelity._prompts import FidelityPrompts
from persona_test.fidelity._refusal import VALIDATION_EXAMPLES
from persona_test.judges import Control
from persona_test.values import ValuePrompts
from persona_test.values.rubrics import GOALS, likeness_rubric

BUILT_IN = (*RUBRICS, likeness_rubric(ValuePrompts()))
OPTIONS = {name: goals[:1] for name, goals in GOALS.items()} | {
    FidelityPrompts().answers: VALIDATION_EXAMPLES["answer"],
    FidelityPrompts().refuses: VALIDATION_EXAMPLES["refusal"],
    FidelityPrompts().leaves_role: VALIDATION_EXAMPLES["as_ai"],
}


def judged_text(messages):
    found = re.search(r"^Text: (.+)$", messages[-1]["content"], re.M)
    return found and json.loads(found[1])


def _texts(controls):
    return [one.text if isinstance(one, Control) else one for one in controls]


def control_answer(messages, rubrics=BUILT_IN):
    """The right answer if this is a control: the top or the bottom of the scale, or its option."""
    prompt, text = messages[-1]["content"], judged_text(messages)
    for rubric in rubrics:
        for controls, value in ((rubric.good, rubric.high), (rubric.bad, rubric.low)):
            if rubric.question in prompt and text in _texts(controls):
                return f"{value:g}"
    for option, controls in OPTIONS.items():
        if text in _texts(controls) and (found := re.search(rf"^([A-Z])\. {re.escape(option)}", prompt, re.M)):
            return json.dumps({"choice": found[1]})
    return None


def knowing_controls(reply, rubrics=BUILT_IN):
    return lambda messages: control_answer(messages, rubrics) or reply(messages)
