"""Personas, questions and memories, and the reading of files."""

from persona_test.suites._loading import load_suite
from persona_test.suites._records import Memory, Persona, Question
from persona_test.suites._saving import save_suite
from persona_test.suites._suite import Suite

__all__ = ["Memory", "Persona", "Question", "Suite", "load_suite", "save_suite"]
