"""Runs a check in place of pytest's call to its function, and makes its verdict the test's outcome."""

from __future__ import annotations

import contextvars
import dataclasses
import re
from collections.abc import Generator, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import pytest

from persona_test.core.clock import now
from persona_test.core.errors import FatalModelError, InputError, PersonaTestError, Skip
from persona_test.core.results import CaseResult
from persona_test.core.secrets import redact
from persona_test.core.trace import Trace, tracing
from persona_test.core.usage import usage_between
from persona_test.models.helpers import caching_through
from persona_test.models.options import COST_LIMIT, DEFAULT_MODEL
from persona_test.plugin._body import BoundCheck
from persona_test.plugin._collection import part_of, spec_of
from persona_test.plugin._hunting import hunt, with_hunted_cases
from persona_test.plugin._output import OUTPUT_NOTE
from persona_test.plugin.checks import Spec
from persona_test.reports import failure_text, junit_properties, transcript_text
from persona_test.runs import (
    GREEN,
    Bars,
    Body,
    Case,
    Check,
    EarlyStop,
    Gated,
    Measurement,
    assess_share,
    case_to_json,
    digest_of,
    gate,
    measure,
    prepare_cases,
    share_of,
    unmeasured,
)

if TYPE_CHECKING:
    from persona_test.plugin._recorder import Recorder
    from persona_test.plugin._run import Run
    from persona_test.plugin._xdist import Outbox

DEFAULT_TIMEOUT = 1800.0
_CASES_WITH_OUTPUT_SHOWN = 3
_DRY = "A dry run measures nothing."
# A check's result, and whether its gate holds. It is handed on once other plugins have had their say.
_GATED: pytest.StashKey[tuple[Gated, bool] | None] = pytest.StashKey()


# The failure of its first attempt, for a plugin that reruns tests.
_RED: pytest.StashKey[str] = pytest.StashKey()


class Execution:
    def __init__(self, run: Run, sink: Recorder | Outbox) -> None:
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
        item.stash[_GATED] = None
        # A plain test is one case, as far as repeated samples go.
        with (
            tracing(Trace(seed=self._settings.seed)) as trace,
            caching_through(lambda name: self._run.pool.model(name, "judge")),
        ):
            yield
        trace.end()
        if failed := [judgement.evidence for judgement in trace.judgements if judgement.trust == "failed"]:
            raise PersonaTestError(f"This test rests on a judge that failed its controls. {failed[0]}")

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
        if earlier := pyfuncitem.stash.get(_RED, None):
            pytest.fail(f"{earlier}\nA check is not run again: asking until a gate holds would pass any agent.", False)
        if pyfuncitem.get_closest_marker("persona_slow") and self._is_first_run(pyfuncitem):
            pytest.skip("A first run has no time for enough of its cases. Name a model, or pass --persona-size paper.")
        cases = prepare_cases(_case_values(pyfuncitem, spec), spec.name, repeats=spec.repeats)
        cases = with_hunted_cases(cases, spec.name, pyfuncitem.path.parent)
        over = spec.over or ("personas" if len({case.persona_id for case in cases}) > 1 else "cases")
        check = self._run.collection.describe(pyfuncitem)
        check = dataclasses.replace(check, over=over, case_count=len(cases), cases_digest=digest_of(cases))
        bound = BoundCheck(pyfuncitem, spec, cases, self._run.casting)
        if options := pyfuncitem.config.getoption("persona_hunt"):
            with bound.running():
                found = hunt(check, bound.body(self._settings.seed), cases, pyfuncitem.path.parent, options)
            pyfuncitem.stash[_GATED] = Gated(check, unmeasured(check, found)), False
        elif pattern := self._settings.case:
            with bound.running(plainly=True):
                chosen = [case for case in cases if case.matches(pattern)]
                self._run_plainly(pyfuncitem, check, bound.body(self._settings.seed), chosen)
        else:
            self._run_and_gate(pyfuncitem, check, bound, cases)
        return True

    def _is_first_run(self, item: pytest.Function) -> bool:
        """Nothing of the user's is tested, and nothing is gated that the specs do not gate themselves."""
        settings = self._settings
        return (
            item.funcargs.get("make_agent") is self._run.casting.built_in
            and (settings.size, list(settings.models)) == ("quick", [DEFAULT_MODEL])
            and not (settings.suite or settings.floors or settings.baseline or settings.pinned)
        )

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        error = call.excinfo.value if call.excinfo else None
        if isinstance(error, PersonaTestError) and report.failed and not self._settings.case:
            report.longrepr = str(error)
        if isinstance(error, FatalModelError):
            item.session.shouldstop = "no further model call can succeed"
        ended = call.when == "call" or (call.when == "setup" and not report.passed)
        if spec_of(item) and ended and not self._settings.case and _RED not in item.stash:
            self._hand_on(item, report, error)
            if report.failed and item.stash.get(_GATED, None):
                item.stash[_RED] = report.longreprtext
        if report.failed and (text := redact(report.longreprtext)) != report.longreprtext:
            report.longrepr = text
        report.sections = [(title, redact(content)) for title, content in report.sections]
        self._sink.stamp(report)
        return report

    def _run_and_gate(self, item: pytest.Function, check: Check, bound: BoundCheck, cases: Sequence[Case]) -> None:
        __tracebackhide__ = True
        run, policy = self._run, self._settings.policy
        share = self._settings.shard or part_of(item)
        bars = run.releases.bars(check, run.collection.collected)
        started, usage, strays, lost = now(), run.usage(), run.stray_calls(), run.lost_failures()
        mine = share_of(cases, *share, whole_units=check.simulation) if share else cases
        measurement = self._measure(check, bound, mine, bars)
        if self._compares_agent_with_itself(check, measurement):
            measurement.stopped = (
                "its agent never called `model`, so every --persona-model would get the same score. Give the "
                "agent's client the address `model.base_url`, or run one model."
            )
        if run.lost_failures() > lost and (check.simulation or any(case.bypassed_model for case in measurement.cases)):
            measurement.stopped = measurement.stopped or (
                "a call failed outside any running case, so a reply may hide it. Let each agent use the `model` that "
                "the factory was given, or that model's `base_url`, and share neither between cases."
            )
        if run.stray_calls() > strays:
            measurement.stopped = (
                "a client was made outside any case, so its calls and their failures belong to none. Read "
                "`model.base_url` inside the factory that `make_agent` returns, or in the check's body."
            )
        calls = usage_between(usage, run.usage())
        measured = sum(case.score is not None for case in measurement.cases)
        if COST_LIMIT in measurement.stopped and calls["cost"] and measured:
            measurement.stopped += f" This check would cost about ${calls['cost'] * len(mine) / measured:.2f} in all."
        entry = assess_share(check, measurement, policy) if share else gate(check, measurement, policy, bars)
        if self._settings.dry_run:
            entry["verdict"], entry["reasons"] = "incomplete", [measurement.stopped or _DRY]
        entry["calls"], entry["seconds"] = calls, round(now() - started, 3)
        item.stash[_GATED] = Gated(check, entry, measurement.cases), entry["verdict"] in GREEN
        _show_output(item, measurement.cases)
        if not share:
            item.user_properties += junit_properties(entry)
        if measurement.fatal:
            item.session.shouldstop = "no further model call can succeed"
        if entry["verdict"] not in GREEN:
            pytest.fail(redact(failure_text(entry, measurement.cases)), pytrace=False)

    def _compares_agent_with_itself(self, check: Check, measurement: Measurement) -> bool:
        measured = [case for case in measurement.cases if case.score is not None]
        if len(self._settings.models) < 2 or not check.model or not measured or measurement.stopped:
            return False
        # A simulation's calls belong to no case.
        return not self._run.has_asked(check.model) or all(case.bypassed_model for case in measured)

    def _measure(self, check: Check, bound: BoundCheck, cases: Sequence[Case], bars: Bars) -> Measurement:
        settings = self._settings
        whole_needed = settings.shard or settings.baseline or settings.pinned or len(settings.models) > 1
        stops_early = settings.early_stop and not whole_needed and EarlyStop.suits(check)
        default_timeout = None if check.simulation else DEFAULT_TIMEOUT
        body = bound.body(settings.seed)
        with self._run.progress.of(check.name, len(cases)) as advance, bound.running():

            def on_result(result: CaseResult) -> None:
                bars.mark(result)
                self._sink.add_case(case_to_json(check, result))
                # It is too large to keep for every case of a run.
                result.transcript = []
                advance()

            try:
                return measure(
                    body,
                    cases,
                    concurrency=1 if bound.runs_alone else self._run.concurrency,
                    timeout=default_timeout if settings.timeout is None else settings.timeout,
                    allow_errors=1 if settings.dry_run else settings.policy.allow_errors,
                    on_result=on_result,
                    early=EarlyStop(check, cases, settings.seed) if stops_early else None,
                )
            except KeyboardInterrupt:
                self._run.stop_calls()
                raise

    def _run_plainly(self, item: pytest.Function, check: Check, body: Body, cases: Sequence[Case]) -> None:
        """On the main thread and with nothing caught, so that tracebacks and --pdb work as in any test."""
        __tracebackhide__ = True
        if not cases:
            pytest.skip(f"no case matches {self._settings.case}")
        self._run.cases_matched += len(cases)
        for case in cases:
            trace = Trace(seed=self._settings.seed, repeat=case.repeat)
            try:
                with tracing(trace):
                    score = body.score(contextvars.copy_context().run(body.call, case))
            except Skip as skip:
                pytest.skip(str(skip))
            finally:
                item.add_report_section("call", f"transcript of {case.id}", transcript_text(trace.transcript))
            if trace.failed_call:
                raise trace.failed_call
            if trace.no_answer:
                pytest.fail(f"{case.id}: the reply chose none of the options", pytrace=False)
            if check.graded and score < (check.at_least or 0):
                pytest.fail(f"{case.id} scored {score:.3f}, under the floor of {check.at_least}", pytrace=False)

    def _hand_on(self, item: pytest.Item, report: pytest.TestReport, error: BaseException | None) -> None:
        gated, is_green = (report.when == "call" and item.stash.get(_GATED, None)) or (None, False)
        if gated is None:
            self._account_for_unmeasured(item, report, error)
        elif is_green and report.failed:
            reason = PersonaTestError("Another plugin failed this test outside its cases. Use `assert` in a check.")
            self._account_for_unmeasured(item, report, reason)
        else:
            self._sink.add_check(gated, part_of(item))
        if gated and any(OUTPUT_NOTE in case.notes for case in gated.cases):
            report.sections = [section for section in report.sections if section[0] != "Captured log call"]

    def _account_for_unmeasured(
        self, item: pytest.Item, report: pytest.TestReport, error: BaseException | None
    ) -> None:
        """A check that was skipped, or that broke before its gate."""
        run = self._run
        check = run.collection.describe(item)
        reason = str(error or "its cases never ran").strip().partition("\n")[0]
        if not report.failed:
            in_baseline = run.releases.bars(check, run.collection.collected).holds_scores
            if report.skipped and not check.gated and not in_baseline:
                self._sink.drop_check(check.id, f"{check.name} was skipped: {reason}")
                return
            reason = f"A gate that is skipped measures nothing ({reason}). To leave it out, deselect it with -k or -m."
            report.outcome, report.longrepr = "failed", f"{check.name}: INCOMPLETE\n{reason}"
            vars(report).pop("wasxfail", None)
        self._sink.add_check(Gated(check, unmeasured(check, reason)), part_of(item))


def _case_values(item: pytest.Function, spec: Spec) -> Iterable[Any]:
    values = spec.derive(item.funcargs[spec.cases]) if isinstance(spec.cases, str) else spec.cases
    if not isinstance(values, Iterable) or isinstance(values, str):
        raise InputError(f"{spec.name}: what {spec.argument}= names must give cases, and gave {values!r:.80}.")
    return values


def _show_output(item: pytest.Item, cases: Sequence[CaseResult]) -> None:
    """Of the worst cases. The record has that of all."""
    printed = [case for case in cases if OUTPUT_NOTE in case.notes]
    missed = [case for case in printed if case.score != 1]
    for case in sorted(missed or printed, key=lambda case: (case.score or 0, case.id))[:_CASES_WITH_OUTPUT_SHOWN]:
        item.add_report_section("call", f"output of {case.id} ({case.persona_name})", str(case.notes[OUTPUT_NOTE]))
