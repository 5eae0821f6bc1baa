"""The route to every other provider, by litellm. Its import takes seconds, so only a cache miss makes it."""

from __future__ import annotations

import os
import queue
import re
import threading
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from persona_test.core.errors import FatalModelError, ModelError
from persona_test.core.extras import require
from persona_test.core.messages import Messages
from persona_test.core.secrets import redact
from persona_test.models._backend import Reply, Request, TryAgain
from persona_test.models._budget import most_input_tokens
from persona_test.models.http import MAX_REPLY_BYTES
from persona_test.models.remote._adapting import RemoteBackend, with_seed
from persona_test.models.remote._batches import BatchApi
from persona_test.models.remote._protocol import read_completion, refusal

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


class LiteLLMBackend(RemoteBackend):
    def __init__(self, name: str) -> None:
        self._named, _, self._tag = name.partition("#")
        super().__init__(name, tag=self._tag)
        # litellm's other Ollama route flattens the roles, and calls a cut-off reply whole.
        self._model = re.sub("^ollama/", "ollama_chat/", self._named)
        self._provider: str | None = None

    @property
    def identity(self) -> Mapping[str, object]:
        where = {"version": self._tag} if self._tag else {"addresses": _addresses(self._model)}
        return {"route": "litellm", "model": self._named, **where}

    def highest_cost(self, request: Request) -> float | None:
        return self._cost(most_input_tokens(request), request.limit) if request.limit else None

    def batch_api(self) -> BatchApi | None:
        self._litellm()
        if self._provider != "openai":
            return None

        def body_of(request: Request) -> Mapping[str, object]:
            settings = with_seed(request)
            settings["max_completion_tokens"] = settings.pop("max_tokens", None)
            return {"model": self._model.removeprefix("openai/"), "messages": request.messages, **settings}

        address = os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE") or "https://api.openai.com/v1"
        return BatchApi(
            self.name,
            address.rstrip("/"),
            {"Authorization": f"Bearer {os.environ.get('OPENAI_API_KEY', '').strip()}"},
            body_of,
            lambda reply: replace(reply, cost=self._cost(reply.input_tokens, reply.output_tokens)),
        )

    def diagnose(self) -> tuple[bool, str]:
        missing = self._litellm().validate_environment(self._model)["missing_keys"]
        # litellm takes an empty variable, which is what CI makes of a missing secret, for a key.
        own_key = f"{self._provider}_API_KEY".upper()
        missing = missing or [own_key] * (os.environ.get(own_key, "unset").strip() == "")
        if missing:
            return False, f"needs {' or '.join(missing)}"
        return True, "its provider is known and no key is missing; only a call can show that the key is accepted"

    def send(self, messages: Messages, settings: Mapping[str, object]) -> Reply:
        litellm = self._litellm()
        outcome: queue.SimpleQueue[Any] = queue.SimpleQueue()

        def call() -> None:
            try:
                options = {**settings, "timeout": self.timeout, "max_retries": 0}
                outcome.put(litellm.completion(model=self._model, messages=list(map(dict, messages)), **options))
            except Exception as error:
                outcome.put(error)

        # litellm's timeout restarts with every byte, so the deadline is kept from outside.
        threading.Thread(target=call, name="persona-litellm", daemon=True).start()
        try:
            response = outcome.get(timeout=self.timeout)
        except queue.Empty:
            response = TimeoutError()
        if isinstance(response, Exception):
            raise self._translated(response)
        return self._read(response)

    def _litellm(self) -> Any:
        with _importing:
            # Left alone, the import loads a .env file and downloads tables.
            os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
            os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
            os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "true")
            # A project that turns warnings into errors must not fail on those of litellm's types, built on first use.
            warnings.filterwarnings("ignore", message=".*(`ReadOnly` qualifier|Pydantic serializer warnings)")
            if self._provider is not None:
                return require("litellm", extra="litellm")
            with warnings.catch_warnings(action="ignore"):
                litellm = require("litellm", extra="litellm")
            litellm.suppress_debug_info = True
            try:
                self._provider = litellm.get_llm_provider(self._model)[1]
            except litellm.BadRequestError:
                raise FatalModelError(
                    f"The model {self.name!r} is unknown. Write hf:NAME for a local model, NAME@http://HOST:PORT/v1 "
                    "for a server, or PROVIDER/NAME, such as openai/gpt-4o-mini."
                ) from None
            return litellm

    def _read(self, response: Any) -> Reply:
        completion = response.model_dump(warnings=False)
        for choice in completion.get("choices") or ():
            message = choice.get("message") or {}
            # litellm reports a reply that broke off as "stop", and moves the model's refusal aside.
            native = str((choice.get("provider_specific_fields") or {}).get("native_finish_reason", "")).lower()
            if native and choice.get("finish_reason") == "stop":
                choice["finish_reason"] = native
            message["refusal"] = message.get("refusal") or (message.get("provider_specific_fields") or {}).get(
                "refusal"
            )
        reply = read_completion(self.name, completion)
        if len(reply.text) > MAX_REPLY_BYTES:
            raise ModelError(f"The reply from {self.name} exceeds {MAX_REPLY_BYTES // 2**20} MiB.")
        if not reply.input_tokens:
            return reply
        billed = getattr(response, "_hidden_params", {}).get("response_cost")
        return replace(reply, cost=max(billed or 0, self._cost(reply.input_tokens, reply.output_tokens) or 0) or None)

    def _cost(self, input_tokens: int, output_tokens: int) -> float | None:
        litellm = self._litellm()
        try:
            cost = sum(litellm.cost_per_token(self._model, prompt_tokens=input_tokens, completion_tokens=output_tokens))
        except Exception:  # It raises a bare Exception for a model that is not in its table.
            return None
        # It also gives zero for many models whose price it does not know.
        return float(cost) or None

    def _translated(self, error: Exception) -> ModelError:
        """litellm gives a failed connection the status 500, so the chain of causes tells more than the status."""
        causes = {type(cause).__name__ for cause in _chain(error)}
        detail = re.sub(r"^(litellm\.\w+: |\w+Error: |\w+Exception - )+", "", str(error))
        detail = redact(detail.partition("\nTraceback")[0])
        key_hint = f"Check the key in {(self._provider or '').upper()}_API_KEY, or the provider's own variables."
        if _NO_KEY.search(detail):
            return FatalModelError(f"{self.name} needs a key. Set {(self._provider or '').upper()}_API_KEY.")
        if causes & {"ConnectError", "ConnectTimeout"}:
            return TryAgain(f"Cannot reach the provider of {self.name} ({detail[:200]}).", cause="unreachable")
        if causes & {"Timeout", "TimeoutError"}:
            message = f"{self.name} gave no whole reply within {self.timeout or 600:g} s (PERSONA_CALL_TIMEOUT)."
            return TryAgain(message, cause="timeout")
        if causes & {"JSONDecodeError", "RemoteProtocolError", "ReadError"} and not causes & {"HTTPStatusError"}:
            return TryAgain(f"The reply of {self.name} was broken ({detail[:200]}).", cause="garbled")
        if "UnsupportedParamsError" in causes:
            # Its advice names other settings, which must not be taken for the rejected ones.
            detail = re.split(r"To drop|If you want", detail)[0]
        # The deepest HTTP response is the provider's own; litellm makes up others.
        responses = [cause.response for cause in _chain(error) if type(cause).__name__.endswith("HTTPStatusError")]  # type: ignore[attr-defined]
        if responses:
            status, headers = responses[-1].status_code, responses[-1].headers
            detail = f"{detail} {getattr(error.__context__, 'body', None) or ''}"
        else:
            status, headers = getattr(error, "status_code", 500), getattr(error, "litellm_response_headers", None)
        return refusal(self.name, status, detail, headers=headers or {}, key_hint=key_hint)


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
