"""Runs a check's body on one case, and says which of the five outcomes it had."""

from __future__ import annotations

import numbers
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from persona_test.core.errors import PersonaTestError, StaleSession
from persona_test.core.events import Call, Event, NoAnswer
from persona_test.core.failures import unmended_failure
from persona_test.core.results import CaseResult, Outcome
from persona_test.core.trace import Trace, tracing
from persona_test.core.transcript import notes_of, transcript_of
from persona_test.runs._cases import Case
from persona_test.runs._simple_baselines import SHUFFLED, Scorer

_MESSAGE_LENGTH = 2000


class BadReturn(PersonaTestError):
    """A body returned something that is not a score."""


class Interrupted(BaseException):
    """Raised from outside into a running case."""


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
    failures: tuple[type[BaseException], ...] = ()
    skips: tuple[type[BaseException], ...] = ()
    # Whether an exception is the test's own time limit, which can look like a miss.
    is_time_limit: Callable[[BaseException], bool] = lambda error: False

    def score(self, returned: object) -> float:
        if not self.graded:
            if returned is not None:
                raise BadReturn(f"The check returned {returned!r:.80}. Use `assert`, or graded=True and a number.")
            return 1.0
        if returned is None or isinstance(returned, bool):
            raise BadReturn(f"A graded check must return a number from 0 to 1, and this one returned {returned}.")
        return _share(returned, "A graded check")

    def outcome(self, case: Case, ended: float | BaseException, events: Sequence[Event]) -> Attempt:
        """A pure function of the body's score or exception, and of what happened on the way."""
        raised = ended if isinstance(ended, BaseException) else None
        is_verdict = raised is None or (
            isinstance(raised, self.failures + self.skips) and not self.is_time_limit(raised)
        )
        error = unmended_failure(events) if is_verdict else raised
        if error:
            result = _result(case, "error", None, describe(error))
        elif isinstance(raised, self.skips):
            result = _result(case, "skipped", None, str(raised))
        elif NoAnswer() in events:
            result = _result(case, "no_answer", 0.0, "the reply chose none of the options")
        elif isinstance(ended, BaseException):
            result = _result(case, "fail", 0.0, str(ended) or "assert failed")
        else:
            result = _result(case, "pass", ended, "")
        result.notes, result.transcript = notes_of(events), transcript_of(events)
        result.sum_up()
        calls = [event for event in events if isinstance(event, Call)]
        return Attempt(result, error, cached=bool(calls) and all(call.cached for call in calls))


class CaseRun:
    """One case on its way through a body."""

    def __init__(self, body: Body, case: Case) -> None:
        self.case = case
        self._body = body
        # It waits among thousands, so it gets its trace only when it starts.
        self._latest: Trace | None = None
        self._beside_others = self._forbidden = False

    def run(self, *, beside_others: bool) -> Attempt:
        body, case = self._body, self.case
        self._beside_others = beside_others
        result, error, cached = self._attempt(body.call)
        if result.outcome == "skipped":
            return Attempt(result)
        try:
            for name, scorer in body.baselines.items():
                if (score := scorer(case.value)) is not None:
                    result.baselines[name] = _share(score, f"The baseline {name!r}")
        except Exception as problem:
            return Attempt(_result(case, "error", None, describe(problem)), problem)
        if body.call_shuffled and not error:
            shuffled, error, also_cached = self._attempt(body.call_shuffled)
            if error:
                shuffled.message = f"with another persona's profile: {shuffled.message}"
                return Attempt(shuffled, error)
            cached &= also_cached
            if shuffled.score is not None:
                result.baselines[SHUFFLED] = shuffled.score
        return Attempt(result, error, cached)

    def forbid_calls(self) -> None:
        self._forbidden = True
        if self._latest:
            self._latest.abandon()

    def abandon(self, reason: str) -> Attempt:
        """Its result as an error, with all that it has said so far."""
        self.forbid_calls()
        return self._body.outcome(self.case, PersonaTestError(reason), self._latest.events if self._latest else ())

    def _attempt(self, call: Callable[[Case], object], *, refreshes: bool = False) -> Attempt:
        trace = self._latest = Trace(seed=self._body.seed, repeat=self.case.repeat)
        trace.can_start_over, trace.refreshes, trace.beside_others = not refreshes, refreshes, self._beside_others
        if self._forbidden:
            trace.abandon()
        ended: float | BaseException
        try:
            with tracing(trace):
                ended = self._body.score(call(self.case))
        except StaleSession:
            return self._attempt(call, refreshes=True)
        except BaseException as raised:
            ended = raised
        trace.end()
        return self._body.outcome(self.case, ended, trace.events)


def describe(error: BaseException) -> str:
    if isinstance(error, PersonaTestError | Interrupted):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    place = f" ({frames[-1].filename}:{frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"


def _result(case: Case, outcome: Outcome, score: float | None, message: str) -> CaseResult:
    return CaseResult(
        id=case.id,
        persona=case.persona_id,
        persona_name=case.persona_name,
        question=text if isinstance(text := getattr(case.value, "text", ""), str) else "",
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
