"""Runs all the cases of a check on threads, and decides when to stop short."""

from __future__ import annotations

import importlib
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Literal

from persona_test.core.errors import FatalModelError, InputError, ModelError
from persona_test.core.results import CaseResult
from persona_test.core.seeding import seeded
from persona_test.runs._cases import Case
from persona_test.runs._check import Check, Measurement
from persona_test.runs._outcome import Attempt, Body, error_result
from persona_test.runs._threads import Workers

ERRORS_IN_A_ROW = 25


class EarlyStop:
    """Feeds a sequential test whole units in a seeded order. The order of completion would favour quick answers."""

    def __init__(self, check: Check, cases: Sequence[Case], seed: int) -> None:
        from persona_test.stats import SequentialTest

        assert check.at_least is not None
        self._test = SequentialTest(check.at_least)
        self._by_case = check.over == "cases"
        members: dict[str, list[Case]] = defaultdict(list)
        for case in cases:
            members[self._key(case.unit, case.persona_id, case.id)].append(case)
        self._order = sorted(members)
        seeded(seed, "early stop", check.name).shuffle(self._order)
        self._members = members
        self._ended: dict[str, list[CaseResult]] = defaultdict(list)
        self._next = 0
        self.cases = [case for key in self._order for case in members[key]]
        self.counted: list[CaseResult] = []
        self.verdict: Literal["pass", "fail"] | None = None

    @staticmethod
    def suits(check: Check) -> bool:
        """Only a floor can be settled early: any other gate needs all its cases."""
        only_floor = not check.beats and not check.analyses and check.over != "both"
        return only_floor and check.at_least is not None and 0 < check.at_least < 1

    def add(self, result: CaseResult) -> None:
        self._ended[self._key(result.unit, result.persona, result.id)].append(result)
        while not self.verdict and self._next < len(self._order):
            key = self._order[self._next]
            if len(self._ended[key]) < len(self._members[key]):
                return
            self._next += 1
            self.counted += self._ended[key]
            self.verdict = self._test.add(fmean(case.score or 0.0 for case in self._ended[key]))

    def _key(self, unit: str, persona: str, case_id: str) -> str:
        return f"{persona}/{case_id}" if self._by_case else unit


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

    def run(case: Case) -> Attempt:
        attempt = body.run(case)
        # From the thread itself, so that it does not first take another case.
        if isinstance(attempt.error, FatalModelError | InputError | KeyboardInterrupt):
            workers.stop()
        return attempt

    jobs = early.cases if early else cases
    workers = Workers(run, jobs, width=concurrency, timeout=timeout, never_waited=lambda attempt: attempt.cached)
    errors = in_a_row = 0
    for case, ended in workers:
        result, error, _ = ended or Attempt(error_result(case, f"no result in {timeout:g} s; see --persona-timeout"))
        if isinstance(error, KeyboardInterrupt):
            raise error
        if not measurement.cases:
            # The gate needs this slow import. Here it overlaps with the calls in flight.
            threading.Thread(target=importlib.import_module, args=("scipy.special",)).start()
        on_result(result)
        measurement.cases.append(result)
        errors += result.outcome == "error"
        in_a_row = in_a_row + 1 if result.outcome == "error" else 0
        if measurement.stopped:
            continue
        if isinstance(error, FatalModelError | InputError):
            measurement.stopped, measurement.fatal = result.message, isinstance(error, FatalModelError)
        elif in_a_row >= ERRORS_IN_A_ROW and errors > allow_errors * len(cases):
            measurement.stopped = f"{in_a_row} cases in a row were errors. The last: {result.message}"
            measurement.fatal = isinstance(error, ModelError)
            workers.stop()
        elif early:
            early.add(result)
            if early.verdict:
                workers.stop()
    if early and early.verdict and not measurement.stopped and len(early.counted) < len(cases):
        measurement.cases, measurement.early_verdict = early.counted, early.verdict
    measurement.not_run = len(cases) - len(measurement.cases)
    return measurement
