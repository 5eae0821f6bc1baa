"""Where cache entries live: a folder, or a Redis server. Keys are digests and values are JSON text."""

from __future__ import annotations

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NotRequired, TypedDict, cast

from persona_test.core.errors import InputError, PersonaTestError

FORMAT = 1
# The longest wait for a locked or silent store.
PATIENCE_SECONDS = 5.0


class Stored(TypedDict):
    format: int
    kind: str
    model: str
    # In Unix time.
    created: int
    run: NotRequired[str]
    # Shaped by `kind`.
    value: Any


class StoreError(PersonaTestError):
    """The store cannot be read or written."""


class Store(ABC):
    """Its methods are called from many threads at once, and raise StoreError."""

    # Its path or address, fit to show.
    place: str

    @abstractmethod
    def get(self, key: str) -> str | None: ...

    @abstractmethod
    def put(self, entries: Mapping[str, str]) -> None: ...

    @abstractmethod
    def items(self) -> Iterator[tuple[str, str]]: ...

    @abstractmethod
    def delete(self, keys: Iterable[str]) -> None: ...

    @abstractmethod
    def claim(self, name: str, seconds: float) -> bool:
        """Take a name for some seconds, unless another process holds it."""

    @abstractmethod
    def renew(self, names: Iterable[str], seconds: float) -> None: ...

    @abstractmethod
    def release(self, name: str) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


def read_entry(text: str, place: str) -> Stored | None:
    """None if it is damaged."""
    try:
        return check_entry(json.loads(text), place)
    except (ValueError, RecursionError):
        return None


def check_entry(entry: Any, place: str) -> Stored | None:
    if not isinstance(entry, dict) or not isinstance(entry.get("format"), int):
        return None
    if entry["format"] > FORMAT:
        raise InputError(
            f"{place} holds cache entries in format {entry['format']}, and this persona-test reads format {FORMAT}. "
            "Upgrade persona-test, or use another cache."
        )
    created, is_sound = entry.get("created"), _KINDS.get(str(entry.get("kind")))
    if not (isinstance(created, int) and 0 <= created < 2**35 and isinstance(entry.get("model"), str)):
        return None
    return cast(Stored, entry) if is_sound and "value" in entry and is_sound(entry["value"]) else None


def _is_reply(value: Any) -> bool:
    if not isinstance(value, dict) or not isinstance(value.get("text"), str):
        return False
    dropped = value.get("dropped", [])
    return isinstance(dropped, list) and all(isinstance(name, str) for name in dropped)


def _is_weights(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(row, list) and all(isinstance(x, float) and math.isfinite(x) for x in row) for row in value
    )


_KINDS: dict[str, Callable[[Any], bool]] = {
    "reply": _is_reply,
    "weights": _is_weights,
    "too long": lambda value: isinstance(value, str),
    "revision": lambda value: isinstance(value, str),
    "remembered": lambda value: True,
}
