"""Reading and writing a run's record. docs/records.md describes its files."""

from __future__ import annotations

import dataclasses
import json
import os
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from persona_test.core.errors import InputError
from persona_test.core.results import CaseResult
from persona_test.files.writing import write_text
from persona_test.runs._check import Check
from persona_test.runs._json import read_versioned, to_json

FORMAT = 1

_CASE_FIELDS = tuple(field.name for field in dataclasses.fields(CaseResult))


@dataclass(frozen=True)
class Record:
    folder: Path
    summary: dict[str, Any]

    def cases(self) -> Iterator[dict[str, Any]]:
        """The lines of cases.jsonl, read one at a time."""
        path = self.folder / "cases.jsonl"
        if not path.is_file():
            raise InputError(f"{path} is missing. Copy the whole folder of a record.")
        with path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    yield json.loads(line)
                except (ValueError, RecursionError):
                    # A killed run can leave half a last line.
                    if line.endswith(b"\n") or self.summary["complete"]:
                        raise InputError(f"{path}, line {number}: not JSON. Run the specs again.") from None


def load_record(folder: str | os.PathLike[str]) -> Record:
    """Open the record that a run left in its `--persona-out` folder."""
    path = Path(folder)
    path = path.parent if path.name == "summary.json" else path
    remedy = "Give the --persona-out folder of a run."
    summary = read_versioned(path / "summary.json", what="run record", newest=FORMAT, remedy=remedy)
    if not isinstance(summary.get("dimensions"), list) or "complete" not in summary:
        raise InputError(f"{path / 'summary.json'} is not a run's summary. {remedy}")
    return Record(path, summary)


def case_to_json(check: Check, case: CaseResult, before: float | None) -> dict[str, Any]:
    head = {"format": FORMAT, "check": check.id, "dimension": check.name, "before": before}
    return head | {name: getattr(case, name) for name in _CASE_FIELDS}


def case_from_json(data: Mapping[str, Any]) -> CaseResult:
    """Without its transcript, which no gate needs."""
    return CaseResult(**{name: data[name] for name in _CASE_FIELDS if name != "transcript"})


class RecordWriter:
    """Holds a folder for one run, so that two runs never mix their cases."""

    def __init__(self, folder: Path) -> None:
        from filelock import FileLock, Timeout

        self.folder = folder
        self.moved = False
        folder.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(folder / ".lock", thread_local=False)
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            self.folder, self.moved = folder / f"run-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}", True
            self.folder.mkdir(exist_ok=True)
        # What the last run left must not pass for this run's result, wherever this one ends.
        for name in ("summary.json", "summary.md", "report.html", "corrected.json"):
            (self.folder / name).unlink(missing_ok=True)
        self._cases = (self.folder / "cases.jsonl").open("wb", buffering=0)

    def add_case(self, line: Mapping[str, Any]) -> None:
        data = memoryview(f"{to_json(line)}\n".encode())
        while data:
            data = data[self._cases.write(data) :]

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        write_text(self.folder / "summary.json", to_json(summary, indent=1) + "\n")

    def close(self) -> None:
        self._cases.close()
        self._lock.release()
