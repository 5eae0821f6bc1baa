"""Hypothesis strategies that look for a persona or wording that breaks an agent, and shrink it to the smallest."""

from hypothesis import HealthCheck, Phase, settings

from persona_test.strategies._personas import personas
from persona_test.strategies._questions import option_orders, questions, rewordings

__all__ = ["model_settings", "option_orders", "personas", "questions", "rewordings"]

settings.register_profile(
    "persona",
    max_examples=25,
    deadline=None,
    # The same examples on each run are answered from the reply cache.
    derandomize=True,
    database=None,
    # The explain phase, and shrinking several failures at once, would each make hundreds of further calls.
    phases=(Phase.explicit, Phase.generate, Phase.shrink),
    report_multiple_bugs=False,
    suppress_health_check=(HealthCheck.too_slow,),
)

model_settings = settings.get_profile("persona")
"""A decorator with hypothesis settings for slow or paid model calls: 25 fixed examples and no deadline."""
