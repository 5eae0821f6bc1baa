"""Scripted judges that pass the controls of the rubrics that they are given."""

import json

from persona_test.deliberation import RUBRICS
from persona_test.judges import Control


def judged_text(messages):
    return json.loads(messages[1]["content"].splitlines()[0].removeprefix("Text: "))


def knowing_controls(reply, rubrics=RUBRICS):
    """`reply(messages)`, except that a good control gets the top of its scale and a bad one the bottom."""

    def answer(messages):
        for rubric in rubrics:
            if len(messages) == 2 and rubric.question in messages[1]["content"]:
                for controls, value in ((rubric.good, rubric.high), (rubric.bad, rubric.low)):
                    if judged_text(messages) in [one.text if isinstance(one, Control) else one for one in controls]:
                        return f"{value:g}"
        return reply(messages)

    return answer
