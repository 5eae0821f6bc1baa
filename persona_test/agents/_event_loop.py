"""Runs users' coroutines from synchronous checks."""

from __future__ import annotations

import contextvars
import threading
from collections.abc import Awaitable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from persona_test.core.context import current_case

if TYPE_CHECKING:
    import asyncio

_lock = threading.Lock()
_running: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None


@contextmanager
def running(loop: asyncio.AbstractEventLoop) -> Iterator[None]:
    """Keep the idle loop of an async fixture running. Its tasks and clients belong there, so agents run there."""
    thread = threading.Thread(target=loop.run_forever, name="persona-test-fixtures", daemon=True)
    thread.start()
    try:
        yield
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()


def resolve(value: Any) -> Any:
    """The value itself, or what it gives when awaited in the caller's context."""
    if not isinstance(value, Awaitable):
        return value
    import asyncio

    loop = current_case().state.loop or _shared_loop()
    outcome: Future[tuple[Any, contextvars.Context]] = Future()
    context = contextvars.copy_context()
    if asyncio._get_running_loop() is loop:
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


def _shared_loop() -> asyncio.AbstractEventLoop:
    """One loop for the process, because an async client's connections belong to the loop that opened them."""
    import asyncio

    global _running
    with _lock:
        if _running is None or not _running[1].is_alive():
            loop = asyncio.new_event_loop()
            thread = threading.Thread(target=loop.run_forever, name="persona-test-agents", daemon=True)
            thread.start()
            _running = loop, thread
        return _running[0]
