"""Does the agent answer a survey as the real person did? The people are from the 1996 American National Election Study.

Only the vote is gated. To gate another check, add `beats=` or `at_least=` to it, or remove `gate=False`.
"""

import pytest

from persona_test import dimension
from persona_test.surveys import AgainstPeople, SimilarToPeople, anes_1996, respond

BASELINES = ("chance", "commonest", "commonest:party")


@pytest.fixture
def voters(persona_settings):
    """Drawn by the run's seed: 60 people at the quick size, and all 944 otherwise."""
    return anes_1996().sample(60 if persona_settings.size == "quick" else None, seed=persona_settings.seed)


@pytest.fixture
def raters(persona_settings):
    """A scale of seven options makes a longer prompt, so the quick size asks fewer people."""
    return anes_1996().sample(12 if persona_settings.size == "quick" else None, seed=persona_settings.seed)


@pytest.fixture
def votes(voters):
    return voters.questions("vote")


@pytest.fixture
def ideologies(raters):
    """A question's own answer is kept out of the profile."""
    return raters.questions("ideology")


@pytest.fixture
def placements(raters):
    return raters.questions("clinton", "dole")


@pytest.fixture
def votes_and_placements(votes, placements):
    return votes + placements


@dimension(
    "survey.vote", question="votes", beats="commonest", beside=("chance", "commonest:party"), analysis=AgainstPeople()
)
def test_votes_as_the_person_did(agent, question):
    assert respond(agent, question) == question.answer


@dimension("survey.ideology", question="ideologies", beside=BASELINES, analysis=AgainstPeople())
def test_has_the_persons_ideology(agent, question):
    assert respond(agent, question) == question.answer


@dimension("survey.placement", question="placements", beside=BASELINES, analysis=AgainstPeople())
def test_places_the_candidates_as_the_person_did(agent, question):
    assert respond(agent, question) == question.answer


@dimension("survey.similarity", question="votes_and_placements", analysis=SimilarToPeople(gate=False, as_score=True))
def test_answers_are_distributed_like_the_peoples(agent, question):
    """The score is 1 less the distance between the distributions. The replies are already in the cache."""
    assert respond(agent, question) == question.answer
