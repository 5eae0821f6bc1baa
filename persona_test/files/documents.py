"""YAML and JSON files, read as plain data within limits."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from persona_test.core.errors import InputError
from persona_test.files import limits
from persona_test.files.problems import quoted
from persona_test.files.text import AnyPath, clean, read_text, without_fence

_Value = TypeVar("_Value")

_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_SPACE = re.compile(r"\s*")


def read_document(path: AnyPath) -> Any:
    """Dicts, lists and text. Every scalar stays as it was typed (`007`, `No`, `1.50`), and null is empty text."""
    path = Path(path)
    text = without_fence(read_text(path))
    if not text.strip():
        raise InputError(f"{path}: the file is empty.")
    if path.suffix.lower() not in (".json", ".jsonl", ".ndjson"):
        from persona_test.files._yaml import parse_yaml

        return parse_yaml(text, path)
    values = parse_json_values(text, path)
    return values[0] if len(values) == 1 else values


def read_json(path: AnyPath, *, max_bytes: int = limits.DOCUMENT_BYTES) -> Any:
    """Standard JSON with its numbers, booleans and nulls: for files that a program wrote."""
    text = read_text(path, max_bytes=max_bytes)
    _check_size(text, path)
    try:
        value = _TYPED.decode(text)
    except (ValueError, RecursionError) as error:
        raise _unreadable(error, path) from None
    level = [value]
    for _ in range(limits.NESTING + 1):
        level = [child for parent in level for child in _children(parent) if isinstance(child, dict | list)]
        if not level:
            return value
    raise _unreadable(RecursionError(), path)


def parse_json_values(text: str, place: object) -> list[Any]:
    """The JSON values in a text, as `read_document` gives them. A short text may be JSON5."""
    _check_size(text, place)
    try:
        try:
            values = list(_values_in(text))
        except json.JSONDecodeError:
            if len(text) > limits.JSON5_CHARACTERS:
                raise
            values = [_json5_value(text)]
        return [_as_text(value, 0) for value in values]
    except (ValueError, RecursionError) as error:
        raise _unreadable(error, place) from None


def parse_json_line(line: str, prefix: str, number: int) -> list[Any]:
    """The same, faster for a line that holds one object with nothing wrong in it."""
    if len(line) < limits.DOCUMENT_VALUES:
        try:
            value, end = _TEXTUAL.raw_decode(line)
            if isinstance(value, dict) and line[end:] == "\n":
                # Only an escape can bring in a character that `read_lines` has not cleaned already.
                if "\\u" not in line and "\\r" not in line:
                    for key, item in value.items():
                        value[key] = item.strip() if type(item) is str else _as_text(item, 1)
                    return [value]
                return [_as_text(value, 0)]
        except (ValueError, RecursionError):
            pass  # The general path raises the error.
    return parse_json_values(line, f"{prefix} {number}")


def _values_in(text: str) -> Iterator[Any]:
    position = 0
    while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        value, position = _TEXTUAL.raw_decode(text, position)
        yield value


def _digits(digits: str, base: int = 10) -> str:
    return digits


def _json5_value(text: str) -> Any:
    import json5

    value, error, position = json5.parse(text, parse_int=_digits, **_AS_TYPED)
    if error:
        raise json.JSONDecodeError(re.sub(r"^<string>:\d+ | at column \d+$", "", error), text, position)
    return value


def _as_text(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return clean(value)
    if not isinstance(value, dict | list):
        return "" if value is None else str(value).lower()
    if depth >= limits.NESTING:
        raise RecursionError
    if isinstance(value, list):
        return [_as_text(item, depth + 1) for item in value]
    return _unique([(clean(key), _as_text(item, depth + 1)) for key, item in value.items()])


def _children(value: Any) -> Any:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _unique(pairs: list[tuple[str, _Value]]) -> dict[str, _Value]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"the key {quoted(key)} appears twice in one object")
            seen.add(key)
    return mapping


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{quoted(text)} is not a finite number")
    return number


def _check_size(text: str, place: object) -> None:
    """Counts values before any is built: a few megabytes of `[],` would fill gigabytes."""

    def too_many(part: str) -> bool:
        return sum(map(part.count, ",[{")) > limits.DOCUMENT_VALUES

    if len(text) > limits.DOCUMENT_VALUES and too_many(text) and too_many(re.sub(_STRING, "", text)):
        raise InputError(f"{place}: over the limit of {limits.DOCUMENT_VALUES:,} values. Use CSV or JSON Lines.")


def _unreadable(error: Exception, place: object) -> InputError:
    if isinstance(error, RecursionError):
        return InputError(f"{place}: nested deeper than the limit of {limits.NESTING} levels.")
    if isinstance(error, json.JSONDecodeError):
        line = f", line {error.lineno}" if "\n" in error.doc.rstrip() else ""
        near = quoted(error.doc[max(error.pos - 20, 0) : error.pos + 20].strip())
        return InputError(f"{place}{line}: not valid JSON: {error.msg.removesuffix(' at')} near {near}.")
    return InputError(f"{place}: not valid JSON: {error}.")


_TYPED = json.JSONDecoder(object_pairs_hook=_unique, parse_float=_finite, parse_constant=_finite)
_AS_TYPED: Any = {
    "object_pairs_hook": _unique,
    "parse_float": str,
    # Python and pandas write NaN for a missing value.
    "parse_constant": lambda name: "" if name == "NaN" else name,
    "strict": False,
}
_TEXTUAL = json.JSONDecoder(parse_int=str, **_AS_TYPED)
