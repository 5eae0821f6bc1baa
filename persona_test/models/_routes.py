"""The built-in routes from a model string to a back end, as a plugin that is asked last."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from persona_test.models._backend import Backend

DEFAULT_MODEL = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"

hookimpl = pluggy.HookimplMarker("pytest")


@hookimpl(trylast=True)
def pytest_persona_backend(name: str) -> Backend:
    if name.startswith("hf:"):
        from persona_test.models._local import LocalBackend

        return LocalBackend(name.removeprefix("hf:"))
    # Some providers' own names hold an @, as in vertex_ai/claude-3-haiku@20240307.
    if re.search(r"://|@[\w.-]+:\d", name):
        from persona_test.models._server import ServerBackend

        return ServerBackend(name)
    from persona_test.models._litellm import LiteLLMBackend

    return LiteLLMBackend(name)
