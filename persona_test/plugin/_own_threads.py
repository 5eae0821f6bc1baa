"""Books to a case what it does on threads of its own, which inherit no context.

Otherwise a judge's failed controls or a hidden error would go unseen there, and all repeats would draw one sample.
"""

from __future__ import annotations

import contextlib
import contextvars
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import pytest

from persona_test.core.trace import running_trace, tracing


@contextlib.contextmanager
def following_threads() -> Iterator[None]:
    plain_start, plain_submit = threading.Thread.start, ThreadPoolExecutor.submit

    def start(thread: threading.Thread) -> None:
        thread.run = _for_the_running_case(thread.run)  # type: ignore[method-assign]
        plain_start(thread)

    def submit(pool: ThreadPoolExecutor, work: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        # The pool's thread must not inherit the case: it goes on to serve others.
        return contextvars.Context().run(plain_submit, pool, _for_the_running_case(work), *arguments, **keywords)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threading.Thread, "start", start)
        patch.setattr(ThreadPoolExecutor, "submit", submit)
        yield


def _for_the_running_case(work: Callable[..., Any]) -> Callable[..., Any]:
    if (case := running_trace()) is None:
        return work

    def booked(*arguments: Any, **keywords: Any) -> Any:
        with case.aside() as trace, tracing(trace):
            return work(*arguments, **keywords)

    return booked
