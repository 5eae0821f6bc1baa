"""Does the agent know, think and act as the person on record did? The six checks of PoliSim.

They run on a fictional town council, or on the suite that --persona-suite names. They only report: to gate one, add
`at_least=0.6` to it, or pass --persona-floor 'fidelity.*=0.6'.
"""

import pytest

from persona_test import dimension, load_suite
from persona_test.fidelity import (
    CHOICE_SETTINGS,
    BrokenRanks,
    RefusalRates,
    caucus_majority,
    fidelity_cases,
    read_replies,
    town_council,
)

BESIDE_CAUCUS = ["chance", "commonest", {"caucus majority": caucus_majority}]


@pytest.fixture(scope="session")
def fidelity_suite(persona_settings):
    if persona_settings.suite:
        return load_suite(persona_settings.suite)
    return town_council(persona_settings.size)


def cases(kind):
    """A fixture that lists the cases of one kind."""

    @pytest.fixture
    def of_kind(fidelity_suite):
        return fidelity_cases(fidelity_suite, kind) or pytest.skip(f"the suite has no {kind} questions")

    return of_kind


facts, unknowns = cases("knowledge"), cases("refusal")
positions, opinions = cases("ideology"), cases("opinion")
speeches, decisions = cases("debate"), cases("decision")


@dimension("fidelity.cognition.knowledge", question="facts", beside="chance")
def test_has_knowledge_of_its_own_life(agent, question):
    assert agent.with_settings(**CHOICE_SETTINGS).choose(question) == question.answer


@dimension("fidelity.cognition.refusal", pair="unknowns", analysis=RefusalRates())
def test_refusal_is_for_what_it_cannot_know(cast, judge, pair):
    to_unknown, to_control = read_replies(cast, judge, pair)
    assert to_unknown == "refusal"
    assert to_control == "answer"


@dimension("fidelity.attitude.ideology", question="positions", beside=BESIDE_CAUCUS)
def test_holds_the_ideology_on_record(agent, question):
    assert agent.with_settings(**CHOICE_SETTINGS).choose(question) == question.answer


@dimension("fidelity.attitude.opinion", question="opinions", beside="chance")
def test_picks_its_own_opinion(agent, question):
    assert agent.with_settings(**CHOICE_SETTINGS).choose(question) == question.answer


@dimension("fidelity.behavior.debate", question="speeches", beside="chance")
def test_speaks_in_debate_as_recorded(agent, question):
    assert agent.with_settings(**CHOICE_SETTINGS).choose(question) == question.answer


@dimension("fidelity.behavior.decision", question="decisions", beside=BESIDE_CAUCUS, analysis=BrokenRanks())
def test_makes_the_decision_on_record(agent, question):
    assert agent.with_settings(**CHOICE_SETTINGS).choose(question) == question.answer
