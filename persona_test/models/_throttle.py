"""How many calls are in flight, and when a failed one is tried again."""

from __future__ import annotations

import itertools
import math
import os
import random
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import TypeVar

from persona_test.core.clock import now
from persona_test.core.errors import FatalModelError, InputError, ModelError
from persona_test.models._backend import TryAgain

T = TypeVar("T")

STOPPED = "The run was stopped before this call was made."
_LONGEST_RETRY_AFTER = 120.0
_MOST_TIMEOUTS = 3
_SLOW_START_SECONDS = 1.0
# A busy server that still answers other calls gets this many tries more.
_MOST_QUEUED_TRIES = 50


def number_from_environment(name: str, default: float) -> float:
    text = os.environ.get(name, "").strip()
    try:
        number = float(text or default)
    except ValueError:
        number = math.nan
    if not 0 <= number < 1e6:
        raise InputError(f"{name} is {text!r}. Set it to a number from 0 up, such as {default:g}.")
    return number


@dataclass(frozen=True, kw_only=True)
class RetryPolicy:
    retries: int
    first_wait: float

    @classmethod
    def from_environment(cls) -> RetryPolicy:
        return cls(
            retries=int(number_from_environment("PERSONA_RETRIES", 7)),
            first_wait=number_from_environment("PERSONA_RETRY_WAIT", 0.25),
        )

    def wait(self, error: TryAgain, failures: int) -> float:
        """Doubling waits with jitter. Rate limits often span a minute; a dead server should be reported in seconds."""
        doublings = min(failures, 7 if error.cause == "rate limit" else 3)
        if error.retry_after is not None:
            return error.retry_after + self.first_wait * random.random()
        return self.first_wait * 2.0**doublings * random.uniform(0.5, 1)


class Gate:
    """A semaphore whose width halves under a rate limit and then creeps back."""

    def __init__(self, width: int, stopped: threading.Event) -> None:
        self._widest, self.width, self._stopped = width, float(width), stopped
        self._inside = self._narrowings = 0
        self._changed = threading.Condition(threading.Lock())

    def enter(self) -> int:
        with self._changed:
            while self._inside + 1 > self.width and not self._stopped.is_set():
                self._changed.wait()
            if self._stopped.is_set():
                raise FatalModelError(STOPPED)
            self._inside += 1
            return self._narrowings

    def leave(self, ticket: int, *, rate_limited: bool = False) -> None:
        with self._changed:
            if not rate_limited:
                self.width = min(self.width + 0.25, self._widest)
            # Calls that set out together are turned away together, and that is one signal.
            elif ticket == self._narrowings:
                self.width = max(1.0, min(self.width, self._inside) / 2)
                self._narrowings += 1
            self._inside -= 1
            self._changed.notify(max(0, int(self.width) - self._inside))

    def wake(self) -> None:
        with self._changed:
            self._changed.notify_all()


class Throttle:
    """The one retry policy, for one model. `pool_gate` bounds the calls to all models together."""

    def __init__(
        self, *, width: int, pool_gate: Gate, stopped: threading.Event, per_minute: float | None = None
    ) -> None:
        self.gate = Gate(width, stopped)
        self._pool_gate, self._stopped = pool_gate, stopped
        self._policy = RetryPolicy.from_environment()
        self._successes = 0
        self._gap = 60 / per_minute if per_minute else 0.0
        self._next_start = 0.0
        self._pacing = threading.Lock()

    def tries(self) -> Iterator[AbstractContextManager[None]]:
        """`for attempt in tries(): with attempt: return send()`. A `TryAgain` inside leads to the next, or gives up."""
        failures = timeouts = 0
        successes_at_start = successes_seen = self._successes
        for tries in itertools.count(1):
            errors: list[TryAgain] = []
            yield self._attempt(errors)
            error = errors[0]
            if (error.retry_after or 0) > _LONGEST_RETRY_AFTER:
                raise FatalModelError(f"{error} It asks for a wait of {error.retry_after:.0f} s. Rerun after that.")
            wait = self._policy.wait(error, failures)
            is_queued = error.cause == "rate limit" and self._successes > successes_seen and tries < _MOST_QUEUED_TRIES
            successes_seen = self._successes
            failures += not is_queued
            timeouts += error.cause == "timeout"
            if failures > self._policy.retries or timeouts >= _MOST_TIMEOUTS:
                is_dead = error.cause == "unreachable" and self._successes == successes_at_start
                raise (FatalModelError if is_dead else ModelError)(f"{error} Gave up after try {tries}.")
            self._wait(wait)

    @contextmanager
    def _attempt(self, errors: list[TryAgain]) -> Iterator[None]:
        ticket = self.gate.enter()
        try:
            self._keep_pace()
            pool_ticket = self._pool_gate.enter()
            try:
                yield
            finally:
                self._pool_gate.leave(pool_ticket)
            self._successes += 1
        except TryAgain as error:
            errors.append(error)
        finally:
            self.gate.leave(ticket, rate_limited=any(error.cause == "rate limit" for error in errors))

    def _keep_pace(self) -> None:
        if self._gap:
            with self._pacing:
                start = max(self._next_start, now())
                self._next_start = start + self._gap
            self._wait(start - now())

    def _wait(self, seconds: float) -> None:
        if self._stopped.wait(max(seconds, 0)):
            raise FatalModelError(STOPPED)


class SlowStart:
    """Until a model has answered once, calls set out one at a time: the first reply shows what it needs and costs."""

    def __init__(self) -> None:
        self._answered = threading.Event()
        self._turns = itertools.count()

    def __enter__(self) -> None:
        if not self._answered.is_set():
            self._answered.wait(next(self._turns) * _SLOW_START_SECONDS)

    def __exit__(self, *error: object) -> None:
        if not self._answered.is_set():
            self._answered.set()


def retried(attempt: Callable[[], T]) -> T:
    """The same policy for a call to something other than a model."""
    never = threading.Event()
    for each in Throttle(width=1, pool_gate=Gate(1, never), stopped=never).tries():
        with each:
            return attempt()
    raise AssertionError


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds or a date (RFC 9110), or OpenAI's milliseconds."""
    from email.utils import mktime_tz, parsedate_tz

    lower = {name.lower(): value for name, value in headers.items()}
    for name, scale in (("retry-after-ms", 1000), ("retry-after", 1)):
        text = lower.get(name, "")
        try:
            seconds = float(text) / scale
        except ValueError:
            date = parsedate_tz(text)
            seconds = mktime_tz(date) - time.time() if date else math.nan
        if math.isfinite(seconds):
            return max(seconds, 0.0)
    return None
