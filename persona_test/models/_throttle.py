"""How many calls are in flight, and when a failed one is tried again."""

from __future__ import annotations

import math
import os
import random
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from persona_test.core.errors import FatalModelError, InputError, ModelError
from persona_test.models._backend import TryAgain

T = TypeVar("T")

STOPPED = "The run was stopped before this call was made."
_LONGEST_RETRY_AFTER = 120.0
_MOST_TIMEOUTS = 3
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

    def __init__(self, *, width: int, pool_gate: Gate, stopped: threading.Event) -> None:
        self.gate = Gate(width, stopped)
        self._pool_gate, self._stopped = pool_gate, stopped
        self._policy = RetryPolicy.from_environment()
        self._successes = 0

    def call(self, attempt: Callable[[], T]) -> T:
        failures = timeouts = tries = 0
        successes_at_start = successes_seen = self._successes
        while True:
            tries += 1
            try:
                return self._attempt(attempt)
            except TryAgain as caught:
                error = caught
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
            if self._stopped.wait(wait):
                raise FatalModelError(STOPPED)

    def _attempt(self, attempt: Callable[[], T]) -> T:
        ticket, rate_limited = self.gate.enter(), False
        try:
            pool_ticket = self._pool_gate.enter()
            try:
                result = attempt()
            finally:
                self._pool_gate.leave(pool_ticket)
            self._successes += 1
            return result
        except TryAgain as error:
            rate_limited = error.cause == "rate limit"
            raise
        finally:
            self.gate.leave(ticket, rate_limited=rate_limited)


def retried(attempt: Callable[[], T]) -> T:
    """The same policy for a call to something other than a model."""
    never = threading.Event()
    return Throttle(width=1, pool_gate=Gate(1, never), stopped=never).call(attempt)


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
