"""Hypothesis settings for tests in which every example is a slow, and perhaps paid, model call."""

from hypothesis import HealthCheck, Phase, settings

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
