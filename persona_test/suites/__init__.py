"""Personas, questions and memories, and the reading of files."""

from persona_test.suites._records import Memory, Persona, Question

__all__ = ["Memory", "Persona", "Question"]
