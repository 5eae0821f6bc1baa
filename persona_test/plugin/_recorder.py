"""The main process's side of a run: the record, the closing table, and an exit code that nothing unmeasured passes."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pytest

from persona_test.core.errors import InputError, PersonaTestError
from persona_test.core.secrets import redact
from persona_test.plugin._coverage import Selection
from persona_test.reports import calls_line, publish, result_line, summary_lines
from persona_test.runs import GREEN, Check, Gated, Ledger, RecordWriter, Usage, load_baseline, total_usage, unmeasured

if TYPE_CHECKING:
    from persona_test.plugin._run import Run


class Recorder:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._config = run.config
        self._settings = settings = run.settings
        self.ledger = Ledger(
            {
                "models": [redact(model) for model in settings.models],
                "judge": None,
                **{name: getattr(settings, name) for name in ("agent", "seed", "size", "fault", "shard")},
                "baseline": _shown(settings.baseline) if settings.baseline else None,
                "policy": dataclasses.asdict(settings.policy),
            }
        )
        self.usages: dict[str, Usage] = {}
        self.collected: Sequence[Check] = ()
        self.cases_matched = False
        self._selected: Sequence[Check] = ()
        self._skipped_modules: Sequence[str] = ()
        self._writer: RecordWriter | None = None
        self._summary: dict[str, Any] | None = None
        self._closing_lines: list[str] = []
        self._expecting = False
        self._broken = False
        only_looks = any(run.config.getoption(name, False) for name in ("collectonly", "setuponly", "setupplan"))
        self._idle = only_looks or bool(run.config.getoption("showfixtures", False))
        if run.config.getoption("persona_out"):
            self._open()

    @property
    def folder(self) -> Path:
        return self._writer.folder if self._writer else self._settings.out

    def expect(self, collected: Sequence[Check], selected: Sequence[Check], skipped_modules: Sequence[str]) -> None:
        if self._expecting or self._idle:
            return
        self._expecting = True
        self.collected, self._selected, self._skipped_modules = collected, selected, skipped_modules
        if selected and not self._settings.case:
            for check in selected:
                self.ledger.expect(check.id)
            self._open()

    def add_case(self, line: Mapping[str, Any]) -> None:
        self._write(lambda writer: writer.add_case(line))
        self._config.hook.pytest_persona_case(case=line)

    def add_check(self, gated: Gated, part: tuple[int, int] | None = None) -> None:
        self.ledger.add(gated)
        self._write(lambda writer: writer.write_summary(self.ledger.summary(self._usage(), ended=False)))
        self._run.progress.announce(result_line(gated.entry))
        self._config.hook.pytest_persona_check(check=gated.entry)

    def drop_check(self, check_id: str, warning: str) -> None:
        self.ledger.drop(check_id)
        self.ledger.warnings.append(warning)

    def stamp(self, report: pytest.TestReport) -> None:
        """Only a worker has anything to add to a report."""

    def report_as_test(self, nodeid: str, failure: str | None, properties: Sequence[tuple[str, object]] = ()) -> None:
        """A verdict that no test produced still goes through pytest's reporting: JUnit, --lf and -x."""
        file, _, name = nodeid.partition("::")
        session = self._run.session
        session.testscollected += 1
        phases: tuple[Literal["setup", "call", "teardown"], ...] = ("setup", "call", "teardown")
        for when in phases:
            longrepr = failure if when == "call" else None
            outcome: Literal["failed", "passed"] = "failed" if longrepr else "passed"
            report = pytest.TestReport(nodeid, (file, 0, name), {}, outcome, longrepr, when, user_properties=properties)
            self._config.hook.pytest_runtest_logreport(report=report)
        distributor: Any = self._config.pluginmanager.get_plugin("dsession")
        if distributor and session.shouldfail:
            distributor.shouldstop = distributor.shouldstop or session.shouldfail

    def fail_for_missing_gates(self) -> None:
        if self._idle or self._settings.case:
            return
        selection = Selection(self._config, self.collected, self._selected)
        self.ledger.warnings += selection.left_out(self._run.baseline)
        missing = selection.missing_gates(self._run.baseline, self._settings.floors, self._skipped_modules)
        for nodeid, problem in missing.items():
            self.ledger.problems.append(problem)
            self.report_as_test(nodeid, problem)

    def pytest_collection_finish(self) -> None:
        collection = self._run.collection
        self.expect(collection.collected, collection.selected, [module.nodeid for module in collection.skipped_modules])

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._idle:
            return
        ledger = self.ledger
        ledger.warnings += self._run.warnings()
        ledger.settings |= self._run.used()
        if self._settings.case and not (self.cases_matched or self._run.cases_matched):
            ledger.problems.append(f"No case matches --persona-case {self._settings.case}. Ids are in cases.jsonl.")
        elif self._selected and not (self._settings.case or ledger.gated or ledger.pending):
            ledger.problems.append("Every check was skipped, so nothing was measured.")
        ended = not ledger.pending and session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        for check in self._selected:
            if check.id in ledger.pending:
                reason = "It has no result: the run stopped before it ended, or its worker was lost."
                ledger.add(Gated(check, unmeasured(reason).entry(check)))
        if self._settings.save_baseline:
            self._save_baseline(self._settings.save_baseline, ended=ended)
        red = bool(ledger.problems) or any(gated.entry["verdict"] not in GREEN for gated in ledger.gated)
        other_failures = session.exitstatus != pytest.ExitCode.OK and not red
        self._summary = ledger.summary(self._usage(), ended=ended and not self._broken, other_failures=other_failures)
        if self._writer:
            self._publish(self._writer, self._summary)
        self._config.hook.pytest_persona_summary(summary=self._summary)
        if (red or self._broken) and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        summary = self._summary
        if not summary:
            return
        if summary["dimensions"] or summary["problems"] or summary["warnings"]:
            terminalreporter.section("persona-test")
            for text, colour in [*summary_lines(summary), *((line, "") for line in self._closing_lines)]:
                terminalreporter.write_line(redact(text), **({colour: True} if colour else {}))
        elif summary["calls"]["made"] or summary["calls"]["cached"]:
            terminalreporter.write_line(f"persona-test: {calls_line(summary['calls'])}")

    def _usage(self) -> dict[str, Any]:
        return total_usage([self._run.usage(), *self.usages.values()])

    def _open(self) -> None:
        if self._writer or self._idle or self._settings.case:
            return
        try:
            self._writer = RecordWriter(self._settings.out)
            self._config.add_cleanup(self._writer.close)
            self._writer.write_summary(self.ledger.summary(self._usage(), ended=False))
        except (OSError, InputError) as error:
            raise pytest.UsageError(f"The record cannot be written: {error}. Choose another --persona-out.") from None
        if self._writer.moved:
            self.ledger.warnings.append(
                f"Another run holds {_shown(self._settings.out)}, so this record is in a subfolder."
            )

    def _write(self, write: Callable[[RecordWriter], object]) -> None:
        """A record that cannot be written fails the run, but the cases go on: their replies are still cached."""
        if not self._writer or self._broken:
            return
        try:
            write(self._writer)
        except (OSError, PersonaTestError) as error:
            self._broken = True
            self.ledger.problems.append(f"The record in {self.folder} could not be written: {error}")

    def _publish(self, writer: RecordWriter, summary: Mapping[str, Any]) -> None:
        self._write(lambda writer: publish(writer, summary, html=not self._settings.dry_run))
        if not self._broken:
            self._closing_lines.append(f"Report: {_shown(writer.folder / 'report.html')}")

    def _save_baseline(self, path: Path, *, ended: bool) -> None:
        try:
            baseline = self.ledger.baseline()
            if not ended:
                raise InputError("the run did not end")
            selection = Selection(self._config, self.collected, self._selected)
            if path.exists() and selection.left_out(load_baseline(path)):
                raise InputError("this run left out some of its checks. Run them all, or delete the file first")
            baseline.save(path)
        except (InputError, OSError) as error:
            self.ledger.problems.append(f"The baseline {_shown(path)} was not saved: {str(error).rstrip('.')}.")
        else:
            self._closing_lines.append(f"Saved the baseline {_shown(path)}. Gate on it with --persona-baseline.")


def _shown(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
