"""Runs users' coroutines from synchronous checks, without touching any event loop of theirs."""

from __future__ import annotations

import contextvars
import inspect
import threading
from collections.abc import Awaitable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import asyncio

_lock = threading.Lock()
_running: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None


def resolve(value: Any) -> Any:
    """The value itself, or what it gives when awaited in the caller's context."""
    if not inspect.isawaitable(value):
        return value
    import asyncio

    loop, thread = _shared_loop()
    outcome: Future[Any] = Future()
    context = contextvars.copy_context()
    if threading.current_thread() is thread:
        # An async agent is asking another one. Waiting for the shared loop from its own thread would never end.
        with ThreadPoolExecutor(1) as helper:
            helper.submit(context.run, asyncio.run, _deliver(value, outcome)).result()
    else:
        context.run(asyncio.run_coroutine_threadsafe, _deliver(value, outcome), loop)
    return outcome.result()


async def _deliver(value: Awaitable[Any], outcome: Future[Any]) -> None:
    try:
        outcome.set_result(await value)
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
