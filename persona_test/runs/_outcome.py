"""Runs a check's body on one case, and says which of the five outcomes it had."""

from __future__ import annotations

import numbers
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from persona_test.core.errors import PersonaTestError
from persona_test.core.results import CaseResult, Outcome
from persona_test.core.trace import Trace, tracing
from persona_test.runs._cases import Case
from persona_test.runs._simple_baselines import SHUFFLED, Scorer

_MESSAGE_LENGTH = 2000


class BadReturn(PersonaTestError):
    """A body returned something that is not a score."""


class Attempt(NamedTuple):
    result: CaseResult
    # The exception behind an error.
    error: BaseException | None = None
    # The cache answered all that the case asked.
    cached: bool = False


@dataclass(frozen=True, kw_only=True)
class Body:
    call: Callable[[Case], object]
    # The same, with the agent given another persona's profile.
    call_shuffled: Callable[[Case], object] | None = None
    baselines: Mapping[str, Scorer] = field(default_factory=dict)
    graded: bool = False
    seed: int = 0
    # The exceptions that mean a miss, and a skip. Any other is an error.
    failures: tuple[type[BaseException], ...]
    skips: tuple[type[BaseException], ...]

    def run(self, case: Case) -> Attempt:
        result, error, cached = self._attempt(self.call, case)
        if result.outcome == "skipped":
            return Attempt(result)
        try:
            for name, scorer in self.baselines.items():
                if (score := scorer(case.value)) is not None:
                    result.baselines[name] = _share(score, f"The baseline {name!r}")
        except Exception as problem:
            return Attempt(error_result(case, describe(problem)), problem)
        if self.call_shuffled and not error:
            shuffled, error, also_cached = self._attempt(self.call_shuffled, case)
            if error:
                return Attempt(error_result(case, f"with another persona's profile: {shuffled.message}"), error)
            cached &= also_cached
            if shuffled.score is not None:
                result.baselines[SHUFFLED] = shuffled.score
        return Attempt(result, error, cached)

    def score(self, returned: object) -> float:
        if not self.graded:
            if returned is not None:
                raise BadReturn(f"The check returned {returned!r:.80}. Use `assert`, or graded=True and a number.")
            return 1.0
        if returned is None or isinstance(returned, bool):
            raise BadReturn(f"A graded check must return a number from 0 to 1, and this one returned {returned}.")
        return _share(returned, "A graded check")

    def _attempt(self, call: Callable[[Case], object], case: Case) -> Attempt:
        trace = Trace(seed=self.seed, repeat=case.repeat)
        outcome: Outcome
        score, message, error = None, "", None
        try:
            with tracing(trace):
                outcome, score = "pass", self.score(call(case))
        except self.skips as skip:
            outcome, message = "skipped", str(skip)
        except self.failures as miss:
            outcome, score, message = "fail", 0.0, str(miss) or "assert failed"
        except BaseException as problem:
            error = problem
        error = error or trace.failed_call
        if error:
            outcome, score, message = "error", None, describe(error)
        elif trace.no_answer and outcome != "skipped":
            outcome, score, message = "no_answer", 0.0, "the reply chose none of the options"
        result = _result(case, outcome, score, message)
        result.notes, result.transcript = trace.notes, trace.transcript
        return Attempt(result, error, cached=bool(trace.calls) and all(call.cached for call in trace.calls))


def error_result(case: Case, message: str) -> CaseResult:
    return _result(case, "error", None, message)


def describe(error: BaseException) -> str:
    if isinstance(error, PersonaTestError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    place = f" ({frames[-1].filename}:{frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"


def _result(case: Case, outcome: Outcome, score: float | None, message: str) -> CaseResult:
    return CaseResult(
        id=case.id,
        persona=case.persona_id,
        persona_name=str(getattr(case.persona, "name", case.persona_id)),
        unit=case.unit,
        item=case.item,
        content=case.content,
        repeat=case.repeat,
        outcome=outcome,
        score=score,
        message=message[:_MESSAGE_LENGTH],
    )


def _share(value: Any, source: str) -> float:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise BadReturn(f"{source} must return a number from 0 to 1, and returned {value!r:.80}.")
    return float(value)
