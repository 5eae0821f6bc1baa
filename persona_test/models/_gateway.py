"""`model.base_url`: a server on loopback that forwards an agent's own requests, and returns the answers unchanged."""

from __future__ import annotations

import contextvars
import itertools
import json
import os
import re
import socketserver
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import urlsplit

import persona_test.models._apis as _apis
from persona_test.core.context import CaseContext, active_case
from persona_test.core.errors import InputError, ModelError, PersonaTestError, PromptTooLong, RequestRejected
from persona_test.core.secrets import redact
from persona_test.core.seeding import digest
from persona_test.models._apis import CHAT, ClientRequest, RawResponse, UnsupportedApi, error_response
from persona_test.models._backend import NotCached
from persona_test.models._call import Caller, PendingCall, RunState
from persona_test.models._model import Model
from persona_test.models.remote import RemoteBackend, http_response_in, import_litellm

_MOST_REQUEST_BYTES = 64 * 2**20
_POLL_SECONDS = 0.02
# Anthropic's client adds a /v1 of its own.
_PATH = re.compile(r"/(?P<model>\w+)-(?P<case>\d+)(?:/v1)+/(?P<api>.*?)/*")
# These are about the connection to the gateway, or hold the client's key in place of ours.
_NOT_FORWARDED = re.compile(
    r"host|connection|keep-alive|te|expect|upgrade|transfer-encoding|accept-encoding|content-.*|proxy-.*"
    r"|authorization|(x-)?api-key",
    re.IGNORECASE,
)


class _UnknownModel(RequestRejected):
    """A client named another model, and the route has no server or provider to ask for it."""


class Gateway:
    """Each model has a secret path, with a number in it for each case.

    Args:
        run: What the run's calls share.
        caller_for: Gives the caller for another model's name at a caller's server or provider, if there is one.
    """

    def __init__(self, run: RunState, caller_for: Callable[[Caller, str], Caller | None]) -> None:
        self._run, self._caller_for = run, caller_for
        self._tokens: dict[tuple[Caller, str], str] = {}
        self._unbound: dict[str, Model] = {}
        self._bound: weakref.WeakValueDictionary[str, Model] = weakref.WeakValueDictionary()
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()
        self._server = _Server(self._respond)
        # Whether a request came for a model that has settings for the whole run, which it did not get.
        self.ignored_settings = False

    def base_url_of(self, model: Model) -> str:
        """The address of a model in its case. It still works when the case has ended."""
        case, number = model.case or active_case(), 0
        with self._lock:
            token = self._tokens.setdefault((model.caller, model.role), os.urandom(16).hex())
            self._unbound.setdefault(token, model.bound_to(None))
            if case is not None:
                held: Any = case.state.held
                number, bound = held.setdefault((token, case), (next(self._numbers), model.bound_to(case)))
                self._bound[f"{token}-{number}"] = bound
        return self._url(f"{token}-{number}")

    def close(self) -> None:
        """Stop the server."""
        self._server.shutdown()
        self._server.server_close()

    def _url(self, path: str) -> str:
        return f"http://127.0.0.1:{self._server.server_address[1]}/{path}/v1"

    def _respond(self, incoming: _RequestHandler) -> RawResponse:
        match = _PATH.fullmatch(urlsplit(incoming.path).path)
        if not match or match["model"] not in self._unbound:
            return error_response(404, "No model has this address. Use model.base_url as it is.", "not_found")
        address, api = f"{match['model']}-{match['case']}", match["api"]
        model = self._bound.get(address) or self._unbound[match["model"]]
        if incoming.command != "POST":
            models = {"object": "list", "data": [{"id": model.name, "object": "model"}]}
            listing = RawResponse(200, _apis.JSON, json.dumps(models))
            return listing if api == "models" else error_response(404, "There is nothing to GET here.", "not_found")
        case, request = model.context(), None
        with case.calling():
            try:
                if api not in _apis.APIS:
                    raise InputError(f"model.base_url does not serve /{api[:80]}, only /{', /'.join(_apis.APIS)}.")
                headers = {name: text for name, text in incoming.headers.items() if not _NOT_FORWARDED.fullmatch(name)}
                request = _apis.read_request(api, incoming.read_body(), headers, _apis.Relay(incoming.write_stream))
                return self._answer(request, model, case, self._url(address))
            except Exception as error:
                failure = error if isinstance(error, PersonaTestError) else ModelError(redact(f"{error!r}"))
                model.record_failure(failure, request.messages if request else (), case)
                return _apis.response_of(failure) or _as_response(failure)

    def _answer(self, request: ClientRequest, model: Model, case: CaseContext, base_url: str) -> RawResponse:
        self.ignored_settings |= bool(model.chosen_settings)
        try:
            return _forward(
                request, self._route(request, model), PendingCall(case=case, role=model.role, request=request)
            )
        except (UnsupportedApi, NotCached, _UnknownModel) as error:
            # After a miss in a replay, the run that filled the cache may have translated the request.
            if request.api in _apis.TRANSLATABLE_APIS and not isinstance(error, _UnknownModel):
                return _translate(request, model.name, base_url)
            is_replay = request.api == CHAT and self._run.cache.mode == "replay"
            if is_replay and (response := _from_earlier_release(request, model, case)):
                return response
            raise

    def _route(self, request: ClientRequest, model: Model) -> Caller:
        name = request.body.get("model")
        # The OpenAI Agents SDK removes this prefix from a name.
        if name in (model.name, model.name.removeprefix("openai/")):
            if model.role == "model":
                self._run.asked.add(model.name)
            return model.caller
        if caller := self._caller_for(model.caller, str(name)) if name else model.caller:
            return caller
        message = f"There is no model {name!r} beside {model.name}. Send model=model.name."
        raise _apis.with_response(_UnknownModel(message), error_response(404, message, "model_not_found"))


def _forward(request: ClientRequest, caller: Caller, call: PendingCall) -> RawResponse:
    body, backend = request.body, caller.backend
    if not isinstance(backend, RemoteBackend):
        if request.api != CHAT:
            raise UnsupportedApi(f"{caller.name} does not serve /{request.api}. Use a server or a provider for that.")
        if request.settings.get("n", 1) != 1 or request.settings.get("logprobs"):
            raise InputError(f"{caller.name} gives one choice and no log-probabilities. Leave out `n` and `logprobs`.")
        # A local model has a default limit, and that one is ours.
        call.allow_cut_off = bool(request.limit) or not backend.in_process
    decisive = {name: value for name, value in body.items() if name not in _apis.BOOKKEEPING_FIELDS}
    betas = sorted(text for name, text in request.headers.items() if name.lower().endswith("-beta"))
    entry = caller.reply(call, digest("client", request.api, decisive, betas))
    # A batch, and a server that cannot stream, answer a request for a stream with one document.
    if entry.response is None or (request.api == CHAT and body.get("stream") and entry.response.text.startswith("{")):
        return _apis.write_response(caller.name, request, entry.value.as_reply(call.text))
    return entry.response


def _translate(request: ClientRequest, name: str, base_url: str) -> RawResponse:
    """litellm sends the request to this gateway again as a chat completion, which is cached and recorded there."""
    if request.body.get("previous_response_id") or request.body.get("conversation"):
        raise InputError(f"This needs a Responses API at {name}, or its cached reply. Send the whole input instead.")
    litellm = import_litellm()
    options = {**request.body, "model": f"hosted_vllm/{request.body.get('model') or name}", "api_base": base_url}
    options |= {"api_key": "unused", "max_retries": 0, "timeout": 3600}
    try:
        if request.api == _apis.RESPONSES:
            result = litellm.responses(**options, use_chat_completions_api=True)
        else:
            result = litellm.anthropic.messages.create(**options)
        if not request.body.get("stream"):
            text = json.dumps(result) if isinstance(result, dict) else result.model_dump_json()
            return RawResponse(200, _apis.JSON, text)
        events = []
        for event in result:
            events.append(event if isinstance(event, bytes) else _as_event(event.model_dump_json(exclude_none=True)))
            request.relay(events[-1])
        return RawResponse(200, _apis.EVENT_STREAM, b"".join(events).decode())
    except Exception as error:
        # The chat completion failed, and has been recorded.
        if (response := http_response_in(error)) is not None:
            return RawResponse(response.status_code, _apis.JSON, response.text)
        raise ModelError(redact(f"/{request.api} could not be translated for {name}: {error}")) from None


def _as_event(data: str) -> bytes:
    return f"event: {json.loads(data)['type']}\ndata: {data}\n\n".encode()


def _from_earlier_release(request: ClientRequest, model: Model, case: CaseContext) -> RawResponse | None:
    """For a replay. Earlier releases stored a client's request as a call of `model`, whichever model it named."""
    with suppress(PersonaTestError), case.branch() as attempt:
        settings = {name: value for name, value in request.settings.items() if name not in ("n", "logprobs")}
        reply = model.complete(request.messages, **settings)
        case.add(*attempt.events)
        return _apis.write_response(model.name, request, reply)
    return None


def _as_response(error: PersonaTestError) -> RawResponse:
    """For a failure that has no response from the provider."""
    if isinstance(error, PromptTooLong):
        return error_response(400, redact(str(error)), "context_length_exceeded")
    is_refusal = isinstance(error, RequestRejected | InputError | NotCached | UnsupportedApi)
    return error_response(400 if is_refusal else 502, redact(str(error)), type(error).__name__)


class _Server(socketserver.ThreadingTCPServer):
    """A thread for each connection. Calls block, so an event loop would hand each to a thread, which is slower.

    `respond` returns the whole response, including the part that it has streamed.
    """

    daemon_threads = True
    request_queue_size = 4096

    def __init__(self, respond: Callable[[_RequestHandler], RawResponse]) -> None:
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.respond = respond
        threading.Thread(target=self.serve_forever, args=(_POLL_SECONDS,), name="persona-gateway", daemon=True).start()

    def finish_request(self, request: Any, client_address: Any) -> None:
        """Where threads inherit a context, this one's is that of the case that happened to start the server."""
        contextvars.Context().run(super().finish_request, request, client_address)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client may hang up at any time."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _RequestHandler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    # A client that is never closed keeps its thread only this long.
    timeout = 60

    def do_POST(self) -> None:
        self._unread, self._streamed = self._pieces(), 0
        response = self.server.respond(self)
        # Until its body is read, a client may be unable to read the answer.
        for _ in self._unread:
            pass
        data = response.text.encode(errors="surrogateescape")
        if not self._streamed:
            # The call has had its retries. The clients of OpenAI and Anthropic obey this header.
            self._send_head(
                response.status, response.content_type, {"Content-Length": len(data), "x-should-retry": "false"}
            )
            self.wfile.write(data)
        elif response.status == 200:
            self.write_stream(data[self._streamed :])
            self.wfile.write(b"0\r\n\r\n")
        else:
            # The provider's stream broke, so the client's breaks too.
            self.close_connection = True

    do_GET = do_POST

    def log_message(self, *arguments: Any) -> None:
        pass

    def _send_head(self, status: int, content_type: str, headers: Mapping[str, object]) -> None:
        self.send_response_only(status)
        for name, value in {"Content-Type": content_type, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def write_stream(self, data: bytes) -> None:
        """A client may stop reading. The rest of the stream is still stored, so that a replay has it."""
        with suppress(OSError):
            if not self._streamed:
                self._send_head(200, f"{_apis.EVENT_STREAM}; charset=utf-8", {"Transfer-Encoding": "chunked"})
            if data:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
        self._streamed += len(data)

    def read_body(self) -> bytes:
        data = bytearray()
        for piece in self._unread:
            data += piece
            if len(data) > _MOST_REQUEST_BYTES:
                raise InputError(f"A request to model.base_url exceeds {_MOST_REQUEST_BYTES >> 20} MiB. Send less.")
        return bytes(data)

    def _pieces(self) -> Iterator[bytes]:
        try:
            if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
                yield from self._next(int(self.headers.get("Content-Length", 0)))
                return
            while size := int(self.rfile.readline(1024).partition(b";")[0], 16):
                yield from self._next(size)
                self.rfile.readline(2)
            while self.rfile.readline(1024).strip():
                pass
        except ValueError:
            self.close_connection = True

    def _next(self, size: int) -> Iterator[bytes]:
        while size > 0 and (piece := self.rfile.read(min(size, 2**20))):
            size -= len(piece)
            yield piece
