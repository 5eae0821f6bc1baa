"""What the two remote routes share: forwarding a client's request, and adapting one of ours that is rejected."""

import json
import re
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from persona_test.core.errors import InputError, ModelError, PromptTooLong, RequestRejected
from persona_test.core.messages import Messages, text_of
from persona_test.models._apis import (
    CHAT,
    JSON,
    TRANSLATABLE_APIS,
    ClientRequest,
    UnsupportedApi,
    response_of,
    with_response,
)
from persona_test.models._backend import Backend, Reply, Request, TryAgain
from persona_test.models._throttle import number_from_environment
from persona_test.models.http import MAX_REPLY_BYTES, HttpClient
from persona_test.models.remote._responses import NO_SYSTEM_ROLE, BadRequest, NotFound, read_response

# No context length is smaller. A lower count comes from a server that counts badly, or not at all.
_SMALLEST_CONTEXT = 250
_ALIASES = {"response_format": "response_format|json_schema|structured outputs?"}
# A 404 that says this is about something in the request, and not about the path.
_NAMES_A_THING = re.compile(r"\bmodel(?!s)|\bid\b", re.IGNORECASE)


class Endpoint(NamedTuple):
    """Where a model is reached over plain HTTP."""

    address: str
    # The model's name at that address.
    model: str
    headers: Mapping[str, str]
    # What to do when the key is refused.
    key_hint: str


class RemoteBackend(Backend):
    """A model behind HTTP.

    Args:
        name: The model string.
        tag: Its version tag, with which the user declares that the weights are the same.
        other: The name of another model that a client asked the same server or provider for.
    """

    def __init__(self, name: str, tag: str, other: str) -> None:
        self.name, self._other = other or name, other
        self.pinned = bool(tag) and not other
        self.timeout = number_from_environment("PERSONA_CALL_TIMEOUT", 120) or None
        self.client = HttpClient(self.timeout)
        # What this model turned out to need, so that each is found out only once.
        self.rejected_defaults: frozenset[str] = frozenset()
        self._limit_name = "max_tokens"
        self._takes_system_role = True
        self._missing_apis: set[str] = set()

    @abstractmethod
    def send(self, body: Any, client: ClientRequest | None = None) -> Reply:
        """Send one of our chat requests, or a client's request. The model's name is added to `body`."""

    @abstractmethod
    def for_name(self, other: str) -> "RemoteBackend":
        """The back end for a model's name at the same server or provider. It is this one for its own name."""

    @abstractmethod
    def batch_endpoint(self) -> Endpoint | None:
        """Where batches in OpenAI's protocol go, if the route has such a place."""

    @abstractmethod
    def diagnose(self) -> tuple[bool, str]:
        """Whether the model can be used, and why. This is free of charge."""

    def with_cost(self, request: Request, reply: Reply) -> Reply:
        """The reply with its cost, if the route knows the price."""
        return reply

    def revision(self, *, fetch: bool) -> str | None:
        """A server does not tell. But an earlier release may have stored a revision, which its keys hold."""
        return None

    def close(self) -> None:
        self.client.close()

    def generate(self, request: Request) -> Reply:
        if isinstance(request, ClientRequest):
            return self._forward(request)
        while True:
            body, dropped = self.body_for(request)
            try:
                reply = self.send(body)
            except BadRequest as error:
                # Both mean that reasoning needs more tokens, as a truncated reply does. Only the first is billed.
                if "output limit was reached" in error.detail:
                    return Reply(text="", cut_off=True, output_tokens=request.limit, cost=self.highest_cost(request))
                if re.search("max_tokens.*budget_tokens", error.detail) and "max_tokens" in request.defaults:
                    return Reply(text="", cut_off=True, cost=0.0)
                self.adapt(error, request, body)
            else:
                self._check_whole_prompt_was_read(body["messages"], reply)
                return replace(reply, dropped_settings=dropped) if dropped else reply

    def body_for(self, request: Request, *, batched: bool = False) -> tuple[Any, tuple[str, ...]]:
        """The body of one of our requests as this model takes it, and the names of the defaults that it lacks."""
        settings = {"seed": request.seed} if request.settings.get("temperature", 1) > 0 else {}
        settings |= request.settings
        dropped = tuple(sorted(self.rejected_defaults & _droppable(request) & settings.keys()))
        body = {self._limit_name if name == "max_tokens" else name: value for name, value in settings.items()}
        messages = request.messages if self._takes_system_role else _without_system_role(request.messages)
        return {"messages": messages} | {name: value for name, value in body.items() if name not in dropped}, dropped

    def adapt(self, error: BadRequest, request: Request, body: Any) -> None:
        """Change what later requests send so that this error does not recur, or raise it."""
        spellings = {name: _ALIASES.get(name, re.escape(name)) for name in body if name not in ("messages", "model")}
        named = {name for name, words in spellings.items() if re.search(rf"\b(?:{words})\b", error.detail, re.I)}
        if "max_tokens" in named and "max_completion_tokens" in error.detail:
            self._limit_name = "max_completion_tokens"
        elif NO_SYSTEM_ROLE.search(error.detail) and any(message["role"] == "system" for message in body["messages"]):
            self._takes_system_role = False
        elif rejected := (named or {"response_format"} & body.keys()) & _droppable(request):
            self.rejected_defaults |= rejected
        elif named:
            raise BadRequest(f"{error} Change or remove the setting {' and '.join(sorted(named))}.", settings=named)
        else:
            raise error

    def post(self, endpoint: Endpoint, body: Any, client: ClientRequest | None) -> Reply:
        """Send a request over plain HTTP."""
        api, name = client.api if client else CHAT, f"{endpoint.model}@{endpoint.address}"
        # A client may leave the model to the server's default.
        model = {"model": endpoint.model} if client is None or "model" in body else {}
        try:
            data = json.dumps({**body, **model}, allow_nan=False).encode()
        except (TypeError, ValueError) as error:
            raise InputError(f"The settings for {self.name} must be JSON values: {error}.") from None
        try:
            response = self.client.request(
                "POST",
                url_below(endpoint.address, api),
                body=data,
                headers={**(client.headers if client else {}), "Content-Type": JSON, **endpoint.headers},
                # A stream and a list of embeddings are far larger than the text that they hold.
                most_bytes=MAX_REPLY_BYTES * (4 if client else 1),
                on_event=client.relay if client else None,
            )
        except TryAgain as error:
            if error.cause != "timeout":
                raise
            raise TryAgain(f"{error} See PERSONA_CALL_TIMEOUT.", cause="timeout") from None
        return read_response(name, api, response, endpoint.key_hint)

    def _forward(self, request: ClientRequest) -> Reply:
        if request.api in self._missing_apis:
            raise UnsupportedApi(f"{self.name} does not serve /{request.api}.")
        try:
            return self.send(request.body, request)
        except TryAgain as error:
            if not request.relay.bytes_sent:
                raise
            # The client has a part of the stream, so another try cannot help.
            raise with_response(ModelError(str(error)), response_of(error)) from None
        except NotFound as error:
            response = response_of(error)
            if request.api in TRANSLATABLE_APIS and response and not _NAMES_A_THING.search(response.text):
                self._missing_apis.add(request.api)
                return self._forward(request)
            # A run cannot go on without its model under test, but an agent can do without another.
            if request.api == CHAT and not self._other:
                raise
            raise with_response(RequestRejected(str(error)), response) from None

    def _check_whole_prompt_was_read(self, messages: Messages, reply: Reply) -> None:
        """Ollama truncates a long prompt and answers as usual. No tokenizer makes fewer tokens than words."""
        if reply.input_tokens < _SMALLEST_CONTEXT:
            return
        text = " ".join(map(text_of, messages))
        # The second count is for scripts without spaces.
        fewest = max(len(text.split()), (len(text.encode(errors="replace")) - len(text)) // 8, len(text) // 12)
        if reply.input_tokens < 0.9 * fewest:
            raise PromptTooLong(
                f"{self.name} read only {reply.input_tokens:,} tokens of a prompt that has at least {fewest:,}, so it "
                "truncated the prompt. Raise its context length (for Ollama, OLLAMA_CONTEXT_LENGTH)."
            )


def url_below(address: str, path: str) -> str:
    """A path below an address, which keeps the address's query."""
    parts = urlsplit(address)
    return parts._replace(path=f"{parts.path}/{path}").geturl()


def _droppable(request: Request) -> frozenset[str]:
    return (request.defaults - {"max_tokens"}) | ({"seed"} - request.settings.keys())


def _without_system_role(messages: Messages) -> Messages:
    preamble = [text_of(message) for message in messages if message["role"] == "system"]
    turns = [message for message in messages if message["role"] != "system"]
    if not preamble:
        return turns
    if turns and turns[0]["role"] == "user" and isinstance(turns[0]["content"], str):
        preamble.append(turns.pop(0)["content"])
    return [{"role": "user", "content": "\n\n".join(preamble)}, *turns]
