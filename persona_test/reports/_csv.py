"""The cases of a record as one table."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from persona_test.files.writing import write_csv
from persona_test.reports._reading import reading
from persona_test.runs import Record

_COPIED = ("id", "persona", "persona_name", "repeat", "outcome", "score", "before", "message")
_COLUMNS = ("dimension", "variant", "model", *_COPIED, "asked", "reply", "choice", "notes")
# Excel breaks the row at a longer cell.
_LONGEST_CELL = 32_000


def write_cases_csv(folder: str | Path, path: str | Path) -> None:
    """Write a row per case of the record in `folder`. No cell runs as a formula in a spreadsheet."""
    with reading(folder) as record:
        write_csv(path, _COLUMNS, _rows(record))


def _rows(record: Record) -> Iterator[list[Any]]:
    checks = {entry.get("id"): entry for entry in record.summary["dimensions"]}
    for case in record.cases():
        check, notes = checks.get(case["check"], {}), dict(case.get("notes") or {})
        row = [case["dimension"], check.get("variant"), check.get("model"), *(case.get(name) for name in _COPIED)]
        row += [
            *_last_exchange(case),
            notes.pop("choice", None),
            json.dumps(notes, ensure_ascii=False) if notes else "",
        ]
        yield [_clipped(cell) for cell in row]


def _last_exchange(case: dict[str, Any]) -> tuple[str, str]:
    """The last thing that the agent was asked, and its reply."""
    exchanges = [exchange for exchange in case.get("transcript") or () if exchange.get("by") != "judge"]
    if not exchanges:
        return "", ""
    asked = [message["content"] for message in exchanges[-1].get("messages") or () if message["role"] == "user"]
    return asked[-1] if asked else "", exchanges[-1].get("reply") or ""


def _clipped(cell: Any) -> Any:
    if isinstance(cell, str) and len(cell) > _LONGEST_CELL:
        return f"{cell[:_LONGEST_CELL]} [cut: see cases.jsonl]"
    return "" if cell is None else cell
