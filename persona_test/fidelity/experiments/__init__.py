"""PoliSim's experiments, which `persona-test experiment` runs."""

from persona_test.fidelity.experiments._bench import Bench, Row
from persona_test.fidelity.experiments._conditions import anonymise, compare_agents, free_text, lend_context
from persona_test.fidelity.experiments._memory_form import Dialogue, prompt_or_weights

__all__ = ["Bench", "Dialogue", "Row", "anonymise", "compare_agents", "free_text", "lend_context", "prompt_or_weights"]
