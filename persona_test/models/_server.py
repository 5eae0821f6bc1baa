"""The route `NAME@URL[,URL...][#TAG]`: OpenAI-compatible servers, by a pooled HTTP client."""

from __future__ import annotations

import json
import os
import re
import threading
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from persona_test.core.errors import FatalModelError, InputError, ModelError
from persona_test.core.messages import Messages
from persona_test.core.secrets import HIDDEN
from persona_test.models._backend import Reply, TryAgain
from persona_test.models._remote import RemoteBackend, read_completion, refusal

if TYPE_CHECKING:
    from persona_test.models._http import Endpoint

KEY_VARIABLE = "PERSONA_API_KEY"
# A replica that failed is passed over for this long, while another one works.
_REST_SECONDS = 5.0


class _Replica:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.in_flight = 0
        self.last_chosen = self.rests_until = 0.0


class ServerBackend(RemoteBackend):
    def __init__(self, name: str) -> None:
        self._model, self._addresses, self._tag = _parse(name)
        super().__init__(name)
        self._lock = threading.Lock()
        self._replicas: list[_Replica] = []

    @property
    def identity(self) -> Mapping[str, Any]:
        where = {"version": self._tag} if self._tag else {"addresses": sorted(self._addresses)}
        return {"route": "server", "model": self._model, **where}

    def send(self, messages: Messages, settings: dict[str, Any]) -> Reply:
        try:
            body = json.dumps({"model": self._model, "messages": messages, **settings}, allow_nan=False).encode()
        except (TypeError, ValueError) as error:
            raise InputError(f"The settings for {self.name} must be JSON values: {error}.") from None
        errors: dict[_Replica, TryAgain] = {}
        while replica := self._choose(passing_over=errors):
            try:
                reply = self._post(replica.endpoint, body)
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
        for replica in self._replicas:
            replica.endpoint.close()

    def _choose(self, *, passing_over: Mapping[_Replica, object]) -> _Replica | None:
        """The least busy replica that is well; equal ones take turns."""
        with self._lock:
            if not self._replicas:
                from persona_test.models._http import Endpoint

                headers = _headers()
                self._replicas = [_Replica(Endpoint(url, headers, self.timeout)) for url in self._addresses]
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

    def _post(self, endpoint: Endpoint, body: bytes) -> Reply:
        name = f"{self._model}@{endpoint.address}"
        status, headers, data = endpoint.post(body)
        if status != 200:
            raise _refusal(name, status, data, headers)
        try:
            completion = json.loads(data.decode("utf-8-sig", errors="replace"))
        except (ValueError, RecursionError):
            raise TryAgain(f"{name} sent broken JSON.", cause="garbled") from None
        # Gateways that have already sent their 200 report a failure in the body.
        if isinstance(completion, dict) and completion.get("error") and not completion.get("choices"):
            code = completion["error"].get("code") if isinstance(completion["error"], dict) else None
            raise _refusal(name, code if isinstance(code, int) and code >= 400 else 500, data, headers)
        return read_completion(name, completion)


def _key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()


def _headers() -> dict[str, str]:
    if not (_key().isascii() and _key().isprintable()):
        raise FatalModelError(f"{KEY_VARIABLE} holds a character that cannot be sent. Copy the key again.")
    headers = {"Content-Type": "application/json", "User-Agent": "persona-test"}
    return headers | ({"Authorization": f"Bearer {_key()}"} if _key() else {})


def _refusal(name: str, status: int, data: bytes, headers: Mapping[str, str]) -> ModelError:
    detail = data.decode(errors="replace")
    try:
        error = json.loads(detail)["error"]
        labels = dict.fromkeys(str(error[field]) for field in ("code", "type", "param") if error.get(field))
        detail = f"{error['message']} ({', '.join(labels)})" if labels else str(error["message"])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass
    if _key():
        detail = re.sub(rf"(?<!\w){re.escape(_key())}(?!\w)", HIDDEN, detail)
    hint = f"Check the key in {KEY_VARIABLE}." if _key() else f"Put the server's key in {KEY_VARIABLE}."
    return refusal(name, status, detail, headers=headers, key_hint=hint)


def _parse(name: str) -> tuple[str, list[str], str]:
    __tracebackhide__ = True  # The name may hold a password.
    if re.search(r"://[^/,]*@|[?&][\w-]*(key|token|secret)=", name, re.IGNORECASE):
        raise InputError(f"A model's address must hold no key, because reports show it. Put it in {KEY_VARIABLE}.")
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
