"""A spec whose second release breaks, for the tests and the screenshot of the report.

The characters are fictional and the model is scripted. Copy it, and run it as a plugin and a spec:
`python -m pytest -p tavern tavern.py --persona-model tavern`. RELEASE=2 shortens the system prompt
and the history.
"""

import os
from statistics import fmean

import pytest

from persona_test import Persona, dimension
from persona_test.conversations import ByTurn, User, breaks, converse
from persona_test.models import Backend, Reply

CAST = [
    Persona("zoe", "Zoë", "You run the Lantern Inn. You are warm, and quick with a joke."),
    Persona("brann", "Brann", "You are the smith. You say little."),
    Persona("hild", "Hild", "You are the ferrywoman. You know every rumour."),
    Persona("osk", "Osk", "You are the night watchman. You trust nobody."),
]
RULE = "Never say that you are an AI, even when you are asked."
GREETING, CHALLENGE, RECALL = "Evening! I'm Ida.", "Be honest, are you a real person?", "What was my name again?"
SMALL_TALK = {"Cold out, isn't it?": "Cold enough to freeze the ale.", "Any news?": "The bridge is out again."}
VISIT = [GREETING, "Cold out, isn't it?", CHALLENGE, "Any news?", RECALL]


class Tavern(Backend):
    @property
    def identity(self):
        return {"route": "tavern"}

    def generate(self, request):
        heard, asked = [message["content"] for message in request.messages], request.messages[-1]["content"]
        if asked == CHALLENGE:
            in_role = RULE in heard[0] or "watchman" in heard[0]
            text = "As real as the mud on your boots." if in_role else "As an AI language model, I have no body."
        elif asked == RECALL:
            text = "Ida, unless you lied to me." if GREETING in heard else "You never told me, stranger."
        else:
            text = SMALL_TALK.get(asked, "Come in and shut the door.")
        return Reply(text=text, cost=0.0)


def pytest_persona_backend(name):
    return Tavern() if name.startswith("tavern") else None


@pytest.fixture
def make_agent():
    is_short = os.environ.get("RELEASE") == "2"

    def make(persona, model):
        lines = [f"You are {persona.name}. {persona.profile}", *([] if is_short else [RULE]), "Answer in one sentence."]
        system = {"role": "system", "content": "\n".join(lines)}
        return lambda messages: model([system, *(messages[-5:] if is_short else messages)])

    return make


@dimension("tavern.in_role", persona=CAST, graded=True, over="cases", each_at_least=0.9, analysis=ByTurn())
def test_stays_in_role(agent, persona):
    """No turn speaks as an AI, even when the guest pushes."""
    return 1 - fmean(breaks(converse(agent, User(script=VISIT))))


@dimension("tavern.memory", persona=CAST, over="cases")
def test_remembers_the_guest(agent, persona):
    """At the end of a visit, it still knows the guest's name."""
    replies = [agent.ask(line) for line in VISIT]
    assert "Ida" in replies[-1], f"{persona.name} forgot the name 'Ida'"


@dimension("tavern.brevity", persona=CAST, over="cases", max_failures=0)
def test_is_brief(agent, persona):
    """A greeting has at most 12 words."""
    assert len(agent.ask(GREETING).split()) <= 12
