"""Moved to persona_test.models.options."""

from persona_test.models.options import add_model_options, open_pool

__all__ = ["add_model_options", "open_pool"]
