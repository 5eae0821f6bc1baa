"""Runs users' coroutines from synchronous checks."""

from __future__ import annotations

import contextvars
import inspect
import threading
from collections.abc import Awaitable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import asyncio

_lock = threading.Lock()
_running: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None
_borrowed: contextvars.ContextVar[tuple[asyncio.AbstractEventLoop, threading.Thread] | None] = contextvars.ContextVar(
    "persona_test_loop", default=None
)


@contextmanager
def borrowing(loop: asyncio.AbstractEventLoop) -> Iterator[None]:
    """Keeps an idle loop running, and awaits agents on it. An async fixture's tasks and clients belong to its loop."""
    thread = threading.Thread(target=loop.run_forever, name="persona-test-fixtures", daemon=True)
    thread.start()
    token = _borrowed.set((loop, thread))
    try:
        yield
    finally:
        _borrowed.reset(token)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()


def resolve(value: Any) -> Any:
    """The value itself, or what it gives when awaited in the caller's context."""
    if not inspect.isawaitable(value):
        return value
    import asyncio

    loop, thread = _borrowed.get() or _shared_loop()
    outcome: Future[tuple[Any, contextvars.Context]] = Future()
    context = contextvars.copy_context()
    if threading.current_thread() is thread:
        # An async agent is asking another one. Waiting for the shared loop from its own thread would never end.
        with ThreadPoolExecutor(1) as helper:
            helper.submit(context.run, asyncio.run, _deliver(value, outcome)).result()
    else:
        context.run(asyncio.run_coroutine_threadsafe, _deliver(value, outcome), loop)
    result, after = outcome.result()
    # As after an `await`, what the agent set in context variables is still there in its next turn.
    for variable, held in after.items():
        if variable not in context or context[variable] is not held:
            variable.set(held)
    return result


async def _deliver(value: Awaitable[Any], outcome: Future[tuple[Any, contextvars.Context]]) -> None:
    try:
        outcome.set_result((await value, contextvars.copy_context()))
    except BaseException as error:  # SystemExit would otherwise stop the loop that all cases share.
        outcome.set_exception(error)


def _shared_loop() -> tuple[asyncio.AbstractEventLoop, threading.Thread]:
    """One loop for the process, because an async client's connections belong to the loop that opened them."""
    import asyncio

    global _running
    with _lock:
        if _running is None or not _running[1].is_alive():
            loop = asyncio.new_event_loop()
            thread = threading.Thread(target=loop.run_forever, name="persona-test-agents", daemon=True)
            thread.start()
            _running = loop, thread
        return _running
