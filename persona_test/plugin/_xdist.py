"""How results travel from an xdist worker to the controller: as ASCII JSON on the tests' reports.

Any richer value can crash a worker as it is sent, and the run can then still exit 0.
"""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, TypedDict

import pytest

from persona_test.plugin._marks import PAYLOAD_ATTRIBUTE
from persona_test.runs import CheckEntry, CheckResult, Json, to_json

if TYPE_CHECKING:
    from persona_test.plugin._run import Run, RunFacts


class Payload(TypedDict, total=False):
    """What a worker has to tell since its last report."""

    worker: str
    facts: RunFacts
    # Only in its first: the collected and the selected checks, and the modules that skipped themselves.
    selection: tuple[list[Json], list[Json], list[str]]
    # Lines of cases.jsonl.
    cases: list[str]
    # A check's entry, and which part of how many it is.
    entry: CheckEntry
    part: tuple[int, int] | None
    # The id of a skipped check, and a warning.
    dropped: tuple[str, str]


class WorkerSink:
    """A worker's stand-in for the recorder."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._payload = Payload()
        self._lines: list[str] = []
        self._is_first = True

    def add_case(self, line: str) -> None:
        self._lines.append(line)

    def flush(self) -> None:
        """The controller writes the lines, and calls their hook."""

    announce_cases = flush

    def add_check(self, result: CheckResult, part: tuple[int, int] | None = None) -> None:
        self._payload |= Payload(entry=result.entry, part=part)

    def drop_check(self, check_id: str, warning: str) -> None:
        self._payload["dropped"] = check_id, warning

    def attach(self, report: pytest.TestReport) -> None:
        run, payload, lines = self._run, self._payload, self._lines
        self._payload, self._lines = Payload(), []
        if self._is_first:
            self._is_first = False
            found = run.collection
            collected, selected = ([check.to_json() for check in each] for each in (found.collected, found.selected))
            payload["selection"] = collected, selected, found.skipped_modules
        if payload or lines or report.when == "teardown":
            assert run.worker
            payload |= Payload(worker=run.worker["workerid"], facts=run.facts())
            setattr(report, PAYLOAD_ATTRIBUTE, json.dumps(json.loads(to_json(payload)) | {"cases": lines}))
