"""The built-in routes from a model string to a back end. A `pytest_persona_backend` hook is asked first."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from persona_test.models._backend import Backend


def backend_for(name: str) -> Backend:
    if name.startswith("nli:"):
        from persona_test.models.local.entailment import EntailmentBackend

        return EntailmentBackend(name.removeprefix("nli:"))
    if name.startswith("hf:"):
        from persona_test.models.local import LocalBackend

        return LocalBackend(name.removeprefix("hf:"))
    # Some providers' own names hold an @, as in vertex_ai/claude-3-haiku@20240307.
    if re.search(r"://|@[\w.-]+:\d", name):
        from persona_test.models.remote import ServerBackend

        return ServerBackend(name)
    from persona_test.models.remote import LiteLLMBackend

    return LiteLLMBackend(name)
