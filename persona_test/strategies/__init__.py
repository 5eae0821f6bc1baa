"""Hypothesis strategies that look for a persona or wording that breaks an agent, and shrink it to the smallest."""

from persona_test.strategies._personas import personas
from persona_test.strategies._questions import option_orders, questions, rewordings
from persona_test.strategies._settings import model_settings

__all__ = ["model_settings", "option_orders", "personas", "questions", "rewordings"]
