"""The route to every other provider, through litellm. Its import takes seconds, so only a cache miss imports it."""

import copy
import json
import os
import queue
import re
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import persona_test.models._apis as _apis
from persona_test.core.errors import FatalModelError, ModelError, require
from persona_test.core.secrets import redact
from persona_test.models._apis import CHAT, EMBEDDINGS, MESSAGES, ClientRequest, UnsupportedApi
from persona_test.models._backend import Reply, Request, TryAgain
from persona_test.models._budget import billed_tokens, most_tokens
from persona_test.models.http import MAX_REPLY_BYTES, HttpReply
from persona_test.models.remote._base import Endpoint, RemoteBackend
from persona_test.models.remote._responses import BadRequest, error_in, read_response

# A client's request goes to these providers directly, and to those that litellm lists as OpenAI-compatible.
_DIRECT = {
    "openai": ("https://api.openai.com/v1", (CHAT, _apis.RESPONSES, EMBEDDINGS, _apis.MODERATIONS)),
    "anthropic": ("https://api.anthropic.com", (MESSAGES, _apis.COUNT_TOKENS)),
    "openrouter": ("https://openrouter.ai/api/v1", (CHAT,)),
}
_ADDRESS_VARIABLE = re.compile(r"_(API_BASE|BASE_URL|ENDPOINT|HOST)$")
# Where a provider's variables do not simply start with the first word of its name.
_VARIABLE_PREFIXES = {
    "": ("OPENAI", "ANTHROPIC"),
    "bedrock": ("AWS_BEDROCK", "BEDROCK"),
    "custom": ("OPENAI",),
    "friendliai": ("FRIENDLI",),
    "huggingface": ("HUGGINGFACE", "HF_API"),
    "meta": ("LLAMA",),
    "text": ("OPENAI", "CODESTRAL"),
    "volcengine": ("VOLCENGINE", "ARK"),
}
_NO_KEY = re.compile(r"missing .{0,30}(api[_ ]key|credentials)|api_key client option|locate credentials", re.IGNORECASE)
_importing = threading.Lock()


def import_litellm() -> Any:
    """Import litellm, without its loading a .env file or downloading tables."""
    with _importing:
        os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
        os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
        os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "true")
        # A project that turns warnings into errors must not fail on those of litellm's types, built on first use.
        warnings.filterwarnings("ignore", message=".*(`ReadOnly` qualifier|Pydantic serializer warnings)")
        warnings.filterwarnings("ignore", category=DeprecationWarning, module="litellm")
        with nullcontext() if "litellm" in sys.modules else warnings.catch_warnings(action="ignore"):
            litellm = require("litellm", extra="litellm")
        litellm.suppress_debug_info = True
        return litellm


class LiteLLMBackend(RemoteBackend):
    """`name` is litellm's `PROVIDER/NAME`, with an optional `#TAG`."""

    def __init__(self, name: str, other: str = "") -> None:
        self._named, _, self._tag = name.partition("#")
        super().__init__(name, self._tag, other)
        self._string = name
        # litellm's other Ollama route flattens the roles, and reports a truncated reply as complete.
        self._model = re.sub("^ollama/", "ollama_chat/", self._named)
        self._provider = ""

    @property
    def identity(self) -> Mapping[str, object]:
        where = {"version": self._tag} if self._tag else {"addresses": _addresses(self._named)}
        return {"route": "litellm", "model": self._named, **where, **({"other": self._other} if self._other else {})}

    def for_name(self, other: str) -> RemoteBackend:
        return self if other in (self._named, self._named.partition("/")[2]) else LiteLLMBackend(self._string, other)

    def highest_cost(self, request: Request) -> float | None:
        return self._cost(*most_tokens(request))

    def with_cost(self, request: Request, reply: Reply) -> Reply:
        return replace(reply, cost=self._cost(*billed_tokens(request, reply)))

    def batch_endpoint(self) -> Endpoint | None:
        self._litellm()
        return self._direct(CHAT) if self._provider == "openai" else None

    def body_for(self, request: Request, *, batched: bool = False) -> tuple[Any, tuple[str, ...]]:
        if not batched:
            return super().body_for(request)
        # A batch does not pass through litellm, which knows without a call what a model rejects.
        self._limit_name = "max_completion_tokens"
        body, dropped = super().body_for(request)
        try:
            self._litellm().get_optional_params(
                self._model.removeprefix("openai/"), custom_llm_provider="openai", **body
            )
        except self._litellm().UnsupportedParamsError as error:
            self.adapt(BadRequest(str(error), _without_advice(str(error))), request, body)
            return self.body_for(request, batched=True)
        return body, dropped

    def diagnose(self) -> tuple[bool, str]:
        missing = self._litellm().validate_environment(self._model)["missing_keys"]
        # litellm takes an empty variable, which is what CI makes of a missing secret, for a key.
        own_key = f"{self._provider}_API_KEY".upper()
        missing = missing or [own_key] * (os.environ.get(own_key, "unset").strip() == "")
        if missing:
            return False, f"needs {' or '.join(missing)}"
        return True, "its provider is known and no key is missing; only a call can show that the key is accepted"

    def send(self, body: Any, client: ClientRequest | None = None) -> Reply:
        litellm, api = self._litellm(), client.api if client else CHAT
        if client and (endpoint := self._direct(api)):
            return self.with_cost(client, self.post(endpoint, body, client))
        if api not in (CHAT, EMBEDDINGS):
            raise UnsupportedApi(f"{self.name} does not serve /{api}.")
        options = {**body, "model": self._model, "timeout": self.timeout, "max_retries": 0}
        if api == EMBEDDINGS:
            # OpenAI's clients ask for base64, which few providers have, and they read plain numbers too.
            options.pop("encoding_format", None)
        else:
            # litellm changes the messages that it is given.
            options["messages"] = copy.deepcopy(body.get("messages"))
        function = litellm.completion if api == CHAT else litellm.embedding
        data, billed = self._within_deadline(lambda: _body_and_cost(function(**options), client), client)
        if len(data) > MAX_REPLY_BYTES * (4 if client else 1):
            raise ModelError(f"The reply from {self.name} exceeds {MAX_REPLY_BYTES // 2**20} MiB.")
        http = HttpReply(200, {"Content-Type": _apis.EVENT_STREAM if body.get("stream") else _apis.JSON}, data)
        request = client or Request(messages=body["messages"])
        reply = self.with_cost(request, read_response(self.name, api, http, self._key_hint()))
        return replace(reply, cost=max(billed or 0, reply.cost or 0) or None)

    def _litellm(self) -> Any:
        litellm = import_litellm()
        if not self._provider:
            try:
                provider = litellm.get_llm_provider(re.sub("^ollama/", "ollama_chat/", self._named))[1]
            except litellm.BadRequestError:
                raise FatalModelError(
                    f"The model {self.name!r} is unknown. Write hf:NAME for a local model, NAME@http://HOST:PORT/v1 "
                    "for a server, or PROVIDER/NAME, such as openai/gpt-4o-mini."
                ) from None
            self._model = f"{provider}/{self._other}" if self._other else self._model
            self._provider = provider
        return litellm

    def _direct(self, api: str) -> Endpoint | None:
        """Where the provider speaks this API itself, so that a request can go to it unchanged."""
        litellm, prefix = self._litellm(), self._provider.upper()
        model, _, key, address = litellm.get_llm_provider(self._model)
        compatible = (CHAT,) if self._provider in litellm.openai_compatible_providers else ()
        default, apis = _DIRECT.get(self._provider, (None, compatible))
        address = address or os.environ.get(f"{prefix}_BASE_URL") or os.environ.get(f"{prefix}_API_BASE") or default
        if api not in apis or not address:
            return None
        key = (key or os.environ.get(f"{prefix}_API_KEY", "")).strip()
        if default and not key:
            raise FatalModelError(f"{self.name} needs a key. Set {prefix}_API_KEY.")
        address, model = address.rstrip("/"), self._other or model
        if api.startswith(MESSAGES):
            address = re.sub("(/v1(/messages)?)?$", "/v1", address, count=1)
            return Endpoint(address, model, {"x-api-key": key}, self._key_hint())
        return Endpoint(address, model, {"Authorization": f"Bearer {key}"} if key else {}, self._key_hint())

    def _within_deadline(self, call: Callable[[], Any], client: ClientRequest | None) -> Any:
        """litellm's timeout restarts with every byte, so the deadline is kept from another thread."""
        outcome: queue.SimpleQueue[Any] = queue.SimpleQueue()

        def run() -> None:
            try:
                outcome.put(call())
            except Exception as error:
                outcome.put(error)

        threading.Thread(target=run, name="persona-litellm", daemon=True).start()
        try:
            result = outcome.get(timeout=self.timeout)
        except queue.Empty:
            result = TimeoutError()
            if client:
                client.relay.is_paused = True
        if isinstance(result, Exception):
            raise self._translated(result)
        return result

    def _cost(self, input_tokens: int, output_tokens: int) -> float | None:
        litellm = self._litellm()
        try:
            cost = sum(litellm.cost_per_token(self._model, prompt_tokens=input_tokens, completion_tokens=output_tokens))
        except Exception:  # It raises a bare Exception for a model that is not in its table.
            return None
        # It also gives zero for many models whose price it does not know.
        return float(cost) or None

    def _key_hint(self) -> str:
        return f"Check the key in {self._provider.upper()}_API_KEY, or the provider's own variables."

    def _translated(self, error: Exception) -> ModelError:
        """litellm gives a failed connection the status 500, so the chain of causes tells more than the status."""
        causes = {type(cause).__name__ for cause in _chain(error)}
        detail = re.sub(r"^(litellm\.\w+: |\w+Error: |\w+Exception - )+", "", str(error))
        detail = _without_advice(redact(detail.partition("\nTraceback")[0]))
        if _NO_KEY.search(detail):
            return FatalModelError(f"{self.name} needs a key. Set {self._provider.upper()}_API_KEY.")
        if causes & {"ConnectError", "ConnectTimeout"}:
            return TryAgain(f"Cannot reach the provider of {self.name} ({detail[:200]}).", cause="unreachable")
        if causes & {"Timeout", "TimeoutError"}:
            message = f"{self.name} gave no complete reply within {self.timeout or 600:g} s (PERSONA_CALL_TIMEOUT)."
            return TryAgain(message, cause="timeout")
        if causes & {"JSONDecodeError", "RemoteProtocolError", "ReadError"} and not causes & {"HTTPStatusError"}:
            return TryAgain(f"The reply of {self.name} was broken ({detail[:200]}).", cause="garbled")
        if (response := http_response_in(error)) is not None:
            status, headers = response.status_code, response.headers
            detail = f"{detail} {getattr(error.__context__, 'body', None) or ''}"
        else:
            status, headers = getattr(error, "status_code", 500), getattr(error, "litellm_response_headers", None)
        failure = error_in(self.name, status, detail, headers or {}, self._key_hint())
        return _apis.with_response(failure, _apis.error_response(status, redact(detail), type(error).__name__))


def http_response_in(error: Exception) -> Any:
    """The deepest HTTP response among the causes of litellm's error. That is the server's; litellm makes up others."""
    causes: list[Any] = [cause for cause in _chain(error) if type(cause).__name__.endswith("HTTPStatusError")]
    return causes[-1].response if causes else None


def _body_and_cost(response: Any, client: ClientRequest | None) -> tuple[bytes, float | None]:
    if client and client.body.get("stream"):
        events = []
        for chunk in response:
            events.append(f"data: {chunk.model_dump_json(exclude_none=True, warnings=False)}\n\n".encode())
            client.relay(events[-1])
        return b"".join([*events, b"data: [DONE]\n\n"]), None
    document = response.model_dump(warnings=False)
    for choice in document.get("choices") or ():
        message = choice.get("message") or {}
        # litellm reports an aborted reply as "stop", and moves the model's refusal to another field.
        native = str((choice.get("provider_specific_fields") or {}).get("native_finish_reason", "")).lower()
        if native in (*_apis.ABORTED, *_apis.TRUNCATED):
            choice["finish_reason"] = native
        message["refusal"] = message.get("refusal") or (message.get("provider_specific_fields") or {}).get("refusal")
    return json.dumps(document, default=str).encode(), getattr(response, "_hidden_params", {}).get("response_cost")


def _without_advice(detail: str) -> str:
    """litellm's advice on an unsupported setting names other settings, which must not be taken for rejected ones."""
    return re.split("To drop|If you want", detail)[0]


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _addresses(model: str) -> dict[str, str]:
    """The variables that send this model's calls to another server. litellm is not asked: a replay lacks it."""
    provider = re.split("[_/-]", model)[0].lower() if "/" in model else ""
    prefixes = _VARIABLE_PREFIXES.get(provider, (provider.upper(),))
    return {
        name: redact(value).rstrip("/")
        for name, value in os.environ.items()
        if value and name.startswith(prefixes) and _ADDRESS_VARIABLE.search(name)
    }
