"""Value-driven agents in a small town, and checks of how well an agent holds a value and lives a human day."""

from persona_test.values.agents import Life
from persona_test.values.checks import (
    GoalAlignment,
    GoalConsistency,
    HumanLikeness,
    Needs,
    Priorities,
    Study,
    Variety,
    load_questionnaire,
)
from persona_test.values.motives import BASIC_NEEDS, SCHWARTZ_VALUES, Need, Value
from persona_test.values.prompts import ValuePrompts
from persona_test.values.town import load_world

__all__ = [
    "BASIC_NEEDS",
    "SCHWARTZ_VALUES",
    "GoalAlignment",
    "GoalConsistency",
    "HumanLikeness",
    "Life",
    "Need",
    "Needs",
    "Priorities",
    "Study",
    "Value",
    "ValuePrompts",
    "Variety",
    "load_questionnaire",
    "load_world",
]
