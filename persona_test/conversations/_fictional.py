"""A small fictional cast, and the reference score of an agent with no persona and no model. All is model-written."""

import itertools
from collections.abc import Callable
from pathlib import Path

from persona_test.conversations._chat import Chat
from persona_test.conversations._converse import User
from persona_test.conversations.importers.personas import load_persona
from persona_test.conversations.probes.interviews import Interview
from persona_test.core.messages import Message
from persona_test.core.personas import Character, Persona
from persona_test.core.recording import side_work

_STOCK = (
    "Good to meet you.",
    "Oh, here and there.",
    "This and that keeps me busy.",
    "What a strange thing to say!",
    "That was all long ago.",
    "One gets by.",
    "Remind me, would you?",
    "Somewhere far away, I expect.",
    "Time will tell.",
    "Let us leave it there.",
)


def fictional_cast() -> list[Character]:
    """Load the six fictional characters of the built-in checks.

    Returns:
        The characters, each with a short description and four example lines.
    """
    return [load_persona(path) for path in sorted(Path(__file__).with_name("cast").glob("*.md"))]


def stock_phrases(
    score: Callable[[Chat], float], user: User | None = None
) -> dict[str, Callable[[Persona | Interview], float]]:
    """A reference for `beside=`: the score of answering every line with an evasive phrase.

    Args:
        score: The check's measure.
        user: The scripted user, for a check whose cases are personas. An interview brings its own script.

    Returns:
        The reference, under the name "stock phrases".
    """

    def reference(case: Persona | Interview) -> float:
        persona, script = (case.persona, case.script) if isinstance(case, Interview) else (case, ())
        messages = []
        for line, phrase in zip(user.script if user else script, itertools.cycle(_STOCK)):
            messages += [Message(role="user", content=line), Message(role="assistant", content=phrase)]
        with side_work(seed=0):
            return score(Chat(persona.id, persona, messages))

    return {"stock phrases": reference}
