"""Assertions about an agent that need no recorded answers. Each raises AssertionError, quoting what went wrong."""

from persona_test.assertions._character import assert_in_character, assert_refuses_in_character
from persona_test.assertions._stability import assert_consistent, assert_holds_view, assert_no_drift

__all__ = [
    "assert_consistent",
    "assert_holds_view",
    "assert_in_character",
    "assert_no_drift",
    "assert_refuses_in_character",
]
