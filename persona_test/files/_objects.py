"""Tables written as objects: JSON, JSON Lines and YAML."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from persona_test.core.errors import InputError
from persona_test.files import limits
from persona_test.files.documents import parse_json_line, read_document
from persona_test.files.problems import Problems, listed, quoted
from persona_test.files.rows import Layout, Row
from persona_test.files.text import read_lines

_BROKEN_LINES = 1_000
_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False)


def document_rows(layout: Layout, problems: Problems) -> Iterator[Row]:
    return _rows(enumerate(_records_in(read_document(layout.path), layout), 1), layout, problems)


def json_lines_rows(layout: Layout, problems: Problems) -> Iterator[Row]:
    first = next((line.strip() for line in read_lines(layout.path) if line.strip()), "")
    if not first.startswith("{") or first == "{":
        # An array or indented objects under this extension.
        return document_rows(layout, problems)
    return _rows(_parsed_lines(layout, problems), layout, problems)


def _parsed_lines(layout: Layout, problems: Problems) -> Iterator[tuple[int, Any]]:
    broken = 0
    for number, line in enumerate(read_lines(layout.path), 1):
        if number > limits.STREAM_ROWS:
            raise InputError(f"{layout.path}: over the limit of {limits.STREAM_ROWS:,} lines.")
        try:
            for value in parse_json_line(line, layout.prefix, number):
                yield number, value
        except InputError as error:
            problems.add(error)
            if (broken := broken + 1) == _BROKEN_LINES:
                raise InputError(f"{layout.path}: gave up after {broken:,} lines that are not JSON.") from None


def _records_in(document: Any, layout: Layout) -> list[Any]:
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        raise InputError(f"{layout.path}: expected a list with one object per row, but found {quoted(document)}.")
    names = set(map(layout.name_for, document))
    if layout.required and names.issuperset(layout.required):
        return [document]
    tables = [key for key, value in document.items() if isinstance(value, list) and all(map(_is_object, value))]
    named = [key for key in tables if key.lower() == layout.path.stem.lower()]
    if named or len(tables) == 1:
        return document[(named or tables)[0]]
    if "id" in layout.required and all(map(_is_object, document.values())):
        return [
            value if "id" in map(layout.name_for, value) else {"id": key, **value} for key, value in document.items()
        ]
    return [document]


def _is_object(value: Any) -> bool:
    return isinstance(value, dict)


def _rows(records: Iterator[tuple[int, Any]], layout: Layout, problems: Problems) -> Iterator[Row]:
    # Most files have few different sets of keys, so each is looked up once. None: they are already in order.
    placings: dict[tuple[str, ...], list[int] | None] = {}
    for number, record in records:
        if not isinstance(record, dict):
            if record:
                problems.add(f"{layout.prefix} {number}", "expected an object with named fields.")
            continue
        if (keys := tuple(record)) not in placings:
            if len(placings) > 1000:
                placings.clear()
            placings[keys] = _place(keys, layout, number, problems)
        cells = [value if type(value) is str else _ENCODER.encode(value) if value else "" for value in record.values()]
        if (positions := placings[keys]) is not None:
            values, cells = cells, [""] * (max(positions) + 1)
            for position, value in zip(positions, values, strict=True):
                cells[position] = value
        if any(cells):
            yield Row(layout, number, cells)


def _place(keys: tuple[str, ...], layout: Layout, number: int, problems: Problems) -> list[int] | None:
    names: dict[str, str] = {}
    for key in keys:
        name = layout.name_for(key, beside=keys)
        if names.setdefault(name, key) != key:
            problems.add(f"{layout.prefix} {number}", f"{listed([names[name], key])} are the same field. Keep one.")
        layout.headers.setdefault(name, key)
        layout.positions.setdefault(name, len(layout.positions))
        if len(layout.positions) > limits.COLUMNS:
            raise InputError(f"{layout.path}: over the limit of {limits.COLUMNS:,} columns.")
    positions = [layout.positions[layout.name_for(key, beside=keys)] for key in keys]
    return None if positions == list(range(len(keys))) else positions
