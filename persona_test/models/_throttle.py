"""How many calls are in flight, and when a failed one is retried."""

from __future__ import annotations

import math
import os
import random
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from persona_test.core.context import now
from persona_test.core.errors import FatalModelError, InputError, ModelError
from persona_test.models._apis import response_of, with_response
from persona_test.models._backend import TryAgain

if TYPE_CHECKING:
    import tenacity

T = TypeVar("T")

STOPPED = "The run was stopped before this call was made."
_LONGEST_RETRY_AFTER = 120.0
_MOST_TIMEOUTS = 3
# While a rate-limited server still answers other calls, a call is tried up to this many times.
_MOST_QUEUED_TRIES = 50


def number_from_environment(name: str, default: float) -> float:
    """The value of an environment variable that holds a number from 0 up."""
    text = os.environ.get(name, "").strip()
    try:
        number = float(text or default)
    except ValueError:
        number = math.nan
    if not 0 <= number < 1e6:
        raise InputError(f"{name} is {text!r}. Set it to a number from 0 up, such as {default:g}.")
    return number


class Limiter:
    """A semaphore whose width halves under a rate limit, and then slowly recovers."""

    def __init__(self, width: int, stopped: threading.Event) -> None:
        self._full_width, self._width, self._stopped = width, float(width), stopped
        self._in_flight = self._halvings = 0
        self._changed = threading.Condition(threading.Lock())

    @contextmanager
    def slot(self, *, adapts: bool) -> Iterator[None]:
        """Hold one slot. With `adapts`, a rate limit that is raised inside lowers the width."""
        with self._changed:
            self._changed.wait_for(lambda: self._in_flight + 1 <= self._width or self._stopped.is_set())
            if self._stopped.is_set():
                raise FatalModelError(STOPPED)
            self._in_flight += 1
            halvings, is_rate_limited = self._halvings, False
        try:
            yield
        except TryAgain as error:
            is_rate_limited = adapts and error.cause == "rate limit"
            raise
        finally:
            with self._changed:
                if not is_rate_limited:
                    self._width = min(self._width + 0.25, self._full_width)
                # Calls that started together are rejected together, which is one signal.
                elif halvings == self._halvings:
                    self._width = max(1.0, min(self._width, self._in_flight) / 2)
                    self._halvings += 1
                self._in_flight -= 1
                self._changed.notify(max(0, int(self._width) - self._in_flight))

    def wake(self) -> None:
        """Let waiting calls see that the run was stopped."""
        with self._changed:
            self._changed.notify_all()


class Throttle:
    """The concurrency, the rate and the retries of one model. `shared` limits the calls to all models together."""

    def __init__(self, width: int, shared: Limiter, stopped: threading.Event, per_minute: float | None = None) -> None:
        self.limiter = Limiter(width, stopped)
        self._shared, self._stopped = shared, stopped
        self._retries = int(number_from_environment("PERSONA_RETRIES", 7))
        self._first_wait = number_from_environment("PERSONA_RETRY_WAIT", 0.25)
        self._successes = 0
        self._interval = 60 / per_minute if per_minute else 0.0
        self._next_start = 0.0
        self._pacing = threading.Lock()

    @contextmanager
    def slot(self) -> Iterator[None]:
        """Wrap one try of a call."""
        with self.limiter.slot(adapts=True):
            if self._interval:
                with self._pacing:
                    start = max(self._next_start, now())
                    self._next_start = start + self._interval
                self._sleep(start - now())
            with self._shared.slot(adapts=False):
                yield
            self._successes += 1

    def retrying(self) -> tenacity.Retrying:
        """The tries of one call. `TryAgain` leads to the next one, or to a `ModelError` when none is left."""
        import tenacity

        failures = timeouts = 0
        successes_at_start = successes_seen = self._successes

        def wait_or_give_up(state: tenacity.RetryCallState) -> float:
            nonlocal failures, timeouts, successes_seen
            error, tries = state.outcome and state.outcome.exception(), state.attempt_number
            assert isinstance(error, TryAgain)
            if (error.retry_after or 0) > _LONGEST_RETRY_AFTER:
                raise FatalModelError(f"{error} It asks for a wait of {error.retry_after:.0f} s. Rerun after that.")
            wait = self.backoff(error, failures)
            is_queued = error.cause == "rate limit" and self._successes > successes_seen and tries < _MOST_QUEUED_TRIES
            successes_seen = self._successes
            failures += not is_queued
            timeouts += error.cause == "timeout"
            if failures > self._retries or timeouts >= _MOST_TIMEOUTS:
                is_down = error.cause == "unreachable" and self._successes == successes_at_start
                failure = (FatalModelError if is_down else ModelError)(f"{error} Gave up after try {tries}.")
                raise with_response(failure, response_of(error))
            return wait

        return tenacity.Retrying(self._sleep, wait=wait_or_give_up, retry=tenacity.retry_if_exception_type(TryAgain))

    def backoff(self, error: TryAgain, failures: int) -> float:
        """Doubling waits with jitter. Rate limits often span a minute; a dead server should be reported in seconds."""
        if error.retry_after is not None:
            return error.retry_after + self._first_wait * random.random()
        doublings = min(failures, 7 if error.cause == "rate limit" else 3)
        return self._first_wait * 2.0**doublings * random.uniform(0.5, 1)

    def _sleep(self, seconds: float) -> None:
        if self._stopped.wait(max(seconds, 0)):
            raise FatalModelError(STOPPED)


def retried(attempt: Callable[[], T]) -> T:
    """Apply the same retry policy to a call to something other than a model."""
    never = threading.Event()
    return Throttle(1, Limiter(1, never), never).retrying()(attempt)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a response asks its client to wait: a number or a date (RFC 9110), or OpenAI's milliseconds."""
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
