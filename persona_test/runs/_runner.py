"""The one runner: takes cases through a body, side by side where they allow it, and decides when to stop short."""

from __future__ import annotations

import contextvars
import importlib
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import TypeVar

from persona_test.core.errors import FatalModelError, InputError, ModelError
from persona_test.core.failures import needs_to_run_alone
from persona_test.core.results import CaseResult
from persona_test.runs._cases import Case, numbered_case
from persona_test.runs._check import Measurement
from persona_test.runs._early_stop import EarlyStop
from persona_test.runs._outcome import Attempt, Body, CaseRun, Interrupted
from persona_test.runs._threads import Workers, alarm

Item = TypeVar("Item")
Result = TypeVar("Result")

ERRORS_IN_A_ROW = 25


class Runner:
    """Cases overlap on threads, until one shows that it cannot. It and the rest then run on the caller's thread."""

    def __init__(self, body: Body, cases: Sequence[Case], *, concurrency: int, timeout: float | None) -> None:
        self._body = body
        self._concurrency = concurrency
        self._timeout = timeout
        # Each case starts from what fixtures set in context variables, and never from what another case left.
        self._context = contextvars.copy_context()
        self._open = dict.fromkeys(CaseRun(body, case) for case in cases)
        self._workers: Workers[CaseRun, Attempt] | None = None
        self._stopped = False

    def stop(self) -> None:
        """Start no more cases. Those that are running still end."""
        self._stopped = True
        if self._workers:
            self._workers.stop()

    def attempts(self) -> Generator[Attempt, None, None]:
        try:
            if self._concurrency > 1:
                yield from self._side_by_side()
            for run in list(self._open):
                if not self._stopped:
                    yield self._ended(run, self._alone(run))
        finally:
            self.stop()
            for run in self._open:
                run.forbid_calls()

    def abandon_running(self, reason: str) -> list[Attempt]:
        self.stop()
        running = self._workers.give_up() if self._workers else []
        return [self._ended(run, run.abandon(reason)) for run in running]

    def _side_by_side(self) -> Generator[Attempt, None, None]:
        def work(run: CaseRun) -> Attempt:
            attempt = self._context.copy().run(run.run, beside_others=True)
            # From the thread itself, so that it does not first take another case.
            if needs_to_run_alone(attempt.error) or isinstance(attempt.error, _ENDS_THE_CHECK):
                workers.stop()
            return attempt

        workers = self._workers = Workers(
            work, self._open, width=self._concurrency, timeout=self._timeout, never_waited=lambda ended: ended.cached
        )
        for run, attempt in workers:
            if attempt is None:
                yield self._ended(run, run.abandon(self._too_late))
            elif not needs_to_run_alone(attempt.error):
                yield self._ended(run, attempt)

    def _alone(self, run: CaseRun) -> Attempt:
        try:
            with alarm(self._timeout, run.forbid_calls, Interrupted(self._too_late)):
                return self._context.copy().run(run.run, beside_others=False)
        except Interrupted:
            return run.abandon(self._too_late)

    def _ended(self, run: CaseRun, attempt: Attempt) -> Attempt:
        del self._open[run]
        if isinstance(attempt.error, KeyboardInterrupt):
            raise attempt.error
        return attempt

    @property
    def _too_late(self) -> str:
        return f"no result in {self._timeout or 0:g} s; see --persona-timeout"


_ENDS_THE_CHECK = (FatalModelError, InputError, KeyboardInterrupt)


def measure(
    body: Body,
    cases: Sequence[Case],
    *,
    concurrency: int,
    timeout: float | None,
    allow_errors: float,
    on_result: Callable[[CaseResult], None],
    early: EarlyStop | None = None,
) -> Measurement:
    measurement = Measurement()
    runner = Runner(body, early.cases if early else cases, concurrency=concurrency, timeout=timeout)
    errors = in_a_row = 0

    def take(attempt: Attempt) -> None:
        nonlocal errors, in_a_row
        result, error, _ = attempt
        if not measurement.cases and "scipy.special" not in sys.modules:
            # The gate needs this slow import. Here it overlaps with the calls in flight.
            threading.Thread(target=importlib.import_module, args=("scipy.special",)).start()
        on_result(result)
        measurement.cases.append(result)
        errors += result.outcome == "error"
        in_a_row = in_a_row + 1 if result.outcome == "error" else 0
        if measurement.stopped:
            return
        if isinstance(error, _ENDS_THE_CHECK) or (error and body.is_time_limit(error)):
            measurement.stopped, measurement.fatal = result.message, isinstance(error, FatalModelError)
        elif in_a_row >= ERRORS_IN_A_ROW and errors > allow_errors * len(cases):
            measurement.stopped = f"{in_a_row} cases in a row were errors. The last: {result.message}"
            measurement.fatal = isinstance(error, ModelError)
        elif early:
            early.add(result)
        if measurement.stopped or (early and early.verdict):
            runner.stop()

    try:
        with closing(runner.attempts()) as attempts:
            for attempt in attempts:
                take(attempt)
    except BaseException as error:
        if not body.is_time_limit(error):
            raise
        measurement.stopped = str(error)
        for attempt in runner.abandon_running(measurement.stopped):
            take(attempt)
    if early and early.verdict and not measurement.stopped and len(early.counted) < len(cases):
        measurement.cases, measurement.early_verdict = early.counted, early.verdict
    measurement.not_run = len(cases) - len(measurement.cases)
    return measurement


def run_once(body: Body, case: Case) -> tuple[CaseResult, BaseException | None]:
    """One case on the caller's thread, with the exception behind an error."""
    attempt = contextvars.copy_context().run(CaseRun(body, case).run, beside_others=False)
    return attempt.result, attempt.error


def run_each(work: Callable[[Item], Result], items: Sequence[Item], *, concurrency: int, seed: int = 0) -> list[Result]:
    """`work` on each item as a case of its own, outside pytest. The first error ends it, and a rerun resumes."""
    results: dict[str, Result] = {}

    def call(case: Case) -> None:
        results[case.id] = work(case.value)

    cases = [numbered_case(item, number) for number, item in enumerate(items)]
    with closing(Runner(Body(call=call, seed=seed), cases, concurrency=concurrency, timeout=None).attempts()) as ended:
        for attempt in ended:
            if attempt.error:
                raise attempt.error
    return [results[case.id] for case in cases]
