"""The architectures that drive a protagonist, and the life that each then lives in a town."""

from persona_test.values.agents._diary import Day, TimeStep
from persona_test.values.agents._life import Life
from persona_test.values.agents._prompter import Prompter
from persona_test.values.agents._value_driven import form_goal
