"""JSON as the record and the baseline keep it: versioned, strict, and free of secrets."""

from __future__ import annotations

import dataclasses
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from persona_test.core.errors import InputError
from persona_test.core.secrets import redact
from persona_test.files.documents import read_json


def to_json(value: Any, *, indent: int | None = None) -> str:
    """NaN becomes null, and whatever else a user noted becomes text."""
    try:
        text = json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False, default=_simple)
    except (ValueError, TypeError):
        text = json.dumps(_finite(value), indent=indent, ensure_ascii=False)
    # Half a surrogate pair cannot be written as UTF-8, and some readers end a line at these three.
    if not text.isascii():
        text = text.encode(errors="backslashreplace").decode()
        text = text.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085")
    return redact(text)


def read_versioned(path: Path, *, what: str, newest: int, remedy: str) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no {what} at {path}. {remedy}")
    data = read_json(path)
    version = data.get("format") if isinstance(data, dict) else None
    if not isinstance(version, int) or version < 1:
        raise InputError(f'{path} is not a {what}: it has no "format". {remedy}')
    if version > newest:
        raise InputError(f"{path} has format {version}, and this release reads up to {newest}. Upgrade persona-test.")
    return dict(data)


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
