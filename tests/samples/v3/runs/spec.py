"""The spec that wrote the samples beside it. Its personas are fictional."""

import pytest

from persona_test import Persona, Question, dimension
from persona_test.surveys import AgainstPeople

DRINKS = {"Ada": "tea", "Bo": "tea", "Cy": "coffee", "Zoë": "tea"}
questions = [
    Question("drink", Persona(name, name, "A regular."), "What will you have?", ("tea", "coffee"), drink)
    for name, drink in DRINKS.items()
]


@pytest.fixture
def make_agent():
    return lambda persona, model: lambda messages: "tea"


@dimension("cafe.drink", question=questions, beside="chance", analysis=AgainstPeople())
def test_orders_as_recorded(agent, question):
    assert agent.choose(question) == question.answer
