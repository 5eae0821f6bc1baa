"""Running jobs under a time limit. `ThreadPoolExecutor` cannot give up on one, which then keeps Python from exiting."""

from __future__ import annotations

import math
import queue
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from persona_test.core.clock import now

Job = TypeVar("Job")
Result = TypeVar("Result")

_POLL_SECONDS = 0.1
# How long the other threads stand by for one job of the thread that works alone.
_SOLO_SECONDS = 0.02


class Workers(Generic[Job, Result]):
    """Yields each job with its result as it ends, or with None when it has run out of time. `work` must not raise.

    Threads that wait for nothing only fight over the GIL. So while jobs are of that kind, one thread does them all.
    """

    def __init__(
        self,
        work: Callable[[Job], Result],
        jobs: Iterable[Job],
        *,
        width: int,
        timeout: float | None,
        never_waited: Callable[[Result], bool],
    ) -> None:
        self._work = work
        self._never_waited = never_waited
        self._waiting = deque(jobs)
        self._width = width
        self._timeout = timeout or math.inf
        self._lock = threading.Lock()
        self._running: dict[threading.Thread, tuple[Job, float]] = {}
        self._ended: queue.SimpleQueue[tuple[Job, Result | None]] = queue.SimpleQueue()
        self._soloist: threading.Thread | None = None
        self._solo_over = threading.Condition(self._lock)

    def stop(self) -> None:
        """Start no more jobs. Those that are running still end and are yielded."""
        with self._lock:
            self._waiting.clear()
            self._end_solo()

    def give_up(self) -> list[Job]:
        """Stop, and wait for nothing. Gives the jobs that were started and not yet yielded."""
        self.stop()
        with self._lock:
            jobs = [job for job, _ in self._running.values()]
            self._running.clear()
            while not self._ended.empty():
                jobs.append(self._ended.get()[0])
        return jobs

    def __iter__(self) -> Iterator[tuple[Job, Result | None]]:
        for _ in range(min(self._width, len(self._waiting))):
            self._start_thread()
        next_look = now()
        try:
            while not self._done():
                if now() >= next_look:
                    self._abandon_late_jobs()
                    next_look = now() + _POLL_SECONDS
                if self._soloist and self._ended.empty():
                    # Waking for every result would take the GIL from the soloist as often.
                    time.sleep(_SOLO_SECONDS)
                    self._end_slow_solo()
                    continue
                try:
                    yield self._ended.get(timeout=_POLL_SECONDS)
                except queue.Empty:
                    continue
        finally:
            self.stop()

    def _done(self) -> bool:
        if not self._ended.empty():
            return False
        with self._lock:
            return not self._waiting and not self._running and self._ended.empty()

    def _start_thread(self) -> None:
        threading.Thread(target=self._serve, name="persona-test", daemon=True).start()

    def _serve(self) -> None:
        thread = threading.current_thread()
        while True:
            with self._lock:
                if not self._waiting:
                    return
                job = self._waiting.popleft()
                self._running[thread] = (job, now())
            result = self._work(job)
            with self._lock:
                if self._running.pop(thread, None) is None:
                    return
                self._ended.put((job, result))
                if not self._waiting or not self._never_waited(result):
                    self._end_solo()
                elif self._soloist is None:
                    self._soloist = thread
                elif self._soloist is not thread:
                    self._solo_over.wait()

    def _end_slow_solo(self) -> None:
        with self._lock:
            running = self._running.get(self._soloist) if self._soloist else None
            if running and now() - running[1] > _SOLO_SECONDS:
                self._end_solo()

    def _end_solo(self) -> None:
        self._soloist = None
        self._solo_over.notify_all()

    def _abandon_late_jobs(self) -> None:
        moment = now()
        with self._lock:
            late = [thread for thread, (_, started) in self._running.items() if moment - started > self._timeout]
            for thread in late:
                self._ended.put((self._running.pop(thread)[0], None))
                self._end_solo()
        for _ in late:
            self._start_thread()


@contextmanager
def alarm(seconds: float | None, on_late: Callable[[], None], error: BaseException) -> Iterator[None]:
    """A time limit for the calling thread. Only the main thread, and not on Windows, can also be interrupted."""
    if not seconds:
        yield
        return
    thread = threading.current_thread()
    interrupts = thread is threading.main_thread() and hasattr(signal, "pthread_kill")
    armed = True

    def ring() -> None:
        on_late()
        if interrupts and thread.ident:
            # SIGALRM is pytest-timeout's.
            signal.pthread_kill(thread.ident, signal.SIGUSR2)

    def interrupt(*_: object) -> None:
        if armed:
            raise error

    before = signal.signal(signal.SIGUSR2, interrupt) if interrupts else None
    timer = threading.Timer(seconds, ring)
    timer.start()
    try:
        yield
    finally:
        armed = False
        timer.cancel()
        timer.join()
        if interrupts:
            signal.signal(signal.SIGUSR2, before)
