"""Optional dependencies, imported when they are first needed."""

from __future__ import annotations

import importlib
from typing import Any

from persona_test.core.errors import InputError


def require(module: str, *, extra: str) -> Any:
    """Import a module, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        reason = str(error)
    raise InputError(
        f"This needs {module}, which cannot be imported ({reason}). "
        f'In your copy of persona-test, run: pip install ".[{extra}]"'
    )
