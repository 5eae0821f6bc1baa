"""Runs a check in place of pytest's call to its function, and makes its verdict the test's outcome."""

from __future__ import annotations

import contextvars
import functools
import re
from collections.abc import Generator, Iterable, Sequence
from typing import TYPE_CHECKING

import pytest
from msgspec import structs

from persona_test import runs
from persona_test.core.context import CaseContext, CaseState, current_case, now, outside_cases
from persona_test.core.errors import FatalModelError, InputError, PersonaTestError
from persona_test.core.observations import Observations, unrecovered_failure
from persona_test.core.results import CaseResult, StopReason
from persona_test.core.secrets import mask_personal_data, redact
from persona_test.core.usage import usage_between
from persona_test.plugin._body import CheckFixtures
from persona_test.plugin._collection import part_of, spec_of
from persona_test.plugin.checks import Spec
from persona_test.reports import failure_text, junit_properties, transcript_text
from persona_test.runs import GREEN, Baselines, Body, Case, Check, CheckResult, Limits, Measurement, Stop

if TYPE_CHECKING:
    from persona_test.plugin._recorder import Recorder
    from persona_test.plugin._run import Run
    from persona_test.plugin._xdist import WorkerSink

DEFAULT_TIMEOUT = 1800.0
_CASES_WITH_OUTPUT_SHOWN = 3
_NO_MORE_CALLS = "no further model call can succeed"
# A check's result. It goes to the record once other plugins have had their say on the test.
_RESULT: pytest.StashKey[CheckResult | None] = pytest.StashKey()
# The failure of its first attempt, for a plugin that reruns tests.
_FAILURE: pytest.StashKey[str] = pytest.StashKey()


class Execution:
    def __init__(self, run: Run, sink: Recorder | WorkerSink) -> None:
        self._run = run
        self._settings = run.settings
        self._sink = sink

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        """`-k Mara` selects Mara's checks. `not Mara` leaves none out: other personas' gates would go with them."""
        spec, words = spec_of(item), re.findall(r"[^\s()]+", item.config.getoption("keyword").casefold())
        if spec and words and "not" not in words and not isinstance(spec.cases, str):
            names = {str(getattr(getattr(case, "persona", case), "name", "")) for case in spec.cases}
            item.extra_keyword_matches.update(
                word for name in names for word in name.casefold().split() if word in words
            )

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        item.stash[_RESULT] = None
        # A plain test is one case. In a check, this takes what happens on threads that belong to no case.
        context = CaseContext(seed=self._settings.seed, state=CaseState(open_model=self._run.helper_model))
        with outside_cases(context):
            yield
        if not spec_of(item) and (failure := runs.judge_failure(context.observed())):
            raise PersonaTestError(failure)

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        __tracebackhide__ = True
        spec = spec_of(pyfuncitem)
        if spec is None:
            return None
        if not __debug__:
            raise InputError(
                f"{spec.name}: Python runs with `assert` switched off, so wrong answers would pass. "
                "Unset PYTHONOPTIMIZE, and leave out -O."
            )
        if earlier := pyfuncitem.stash.get(_FAILURE, None):
            pytest.fail(f"{earlier}\nA check is not run again: asking until a gate holds would pass any agent.", False)
        cases = _cases_of(pyfuncitem, spec)
        over = spec.over or ("personas" if len({case.persona_id for case in cases}) > 1 else "cases")
        digests = {"cases_digest": runs.digest_of(cases), "field_digests": runs.field_digests(cases)}
        check = structs.replace(self._run.collection.describe(pyfuncitem), over=over, case_count=len(cases), **digests)
        fixtures = CheckFixtures(pyfuncitem, spec, self._run)
        with fixtures.body(cases, plainly=bool(self._settings.case)) as body:
            if options := pyfuncitem.config.getoption("persona_hunt"):
                from persona_test.conversations.hunted_checks import hunt

                found = hunt(
                    check, body, cases, folder=pyfuncitem.path.parent, options=options, writer=self._run.writer()
                )
                pyfuncitem.stash[_RESULT] = CheckResult(check, runs.unmeasured(check, found))
                return True
            if pattern := self._settings.case:
                self._run_plainly(pyfuncitem, check, body, [case for case in cases if case.matches(pattern)])
                return True
            result = pyfuncitem.stash[_RESULT] = self._run_and_gate(pyfuncitem, check, fixtures, body, cases)
        _show_output(pyfuncitem, result.cases)
        if result.entry["verdict"] not in GREEN:
            pytest.fail(redact(failure_text(result.entry, result.cases)), pytrace=False)
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        error = call.excinfo.value if call.excinfo else None
        if isinstance(error, PersonaTestError) and report.failed and not self._settings.case:
            report.longrepr = str(error)
        if isinstance(error, FatalModelError):
            item.session.shouldstop = _NO_MORE_CALLS
        ended = call.when == "call" or (call.when == "setup" and not report.passed)
        if spec_of(item) and ended and not self._settings.case and _FAILURE not in item.stash:
            self._record(item, report, error)
            if report.failed and item.stash.get(_RESULT, None):
                item.stash[_FAILURE] = report.longreprtext
        if report.failed and (text := redact(report.longreprtext)) != report.longreprtext:
            report.longrepr = text
        report.sections = [(title, redact(content)) for title, content in report.sections]
        self._sink.attach(report)
        return report

    def _run_and_gate(
        self, item: pytest.Function, check: Check, fixtures: CheckFixtures, body: Body, cases: Sequence[Case]
    ) -> CheckResult:
        run, settings = self._run, self._settings
        part = settings.shard or part_of(item)
        contents = {(case.persona_id, case.id): case.content for case in cases}
        baselines = run.releases.baselines_of(check, run.collection.collected, contents)
        started, usage = now(), run.usage()
        mine = runs.part_of_cases(cases, *part, whole_units=check.simulation) if part else cases
        limits = Limits(
            concurrency=1 if fixtures.serial else run.concurrency,
            timeout=DEFAULT_TIMEOUT if settings.timeout is None and not check.simulation else settings.timeout,
            allow_errors=1 if settings.dry_run else settings.policy.allow_errors,
            workers_only=fixtures.has_event_loop,
        )
        try:
            measurement = self._measure(check, body, mine, baselines, limits)
            if not (part or measurement.stop or any(case.outcome == "error" for case in measurement.cases)):
                limits = limits if measurement.may_overlap else limits._replace(concurrency=1)
                again = functools.partial(runs.sample_again, body, cases, limits)
                saving = bool(settings.save_baseline or baselines.accepting)
                runs.draw_extra_samples(check, measurement.cases, baselines, saving=saving, run=again)
        except KeyboardInterrupt:
            if run.open_pool:
                run.pool.stop()
            raise
        self._observe_the_rest(measurement, check, fixtures)
        calls, stop = usage_between(usage, run.usage()), measurement.stop
        measured = sum(case.score is not None for case in measurement.cases)
        if stop and stop.reason is StopReason.COST_LIMIT and calls["cost"] and measured:
            estimate = f"This check would cost about ${calls['cost'] * len(mine) / measured:.2f} in all."
            measurement.stop = Stop(stop.reason, f"{stop.message} {estimate}")
        policy = settings.policy
        entry = runs.gate_part(check, measurement, policy) if part else runs.gate(check, measurement, policy, baselines)
        entry["calls"], entry["seconds"] = calls, round(now() - started, 3)
        if settings.dry_run:
            entry["verdict"], entry["reasons"] = "incomplete", [entry["stop_message"] or "A dry run measures nothing."]
        if hint := runs.thread_hint(entry, measurement):
            run.hints.append(hint)
        if not part:
            item.user_properties += junit_properties(entry)
        if stop and stop.reason.ends_the_run:
            item.session.shouldstop = _NO_MORE_CALLS
        return CheckResult(check, entry, measurement.cases)

    def _measure(
        self, check: Check, body: Body, cases: Sequence[Case], baselines: Baselines, limits: Limits
    ) -> Measurement:
        settings = self._settings
        needs_all_cases = settings.shard or settings.baseline or settings.pinned or len(settings.models) > 1
        stops_early = settings.early_stop and not needs_all_cases and runs.EarlyStop.suits(check, cases)
        early = runs.EarlyStop(check, cases, settings.seed) if stops_early else None
        with self._run.progress.of(check.name, len(cases), is_steady=not check.simulation) as advance:

            def on_result(result: CaseResult) -> None:
                baselines.mark(result)
                self._sink.add_case(runs.case_line(check, result))
                # It is too large to keep for every case of a run.
                result.transcript = []
                advance()

            listener = runs.Listener(on_result, self._sink.flush, self._sink.announce_cases)
            return runs.Runner(body, cases, limits, listener, early).run()

    def _observe_the_rest(self, measurement: Measurement, check: Check, fixtures: CheckFixtures) -> None:
        """Give the gate the facts that no single case has."""
        stray = list(current_case().events)
        measurement.outside = Observations.of([*fixtures.events, *stray])
        measurement.fixture_failure = str(fixtures.failure or "")
        measurement.stray_failure = str(unrecovered_failure(stray) or "")
        cases = [case for case in measurement.cases if case.score is not None]
        runs_own_code = fixtures.has_own_agent or not any(case.model_calls for case in cases)
        measurement.on_threads &= runs_own_code and not check.simulation
        if check.model and len(self._settings.models) > 1:
            bypassed = all(case.bypassed_model for case in cases) and not measurement.outside.model_calls
            measurement.model_unused = bypassed or not self._run.pool.has_asked(check.model)

    def _run_plainly(self, item: pytest.Function, check: Check, body: Body, cases: Sequence[Case]) -> None:
        """On pytest's thread, and with exceptions raised again, so that tracebacks and --pdb work as in any test."""
        __tracebackhide__ = True
        if not cases:
            pytest.skip(f"no case matches {self._settings.case}")
        self._run.case_matched = True
        for case in cases:
            result, raised, _ = contextvars.copy_context().run(runs.run_case, body, runs.Job(case))
            item.add_report_section("call", f"transcript of {case.id}", transcript_text(result.transcript))
            if result.outcome == "skipped":
                pytest.skip(result.message)
            if raised and not runs.judge_failure(result):
                raise raised
            if failure := runs.why_case_fails(check, result) or runs.judge_failure(current_case().observed()):
                pytest.fail(failure, pytrace=False)

    def _record(self, item: pytest.Item, report: pytest.TestReport, error: BaseException | None) -> None:
        result = item.stash.get(_RESULT, None) if report.when == "call" else None
        if result is None:
            self._account_for_unmeasured(item, report, error)
        elif result.entry["verdict"] in GREEN and report.failed:
            reason = PersonaTestError("Another plugin failed this test outside its cases. Use `assert` in a check.")
            self._account_for_unmeasured(item, report, reason)
        else:
            self._sink.add_check(result, part_of(item))
        if result and any(case.output for case in result.cases):
            report.sections = [section for section in report.sections if section[0] != "Captured log call"]

    def _account_for_unmeasured(
        self, item: pytest.Item, report: pytest.TestReport, error: BaseException | None
    ) -> None:
        """A check that was skipped, or that broke before its gate."""
        run = self._run
        check = run.collection.describe(item)
        reason = str(error or "its cases never ran").strip().partition("\n")[0]
        if not report.failed:
            in_baseline = run.releases.baselines_of(check, run.collection.collected).earlier
            if report.skipped and not check.gated and not in_baseline:
                self._sink.drop_check(check.id, f"{check.name} was skipped: {reason}")
                return
            reason = f"A gate that is skipped measures nothing ({reason}). To leave it out, deselect it with -k or -m."
            report.outcome, report.longrepr = "failed", f"{check.name}: INCOMPLETE\n{reason}"
            vars(report).pop("wasxfail", None)
        self._sink.add_check(CheckResult(check, runs.unmeasured(check, reason)), part_of(item))


def _cases_of(item: pytest.Function, spec: Spec) -> list[Case]:
    values = spec.derive(item.funcargs[spec.cases]) if isinstance(spec.cases, str) else spec.cases
    if not isinstance(values, Iterable) or isinstance(values, str):
        raise InputError(f"{spec.name}: {spec.argument}= must give a list of cases, and gave {values!r:.80}.")
    cases = runs.prepare_cases(values, spec.name, repeats=spec.repeats)
    # The file is named here too, so that a run without it imports nothing for it.
    if not (item.path.parent / "hunted.json").exists():
        return cases
    from persona_test.conversations.hunted_checks import with_hunted_cases

    return with_hunted_cases(cases, spec.name, item.path.parent)


def _show_output(item: pytest.Item, cases: Sequence[CaseResult]) -> None:
    """Of the worst cases. The record has that of all."""
    printed = [case for case in cases if case.output]
    missed = [case for case in printed if case.score != 1]
    for case in sorted(missed or printed, key=lambda case: (case.score or 0, case.id))[:_CASES_WITH_OUTPUT_SHOWN]:
        title = f"output of {case.id} ({case.persona_name})"
        item.add_report_section("call", mask_personal_data(title), mask_personal_data(case.output))
