"""Test LLM agents that play a person, with pytest.

Names are imported on first use, because pytest loads this package in every run, related or not.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from persona_test.conversations import load_persona
    from persona_test.core.errors import AgentError, FatalModelError, InputError, ModelError, PersonaTestError, Skip
    from persona_test.core.recording import (
        note,
        note_choice,
        note_no_answer,
        note_turn,
        note_unparsed,
        side_work,
        together,
    )
    from persona_test.core.results import Analysis, CaseResult, Exhibit, Figure, Findings
    from persona_test.plugin.checks import dimension
    from persona_test.suites import Memory, Persona, Question, Suite, load_suite

__all__ = [
    "AgentError",
    "Analysis",
    "CaseResult",
    "Exhibit",
    "FatalModelError",
    "Figure",
    "Findings",
    "InputError",
    "Memory",
    "ModelError",
    "Persona",
    "PersonaTestError",
    "Question",
    "Skip",
    "Suite",
    "dimension",
    "load_persona",
    "load_suite",
    "note",
    "note_choice",
    "note_no_answer",
    "note_turn",
    "note_unparsed",
    "side_work",
    "together",
]

_HOMES = ("core.errors", "core.results", "core.recording", "suites", "plugin.checks", "conversations")


def __getattr__(name: str) -> Any:
    if name in __all__:
        for home in _HOMES:
            module = importlib.import_module(f"{__name__}.{home}")
            if hasattr(module, name):
                globals()[name] = getattr(module, name)
                return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
