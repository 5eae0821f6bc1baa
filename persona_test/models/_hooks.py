"""The hook through which every back end enters, the built-in ones too."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from persona_test.models._backend import Backend

hookspec = pluggy.HookspecMarker("pytest")


@hookspec(firstresult=True)
def pytest_persona_backend(name: str) -> Backend | None:
    """Return a back end for this model string, or None to leave it to other plugins."""
