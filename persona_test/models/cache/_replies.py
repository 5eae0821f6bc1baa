"""The reply cache: its four modes, one call for identical requests, and carrying on when the store fails."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from persona_test.core.errors import FatalModelError, ModelError
from persona_test.core.secrets import HIDDEN, sealed, unsealed
from persona_test.models._backend import NotCached
from persona_test.models._throttle import STOPPED
from persona_test.models.cache._stores import FORMAT, Store, StoreError, read_entry

# A worker renews its claims while it lives, so this is how long a dead one holds up the others.
CLAIM_SECONDS = 5.0


@dataclass(kw_only=True, slots=True)
class Entry:
    kind: str
    value: Any
    # When it was stored. None for one that this very call made.
    created: float | None = None
    # An earlier run stored it, so the model may have changed since.
    is_old: bool = False


class Flight:
    """A call under way, whose outcome identical requests share."""

    def __init__(self) -> None:
        self.landed = threading.Event()
        self.entry: Entry | None = None
        self.error: ModelError | None = None


class ReplyCache:
    def __init__(self, store: Store | None, *, mode: str, run_id: str, shared: bool, stopped: threading.Event) -> None:
        self.mode = mode
        self.warnings: list[str] = []
        self._store, self.run_id, self._shared, self._stopped = store, run_id, shared, stopped
        self._read_failure: str | None = None
        self._can_write = store is not None and mode != "replay"
        self._lock = threading.Lock()
        self._flights: dict[str, Flight] = {}
        self._claims: set[str] = set()
        self._renewer: threading.Thread | None = None

    def get(self, key: str) -> Entry | None:
        if self._store is None:
            return None
        text = None
        if self._read_failure is None:
            try:
                text = self._store.get(key)
            except StoreError as error:
                self._read_failure, self._can_write = str(error), False
        if self._read_failure is not None:
            if self.mode == "replay":
                raise FatalModelError(f"{self._read_failure} A replay has no other source of replies.")
            self._warn(f"{self._read_failure} The run goes on without it. Mend it or delete it.")
        if text is None or (whole := unsealed(text)) is None:
            return None
        entry = read_entry(whole, self._store.place)
        if entry is None:
            self._warn(f"The cache {self._store.place} holds damaged entries, which count as missing.")
            return None
        is_old = entry.get("run") != self.run_id
        # A refresh asks each question once per run, not once per use. Release 0.1 masked secrets for good, and a
        # check could not find one in such a reply.
        if (
            is_old
            and entry["kind"] != "revision"
            and (self.mode == "refresh" or (self.mode == "use" and HIDDEN in text))
        ):
            return None
        return Entry(kind=entry["kind"], value=entry["value"], created=entry["created"], is_old=is_old)

    def put(self, key: str, entry: Entry, *, model: str) -> None:
        fields = {"format": FORMAT, "kind": entry.kind, "model": model, "created": int(time.time())}
        text = json.dumps({**fields, "run": self.run_id, "value": entry.value}, separators=(",", ":"))
        self._write(lambda store: store.put({key: sealed(text)}))

    @contextmanager
    def alone_with(self, key: str) -> Iterator[Flight]:
        """After a miss. While another thread or worker makes this entry, it waits, and may then be handed theirs."""
        if self._store is None:
            yield Flight()
            return
        if self.mode == "replay":
            raise NotCached(
                f"The cache {self._store.place} has no reply to this request, and a replay makes no calls. "
                "Fill it with --persona-cache use."
            )
        mine = Flight()
        while (flight := self._flights.setdefault(key, mine)) is not mine:
            flight.landed.wait()
            if flight.error is not None:
                raise type(flight.error)(str(flight.error))
            if flight.entry is not None:
                mine.entry = Entry(kind=flight.entry.kind, value=flight.entry.value, created=time.time())
                yield mine
                return
        try:
            with self._claimed(key):
                yield mine
        except ModelError as error:
            mine.error = error
            raise
        finally:
            del self._flights[key]
            mine.landed.set()

    def close(self) -> None:
        self._can_write = False
        if self._store is not None:
            self._store.close()

    @contextmanager
    def _claimed(self, key: str) -> Iterator[None]:
        if not self._shared:
            yield
            return
        # The claims of a killed run carry its id, so they never hold up the next one.
        name, pause = f"{self.run_id}:{key}", 0.01
        while self._write(lambda store: store.claim(name, CLAIM_SECONDS)) is False:
            if self._stopped.wait(pause):
                raise FatalModelError(STOPPED)
            pause = min(pause * 2, 0.25)
        with self._lock:
            self._claims.add(name)
            if self._renewer is None:
                self._renewer = threading.Thread(target=self._renew_claims, name="persona-claims", daemon=True)
                self._renewer.start()
        try:
            yield
        finally:
            with self._lock:
                self._claims.discard(name)
            self._write(lambda store: store.release(name))

    def _renew_claims(self) -> None:
        while not self._stopped.wait(CLAIM_SECONDS / 4):
            if self._claims:
                self._write(lambda store: store.renew(self._claims.copy(), CLAIM_SECONDS))

    def _write(self, change: Callable[[Store], bool | None]) -> bool | None:
        if self._store is not None and self._can_write:
            try:
                return change(self._store)
            except StoreError as error:
                self._can_write = False
                # This matters more than damaged entries, so it takes their place as the one warning.
                self.warnings[:] = [f"{error} The run goes on, and its new replies are not kept."]
        return None

    def _warn(self, message: str) -> None:
        with self._lock:
            if not self.warnings:
                self.warnings.append(message)
