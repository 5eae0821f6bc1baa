"""The shared store: a Redis or Valkey server."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from persona_test.core.errors import InputError, require
from persona_test.core.secrets import redact
from persona_test.models.cache._stores import TIMEOUT_SECONDS, Store, StoreError

T = TypeVar("T")

_ENTRY, _LOCK = "persona-test:entry:", "persona-test:claim:"


class RedisStore(Store):
    """Entries and locks are keys with a prefix each, so the server can hold other data too."""

    def __init__(self, url: str) -> None:
        __tracebackhide__ = True  # The URL may hold a password.
        scheme, _, rest = url.partition("://")
        self.place = redact(f"{scheme}://{rest.rpartition('@')[2]}")
        self._redis = require("redis", extra="redis")
        try:
            self._connections = self._redis.BlockingConnectionPool.from_url(
                re.sub("^valkey", "redis", url),
                max_connections=32,
                timeout=TIMEOUT_SECONDS,
                socket_timeout=TIMEOUT_SECONDS,
                socket_connect_timeout=TIMEOUT_SECONDS,
                # One more try replaces a connection that the server closed while it was idle.
                retry=self._redis.retry.Retry(self._redis.backoff.NoBackoff(), 1, (self._redis.ConnectionError,)),
                decode_responses=True,
                encoding_errors="replace",
            )
        except ValueError:
            raise InputError(
                f"The cache URL for {self.place} cannot be read. Write it as redis://USER:PASSWORD@HOST:PORT/DB, "
                "and percent-encode the password's punctuation."
            ) from None
        self._client = self._redis.Redis(connection_pool=self._connections)

    def get(self, key: str) -> str | None:
        return self._send("read", lambda: self._client.get(_ENTRY + key))

    def put(self, entries: Mapping[str, str]) -> None:
        if entries:
            self._send("written", lambda: self._client.mset({_ENTRY + key: text for key, text in entries.items()}))

    def items(self) -> Iterator[tuple[str, str]]:
        # SCAN may give a key twice.
        names = self._send("read", lambda: sorted(set(self._client.scan_iter(f"{_ENTRY}*", count=1000))))
        for batch in _batches(names):
            texts = self._send("read", self._client.mget, batch)
            yield from ((name.removeprefix(_ENTRY), text) for name, text in zip(batch, texts, strict=True) if text)

    def delete(self, keys: Iterable[str]) -> None:
        for batch in _batches(_ENTRY + key for key in keys):
            self._send("written", self._client.delete, *batch)

    def lock(self, name: str, seconds: float) -> bool:
        return bool(self._send("written", lambda: self._client.set(_LOCK + name, "", nx=True, px=int(seconds * 1000))))

    def renew(self, names: Iterable[str], seconds: float) -> None:
        commands = self._client.pipeline(transaction=False)
        for name in names:
            commands.pexpire(_LOCK + name, int(seconds * 1000))
        self._send("written", commands.execute)

    def unlock(self, name: str) -> None:
        self._send("written", self._client.delete, _LOCK + name)

    def close(self) -> None:
        self._connections.disconnect()

    def _send(self, verb: str, command: Callable[..., T], *arguments: Any) -> T:
        try:
            return command(*arguments)
        except (self._redis.RedisError, OSError, TypeError) as error:
            reason = redact(str(error)).rstrip(".")
        # Raised out here, the error carries none of the client's frames, whose variables hold the password.
        raise StoreError(f"The cache {self.place} cannot be {verb} ({reason}).")


def _batches(names: Iterable[str]) -> Iterator[list[str]]:
    remaining = iter(names)
    while batch := list(itertools.islice(remaining, 1000)):
        yield batch
