"""The architectures that drive a protagonist, and the life that each then lives in a town."""

from persona_test.values.agents._diary import Action, Day, Step, Unread
from persona_test.values.agents._life import Life
from persona_test.values.agents._mind import Mind
from persona_test.values.agents._value_driven import form_goal

__all__ = ["Action", "Day", "Life", "Mind", "Step", "Unread", "form_goal", "own_samples"]
