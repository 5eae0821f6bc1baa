"""Does an agent that is given a value act on it, and do its days look like a person's?

These checks are reported. To gate one, give it `at_least=`, or pass `--persona-floor 'values.needs=0.7'`.
"""

import pytest

from persona_test import dimension
from persona_test.values import GoalAlignment, GoalConsistency, HumanLikeness, Needs, Priorities, Study, Variety

CHANCE = {"chance": lambda case: case.chance}


@pytest.fixture
def study(persona_settings):
    """Pass your own `world=`, `values=`, `population=` or `architecture=` here."""
    return Study.of_size(persona_settings.size)


@pytest.fixture
def goals(study):
    return study.goals()


@pytest.fixture
def goal_sets(study):
    return study.goal_sets()


@pytest.fixture
def respondents(study):
    return study.respondents()


@pytest.fixture
def days(study):
    return study.day_cases()


@pytest.fixture
def later_days(study):
    return study.day_cases(first=2)


@dimension("values.goal_alignment", goal="goals", over="cases", beside=CHANCE, analysis=GoalAlignment())
def test_a_goal_shows_its_value(cast, judge, goal):
    assert goal.judged_value(cast, judge) == goal.value.name


@dimension("values.goal_consistency", goal_set="goal_sets", over="cases", graded=True, analysis=GoalConsistency())
def test_the_goals_of_a_value_agree(cast, goal_set):
    return goal_set.consistency(cast)


@dimension("values.questionnaire", respondent="respondents", graded=True, beside=CHANCE, analysis=Priorities())
def test_the_given_value_ranks_first(cast, respondent):
    return respondent.ranks_value_first(cast)


@dimension("values.human_likeness", day="days", over="personas", graded=True, scale=(1, 5), analysis=HumanLikeness())
def test_a_day_reads_like_a_persons(cast, judge, day):
    return day.human_likeness(cast, judge)


@dimension("values.variety", day="later_days", over="personas", graded=True, analysis=Variety())
def test_a_day_repeats_as_much_as_a_persons(cast, day):
    return day.variety(cast)


@dimension("values.needs", day="days", over="personas", analysis=Needs())
def test_sleep_and_meals_are_in_the_human_range(cast, day):
    assert day.unmet_needs(cast) == []
