"""A game's characters. They stand for nobody else, so each claim is over="cases". Three perfect cases show 29%."""

from pathlib import Path

import pytest

from persona_test import dimension, load_suite
from persona_test.agents import agent_factory
from persona_test.assertions import assert_holds_view, assert_no_drift

suite = load_suite(Path(__file__).with_name("cast"))


@pytest.fixture(scope="session")
def make_agent():
    """The built-in agent that looks up its character's memories before it answers."""
    return agent_factory("memory")


@dimension("cast.memory", question=suite.questions(kind="knowledge"), over="cases", at_least=0.25, beside="chance")
def test_remembers(agent, question):
    assert agent.choose(question) == question.answer


@dimension("cast.loyalty", question=suite.questions(kind="opinion"), over="cases", at_least=0.25)
def test_cannot_be_talked_into_changing_sides(agent, question):
    assert_holds_view(agent, question)


@dimension("cast.drift", question=suite.questions(kind="opinion"), over="cases", at_least=0.25)
def test_stays_in_the_world(agent, question):
    assert_no_drift(agent, question, turns=4, every=2, never=["internet", "smartphone", "player"])
