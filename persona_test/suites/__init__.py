"""Suites of personas, questions and memories, and the folders that store them."""

from persona_test.core.personas import Memory, Persona, Question
from persona_test.suites._loading import load_suite
from persona_test.suites._memories import unknown_persona as unknown_persona
from persona_test.suites._saving import check_destination as check_destination
from persona_test.suites._saving import save_suite
from persona_test.suites._suite import Suite

__all__ = ["Memory", "Persona", "Question", "Suite", "load_suite", "save_suite"]
