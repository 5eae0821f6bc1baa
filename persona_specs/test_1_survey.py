"""Does the agent answer a survey as the real person did? The people are from the 1996 American National Election Study.

Only the vote is gated. To gate another check, add `beats=` or `at_least=` to it, or remove `gate=False`.
"""

from persona_test import dimension
from persona_test.surveys import AgainstPeople, SimilarToPeople, anes_1996

REFERENCES = ("chance", "commonest", "commonest:party")


def people(settings, quick):
    """So many at the quick size, and otherwise all 944. Every seed gets the same people, so no gate hangs on it."""
    return anes_1996().sample(quick if settings.size == "quick" else None, seed=0)


def votes(settings):
    return people(settings, quick=150).questions("vote")


def ideologies(settings):
    """A question's own answer is kept out of the profile."""
    return people(settings, quick=8).questions("ideology")


def placements(settings):
    return people(settings, quick=8).questions("clinton", "dole")


def votes_and_placements(settings):
    return votes(settings) + placements(settings)


@dimension("survey.ideology", question=ideologies, beside=REFERENCES, analysis=AgainstPeople())
def test_has_the_persons_ideology(agent, question):
    assert agent.choose(question) == question.answer


@dimension("survey.placement", question=placements, beside=REFERENCES, analysis=AgainstPeople())
def test_places_the_candidates_as_the_person_did(agent, question):
    assert agent.choose(question) == question.answer


@dimension("survey.vote", question=votes, beats="commonest", beside=REFERENCES, analysis=AgainstPeople())
def test_votes_as_the_person_did(agent, question):
    assert agent.choose(question) == question.answer


@dimension("survey.similarity", question=votes_and_placements, analysis=SimilarToPeople(gate=False, as_score=True))
def test_answers_are_distributed_like_the_peoples(agent, question):
    """The score is 1 less the distance between the distributions. The replies are already in the cache."""
    assert agent.choose(question) == question.answer
