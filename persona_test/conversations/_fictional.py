"""A small fictional cast, and the baseline of an agent that has no persona and no model. All is model-written."""

from collections.abc import Callable
from pathlib import Path

from persona_test.conversations._chat import Chat
from persona_test.conversations._converse import User
from persona_test.conversations.importers.personas import load_persona
from persona_test.core.messages import Message
from persona_test.core.personas import Persona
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
)


def fictional_cast() -> list[Persona]:
    return [load_persona(path) for path in sorted(Path(__file__).with_name("cast").glob("*.md"))]


def stock_phrases(score: Callable[[Chat], float], user: User) -> dict[str, Callable[[Persona], float]]:
    """For `beside=`: what `score` gives when the user's script is answered with evasive phrases."""

    def baseline(persona: Persona) -> float:
        messages = []
        for turn, line in enumerate(user.script):
            messages += [
                Message(role="user", content=line),
                Message(role="assistant", content=_STOCK[turn % len(_STOCK)]),
            ]
        with side_work(seed=0):
            return score(Chat(persona.id, persona, messages))

    return {"stock phrases": baseline}
