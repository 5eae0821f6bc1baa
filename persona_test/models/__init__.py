"""Routes to language models, with the cache, the retries and the cost limit that all routes share."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from persona_test.core.errors import PromptTooLong
    from persona_test.models._backend import Backend, NotCached, Reply, Request, TryAgain
    from persona_test.models._model import Model
    from persona_test.models._pool import ModelPool, diagnose, open_model, open_pool
    from persona_test.models.local.embedder import Embedder
    from persona_test.models.options import DEFAULT_MODEL

__all__ = ["Backend", "Embedder", "Model", "PromptTooLong", "Reply", "Request", "TryAgain", "open_model"]

# Every pytest run imports this package for its options, so its names load on first use.
_NAMES_BY_MODULE = {
    "core.errors": ("PromptTooLong",),
    "models._backend": ("Backend", "NotCached", "Reply", "Request", "TryAgain"),
    "models._model": ("Model",),
    "models._pool": ("ModelPool", "diagnose", "open_model", "open_pool"),
    "models.local.embedder": ("Embedder",),
    "models.options": ("DEFAULT_MODEL",),
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(importlib.import_module(f"persona_test.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
