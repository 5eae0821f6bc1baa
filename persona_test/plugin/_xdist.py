"""How results travel from xdist's workers to the controller: as ASCII JSON on the tests' reports.

Any richer value can crash a worker as it is sent, and the run can then still exit 0.
"""

from __future__ import annotations

import json
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from persona_test.core.results import CaseResult
from persona_test.core.secrets import redact
from persona_test.plugin._marks import MAIL_ATTRIBUTE
from persona_test.plugin._recorder import Recorder
from persona_test.reports import failure_text, junit_properties
from persona_test.runs import GREEN, CaseLine, Check, CheckEntry, Gated, case_from_json, gate_shares, to_json

if TYPE_CHECKING:
    from persona_test.plugin._run import Run


class Outbox:
    """A worker's stand-in for the recorder."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._mail: dict[str, Any] = {}
        self._introduced = False

    @property
    def folder(self) -> Path:
        return self._run.settings.out

    def add_case(self, line: CaseLine) -> None:
        self._mail.setdefault("cases", []).append(line)

    def add_check(self, gated: Gated, part: tuple[int, int] | None = None) -> None:
        self._mail["check"] = {"entry": gated.entry, "part": part}

    def drop_check(self, check_id: str, warning: str) -> None:
        self._mail["dropped"] = [check_id, warning]

    def stamp(self, report: pytest.TestReport) -> None:
        run, mail, self._mail = self._run, self._mail, {}
        if not self._introduced:
            self._introduced = True
            mail["collected"] = [check.to_json() for check in run.collection.collected]
            mail["selected"] = [check.to_json() for check in run.collection.selected]
            mail["skipped_modules"] = run.collection.skipped_modules
        if mail or report.when == "teardown":
            assert run.worker
            mail |= {"worker": run.worker["workerid"], "usage": run.usage(), "warnings": run.warnings()}
            mail |= {"used": run.used(), "cases_matched": run.cases_matched}
            setattr(report, MAIL_ATTRIBUTE, json.dumps(json.loads(to_json(mail))))


class Inbox:
    def __init__(self, run: Run, recorder: Recorder) -> None:
        self._run = run
        self._recorder = recorder
        self._parts: dict[str, dict[int, Gated]] = defaultdict(dict)

    def receive(self, report: pytest.TestReport) -> None:
        text = vars(report).pop(MAIL_ATTRIBUTE, None)
        if text is None:
            return
        mail, recorder = json.loads(text), self._recorder
        if "collected" in mail:
            collected, selected = (
                [Check.from_json(check, analyses=False) for check in mail[key]] for key in ("collected", "selected")
            )
            recorder.expect(collected, selected, mail["skipped_modules"])
        recorder.usages[mail["worker"]] = mail["usage"]
        recorder.ledger.warnings += mail["warnings"]
        recorder.note_used(mail["used"])
        recorder.cases_matched |= bool(mail["cases_matched"])
        for line in mail.get("cases", ()):
            recorder.add_case(line)
        if "dropped" in mail:
            recorder.drop_check(*mail["dropped"])
        if "check" in mail:
            self._receive_check(**mail["check"], cases=[case_from_json(line) for line in mail.get("cases", ())])

    def gate_what_is_left(self) -> None:
        """Split checks that lost a part with its worker."""
        for check_id in list(self._parts):
            self._gate(check_id)

    def _receive_check(self, entry: CheckEntry, part: list[int] | None, cases: list[CaseResult]) -> None:
        gated = Gated(Check.from_json(entry["definition"], analyses=bool(part)), entry, cases)
        if not part:
            self._recorder.add_check(gated)
            return
        self._parts[gated.check.id][part[0]] = gated
        if len(self._parts[gated.check.id]) == part[1]:
            self._gate(gated.check.id)

    def _gate(self, check_id: str) -> None:
        shares = list(self._parts.pop(check_id).values())
        bars = self._run.releases.bars(shares[0].check, self._recorder.collected)
        gated = gate_shares(shares, self._run.settings.policy, bars)
        self._recorder.add_check(gated)
        failure = None if gated.entry["verdict"] in GREEN else redact(failure_text(gated.entry, gated.cases))
        self._recorder.report_as_test(check_id, failure, junit_properties(gated.entry))
