"""Writes a run's record, and replaces nothing in its folder but an earlier record."""

import os
import re
import time
from pathlib import Path

from persona_test.files.writing import refuse_to_replace, write_text
from persona_test.runs._json import line_to_json, to_json
from persona_test.runs._schema import CaseLine, Summary
from persona_test.runs._stored_messages import shortened

# How each of our files starts, in every release.
_OURS = {
    "summary.json": rb'\{\s*"format": \d+,\s*"complete": (true|false),\s*"passed"',
    "cases.jsonl": rb'\{"format": ?\d+, ?"check":',
    "summary.md": rb"## \S+ persona-test: ",
    "report.html": rb"(?s)<!doctype html>.*<title>[^<]* persona-test</title>",
    "corrected.json": rb'\{\s*"format": \d+,\s*"means"',
}


def refuse_other_record_file(path: Path) -> None:
    refuse_to_replace(path, "file of a run's record", _is_ours)


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.match(_OURS[path.name], file.read(2000)))


class RecordWriter:
    """Holds a folder for one run, so that two runs never mix their cases."""

    def __init__(self, folder: Path) -> None:
        from filelock import FileLock, Timeout

        for name in _OURS:
            refuse_other_record_file(folder / name)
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
        for name in _OURS:
            (self.folder / name).unlink(missing_ok=True)
        self._cases = (self.folder / "cases.jsonl").open("wb", buffering=0)

    def add_case(self, line: CaseLine) -> None:
        data = memoryview(f"{line_to_json({**line, 'transcript': shortened(line['transcript'])})}\n".encode())
        while data:
            data = data[self._cases.write(data) :]

    def write_summary(self, summary: Summary) -> None:
        write_text(self.folder / "summary.json", to_json(summary, indent=1) + "\n")

    def close(self) -> None:
        self._cases.close()
        self._lock.release()
