"""Tables written as objects: JSON, JSON Lines and YAML."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from persona_test._errors import InputError
from persona_test.suites import _limits
from persona_test.suites._documents import parse_json_values, read_document
from persona_test.suites._problems import Problems, quoted
from persona_test.suites._rows import Layout, Row
from persona_test.suites._text import read_lines


def document_rows(layout: Layout, problems: Problems) -> Iterator[Row]:
    return _rows(enumerate(_records_in(read_document(layout.path), layout), 1), layout, problems)


def json_lines_rows(layout: Layout, problems: Problems) -> Iterator[Row]:
    first = next((line.strip() for line in read_lines(layout.path) if line.strip()), "")
    if not first.startswith("{") or first == "{":
        # An array or indented objects under this extension.
        return document_rows(layout, problems)
    return _rows(_parsed_lines(layout, problems), layout, problems)


def _parsed_lines(layout: Layout, problems: Problems) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(read_lines(layout.path), 1):
        if number > _limits.STREAM_ROWS:
            raise InputError(f"{layout.path}: over the limit of {_limits.STREAM_ROWS:,} lines.")
        try:
            for value in parse_json_values(line, f"{layout.prefix} {number}"):
                yield number, value
        except InputError as error:
            problems.add(error)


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
    positions: dict[str, int] = {}
    for number, record in records:
        if not isinstance(record, dict):
            if record:
                problems.add(f"{layout.prefix} {number}", "expected an object with named fields.")
            continue
        for key in () if record.keys() <= positions.keys() else record:
            name = layout.name_for(key)
            layout.headers.setdefault(name, key)
            positions[key] = layout.positions.setdefault(name, len(layout.positions))
            if len(positions) > _limits.COLUMNS:
                raise InputError(f"{layout.path}: over the limit of {_limits.COLUMNS:,} columns.")
        cells = [""] * len(layout.positions)
        for key, value in record.items():
            if cells[positions[key]]:
                problems.add(f"{layout.prefix} {number}", f"the field {quoted(key)} appears in two spellings.")
            if value:
                cells[positions[key]] = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        if any(cells):
            yield Row(layout, number, cells)
