"""Runs a check's body on one case, and says which of the five outcomes it had."""

import numbers
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from msgspec import Struct

from persona_test.core.context import CaseContext, CaseState, run_case_body
from persona_test.core.errors import CostLimitReached, FatalModelError, InputError, ModelError, PersonaTestError
from persona_test.core.observations import unrecovered_failure
from persona_test.core.results import CaseResult, StopReason
from persona_test.runs._cases import Case
from persona_test.runs._references import SHUFFLED, Scorer

_MESSAGE_LENGTH = 2000
_OUTPUT_LENGTH = 4000


class BadReturn(PersonaTestError):
    """A body returned something that is not a score."""


class OutOfTime(BaseException):
    """A case is over its time limit. It may be raised into the case, where no `except Exception` can hide it."""


_STOP_REASONS = {
    CostLimitReached: StopReason.COST_LIMIT,
    FatalModelError: StopReason.FATAL_MODEL_ERROR,
    ModelError: StopReason.FAILED_CALL,
    InputError: StopReason.BAD_INPUT,
    OutOfTime: StopReason.TIME_LIMIT,
}


@dataclass(frozen=True, kw_only=True)
class Body:
    """A check's function with its fixtures filled in, and how to read what it returns or raises."""

    call: Callable[[Case, CaseContext], object]
    # The same, with the agent given another persona's profile.
    call_shuffled: Callable[[Case, CaseContext], object] | None = None
    references: Mapping[str, Scorer] = field(default_factory=dict)
    graded: bool = False
    seed: int = 0
    # Default settings for the model under test.
    defaults: Mapping[str, object] = field(default_factory=dict)
    # From some fields of a `CaseState` to the whole.
    new_state: Callable[..., CaseState] = CaseState
    # The exceptions that mean a miss, and a skip. Any other is an error.
    failures: tuple[type[BaseException], ...] = (AssertionError,)
    skips: tuple[type[BaseException], ...] = ()
    # Whether an exception is the whole test's time limit, which can look like a miss.
    is_time_limit: Callable[[BaseException], bool] = lambda error: False


class Attempt(NamedTuple):
    result: CaseResult
    # The exception behind an error, a miss or a skip.
    raised: BaseException | None = None
    # The cache answered all that the case asked.
    cached: bool = False


class Job(Struct, eq=False):
    """A running case, which another thread can monitor and abandon."""

    case: Case
    # Other cases may run at the same time.
    concurrent: bool = False
    started: float = 0.0
    context: CaseContext | None = None
    abandoned: bool = False
    interruptible: bool = False

    @property
    def missed_cache(self) -> bool:
        return bool((context := self.context) and context.state.misses)


def run_case(body: Body, job: Job) -> Attempt:
    """Run one case on the calling thread. It never raises: an exception becomes the case's outcome."""
    case, first = job.case, _attempt(body, job, body.call)
    result = first.result
    if result.outcome == "skipped":
        return first
    try:
        for name, scorer in body.references.items():
            if (theirs := scorer(case.value)) is None:
                continue
            if not _is_fraction(theirs):
                raise BadReturn(f"The reference {name!r} returned {theirs!r:.80}, not a number from 0 to 1.")
            result.baselines[name] = float(theirs)
    except Exception as error:
        return outcome(body, case, BadReturn(describe(error)), CaseContext())
    if not body.call_shuffled or result.outcome == "error":
        return first
    shuffled = _attempt(body, job, body.call_shuffled)
    if shuffled.result.outcome == "error":
        shuffled.result.message = f"with another persona's profile: {shuffled.result.message}"
        return shuffled
    if shuffled.result.score is not None:
        result.baselines[SHUFFLED] = shuffled.result.score
    return Attempt(result, first.raised, first.cached and shuffled.cached)


def _attempt(body: Body, job: Job, call: Callable[[Case, CaseContext], object]) -> Attempt:
    def new_context() -> CaseContext:
        script = job.case.script or None
        state = body.new_state(concurrent=job.concurrent, is_abandoned=lambda: job.abandoned, hunted_script=script)
        job.context = CaseContext(seed=body.seed, repeat=job.case.repeat, state=state, defaults=body.defaults)
        return job.context

    context, ended = run_case_body(partial(call, job.case), new_context)
    # The context refers to the job, and that cycle would keep the case's agent until a garbage collection.
    job.context = None
    return outcome(body, job.case, ended if isinstance(ended, BaseException) else _score(body, ended), context)


def abandon(body: Body, job: Job, error: BaseException) -> Attempt:
    """The attempt of a case that was given up on. It is an error, with all that the case has said so far."""
    context = job.context
    return outcome(body, job.case, error, context.branch(list(context.events)) if context else CaseContext())


def outcome(body: Body, case: Case, ended: float | BaseException, context: CaseContext) -> Attempt:
    """A pure function of the body's score or exception, and of what happened on the way."""
    events, output = context.events, context.state.output
    result = CaseResult(
        id=case.id,
        persona=case.persona_id,
        persona_name=case.persona_name,
        question=text if isinstance(text := getattr(case.value, "text", ""), str) else "",
        unit=case.unit,
        item=case.item,
        content=case.content,
        repeat=case.repeat,
        weight=case.weight,
        hunted=bool(case.script),
        output="".join(output)[-_OUTPUT_LENGTH:] if output else "",
        outcome="error",
        score=None,
    )
    result.add(events)
    result.summarize()
    raised = ended if isinstance(ended, BaseException) else None
    out_of_time = raised is not None and body.is_time_limit(raised)
    is_verdict = raised is None or (isinstance(raised, body.failures + body.skips) and not out_of_time)
    error = (unrecovered_failure(events) if result.failed_calls else None) if is_verdict else raised
    if error:
        reason = next((reason for kind, reason in _STOP_REASONS.items() if isinstance(error, kind)), StopReason.CRASH)
        result.stop_reason, message = StopReason.TEST_TIME_LIMIT if out_of_time else reason, describe(error)
    elif isinstance(raised, body.skips):
        result.outcome, message = "skipped", str(raised)
    elif result.empty_reply or result.no_answer:
        result.outcome, result.score = "no_answer", 0.0
        message = "the agent's reply was empty" if result.empty_reply else "the reply chose none of the options"
    elif isinstance(ended, BaseException):
        result.outcome, result.score, message = "fail", 0.0, str(ended) or "assert failed"
    else:
        result.outcome, result.score, message = "pass", ended, ""
    result.message = message[:_MESSAGE_LENGTH]
    is_cached = bool(result.transcript) and not (context.state.misses or result.bypassed_model)
    return Attempt(result, error or raised, is_cached)


def describe(error: BaseException) -> str:
    """An exception in one line. One that is not ours also gets its type and place."""
    if isinstance(error, PersonaTestError | OutOfTime):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    place = f" ({frames[-1].filename}:{frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"


def _score(body: Body, returned: object) -> float | BadReturn:
    if not body.graded:
        remedy = "Use `assert`, or graded=True and a number."
        return 1.0 if returned is None else BadReturn(f"The check returned {returned!r:.80}. {remedy}")
    if isinstance(returned, bool) or not _is_fraction(returned):
        return BadReturn(f"A graded check must return a number from 0 to 1, and returned {returned!r:.80}.")
    return float(returned)  # type: ignore[arg-type]


def _is_fraction(value: Any) -> bool:
    return isinstance(value, numbers.Real) and 0 <= float(value) <= 1
