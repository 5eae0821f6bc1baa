"""The cases and analyses of the six checks, and the comparison of architectures."""

from persona_test.values.checks._comparison import COMPARED, MeasuredDay, measure, tabulate
from persona_test.values.checks._day_analyses import HumanLikeness, Needs, Variety
from persona_test.values.checks._goal_analyses import GoalAlignment, GoalConsistency
from persona_test.values.checks._goals import ask_judge
from persona_test.values.checks._priorities import Priorities
from persona_test.values.checks._questionnaire import SCALE, load_questionnaire
from persona_test.values.checks._study import Study
