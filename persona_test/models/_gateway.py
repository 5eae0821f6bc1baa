"""`model.base_url`: a server on loopback, with a secret path for each case, that leads a client to the model."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from persona_test.core.errors import InputError, PersonaTestError, PromptTooLong
from persona_test.core.messages import Messages
from persona_test.core.secrets import redact
from persona_test.models._backend import Reply
from persona_test.models._completions import ClientRequest, as_completion, as_events, read_request

if TYPE_CHECKING:
    from persona_test.models._loopback import LoopbackServer

_JSON = "application/json"
_CHAT = "chat/completions"
_ONLY_CHAT = "model.base_url serves only POST /chat/completions. Set your client to that API."
_ERROR_CODES: dict[type, str] = {PromptTooLong: "context_length_exceeded", InputError: "invalid_request"}


class Completer(Protocol):
    def complete(self, messages: Messages, **settings: Any) -> Reply: ...

    def record_failure(self, error: PersonaTestError) -> None: ...


# Gives the model, and books what happens meanwhile to the case that the address belongs to.
InCase = Callable[[], AbstractContextManager[Completer]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Address:
    url: str
    name: str
    in_case: InCase

    def __str__(self) -> str:
        return self.url


class Gateway:
    """It starts with the first address."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._addresses: dict[str, Address] = {}
        self._server: LoopbackServer | None = None

    def open(self, name: str, in_case: InCase) -> Address:
        from persona_test.models._loopback import LoopbackServer

        with self._lock:
            self._server = self._server or LoopbackServer(self._respond)
            token = os.urandom(16).hex()
            url = f"http://127.0.0.1:{self._server.server_address[1]}/{token}/v1"
            self._addresses[token] = address = Address(url=url, name=name, in_case=in_case)
            return address

    def close(self) -> None:
        with self._lock:
            server, self._server = self._server, None
        if server:
            server.close()

    def _respond(self, method: str, path: str, read_body: Callable[[], bytes]) -> tuple[int, str, str]:
        token, _, route = path.strip("/").partition("/v1/")
        address, route = self._addresses.get(token), route.strip("/")
        if address is None:
            return _error(404, "No running case has this address. Read model.base_url in each case, and use it whole.")
        if route == "models":
            return 200, _JSON, json.dumps({"object": "list", "data": [{"id": address.name, "object": "model"}]})
        if method != "POST":
            return _error(404, _ONLY_CHAT)
        try:
            with address.in_case() as model:
                messages, settings, stream = _request(model, route, read_body)
                reply = model.complete(messages, **settings)
        except PersonaTestError as error:
            # It has been retried where that can help, and clients retry neither status.
            return _error(400 if route == _CHAT else 404, str(error), _ERROR_CODES.get(type(error), "model_failed"))
        if stream is None:
            return 200, _JSON, json.dumps(as_completion(address.name, reply))
        events = [*map(json.dumps, as_events(address.name, reply, stream)), "[DONE]"]
        return 200, "text/event-stream", "".join(f"data: {event}\n\n" for event in events)


def _request(model: Completer, route: str, read_body: Callable[[], bytes]) -> ClientRequest:
    try:
        if route != _CHAT:
            raise InputError(f"The agent's client asked for /{route[:80]}, and {_ONLY_CHAT}")
        return read_request(read_body())
    except InputError as error:
        model.record_failure(error)
        raise


def _error(status: int, message: str, code: str = "not_found") -> tuple[int, str, str]:
    error = {"message": redact(message), "type": "invalid_request_error", "code": code}
    return status, _JSON, json.dumps({"error": error})
