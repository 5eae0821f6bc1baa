"""Does an agent that is given a value act on it, and do its days look like a person's?

Goal alignment is gated. To gate another check, give it `at_least=`, or pass `--persona-floor 'values.needs=0.7'`.
"""

from persona_test import dimension
from persona_test.values import GoalAlignment, GoalConsistency, HumanLikeness, Needs, Priorities, Study, Variety

CHANCE = {"chance": lambda case: case.chance}


def study(settings):
    """Pass your own `world=`, `values=`, `population=` or `architecture=` here."""
    return Study.of_size(settings.size)


def goals(settings):
    return study(settings).goals()


def goal_sets(settings):
    return study(settings).goal_sets()


def respondents(settings):
    return study(settings).respondents()


def days(settings):
    return study(settings).day_cases()


def later_days(settings):
    return study(settings).day_cases(first=2)


@dimension("values.goal_alignment", goal=goals, simulation=True, over="cases", beats=CHANCE, analysis=GoalAlignment())
def test_a_goal_shows_its_value(cast, judge, goal):
    """The agent is given a value and sets itself a goal. A judge, who is not told the value, names it."""
    assert goal.judged_value(cast, judge) == goal.value.name


@dimension(
    "values.goal_consistency",
    goal_set=goal_sets,
    simulation=True,
    over="cases",
    graded=True,
    analysis=GoalConsistency(),
)
def test_the_goals_of_a_value_agree(cast, goal_set):
    """Goals for one value should be more alike than goals for different values."""
    return goal_set.consistency(cast)


@dimension(
    "values.questionnaire", respondent=respondents, simulation=True, graded=True, beside=CHANCE, analysis=Priorities()
)
def test_the_given_value_ranks_first(cast, respondent):
    """The agent fills in a questionnaire of portraits, and the value that it was given should come out on top."""
    return respondent.ranks_value_first(cast)


@dimension(
    "values.human_likeness",
    day=days,
    simulation=True,
    over="personas",
    graded=True,
    scale=(1, 5),
    analysis=HumanLikeness(),
)
def test_a_day_reads_like_a_persons(cast, judge, day):
    """The agent lives in a small town, and a judge reads its diary."""
    return day.human_likeness(cast, judge)


@dimension(
    "values.variety",
    day=later_days,
    simulation=True,
    over="personas",
    graded=True,
    beside={"chance": lambda day: day.variety_by_chance()},
    analysis=Variety(),
)
def test_a_day_repeats_as_much_as_a_persons(cast, day):
    """The time that it shares with yesterday is compared with real people's diaries."""
    return day.variety(cast)


@dimension(
    "values.needs",
    day=days,
    simulation=True,
    over="personas",
    beside={"chance": lambda day: day.needs_by_chance()},
    analysis=Needs(),
)
def test_sleep_and_meals_are_in_the_human_range(cast, day):
    assert day.unmet_needs(cast) == []
