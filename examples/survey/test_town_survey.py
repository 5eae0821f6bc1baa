"""Can synthetic respondents stand in for a fictional town's transport survey? Run: pytest examples/survey

The respondent is scripted, so that the example needs no model. Remove `make_agent` to test the model in
--persona-model, or return your own agent from it.
"""

import random
import re
from pathlib import Path

import pytest

from persona_test import dimension
from persona_test.surveys import AgainstPeople, SimilarToPeople, load_survey

HERE = Path(__file__).parent
questions = load_survey(HERE / "responses.csv", HERE / "codebook.yaml").questions()


@dimension(
    "town.answers",
    question=questions,
    beats=("commonest", "shuffled"),
    beside=("chance", "commonest:district"),
    analysis=AgainstPeople(),
)
def test_answers_as_the_person_did(agent, question):
    assert agent.choose(question) == question.answer


@dimension("town.similarity", question=questions, analysis=SimilarToPeople(as_score=True))
def test_answers_are_distributed_like_the_towns(agent, question):
    assert agent.choose(question) == question.answer


@pytest.fixture(scope="session")
def make_agent():
    return scripted_respondent


AGREEMENT = ("Strongly disagree", "Disagree", "Neither", "Agree", "Strongly agree")
COMMUTES = ("On foot or by bike", "By bus", "By car")
COMMUTE_ODDS = {"the centre": (7, 1, 2), "the suburbs": (1, 2, 7), "the countryside": (0, 1, 9)}
SUPPORT = {"the centre": 3.9, "the suburbs": 3.2, "the countryside": 2.2}


def scripted_respondent(persona, model):
    district, cars = persona.traits["district"], int(persona.traits["cars"])

    def reply(messages):
        asked = messages[-1]["content"]
        dice = random.Random(f"{persona.id} {asked.splitlines()[0]}")
        if "get to work" in asked:
            answer = dice.choices(COMMUTES, COMMUTE_ODDS[district])[0]
        else:
            answer = AGREEMENT[min(4, max(0, round(dice.gauss(SUPPORT[district] - 0.4 * cars, 0.6))))]
        return "Answer: " + re.search(rf"^([A-Z])\. {answer}$", asked, re.MULTILINE)[1]

    return reply
