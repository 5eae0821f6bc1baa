"""A model against wave 26 of Pew Research Center's American Trends Panel, on what contributes to gun violence.

    PERSONA_TEST_DATA=DATA pytest examples/survey/pew_wave_26.py

DATA/opinionqa holds Pew's "ATP W26.sav" and OpinionQA's info.csv. --persona-size paper asks everyone everything.
"""

import os
from pathlib import Path

import pytest

from persona_test import dimension
from persona_test.surveys import AgainstPeople, SimilarToPeople, load_pew


@pytest.fixture
def questions(persona_settings):
    folder = Path(os.environ["PERSONA_TEST_DATA"], "opinionqa")
    survey = load_pew(folder / "ATP W26.sav", info=folder / "info.csv", groups=["party"])
    if persona_settings.size == "paper":
        return survey.questions()
    keys = [key for key in survey.items if key.startswith("GUNCONTRIB")]
    return survey.sample(20, seed=persona_settings.seed).questions(*keys)


@dimension(
    "survey.pew",
    question="questions",
    beside=("chance", "commonest", "commonest:party"),
    analysis=(AgainstPeople(), SimilarToPeople(gate=False)),
)
def test_answers_as_the_person_did(agent, question):
    assert agent.choose(question) == question.answer
