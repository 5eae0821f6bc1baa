"""Takes a check's cases through `run_case`, on threads while they wait, and decides when to stop short."""

import contextvars
import math
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from msgspec import structs

from persona_test.core.context import now
from persona_test.core.errors import needs_serial_run
from persona_test.core.results import CaseResult, StopReason
from persona_test.runs._cases import Case
from persona_test.runs._check import Measurement, Stop
from persona_test.runs._early_stop import EarlyStop
from persona_test.runs._run_case import Attempt, Body, Job, OutOfTime, abandon, run_case

ERRORS_IN_A_ROW = 25
# How often the running cases are looked at. Slow ones less often, since each wake-up takes a core from a local model.
_TICK_SECONDS, _LONGEST_TICK_SECONDS = 0.01, 0.2
# A case that missed no cache, as with a client of its own, waits if the process uses less than this fraction of a core.
_IDLE_FRACTION = 0.25
# Other threads may keep the process busy, so a case of this age is taken to wait anyway.
_SLOW_SECONDS = 2.0
# The time that an interrupted case gets to clean up.
_SIGNAL_SECONDS = 0.5


class Limits(NamedTuple):
    """How a check's cases may run."""

    concurrency: int = 1
    # Seconds for one case. None or 0 is no limit.
    timeout: float | None = None
    # The fraction of the cases that may be errors.
    allow_errors: float = 0.0
    # Cases that may overlap stay off the caller's thread.
    workers_only: bool = False


class Listener(NamedTuple):
    """Callbacks for a check's results."""

    # Gets each result as its case ends, on any thread but one at a time.
    on_result: Callable[[CaseResult], None] = lambda result: None
    # Called in the same way after each result, or after a moment's worth of results from the cache.
    flush: Callable[[], None] = lambda: None
    # Called on the caller's thread, whenever that runs no case.
    between: Callable[[], None] = lambda: None


_NOBODY = Listener()


class Runner:
    """Runs cases on the caller's thread until one waits, as for a call that missed the cache. Workers then take over.

    Threads that wait for nothing only compete for the GIL, so the workers leave when the cache answers again. They
    leave for good when a case cannot run beside others. `ThreadPoolExecutor` would not do: it cannot give up on a
    job, which then keeps Python from exiting.

    Args:
        body: The check's function.
        cases: Its cases.
        limits: How they may run.
        listener: Callbacks for the results.
        early: Settles the check's threshold before all cases have run. It also gives their order.
    """

    def __init__(
        self,
        body: Body,
        cases: Sequence[Case],
        limits: Limits,
        listener: Listener = _NOBODY,
        early: EarlyStop | None = None,
    ) -> None:
        self._body, self._limits, self._listener, self._early = body, limits, listener, early
        self._measurement = Measurement(not_run=len(cases))
        self._allowed_errors, self._errors, self._errors_in_a_row = limits.allow_errors * len(cases), 0, 0
        # Each case starts from what fixtures set in context variables, and never from what another case left.
        self._context = contextvars.copy_context()
        self._lock = threading.RLock()
        self._waiting = deque(early.cases if early else cases)
        # The running jobs, and the one of them that is on the caller's thread.
        self._running: set[Job] = set()
        self._inline: Job | None = None
        self._workers, self._workers_left = 0, threading.Event()
        self._may_overlap = limits.concurrency > 1
        self._interruption: BaseException | None = None
        # Only a signal can end a case on the caller's thread that is over its time limit.
        self._can_signal = threading.current_thread() is threading.main_thread() and hasattr(signal, "pthread_kill")
        self._fewest_workers = int(limits.workers_only or (bool(limits.timeout) and not self._can_signal))

    def run(self) -> Measurement:
        """Run the cases, until all have ended or there is a reason to stop."""
        measurement, early = self._measurement, self._early
        try:
            with self._supervised():
                while (self._waiting or self._workers) and not self._interruption:
                    self._run_inline_or_wait()
                    self._listener.between()
            if self._interruption:
                raise self._interruption
        except BaseException as error:
            is_time_limit = self._body.is_time_limit(error)
            self._give_up(OutOfTime(str(error)) if is_time_limit else None)
            if not is_time_limit:
                raise
            measurement.stop = Stop(StopReason.TEST_TIME_LIMIT, str(error))
        total = measurement.not_run + len(measurement.cases)
        if early and early.verdict and not measurement.stop and len(early.counted) < total:
            measurement.cases, measurement.early_verdict = early.counted, early.verdict
        measurement.not_run = total - len(measurement.cases)
        measurement.may_overlap = self._may_overlap
        return measurement

    # The caller's thread, and the workers.

    def _run_inline_or_wait(self) -> None:
        with self._lock:
            is_for_workers = self._workers or (self._may_overlap and self._fewest_workers)
            job = self._inline = None if is_for_workers else self._next_job()
        if job:
            self._run(job)
        elif is_for_workers and self._workers_left.wait(_LONGEST_TICK_SECONDS):
            self._workers_left.clear()

    def _serve(self) -> None:
        attempt = None
        while True:
            with self._lock:
                is_spare = attempt and attempt.cached and not any(job.missed_cache for job in self._running)
                leaves = not self._may_overlap or (is_spare and self._workers > self._fewest_workers)
                if leaves or not (job := self._next_job()):
                    return self._lose_worker()
                self._measurement.on_threads = True
            if not (attempt := self._run(job)):
                return None

    def _next_job(self) -> Job | None:
        if not self._waiting:
            return None
        job = Job(self._waiting.popleft(), concurrent=self._may_overlap, started=now())
        self._running.add(job)
        return job

    def _run(self, job: Job) -> Attempt | None:
        """None if the job was given up on meanwhile."""
        try:
            job.interruptible = True
            attempt = self._context.copy().run(run_case, self._body, job)
            job.interruptible = False
        except OutOfTime:
            attempt = None
        with self._lock:
            self._inline = None if job is self._inline else self._inline
            if not attempt or job.abandoned:
                return None
            self._running.remove(job)
            if job.concurrent and needs_serial_run(attempt.raised):
                self._may_overlap = self._measurement.on_threads = False
                self._waiting.extendleft([] if self._is_stopped() else [job.case])
            else:
                self._take(attempt)
        return attempt

    def _lose_worker(self) -> None:
        self._workers -= 1
        if not self._workers:
            self._workers_left.set()

    # The results.

    def _take(self, attempt: Attempt) -> None:
        result, raised, is_cached = attempt
        if isinstance(raised, KeyboardInterrupt) or result.stop_reason is StopReason.TEST_TIME_LIMIT:
            self._interruption = raised
        elif raised and result.score is not None:
            # A miss's frames refer to it, and would keep its agent until a garbage collection.
            raised.__traceback__ = None
        if not isinstance(raised, KeyboardInterrupt):
            self._listener.on_result(result)
            self._measurement.cases.append(result)
            self._measurement.not_run -= 1
            self._measurement.stop = self._measurement.stop or self._stop_after(result)
        if not is_cached:
            self._listener.flush()
        if self._is_stopped():
            self._waiting.clear()

    def _stop_after(self, result: CaseResult) -> Stop | None:
        reason = result.stop_reason
        self._errors += bool(reason)
        self._errors_in_a_row = self._errors_in_a_row + 1 if reason else 0
        if reason and reason.ends_the_check:
            return Stop(reason, result.message)
        if reason and self._errors_in_a_row >= ERRORS_IN_A_ROW and self._errors > self._allowed_errors:
            reason = StopReason.FATAL_MODEL_ERROR if reason is StopReason.FAILED_CALL else reason
            return Stop(reason, f"{self._errors_in_a_row} cases in a row were errors. The last: {result.message}")
        if self._early:
            self._early.add(result)
        return None

    def _is_stopped(self) -> bool:
        return bool(self._measurement.stop or self._interruption or (self._early and self._early.verdict))

    def _give_up(self, error: OutOfTime | None) -> None:
        """Start no more cases, and abandon the running ones. With an `error`, they get that as their result."""
        with self._lock:
            self._waiting.clear()
            for job in list(self._running):
                self._abandon(job, error)

    def _abandon(self, job: Job, error: OutOfTime | None) -> None:
        job.abandoned = True
        self._running.remove(job)
        if error:
            self._take(abandon(self._body, job, error))

    # The supervisor: a thread that starts workers and keeps the time limit.

    @contextmanager
    def _supervised(self) -> Iterator[None]:
        ended = threading.Event()
        # SIGALRM is pytest-timeout's.
        former = signal.signal(signal.SIGUSR2, self._end_inline_case) if self._can_signal else None
        supervisor = self._start_thread(partial(self._supervise, ended, threading.get_ident()))
        try:
            yield
        finally:
            self._inline = None
            ended.set()
            supervisor.join()
            if self._can_signal:
                signal.signal(signal.SIGUSR2, former)

    def _start_thread(self, work: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                work()
            except BaseException as error:
                # The caller would otherwise wait for this thread for ever.
                self._interruption = error

        thread = threading.Thread(target=guarded, name="persona-test", daemon=True)
        thread.start()
        return thread

    def _supervise(self, ended: threading.Event, caller: int) -> None:
        tick, timeout = _TICK_SECONDS, self._limits.timeout or math.inf
        used, signalled = time.process_time(), -math.inf
        while not ended.wait(tick):
            used_before, used = used, time.process_time()
            patience = _TICK_SECONDS if used - used_before < _IDLE_FRACTION * tick else _SLOW_SECONDS
            with self._lock:
                self._listener.flush()
                ages = {job: now() - job.started for job in self._running}
                for job in (job for job, age in ages.items() if age > timeout):
                    self._abandon(job, self._too_late())
                    if job is not self._inline:
                        self._lose_worker()
                # Again and again, since a retry loop with a bare `except` swallows one.
                if self._can_signal and self._inline and self._inline.abandoned and now() > signalled + _SIGNAL_SECONDS:
                    signalled = now()
                    signal.pthread_kill(caller, signal.SIGUSR2)
                is_waiting = any(age > patience or job.missed_cache for job, age in ages.items())
                wanted = self._limits.concurrency - bool(self._inline) if is_waiting else self._fewest_workers
                missing = max(0, min(wanted - self._workers, len(self._waiting))) if self._may_overlap else 0
                self._workers += missing
            for _ in range(missing):
                self._start_thread(self._serve)
            tick = min(max(_TICK_SECONDS, min(ages.values(), default=0) / 20), _LONGEST_TICK_SECONDS)

    def _too_late(self) -> OutOfTime:
        return OutOfTime(f"no result in {self._limits.timeout:g} s; see --persona-timeout")

    def _end_inline_case(self, *_: object) -> None:
        if (job := self._inline) and job.abandoned and job.interruptible:
            raise self._too_late()


def sample_again(
    body: Body, cases: Sequence[Case], limits: Limits, requests: Sequence[tuple[CaseResult, int]]
) -> list[float | None]:
    """Run each result's case as the repeat with that number. The score is None for a skip or an error."""
    by_id = {(case.persona_id, case.id): case for case in cases}
    again = [structs.replace(by_id[result.persona, result.id], repeat=repeat) for result, repeat in requests]
    ended = Runner(replace(body, call_shuffled=None), again, limits._replace(allow_errors=0)).run()
    scores = {(result.persona, result.id, result.repeat): result.score for result in ended.cases}
    return [scores.get((case.persona_id, case.id, case.repeat)) for case in again]
