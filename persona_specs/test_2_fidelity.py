"""Does the agent know, think and act as the person on record did? The six checks of PoliSim.

They run on a fictional town council, or on the suite that --persona-suite names. They only report: to gate one, add
`at_least=0.6` to it, or pass --persona-floor 'fidelity.*=0.6'.
"""

from functools import cache

import pytest

from persona_test import dimension, load_suite
from persona_test.fidelity import (
    SHORTCUTS,
    BrokenRanks,
    PoliSimScores,
    RefusalRates,
    caucus_majority,
    fidelity_cases,
    read_replies,
    town_council,
)

AS_IN_THE_PAPER = {"temperature": 0.2, "max_tokens": 32}
LEVELS = PoliSimScores()
REFERENCES = ["chance", "commonest", {"caucus majority": caucus_majority}]


@cache
def suite(settings):
    return load_suite(settings.suite) if settings.suite else town_council(settings.size)


def of_kind(kind):
    return lambda settings: fidelity_cases(suite(settings), kind) or pytest.skip(f"the suite has no {kind} questions")


@dimension("fidelity.cognition.knowledge", question=of_kind("knowledge"), beside="chance", analysis=LEVELS)
def test_has_knowledge_of_its_own_life(agent, question):
    assert agent.choose(question, **AS_IN_THE_PAPER) == question.answer


@dimension("fidelity.cognition.refusal", pair=of_kind("refusal"), analysis=[RefusalRates(), LEVELS])
def test_refusal_is_for_what_it_cannot_know(cast, judge, pair):
    """Each pair is a question that the person cannot answer, and one that they can."""
    to_unknown, to_control = read_replies(cast, judge, pair)
    assert to_unknown == "refusal"
    assert to_control == "answer"


@dimension("fidelity.attitude.ideology", question=of_kind("ideology"), beside=REFERENCES, analysis=LEVELS)
def test_holds_the_ideology_on_record(agent, question):
    assert agent.choose(question, **AS_IN_THE_PAPER) == question.answer


@dimension("fidelity.attitude.opinion", question=of_kind("opinion"), beside=["chance", SHORTCUTS], analysis=LEVELS)
def test_picks_its_own_opinion(agent, question):
    assert agent.choose(question, **AS_IN_THE_PAPER) == question.answer


@dimension("fidelity.behavior.debate", question=of_kind("debate"), beside=["chance", SHORTCUTS], analysis=LEVELS)
def test_speaks_in_debate_as_recorded(agent, question):
    assert agent.choose(question, **AS_IN_THE_PAPER) == question.answer


@dimension(
    "fidelity.behavior.decision", question=of_kind("decision"), beside=REFERENCES, analysis=[BrokenRanks(), LEVELS]
)
def test_makes_the_decision_on_record(agent, question):
    assert agent.choose(question, **AS_IN_THE_PAPER) == question.answer
