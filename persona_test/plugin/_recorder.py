"""The main process's side of a run: the record, the closing table, and an exit code that nothing unmeasured passes."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shlex
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pytest

from persona_test import runs
from persona_test.core.context import now
from persona_test.core.errors import InputError, PersonaTestError
from persona_test.core.secrets import HIDDEN, names_a_secret, redact
from persona_test.core.usage import Usage, total_usage
from persona_test.files.writing import remove_abandoned_files
from persona_test.plugin._missing_gates import Selection
from persona_test.plugin._settings import Settings
from persona_test.reports import calls_line, failure_text, junit_properties, publish, result_line, summary_lines
from persona_test.runs import GREEN, Check, CheckResult, RecordWriter, RunResults, RunSettings, Summary

if TYPE_CHECKING:
    from persona_test.plugin._run import Run, RunFacts
    from persona_test.plugin._xdist import Payload

_LAST_FAILED = "cache/lastfailed"
_ONLY_LOOKING = ("collectonly", "setuponly", "setupplan", "showfixtures")
_RESUME = re.compile(r" ?--persona-resume[= ]\S+")


class Recorder:
    def __init__(self, run: Run) -> None:
        self._run, self._config, self._settings = run, run.config, run.settings
        self.results = RunResults(_recorded(run.settings), run_id=run.settings.calls.resume or run.id)
        # Under xdist, the first worker reports it.
        self._selection, self._has_selection = Selection(run.config, [], [], []), False
        self._usages: dict[str, Usage] = {}
        self._unannounced: deque[str] = deque()
        # The parts that have arrived of each check that xdist splits.
        self._parts: dict[str, dict[int, CheckResult]] = defaultdict(dict)
        self._writer: RecordWriter | None = None
        self._summary: Summary | None = None
        self._next_interim, self._broken, self._case_matched, self._notice = 0.0, False, False, ""
        self._idle = any(run.config.getoption(name, False) for name in _ONLY_LOOKING)
        if run.settings.case and (cache := getattr(run.config, "cache", None)):
            # One case that passes says nothing about its check's gate, so --lf must still find that.
            failed = cache.get(_LAST_FAILED, {})
            run.config.add_cleanup(lambda: cache.set(_LAST_FAILED, cache.get(_LAST_FAILED, {}) | failed))
        if run.config.getoption("persona_out"):
            self._open()

    @property
    def has_record(self) -> bool:
        return self._writer is not None

    def expect(self, selection: Selection) -> None:
        if self._has_selection or self._idle:
            return
        self._selection, self._has_selection = selection, True
        if selection.selected and not self._settings.case:
            self.results.expect(selection.selected)
            self._open()

    def add_case(self, line: str) -> None:
        self._write(RecordWriter.add_case, line)
        if self._config.hook.pytest_persona_case.get_hookimpls():
            self._unannounced.append(line)

    def flush(self) -> None:
        self._write(RecordWriter.flush)

    def announce_cases(self) -> None:
        """Cases end on any thread, and their hook is called on pytest's."""
        while self._unannounced:
            self.flush()
            line = json.loads(self._unannounced.popleft())
            case = runs.whole_line(line, runs.read_case(line, "A case", transcript=True))
            self._config.hook.pytest_persona_case(case=case)

    def add_check(self, result: CheckResult, part: tuple[int, int] | None = None) -> None:
        self.flush()
        self.announce_cases()
        self.results.add(result)
        if (started := now()) >= self._next_interim:
            self._write(RecordWriter.write_summary, self.results.summary(self._usage(), ended=False))
            # A summary of hundreds of checks is slow to write, so it gets at most a twentieth of the run's time.
            self._next_interim = started + 20 * (now() - started) if len(self.results.checks) > 10 else 0.0
        self._run.progress.announce(result_line(result.entry))
        self._config.hook.pytest_persona_check(check=result.entry)

    def drop_check(self, check_id: str, warning: str) -> None:
        self.results.drop(check_id)
        self.results.warnings.append(warning)

    def _take_facts(self, facts: RunFacts) -> None:
        """The record names no judge that never judged, and no built-in agent that was replaced."""
        settings = self.results.settings
        settings["judge"], settings["faults"] = facts["judge"] or settings["judge"], facts["faults"]
        settings["agent"] = "own" if facts["own_agent"] else settings["agent"]
        settings["fault_applied"] |= facts["fault_applied"]
        self._case_matched |= facts["case_matched"]
        self.results.warnings += facts["warnings"]

    def attach(self, report: pytest.TestReport) -> None:
        """Only a worker has anything to add to a report."""

    def receive(self, text: str) -> None:
        """Take in an xdist worker's payload."""
        payload: Payload = json.loads(text)
        if "selection" in payload:
            *checks, skipped_modules = payload["selection"]
            collected, selected = ([Check.from_json(check, analyses=False) for check in each] for each in checks)
            self.expect(Selection(self._config, collected, selected, skipped_modules))
        self._usages[payload["worker"]] = payload["facts"]["usage"]
        self._take_facts(payload["facts"])
        for line in payload["cases"]:
            self.add_case(line)
        self.flush()
        self.announce_cases()
        if "dropped" in payload:
            self.drop_check(*payload["dropped"])
        if "entry" not in payload:
            return
        cases = [runs.read_case(json.loads(line), "A worker's case", transcript=False) for line in payload["cases"]]
        result = CheckResult.from_stored(payload["entry"], cases, analyses=bool(part := payload["part"]))
        if not part:
            self.add_check(result)
            return
        self._parts[result.check.id][part[0]] = result
        if len(self._parts[result.check.id]) == part[1]:
            self._gate_parts(result.check.id)

    def _gate_parts(self, check_id: str) -> None:
        parts = list(self._parts.pop(check_id).values())
        result = runs.gate_parts(parts, self._settings.policy, self._run.releases, self._selection.collected)
        self.add_check(result)
        failure = None if result.entry["verdict"] in GREEN else redact(failure_text(result.entry, result.cases))
        self.report_as_test(check_id, failure, junit_properties(result.entry))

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

    def gate_the_run(self) -> None:
        """What no single check can see: gates that are missing, and checks that all dropped together."""
        # These lost a part with its worker.
        for check_id in list(self._parts):
            self._gate_parts(check_id)
        if self._idle or self._settings.case:
            return
        results, releases, selection = self.results, self._run.releases, self._selection
        results.warnings += selection.left_out(releases)
        gone = [saved.label for saved in selection.gone(releases) if releases.may_vanish(saved)]
        results.accepted += [f"Accepted change: the check {label} is gone." for label in gone]
        problems = selection.missing_gates(releases, self._settings.thresholds)
        if drop := results.drop_as_a_whole():
            problems["persona-test::whole_run"] = drop
        for nodeid, problem in problems.items():
            results.problems.append(problem)
            self.report_as_test(nodeid, problem)

    def pytest_collection_finish(self) -> None:
        collection, fault = self._run.collection, self._settings.fault
        if fault and fault not in (known := self._run.casts.faults()):
            raise pytest.UsageError(f"--persona-fault: there is no fault {fault!r}. Choose one of {', '.join(known)}.")
        self.expect(Selection(self._config, collection.collected, collection.selected, collection.skipped_modules))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._idle:
            return
        results = self.results
        if self._settings.dry_run == "batch" and self._run.open_pool:
            try:
                self._run.pool.fill_from_batches()
            except PersonaTestError as error:
                results.problems.append(str(error))
        results.warnings += filter(None, [self._notice])
        self._take_facts(self._run.facts())
        if self._settings.case and not self._case_matched:
            results.problems.append(f"No case matches --persona-case {self._settings.case}. Ids are in cases.jsonl.")
        elif self._selection.selected and not (self._settings.case or results.checks or results.pending):
            results.problems.append("Every check was skipped, so nothing was measured.")
        ended = not results.pending and session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        for check in results.pending:
            reason = "It has no result: the run stopped before it ended, or its worker was lost."
            results.add(CheckResult(check, runs.unmeasured(check, reason)))
        self._save(ended=ended)
        if results.problems:
            with contextlib.suppress(pytest.UsageError):
                self._open()
        is_unfinished = not ended or any(result.entry["verdict"] == "incomplete" for result in results.checks)
        if is_unfinished and self._usage()["made"] and (command := self._resume_command(results.run_id)):
            results.warnings.append(f"To resume this run without paying for its replies again: {command}")
        other_failures = session.exitstatus != pytest.ExitCode.OK and not results.red
        ended = ended and not self._broken
        summary = self._summary = results.summary(self._usage(), ended=ended, other_failures=other_failures)
        self._write(lambda writer: publish(writer, summary, html=not self._settings.dry_run))
        self._config.hook.pytest_persona_summary(summary=summary)
        if (results.red or self._broken) and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        summary = self._summary
        if not summary:
            return
        if summary["dimensions"] or summary["problems"] or summary["warnings"]:
            lines = summary_lines(summary, self.results.checks, verbose=self._config.get_verbosity() > 0)
            if self._writer and not self._broken:
                lines.append((f"Report: {_shown(self._run.out / 'report.html')}", ""))
            terminalreporter.write_sep("=", "persona-test")
            for text, colour in lines:
                terminalreporter.write_line(redact(text), **({colour: True} if colour else {}))
        elif summary["calls"]["made"] or summary["calls"]["cached"]:
            terminalreporter.write_line(f"persona-test: {calls_line(summary['calls'])}")

    def _usage(self) -> Usage:
        return total_usage([self._run.usage(), *self._usages.values()])

    def _resume_command(self, run_id: str) -> str:
        """Empty if a plain rerun would reuse the replies anyway, or nothing would."""
        if self._settings.calls.cache_mode not in ("auto", "refresh") or self._settings.dry_run:
            return ""
        given = shlex.join(map(str, self._config.invocation_params.args))
        return redact(" ".join(filter(None, ["pytest", _RESUME.sub("", given).strip(), f"--persona-resume={run_id}"])))

    def _notice_killed_run(self) -> None:
        """Said at once, while stopping this run still saves something."""
        with contextlib.suppress(InputError):
            last = runs.load_record(self._settings.out).summary
            # A run that stopped in good order has already printed the command.
            was_killed = not last["ended"] and last["run_id"] and not last["problems"] and not last["warnings"]
            if was_killed and not self._settings.calls.resume and (command := self._resume_command(last["run_id"])):
                self._notice = f"The last run did not end. To resume it without paying for its replies again: {command}"

    def pytest_report_collectionfinish(self) -> list[str]:
        return [self._notice] if self._notice else []

    def _open(self) -> None:
        if self._writer or self._idle or self._settings.case:
            return
        settings = self._settings
        baselines = filter(None, (settings.baseline, settings.save_baseline))
        for folder in {self._config.rootpath, settings.out, *(path.parent for path in baselines)}:
            remove_abandoned_files(folder)
        self._notice_killed_run()
        try:
            self._writer = RecordWriter(self._settings.out)
            self._run.out = self._writer.folder
            self._config.add_cleanup(self._writer.close)
            self._writer.write_summary(self.results.summary(self._usage(), ended=False))
        except (OSError, InputError) as error:
            raise pytest.UsageError(f"The record cannot be written: {error}. Choose another --persona-out.") from None
        if self._writer.moved:
            self._notice = ""
            self.results.warnings.append(
                f"Another run is writing to {_shown(self._settings.out)}, so this record is in a subfolder."
            )

    def _write(self, write: Callable[..., object], *arguments: object) -> None:
        """A record that cannot be written fails the run, but the cases go on: their replies are still cached."""
        if not self._writer or self._broken:
            return
        try:
            write(self._writer, *arguments)
        except (OSError, PersonaTestError) as error:
            self._broken = True
            self.results.problems.append(f"The record in {self._run.out} could not be written: {error}")

    def _save(self, *, ended: bool) -> None:
        settings, releases, selection = self._settings, self._run.releases, self._selection
        if not (path := settings.baseline if settings.accept else settings.save_baseline):
            return
        try:
            if not ended:
                raise InputError("the run did not end")
            if selection.skipped_modules:
                raise InputError(f"{selection.skipped_modules[0]} was skipped as a whole")
            if settings.accept:
                runs.accept_changes(self.results, path, releases, gone=selection.gone(releases))
            else:
                runs.save_baseline(self.results, path, gated_on=settings.baseline, is_gone=selection.is_gone)
        except InputError as error:
            self.results.problems.append(f"The baseline {_shown(path)} was not saved: {str(error).rstrip('.')}.")


def _recorded(settings: Settings) -> RunSettings:
    policy, chosen = settings.policy, settings.calls.settings
    return RunSettings(
        models=[redact(model) for model in settings.models],
        judge=None,
        agent=settings.agent,
        settings=[f"{name}={HIDDEN if names_a_secret(name) else value}" for name, value in chosen.items()],
        seed=settings.seed,
        size=settings.size,
        fault=settings.fault,
        fault_applied=False,
        faults={},
        shard=list(settings.shard) if settings.shard else None,
        baseline=_shown(settings.baseline) if settings.baseline else None,
        pinned_baseline=_shown(settings.pinned) if settings.pinned else None,
        accepted_baseline=_shown(settings.accepted) if settings.accepted else None,
        policy={"seed": policy.seed, "allow_errors": policy.allow_errors, "margin": policy.margin},
    )


def _shown(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
