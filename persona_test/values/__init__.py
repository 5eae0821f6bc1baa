"""Value-driven agents in a small town, and checks of how well an agent holds a value and lives a human day."""

from persona_test.values._day_analyses import HumanLikeness, Needs, Variety
from persona_test.values._goal_analyses import GoalAlignment, GoalConsistency
from persona_test.values._internal import BASIC_NEEDS, SCHWARTZ_VALUES, Need, Value
from persona_test.values._life import Life
from persona_test.values._priorities import Priorities
from persona_test.values._prompts import ValuePrompts
from persona_test.values._questionnaire import load_questionnaire
from persona_test.values._study import Study
from persona_test.values._world_file import load_world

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
