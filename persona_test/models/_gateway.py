"""`model.base_url`: a server on loopback that forwards an agent's own requests, and returns the answers unchanged."""

from __future__ import annotations

import itertools
import json
import os
import re
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from persona_test.core.context import CaseContext, active_case
from persona_test.core.errors import InputError, ModelError, PersonaTestError, PromptTooLong, RequestRejected
from persona_test.core.secrets import redact
from persona_test.core.seeding import digest
from persona_test.models import _apis
from persona_test.models._apis import CHAT, ClientRequest, RawResponse, UnsupportedApi, error_response
from persona_test.models._backend import NotCached
from persona_test.models._call import Caller, CallOptions, RunState
from persona_test.models._loopback import Incoming, LoopbackServer
from persona_test.models._model import Model
from persona_test.models.remote import RemoteBackend, http_response_in, import_litellm

# Anthropic's client adds a /v1 of its own.
_PATH = re.compile(r"/(?P<model>\w+)-(?P<case>\d+)(?:/v1)+/(?P<api>.*?)/*")
# These are about the connection to the gateway, or hold the client's key in place of ours.
_NOT_FORWARDED = re.compile(
    r"host|connection|keep-alive|te|expect|upgrade|transfer-encoding|accept-encoding|content-.*|proxy-.*"
    r"|authorization|(x-)?api-key",
    re.IGNORECASE,
)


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
        self._server = LoopbackServer(self._respond)
        # Whether a request came for a model that has settings for the whole run, which it did not get.
        self.ignored_settings = False

    def base_url_of(self, model: Model) -> str:
        """The address of a model in its case. It still works when the case has ended."""
        _exempt_from_proxy()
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
        self._server.close()

    def _url(self, path: str) -> str:
        return f"http://127.0.0.1:{self._server.server_address[1]}/{path}/v1"

    def _respond(self, incoming: Incoming) -> RawResponse:
        match = _PATH.fullmatch(incoming.path)
        if not match or match["model"] not in self._unbound:
            return error_response(404, "No model has this address. Use model.base_url as it is.", "not_found")
        address, api = f"{match['model']}-{match['case']}", match["api"]
        model = self._bound.get(address) or self._unbound[match["model"]]
        if incoming.method != "POST":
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
                return self._answer(request, model, case, address)
            except Exception as error:
                failure = error if isinstance(error, PersonaTestError) else ModelError(redact(f"{error!r}"))
                model.record_failure(failure, request.messages if request else (), case)
                return _apis.response_of(failure) or _as_response(failure)

    def _answer(self, request: ClientRequest, model: Model, case: CaseContext, address: str) -> RawResponse:
        self.ignored_settings |= bool(model.chosen_settings)
        caller = self._route(request, model)
        is_translatable = request.api in (_apis.RESPONSES, _apis.MESSAGES)
        try:
            if caller is None:
                message = f"There is no model {request.body['model']!r} beside {model.name}. Send model=model.name."
                error = NotCached(message) if self._run.cache.mode == "replay" else RequestRejected(message)
                raise _apis.with_response(error, error_response(404, message, "model_not_found"))
            return _forward(request, caller, CallOptions(case=case, role=model.role))
        except UnsupportedApi:
            if not is_translatable:
                raise
        except NotCached:
            if caller and is_translatable:
                # The run that filled the cache may have translated it.
                with suppress(InputError):
                    return _translate(request, model.name, self._url(address))
            elif request.api == CHAT and (response := _from_earlier_release(request, model, case)):
                return response
            raise
        return _translate(request, model.name, self._url(address))

    def _route(self, request: ClientRequest, model: Model) -> Caller | None:
        name = request.body.get("model")
        # The OpenAI Agents SDK removes this prefix from a name.
        if name in (model.name, model.name.removeprefix("openai/")):
            if model.role == "model":
                self._run.asked.add(model.name)
            return model.caller
        return self._caller_for(model.caller, str(name)) if name else model.caller


def _forward(request: ClientRequest, caller: Caller, options: CallOptions) -> RawResponse:
    body, backend = request.body, caller.backend
    if not isinstance(backend, RemoteBackend):
        if request.api != CHAT:
            raise UnsupportedApi(f"{caller.name} does not serve /{request.api}. Use a server or a provider for that.")
        if request.settings.get("n", 1) != 1 or request.settings.get("logprobs"):
            raise InputError(f"{caller.name} gives one choice and no log-probabilities. Leave out `n` and `logprobs`.")
        # A local model has a default limit, and that one is ours.
        options.allow_cut_off = bool(request.limit) or not backend.in_process
    decisive = {name: value for name, value in body.items() if name not in _apis.BOOKKEEPING_FIELDS}
    betas = sorted(text for name, text in request.headers.items() if name.lower().endswith("-beta"))
    reply, entry = caller.reply(request, digest("client", request.api, decisive, betas), options)
    # A batch, and a server that cannot stream, answer a request for a stream with one document.
    if entry.response is None or (request.api == CHAT and body.get("stream") and entry.response.text.startswith("{")):
        return _apis.write_response(caller.name, request, reply)
    return entry.response


def _translate(request: ClientRequest, name: str, base_url: str) -> RawResponse:
    """litellm sends the request to this gateway again as a chat completion, which is cached and recorded there."""
    if request.body.get("previous_response_id") or request.body.get("conversation"):
        raise InputError(f"{name} has no Responses API, so it keeps no history. Send the whole input in each request.")
    litellm = import_litellm()
    options = {**request.body, "model": f"hosted_vllm/{request.body.get('model') or name}", "api_base": base_url}
    options |= {"api_key": "unused", "max_retries": 0, "timeout": 3600}
    try:
        if request.api == _apis.RESPONSES:
            result = litellm.responses(**options, use_chat_completions_api=True)
        else:
            result = litellm.anthropic.messages.create(**options)
        if not request.body.get("stream"):
            return RawResponse(
                200, _apis.JSON, json.dumps(result) if isinstance(result, dict) else result.model_dump_json()
            )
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


def _exempt_from_proxy() -> None:
    """Clients send even loopback requests to HTTP_PROXY, unless NO_PROXY names the host when they are created."""
    if any(os.environ.get(name) for name in ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY")):
        hosts = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
        if {"127.0.0.1", "*"}.isdisjoint(host.strip() for host in hosts.split(",")):
            os.environ["no_proxy"] = os.environ["NO_PROXY"] = f"{hosts},127.0.0.1".lstrip(",")
