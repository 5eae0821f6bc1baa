"""The route `NAME@URL[,URL...][#TAG]`: OpenAI-compatible servers and their replicas."""

import json
import os
import re
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from persona_test.core.errors import FatalModelError, InputError, ModelError
from persona_test.core.secrets import HIDDEN
from persona_test.models._apis import MESSAGES, ClientRequest
from persona_test.models._backend import Reply, TryAgain
from persona_test.models.http import HttpClient
from persona_test.models.options import KEY_VARIABLE, check_name
from persona_test.models.remote._base import Endpoint, RemoteBackend, url_below

# A replica that failed gets no calls for this long, while another one works.
_REST_SECONDS = 5.0


@dataclass(eq=False)
class _Replica:
    address: str
    in_flight: int = 0
    last_chosen: float = 0.0
    rests_until: float = 0.0


class ServerBackend(RemoteBackend):
    """Sends each call to the least busy replica, and to the next one if that fails."""

    def __init__(self, name: str, other: str = "") -> None:
        model, self._addresses, self._tag = _parse(name)
        super().__init__(name, self._tag, other)
        self._string, self._model = name, other or model
        self._lock = threading.Lock()
        self._replicas = [_Replica(address) for address in self._addresses]

    @property
    def identity(self) -> Mapping[str, object]:
        where = {"version": self._tag} if self._tag else {"addresses": sorted(self._addresses)}
        return {"route": "server", "model": self._model, **where}

    def for_name(self, other: str) -> RemoteBackend:
        return self if other == self._model else ServerBackend(self._string, other)

    def send(self, body: Any, client: ClientRequest | None = None) -> Reply:
        errors: dict[_Replica, TryAgain] = {}
        while replica := self._choose(skipping=errors):
            try:
                reply = self.post(self._endpoint(replica.address, client), body, client)
                replica.rests_until = 0.0
                return reply
            except ModelError as error:
                # `redact` leaves a key alone if it is a plain word.
                if _key():
                    error.args = (re.sub(rf"(?<!\w){re.escape(_key())}(?!\w)", HIDDEN, str(error)),)
                if not isinstance(error, TryAgain):
                    raise
                replica.rests_until = time.monotonic() + max(_REST_SECONDS, error.retry_after or 0)
                errors[replica] = error
                # A call that may be billed goes back to the retry policy, which counts it against the cost limit.
                if error.cause in ("timeout", "garbled") or (client and client.relay.bytes_sent):
                    raise
            finally:
                with self._lock:
                    replica.in_flight -= 1
        raise min(errors.values(), key=lambda error: error.cause == "unreachable")

    def batch_endpoint(self) -> Endpoint:
        return self._endpoint(self._addresses[0], None)

    def diagnose(self) -> tuple[bool, str]:
        answers = [_lists_model(self._model, address) for address in self._addresses]
        return all(usable for usable, _ in answers), "; ".join(detail for _, detail in answers)

    def _choose(self, *, skipping: Mapping[_Replica, object]) -> _Replica | None:
        """The least busy of the healthy replicas. Equal ones take turns."""
        with self._lock:
            now = time.monotonic()
            replica = min(
                (replica for replica in self._replicas if replica not in skipping),
                key=lambda replica: (max(replica.rests_until, now), replica.in_flight, replica.last_chosen),
                default=None,
            )
            if replica is not None:
                replica.in_flight += 1
                replica.last_chosen = now
            return replica

    def _endpoint(self, address: str, client: ClientRequest | None) -> Endpoint:
        anthropic = {"x-api-key": _key()} if _key() and client and client.api.startswith(MESSAGES) else {}
        hint = f"Check the key in {KEY_VARIABLE}." if _key() else f"Put the server's key in {KEY_VARIABLE}."
        return Endpoint(address, self._model, _headers() | anthropic, hint)


def _key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()


def _headers() -> dict[str, str]:
    key = _key()
    if not (key.isascii() and key.isprintable()):
        raise FatalModelError(f"{KEY_VARIABLE} holds a character that cannot be sent. Copy the key again.")
    return {"Authorization": f"Bearer {key}"} if key else {}


def _lists_model(model: str, address: str) -> tuple[bool, str]:
    try:
        with HttpClient(timeout=5) as client:
            status, _, body = client.request("GET", url_below(address, "models"), headers=_headers())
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
