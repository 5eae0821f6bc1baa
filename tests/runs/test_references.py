from statistics import fmean

import pytest

from persona_test import Persona, Question
from persona_test.runs._cases import prepare_cases
from persona_test.runs._references import built_in_scorer
from persona_test.surveys import anes_1996


def scores(name, questions):
    return list(map(built_in_scorer(name, prepare_cases(questions, "check")), questions))


def poll(answers, groups=None):
    people = [Persona(f"p{i}", "", "", {"group": group}) for i, group in enumerate(groups or answers)]
    return [Question("q", person, "?", ("y", "n"), answer) for person, answer in zip(people, answers, strict=True)]


def test_a_persona_does_not_vote_for_its_own_answer():
    # In group a, each y sees one y and one n, and the n sees two y. The lone b falls back to everyone else.
    assert scores("commonest:group", poll("yynn", "aaab")) == [0.5, 0.5, 0, 0]


def test_an_even_split_scores_a_half_and_not_nothing():
    assert fmean(scores("commonest", poll("yyynnn"))) == 0.5


def test_a_question_that_only_one_persona_gets_falls_back_to_chance():
    assert scores("commonest", poll("y")) == [0.5]


def test_anes_1996():
    survey = anes_1996()
    assert fmean(scores("commonest", survey.questions("vote"))) == pytest.approx(551 / 944)
    assert fmean(scores("commonest:party", survey.questions("vote"))) == pytest.approx(0.905, abs=0.001)


def test_a_sample_is_compared_with_the_whole_survey():
    minority = [question for question in anes_1996().questions("vote") if "Dole" in question.answer][:10]
    assert scores("commonest", minority) == [0] * 10
