"""Small models that a measure uses by itself. A run caches their calls, and outside one they load directly."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from persona_test.models._model import Model

_opener: ContextVar[Callable[[str], "Model"] | None] = ContextVar("persona_test_helpers", default=None)


@contextmanager
def caching_through(open_model: Callable[[str], "Model"]) -> Iterator[None]:
    token = _opener.set(open_model)
    try:
        yield
    finally:
        _opener.reset(token)


def remembered(model_name: str, key_parts: object, compute: Callable[[], Any]) -> Any:
    open_model = _opener.get()
    return open_model(model_name).remember(key_parts, compute) if open_model else compute()
