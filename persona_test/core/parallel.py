"""Calls that overlap in time, and leave the same trace as if they had been made in order."""

from __future__ import annotations

import contextvars
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from persona_test.core.trace import current_trace, tracing

Item = TypeVar("Item")
Result = TypeVar("Result")


def together(work: Callable[[Item], Result], items: Sequence[Item], *, most: int = 16) -> list[Result]:
    """`work` on each item, on up to `most` threads. After a failure no further item starts."""
    if len(items) <= 1:
        return [work(item) for item in items]
    parent = current_trace()
    # Each item counts its samples from here, so the order in which threads run cannot change what is drawn.
    traces = [parent.branch(samples=Counter(parent.samples)) for _ in items]
    results: list[Any] = [None] * len(items)
    errors: dict[int, BaseException] = {}
    waiting = iter(range(len(items)))
    lock = threading.Lock()

    def serve() -> None:
        while not errors:
            with lock:
                index = next(waiting, None)
            if index is None:
                return
            try:
                with tracing(traces[index]):
                    results[index] = work(items[index])
            except BaseException as error:
                errors[index] = error

    # Daemons, so that an interrupted run need not wait for a slow call.
    threads = [
        threading.Thread(target=contextvars.copy_context().run, args=(serve,), daemon=True)
        for _ in range(min(most, len(items)))
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for trace in traces:
        parent.add(*trace.events)
        parent.samples |= trace.samples
    if errors:
        raise errors[min(errors)]
    return results
