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


class Workers(Generic[Job, Result]):
    """Yields each job with its result as it ends, or with None when it has run out of time. `work` must not raise."""

    def __init__(self, work: Callable[[Job], Result], jobs: Iterable[Job], *, width: int, timeout: float | None):
        self._work = work
        self._waiting = deque(jobs)
        self._width = width
        self._timeout = timeout or math.inf
        self._lock = threading.Lock()
        self._running: dict[threading.Thread, tuple[Job, float]] = {}
        self._ended: queue.SimpleQueue[tuple[Job, Result | None]] = queue.SimpleQueue()

    def stop(self) -> None:
        """Start no more jobs. Those that are running still end and are yielded."""
        with self._lock:
            self._waiting.clear()

    def __iter__(self) -> Iterator[tuple[Job, Result | None]]:
        for _ in range(min(self._width, len(self._waiting))):
            self._start_thread()
        next_look = time.monotonic()
        try:
            while not self._done():
                if time.monotonic() >= next_look:
                    self._abandon_late_jobs()
                    next_look = time.monotonic() + _POLL_SECONDS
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
                self._running[thread] = (job, time.monotonic() + self._timeout)
            result = self._work(job)
            with self._lock:
                if self._running.pop(thread, None) is None:
                    return
                self._ended.put((job, result))

    def _abandon_late_jobs(self) -> None:
        now = time.monotonic()
        with self._lock:
            late = [thread for thread, (_, deadline) in self._running.items() if deadline < now]
            for thread in late:
                self._ended.put((self._running.pop(thread)[0], None))
        for _ in late:
            self._start_thread()
