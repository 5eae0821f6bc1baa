"""PoliSim's experiments, which `persona-test experiment` runs."""

from persona_test.fidelity.experiments._conditions import anonymise, compare_agents, cross_dimension_context, free_text
from persona_test.fidelity.experiments._experiment import ConditionScore, Experiment, LevelScores
from persona_test.fidelity.experiments._memory_form import Dialogue, prompt_or_weights
