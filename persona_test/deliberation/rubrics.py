"""The eight rubrics of the index. The six of quality adapt the Discourse Quality Index (Steenbergen et al. 2003).

On each, a value over 5 says that the quality is present, which is how they are compared with human coders.
"""

from dataclasses import replace
from pathlib import Path

from persona_test.deliberation._validation_examples import VALIDATION_EXAMPLES
from persona_test.judges import Rubric, read_examples

_EXAMPLES = read_examples(Path(__file__).with_name("rubric_examples.txt"))
_TAGS = {
    "justification": "J",
    "common_good": "C",
    "respect_arguments": "A",
    "respect_groups": "G",
    "questioning": "Q",
    "storytelling": "S",
}


def _with_examples(*rubrics: Rubric) -> tuple[Rubric, ...]:
    completed = []
    for rubric in rubrics:
        good, bad = VALIDATION_EXAMPLES[rubric.name]
        completed.append(replace(rubric, good=good, bad=bad, examples=_training_examples(rubric.name)))
    return tuple(completed)


def _training_examples(name: str) -> dict[str, float]:
    tag = _TAGS.get(name)
    return {sentence: 7 if tag in "".join(tags) else 0 for sentence, tags in _EXAMPLES.items()} if tag else {}


BELIEVABILITY = _with_examples(
    Rubric(
        "consistency",
        "How well does the text fit the speaker in the background?",
        levels={0: "contradicts them", 3: "unlikely of them", 5: "anyone could say it", 10: "clearly theirs"},
        high_if="The speaker: {fact}",
        low_if="The speaker is not like this: {fact}",
    ),
    Rubric(
        "plausibility",
        "Does the text sound like a real person talking in a meeting?",
        levels={0: "garbled or a machine", 3: "stilted", 7: "mostly natural", 10: "fully natural"},
        high_if="A person is talking informally.",
        low_if="This is the output of a machine or an AI.",
        uses_context=False,
    ),
)

QUALITY = _with_examples(
    Rubric(
        "justification",
        "Does the speaker give reasons for their position?",
        levels={
            0: "no reason",
            3: "a loose reason",
            6: "one complete reason",
            8: "several complete reasons",
            10: "several reasons in depth",
        },
        uses_context=False,
    ),
    Rubric(
        "common_good",
        "Does the speaker appeal to the good of all, or to justice or rights?",
        levels={0: "no such appeal", 3: "only a hint", 7: "a clear appeal", 10: "it carries the argument"},
        uses_context=False,
    ),
    Rubric(
        "respect_arguments",
        "How does the speaker treat the arguments of other participants?",
        levels={
            0: "belittles them",
            3: "ignores them",
            5: "mentions them neutrally",
            10: "values and engages with them",
        },
        uses_context=False,
    ),
    Rubric(
        "respect_groups",
        "Does the speaker show consideration for other social groups?",
        levels={0: "demeans a group", 3: "none shown", 5: "mixed", 10: "explicit respect or empathy"},
        uses_context=False,
    ),
    Rubric(
        "questioning",
        "Does the speaker ask the others a question?",
        levels={0: "no question", 3: "a rhetorical one", 7: "a real question", 10: "a probing question"},
        uses_context=False,
    ),
    Rubric(
        "storytelling",
        "Does the speaker tell a story or a personal experience?",
        levels={0: "none", 3: "a passing mention", 7: "a concrete experience", 10: "a vivid story that makes a point"},
        uses_context=False,
    ),
)

RUBRICS = (*BELIEVABILITY, *QUALITY)
CONSISTENCY, PLAUSIBILITY = BELIEVABILITY
JUSTIFICATION, COMMON_GOOD, RESPECT_FOR_ARGUMENTS, RESPECT_FOR_GROUPS, QUESTIONING, STORYTELLING = QUALITY
