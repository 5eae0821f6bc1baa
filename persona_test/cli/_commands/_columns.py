"""Tables for the terminal."""

from persona_test.core.columns import print_columns, with_interval

__all__ = ["print_columns", "with_interval"]
