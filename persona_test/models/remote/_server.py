"""The route `NAME@URL[,URL...][#TAG]`: OpenAI-compatible servers, by a pooled HTTP client."""

from __future__ import annotations

import json
import os
import re
import threading
import time
from collections.abc import Mapping
from urllib.parse import urlsplit

from persona_test.core.errors import FatalModelError, InputError, ModelError
from persona_test.core.messages import Messages
from persona_test.core.secrets import HIDDEN
from persona_test.models._backend import Reply, TryAgain
from persona_test.models._names import KEY_VARIABLE, check_name
from persona_test.models.http import HttpClient
from persona_test.models.remote._adapting import RemoteBackend, with_seed
from persona_test.models.remote._batches import BatchApi
from persona_test.models.remote._protocol import read_completion, refusal_in

# A replica that failed is passed over for this long, while another one works.
_REST_SECONDS = 5.0


class _Replica:
    def __init__(self, address: str) -> None:
        self.address = address
        self.url = _below(address, "chat/completions")
        self.in_flight = 0
        self.last_chosen = self.rests_until = 0.0


class ServerBackend(RemoteBackend):
    def __init__(self, name: str) -> None:
        self._model, self._addresses, self._tag = _parse(name)
        super().__init__(name, tag=self._tag)
        self._lock = threading.Lock()
        self._replicas = [_Replica(address) for address in self._addresses]
        self._client = HttpClient(self.timeout)

    @property
    def identity(self) -> Mapping[str, object]:
        where = {"version": self._tag} if self._tag else {"addresses": sorted(self._addresses)}
        return {"route": "server", "model": self._model, **where}

    def send(self, messages: Messages, settings: Mapping[str, object]) -> Reply:
        try:
            body = json.dumps({"model": self._model, "messages": messages, **settings}, allow_nan=False).encode()
        except (TypeError, ValueError) as error:
            raise InputError(f"The settings for {self.name} must be JSON values: {error}.") from None
        errors: dict[_Replica, TryAgain] = {}
        while replica := self._choose(passing_over=errors):
            try:
                reply = self._post(replica, body)
                replica.rests_until = 0.0
                return reply
            except TryAgain as error:
                replica.rests_until = time.monotonic() + max(_REST_SECONDS, error.retry_after or 0)
                errors[replica] = error
                # A call that may be billed goes back to the retry policy, which counts it against the cost limit.
                if error.cause in ("timeout", "garbled"):
                    raise
            finally:
                with self._lock:
                    replica.in_flight -= 1
        raise min(errors.values(), key=lambda error: error.cause == "unreachable")

    def close(self) -> None:
        self._client.close()

    def batch_api(self) -> BatchApi:
        return BatchApi(
            self.name,
            self._addresses[0],
            _headers(),
            lambda request: {"model": self._model, "messages": request.messages, **with_seed(request)},
        )

    def diagnose(self) -> tuple[bool, str]:
        answers = [_lists_model(self._model, address) for address in self._addresses]
        return all(usable for usable, _ in answers), "; ".join(detail for _, detail in answers)

    def _choose(self, *, passing_over: Mapping[_Replica, object]) -> _Replica | None:
        """The least busy replica that is well; equal ones take turns."""
        with self._lock:
            now = time.monotonic()
            replica = min(
                (replica for replica in self._replicas if replica not in passing_over),
                key=lambda replica: (max(replica.rests_until, now), replica.in_flight, replica.last_chosen),
                default=None,
            )
            if replica is not None:
                replica.in_flight += 1
                replica.last_chosen = now
            return replica

    def _post(self, replica: _Replica, body: bytes) -> Reply:
        name = f"{self._model}@{replica.address}"
        try:
            status, headers, data = self._client.request("POST", replica.url, body=body, headers=_headers())
        except TryAgain as error:
            if error.cause != "timeout":
                raise
            raise TryAgain(f"{error} See PERSONA_CALL_TIMEOUT.", cause="timeout") from None
        if status != 200:
            raise _refusal(name, status, data, headers)
        try:
            completion = json.loads(data.decode("utf-8-sig", errors="replace"))
        except (ValueError, RecursionError):
            raise TryAgain(f"{name} sent broken JSON.", cause="garbled") from None
        # Gateways that have already sent their 200 report a failure in the body.
        if isinstance(completion, dict) and completion.get("error") and not completion.get("choices"):
            code = completion["error"].get("code") if isinstance(completion["error"], dict) else None
            # LM Studio answers a path that it does not know in this way too.
            otherwise = 404 if b"Unexpected endpoint" in data else 500
            raise _refusal(name, code if isinstance(code, int) and code >= 400 else otherwise, data, headers)
        return read_completion(name, completion)


def _key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()


def _headers() -> dict[str, str]:
    if not (_key().isascii() and _key().isprintable()):
        raise FatalModelError(f"{KEY_VARIABLE} holds a character that cannot be sent. Copy the key again.")
    headers = {"Content-Type": "application/json"}
    return headers | ({"Authorization": f"Bearer {_key()}"} if _key() else {})


def _refusal(name: str, status: int, data: bytes, headers: Mapping[str, str]) -> ModelError:
    if _key():
        data = re.sub(rf"(?<!\w){re.escape(_key())}(?!\w)".encode(), HIDDEN.encode(), data)
    hint = f"Check the key in {KEY_VARIABLE}." if _key() else f"Put the server's key in {KEY_VARIABLE}."
    return refusal_in(name, status, data, headers, key_hint=hint)


def _lists_model(model: str, address: str) -> tuple[bool, str]:
    try:
        with HttpClient(timeout=5) as client:
            status, _, body = client.request("GET", _below(address, "models"), headers=_headers())
    except TryAgain:
        return False, f"{address} cannot be reached. Is it running?"
    if status in (401, 403):
        return False, f"{address} answered {status}. Check {KEY_VARIABLE}."
    try:
        served = [str(entry["id"]) for entry in json.loads(body)["data"]]
    except (ValueError, LookupError, TypeError, RecursionError):
        return False, f"{address} gave no list of models (status {status}). Does its address end in /v1?"
    if model in served:
        return True, f"{address} serves it"
    listed = ", ".join(map(ascii, served[:5])) or "no model"
    # llama.cpp answers to any name with its one model.
    if len(served) == 1:
        return True, f"{address} answers, but lists only {listed}; some servers insist on that name"
    return False, f"{address} does not list it; it has {listed}"


def _below(address: str, path: str) -> str:
    parts = urlsplit(address)
    return parts._replace(path=f"{parts.path}/{path}").geturl()


def _parse(name: str) -> tuple[str, list[str], str]:
    __tracebackhide__ = True  # The name may hold a password.
    check_name(name)
    match = re.fullmatch(r"(.+?)@(https?://[^#]+)(?:#(.+))?", name.strip(), re.IGNORECASE)
    addresses = [address.strip() for address in match[2].split(",")] if match else []
    if not match or not all(map(_is_address, addresses)):
        raise InputError(
            f"The model {name!r} cannot be read. Write a server as NAME@http://HOST:PORT/v1, "
            "with commas between the addresses of replicas, and #TAG at the end for a version."
        )
    bases = (re.sub(r"(/chat/completions)?/*(?=\?|$)", "", address, count=1) for address in addresses)
    return match[1], list(dict.fromkeys(bases)), match[3] or ""


def _is_address(address: str) -> bool:
    try:
        parts = urlsplit(address)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and " " not in address
    except ValueError:
        return False
