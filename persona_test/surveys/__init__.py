"""Agents against the real people who answered a survey."""

from persona_test.surveys._america_in_one_room import load_america_in_one_room
from persona_test.surveys._analyses import AgainstPeople, SameEffects, SimilarToPeople
from persona_test.surveys._anes import anes_1996
from persona_test.surveys._compare import compare_answers, compare_run
from persona_test.surveys._loading import load_survey
from persona_test.surveys._opinionqa import load_opinionqa, load_pew
from persona_test.surveys._questions import TYPICAL, SurveyPrompts
from persona_test.surveys._survey import Survey
from persona_test.surveys.exports.qualtrics import load_qualtrics
from persona_test.surveys.study.results import SurveyStudy

__all__ = [
    "TYPICAL",
    "AgainstPeople",
    "SameEffects",
    "SimilarToPeople",
    "Survey",
    "SurveyPrompts",
    "SurveyStudy",
    "anes_1996",
    "compare_answers",
    "compare_run",
    "load_america_in_one_room",
    "load_opinionqa",
    "load_pew",
    "load_qualtrics",
    "load_survey",
]
