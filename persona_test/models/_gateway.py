"""`model.base_url`: a server on loopback, with a secret path for each case, that leads a client to the model."""

import contextvars
import functools
import json
import os
import socket
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from persona_test.core.errors import InputError, PersonaTestError, PromptTooLong
from persona_test.core.messages import Messages
from persona_test.core.secrets import redact
from persona_test.models._backend import Reply
from persona_test.models._completions import as_completion, as_events, read_request

if TYPE_CHECKING:
    import asyncio

    from aiohttp import web

_MOST_REQUEST_BYTES = 64 * 2**20
# Threads start only as requests need them.
_MOST_OPEN_REQUESTS = 4096


class Complete(Protocol):
    def __call__(self, messages: Messages, **settings: Any) -> Reply: ...


@dataclass(frozen=True, eq=False)
class Address:
    url: str
    name: str
    complete: Complete
    has_case: bool

    def __str__(self) -> str:
        return self.url


class Gateway:
    """It starts with the first address."""

    def __init__(self) -> None:
        # Calls through an address that was taken outside any case.
        self.strays = 0
        self._lock = threading.Lock()
        self._addresses: weakref.WeakValueDictionary[str, Address] = weakref.WeakValueDictionary()
        self._running: tuple[asyncio.AbstractEventLoop, web.AppRunner] | None = None
        self._port = 0

    def open(self, name: str, complete: Complete, *, has_case: bool) -> Address:
        with self._lock:
            if self._running is None:
                self._start()
            token = os.urandom(16).hex()
            address = Address(f"http://127.0.0.1:{self._port}/{token}/v1", name, complete, has_case)
            self._addresses[token] = address
            return address

    def close(self) -> None:
        with self._lock:
            running, self._running = self._running, None
        if running:
            import asyncio

            loop, runner = running
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
            loop.call_soon_threadsafe(loop.stop)

    def _start(self) -> None:
        import asyncio

        from aiohttp import web

        application = web.Application(client_max_size=_MOST_REQUEST_BYTES)
        application.router.add_route("*", "/{token}/v1/{path:.*}", self._handle)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
        listener = socket.create_server(("127.0.0.1", 0), backlog=_MOST_OPEN_REQUESTS)
        loop = asyncio.new_event_loop()
        loop.set_default_executor(ThreadPoolExecutor(_MOST_OPEN_REQUESTS, "persona-gateway"))

        async def listen() -> None:
            await runner.setup()
            await web.SockSite(runner, listener, backlog=_MOST_OPEN_REQUESTS).start()

        def serve() -> None:
            loop.run_forever()
            loop.close()

        threading.Thread(target=serve, name="persona-gateway", daemon=True).start()
        asyncio.run_coroutine_threadsafe(listen(), loop).result()
        self._running, self._port = (loop, runner), listener.getsockname()[1]

    async def _handle(self, request: "web.Request") -> "web.Response":
        import asyncio

        from aiohttp import web

        address, path = self._addresses.get(request.match_info["token"]), request.match_info["path"].strip("/")
        if address is None:
            return _error(404, "This address belongs to a case that has ended. Read model.base_url in each case.")
        if path == "models":
            return web.json_response({"object": "list", "data": [{"id": address.name, "object": "model"}]})
        if (request.method, path) != ("POST", "chat/completions"):
            return _error(404, "model.base_url serves POST /chat/completions. Set your client to that API.")
        self.strays += not address.has_case
        try:
            messages, settings, stream = read_request(await request.read())
            # The server's own context is that of the case that happened to start it.
            call = functools.partial(contextvars.Context().run, address.complete, messages, **settings)
            reply = await asyncio.get_running_loop().run_in_executor(None, call)
        except PersonaTestError as error:
            # It has been retried where that can help, and clients do not retry a 400.
            codes = {PromptTooLong: "context_length_exceeded", InputError: "invalid_request"}
            return _error(400, str(error), codes.get(type(error), "model_failed"))
        if stream is None:
            return web.json_response(as_completion(address.name, reply))
        events = [*map(json.dumps, as_events(address.name, reply, stream)), "[DONE]"]
        return web.Response(text="".join(f"data: {event}\n\n" for event in events), content_type="text/event-stream")


def _error(status: int, message: str, code: str = "not_found") -> "web.Response":
    from aiohttp import web

    error = {"message": redact(message), "type": "invalid_request_error", "code": code}
    return web.json_response({"error": error}, status=status)
