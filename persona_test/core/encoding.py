"""JSON that is quick for plain data, and never fails on what a model or a user put in it."""

import dataclasses
import json
import math
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import structs


def to_json_bytes(value: object) -> bytes:
    """A value as JSON in UTF-8."""
    try:
        return msgspec.json.encode(value)
    except (TypeError, ValueError, RecursionError):
        # msgspec refuses a lone surrogate and an unknown object.
        return json.dumps(plain(value), ensure_ascii=False).encode(errors="backslashreplace")


def from_json(text: str | bytes) -> Any:
    """The value of a JSON text. It raises `ValueError` if that is no JSON."""
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return json.loads(text)


def plain(value: Any, depth: int = 50) -> Any:
    """Any value as JSON values. NaN becomes None, and an object that holds no data becomes text."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, (str, int)):
        return value
    if not depth:
        return "..."
    if isinstance(value, (dict, Mapping)):
        return {str(key): plain(item, depth - 1) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item, depth - 1) for item in value]
    return plain(_unwrapped(value), depth - 1)


def _unwrapped(value: Any) -> object:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, msgspec.Struct):
        return structs.asdict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.repr}
    return sorted(map(str, value)) if isinstance(value, set | frozenset) else str(value)
