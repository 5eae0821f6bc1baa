"""Personas, questions and memories, and the reading of files."""

from persona_test.core.personas import Memory, Persona, Question
from persona_test.suites._loading import load_suite
from persona_test.suites._memories import unknown_persona
from persona_test.suites._saving import check_destination, save_suite
from persona_test.suites._suite import Suite

__all__ = ["Memory", "Persona", "Question", "Suite", "check_destination", "load_suite", "save_suite", "unknown_persona"]
