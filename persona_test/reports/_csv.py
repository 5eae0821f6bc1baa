"""The cases of a record as one table."""

from __future__ import annotations

import csv
import json
from collections.abc import Iterator
from pathlib import Path

from persona_test.core.observations import last_exchange
from persona_test.core.secrets import redact
from persona_test.files.writing import refuse_to_replace, write_csv
from persona_test.runs import Record, checks_of, load_record

_OF_THE_CASE = ("id", "persona", "persona_name", "repeat", "outcome", "score", "before", "message")
_COLUMNS = ["dimension", "variant", "model", *_OF_THE_CASE, "asked", "reply", "choice", "notes"]
# Excel breaks the row at a longer cell.
_LONGEST_CELL = 32_000


def write_cases_csv(folder: str | Path, path: str | Path) -> None:
    """Write a table with a row for each case of a run. No cell runs as a formula in a spreadsheet.

    Args:
        folder: The record's folder.
        path: The CSV file to write.

    Raises:
        InputError: If the record is missing or damaged, or `path` holds something other than an earlier export.
    """
    record = load_record(folder)
    refuse_to_replace(path, "table of cases", _is_export)
    write_csv(path, _COLUMNS, _rows(record))


def _is_export(path: Path) -> bool:
    """A copy that a spreadsheet has saved, perhaps with someone's work in it, no longer quotes every cell."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        header = file.readline(1000)
    return header.startswith('"') and next(csv.reader([header])) == _COLUMNS


def _rows(record: Record) -> Iterator[list[object]]:
    checks = {check["id"]: (check["variant"], check["model"]) for check in checks_of(record.summary)}
    for case in record.cases():
        notes = case["notes"]
        row = [case["dimension"], *checks.get(case["check"], ("", "")), *map(case.get, _OF_THE_CASE)]
        row += [*last_exchange(case["transcript"]), case["choice"]]
        yield [_cell(value) for value in (*row, json.dumps(notes, ensure_ascii=False) if notes else "")]


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = redact(value)
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]} [cut: see cases.jsonl]"
