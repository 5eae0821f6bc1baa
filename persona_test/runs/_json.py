"""JSON as the record and the baseline keep it: strict, and free of secrets."""

from __future__ import annotations

import dataclasses
import functools
import json
import math
from collections.abc import Mapping
from typing import Any

import msgspec

from persona_test.core.secrets import redact


def to_json(value: Any, *, indent: int | None = None) -> str:
    """NaN becomes null, and whatever else a user noted becomes text."""
    return _writable(_strict(value, indent))


def line_to_json(line: Mapping[str, object]) -> str:
    """The same values in a fraction of the time, for a case's line. Only its notes can hold anything but plain JSON."""
    try:
        encoded = msgspec.json.encode({**line, "notes": msgspec.Raw(_strict(line["notes"], None).encode())})
    except (TypeError, ValueError):
        return to_json(line)
    return _writable(encoded.decode())


def _strict(value: Any, indent: int | None) -> str:
    try:
        return _encoder(indent).encode(value)
    except (ValueError, TypeError):
        return _encoder(indent).encode(_finite(value))


@functools.cache
def _encoder(indent: int | None) -> json.JSONEncoder:
    return json.JSONEncoder(indent=indent, ensure_ascii=False, allow_nan=False, default=_simple)


def _writable(text: str) -> str:
    # Half a surrogate pair cannot be written as UTF-8, and some readers end a line at these three.
    if not text.isascii():
        text = text.encode(errors="backslashreplace").decode()
        text = text.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085")
    return redact(text)


def _simple(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.repr}
    return sorted(map(str, value)) if isinstance(value, set | frozenset) else str(value)


def _finite(value: Any, depth: int = 50) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if not depth:
        return "..."
    if isinstance(value, dict):
        return {str(key): _finite(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item, depth - 1) for item in value]
    return _finite(_simple(value), depth - 1)
