"""A thread pool that can give up on a job. `ThreadPoolExecutor` cannot: a hung job would keep Python from exiting."""

from __future__ import annotations

import contextvars
import math
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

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

    def __iter__(self) -> Iterator[tuple[Job, Result | None]]:
        for _ in range(min(self._width, len(self._waiting))):
            self._start_thread()
        next_look = time.monotonic()
        try:
            while not self._done():
                if time.monotonic() >= next_look:
                    self._abandon_late_jobs()
                    next_look = time.monotonic() + _POLL_SECONDS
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
        # The context carries what fixtures set in context variables.
        context = contextvars.copy_context()
        threading.Thread(target=context.run, args=(self._serve,), name="persona-test", daemon=True).start()

    def _serve(self) -> None:
        thread = threading.current_thread()
        while True:
            with self._lock:
                if not self._waiting:
                    return
                job = self._waiting.popleft()
                self._running[thread] = (job, time.monotonic())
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
            if running and time.monotonic() - running[1] > _SOLO_SECONDS:
                self._end_solo()

    def _end_solo(self) -> None:
        self._soloist = None
        self._solo_over.notify_all()

    def _abandon_late_jobs(self) -> None:
        now = time.monotonic()
        with self._lock:
            late = [thread for thread, (_, started) in self._running.items() if now - started > self._timeout]
            for thread in late:
                self._ended.put((self._running.pop(thread)[0], None))
                self._end_solo()
        for _ in late:
            self._start_thread()
