"""Takes a check's cases through `run_case`, on threads where they allow it, and decides when to stop short."""

from __future__ import annotations

import contextvars
import dataclasses
import math
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager

from persona_test.core.clock import now
from persona_test.core.errors import needs_serial_run
from persona_test.core.results import CaseResult, StopReason
from persona_test.runs._cases import Case
from persona_test.runs._check import Measurement, Stop
from persona_test.runs._early_stop import EarlyStop
from persona_test.runs._run_case import Attempt, Body, Job, OutOfTime, abandon, run_case

ERRORS_IN_A_ROW = 25
# How often results are collected. A case that takes longer is taken to be waiting, so more threads start.
_TICK_SECONDS = 0.01
_ENDS_THE_CHECK = (
    StopReason.FATAL_MODEL_ERROR,
    StopReason.COST_LIMIT,
    StopReason.BAD_INPUT,
    StopReason.TEST_TIME_LIMIT,
)


class Runner:
    """Runs cases on worker threads, until one shows that it cannot. It and the rest then run on the caller's thread.

    Threads that wait for nothing only compete for the GIL, so one thread does all the cases that the cache answers.
    `ThreadPoolExecutor` would not do: it cannot give up on a job, which then keeps Python from exiting.
    """

    def __init__(self, body: Body, cases: Sequence[Case], *, concurrency: int, timeout: float | None) -> None:
        self._body, self._concurrency, self._timeout = body, concurrency, timeout or math.inf
        self._too_late = OutOfTime(f"no result in {timeout or 0:g} s; see --persona-timeout")
        # Each case starts from what fixtures set in context variables, and never from what another case left.
        self._context = contextvars.copy_context()
        self._waiting = deque(map(Job, cases))
        self._running: dict[Job, float] = {}
        self._ended: deque[Attempt] = deque()
        self._threads = 0
        self._lock = threading.Lock()
        self._handing_out = threading.Lock()
        self._stopped = False
        self._watchdog: _Watchdog | None = None
        self.on_threads = concurrency > 1

    def stop(self) -> None:
        """Start no more cases. Those that are running still end."""
        self._stopped = True

    def attempts(self) -> Generator[Attempt, None, None]:
        """Each case's attempt, as it ends."""
        try:
            while self._has_work():
                if self._ended:
                    # Two threads that both compute would pass the GIL back and forth at every system call.
                    with self._handing_out:
                        while self._ended:
                            yield _checked(self._ended.popleft())
                elif self.on_threads or self._running:
                    self._supervise()
                elif self._waiting and not self._stopped:
                    self._ended.append(self._run_here(self._waiting.popleft()))
        finally:
            self.stop()
            for job in list(self._running):
                job.abandoned = True
            if self._watchdog:
                self._watchdog.close()

    def abandon_running(self, error: BaseException) -> list[Attempt]:
        """Stop, and give every case that has started and was not yet handed out."""
        self.stop()
        with self._lock:
            attempts = [*self._ended, *(abandon(self._body, job, error) for job in self._running)]
            self._running.clear()
        return attempts

    def _has_work(self) -> bool:
        if self._ended:
            return True
        with self._lock:
            return bool(self._ended or self._running or (self._waiting and not self._stopped))

    def _supervise(self) -> None:
        with self._lock:
            ages = {job: now() - started for job, started in self._running.items()}
            for job in (job for job, age in ages.items() if age > self._timeout):
                self._ended.append(abandon(self._body, job, self._too_late))
                del self._running[job]
                self._threads -= 1
            wanted = self._concurrency if any(age > _TICK_SECONDS for age in ages.values()) else 1
            missing = min(wanted - self._threads, len(self._waiting)) if self.on_threads and not self._stopped else 0
            self._threads += max(missing, 0)
        for _ in range(missing):
            threading.Thread(target=self._serve, name="persona-test", daemon=True).start()
        # Slow cases are looked at less often, since each wake-up takes a core from a local model.
        time.sleep(_TICK_SECONDS if missing > 0 else min(max(_TICK_SECONDS, min(ages.values(), default=0) / 20), 0.2))

    def _serve(self) -> None:
        attempt = None
        while True:
            if attempt and attempt.cached:
                with self._handing_out:
                    pass
            with self._lock:
                is_spare = attempt and attempt.cached and self._threads > 1
                if is_spare or self._stopped or not (self.on_threads and self._waiting):
                    self._threads -= 1
                    return
                job = self._waiting.popleft()
                self._running[job] = now()
            attempt = self._context.copy().run(run_case, self._body, job, concurrent=True)
            with self._lock:
                if job not in self._running:
                    return
                if needs_serial_run(attempt.raised):
                    self.on_threads = False
                    self._waiting.appendleft(Job(job.case))
                else:
                    self._ended.append(attempt)
                    # Here, so that no thread first takes another case.
                    self._stopped |= attempt.result.stop_reason in _ENDS_THE_CHECK
                del self._running[job]

    def _run_here(self, job: Job) -> Attempt:
        self._watchdog = self._watchdog or _Watchdog(self._timeout, self._too_late)
        try:
            with self._watchdog.watching(job):
                return self._context.copy().run(run_case, self._body, job)
        except OutOfTime:
            return abandon(self._body, job, self._too_late)


def _checked(attempt: Attempt) -> Attempt:
    if isinstance(attempt.raised, KeyboardInterrupt):
        raise attempt.raised
    if attempt.raised and attempt.result.score is not None:
        # A miss's frames refer to it, and would keep its agent until a garbage collection.
        attempt.raised.__traceback__ = None
    return attempt


class _Watchdog:
    """Enforces the time limit on the thread that creates it. Only the main thread, not on Windows, is interrupted."""

    def __init__(self, seconds: float, error: BaseException) -> None:
        self._seconds, self._error = seconds, error
        self._interrupts = threading.current_thread() is threading.main_thread() and hasattr(signal, "pthread_kill")
        # The running job, and when its time is up.
        self._current: tuple[Job, float] | None = None
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._watch, args=(threading.get_ident(),), daemon=True)
        if self._interrupts:
            # SIGALRM is pytest-timeout's.
            self._former_handler = signal.signal(signal.SIGUSR2, self._interrupt)
        self._thread.start()

    @contextmanager
    def watching(self, job: Job) -> Iterator[None]:
        self._current = job, now() + self._seconds
        try:
            yield
        finally:
            self._current = None

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        if self._interrupts:
            signal.signal(signal.SIGUSR2, self._former_handler)

    def _watch(self, thread: int) -> None:
        """A later job's time is up no sooner than a whole limit from now, so nothing needs to wake this early."""
        wait = self._seconds
        while not self._closed.wait(min(wait, threading.TIMEOUT_MAX)):
            current, wait = self._current, self._seconds
            if current and (left := current[1] - now()) > 0:
                wait = left
            elif current and not current[0].abandoned:
                current[0].abandoned = True
                if self._interrupts:
                    signal.pthread_kill(thread, signal.SIGUSR2)

    def _interrupt(self, *_: object) -> None:
        if self._current and self._current[0].abandoned:
            raise self._error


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
    """Run the cases. `on_result` is called with each result, on the caller's thread."""
    measurement = Measurement()
    runner = Runner(body, early.cases if early else cases, concurrency=concurrency, timeout=timeout)
    errors = in_a_row = 0

    def take(result: CaseResult) -> None:
        nonlocal errors, in_a_row
        on_result(result)
        measurement.cases.append(result)
        reason = result.stop_reason
        errors, in_a_row = (errors + 1, in_a_row + 1) if reason else (errors, 0)
        if measurement.stop:
            return
        if reason in _ENDS_THE_CHECK:
            measurement.stop = Stop(reason, result.message)
        elif reason and in_a_row >= ERRORS_IN_A_ROW and errors > allow_errors * len(cases):
            reason = StopReason.FATAL_MODEL_ERROR if reason is StopReason.FAILED_CALL else reason
            measurement.stop = Stop(reason, f"{in_a_row} cases in a row were errors. The last: {result.message}")
        elif early:
            early.add(result)
        if measurement.stop or (early and early.verdict):
            runner.stop()

    try:
        with closing(runner.attempts()) as attempts:
            for attempt in attempts:
                take(attempt.result)
    except BaseException as error:
        if not body.is_time_limit(error):
            raise
        measurement.stop = Stop(StopReason.TEST_TIME_LIMIT, str(error))
        for attempt in runner.abandon_running(OutOfTime(str(error))):
            take(attempt.result)
    if early and early.verdict and not measurement.stop and len(early.counted) < len(cases):
        measurement.cases, measurement.early_verdict = early.counted, early.verdict
    measurement.not_run, measurement.on_threads = len(cases) - len(measurement.cases), runner.on_threads
    return measurement


def sample_again(
    body: Body,
    cases: Sequence[Case],
    requests: Sequence[tuple[CaseResult, int]],
    *,
    concurrency: int,
    timeout: float | None,
) -> list[float | None]:
    """Run each result's case as the repeat with that number. The score is None for a skip or an error."""
    by_id = {(case.persona_id, case.id): case for case in cases}
    again = [dataclasses.replace(by_id[result.persona, result.id], repeat=repeat) for result, repeat in requests]
    body = dataclasses.replace(body, call_shuffled=None)
    ended = measure(body, again, concurrency=concurrency, timeout=timeout, allow_errors=0, on_result=lambda _: None)
    scores = {(result.persona, result.id, result.repeat): result.score for result in ended.cases}
    return [scores.get((case.persona_id, case.id, case.repeat)) for case in again]
