"""Agents against the real people who answered a survey."""

from persona_test.surveys._anes import anes_1996
from persona_test.surveys._survey import Survey

__all__ = ["Survey", "anes_1996"]
