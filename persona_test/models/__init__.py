"""Routes to language models, and the cache, retries and cost limit that all routes share."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from persona_test.core.errors import PromptTooLong
    from persona_test.models._backend import Backend, Reply, Request, TryAgain
    from persona_test.models._backend import NotCached as NotCached
    from persona_test.models._model import Model
    from persona_test.models._pool import ModelPool as ModelPool
    from persona_test.models._pool import open_model
    from persona_test.models._pool import open_pool as open_pool
    from persona_test.models.local.embedder import Embedder
    from persona_test.models.options import DEFAULT_MODEL as DEFAULT_MODEL

__all__ = ["Backend", "Embedder", "Model", "PromptTooLong", "Reply", "Request", "TryAgain", "open_model"]

# Every pytest run imports this package for its hook, so its names load on first use.
_HOMES = {
    "Embedder": "local.embedder",
    "Model": "_model",
    "NotCached": "_backend",
    "ModelPool": "_pool",
    "open_model": "_pool",
    "open_pool": "_pool",
    "DEFAULT_MODEL": "options",
}


def __getattr__(name: str) -> Any:
    if name not in __all__ and name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name == "PromptTooLong":
        return importlib.import_module("persona_test.core.errors").PromptTooLong
    return getattr(importlib.import_module(f"{__name__}.{_HOMES.get(name, '_backend')}"), name)
