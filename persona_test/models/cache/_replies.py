"""The reply cache: one call for identical requests, across threads and processes, and surviving a failed store."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from msgspec import Struct, field

from persona_test.core.errors import FatalModelError, ModelError
from persona_test.core.secrets import HIDDEN, sealed, unsealed
from persona_test.models._backend import NotCached
from persona_test.models._throttle import STOPPED
from persona_test.models.cache._stores import FORMAT, CacheEntry, Store, StoreError, parse_entry

T = TypeVar("T")

# A process renews its locks while it lives, so this is how long a dead one delays the others.
LOCK_SECONDS = 5.0


class Flight(Struct):
    """A request in flight, whose result other threads may wait for."""

    entry: CacheEntry | None = None
    failure: ModelError | None = None
    ended: threading.Event = field(default_factory=threading.Event)


class ReplyCache:
    """Reads and writes entries. Whether an earlier run's reply may stand in for a model is decided in `_call.py`.

    Args:
        store: None if the cache is off.
        mode: One of `CACHE_MODES`.
        run_id: Marks the entries of this run.
        shared: Whether other processes belong to the same run.
        dry_run: Keep new entries in memory only.
        stopped: Set when the run is stopped.
    """

    def __init__(
        self, store: Store | None, *, mode: str, run_id: str, shared: bool, dry_run: bool, stopped: threading.Event
    ) -> None:
        self.mode, self.run_id = mode, run_id
        # What went wrong with the store, if anything did.
        self.warning = ""
        self._store, self._shared, self._stopped = store, shared and not dry_run, stopped
        self._planned: dict[str, CacheEntry] | None = {} if dry_run else None
        self._read_failure = ""
        self._can_write = mode != "replay"
        self._in_flight: dict[str, Flight] = {}
        self._locks: set[str] = set()
        if self._shared and store:
            threading.Thread(target=self._renew_locks, name="persona-cache-locks", daemon=True).start()

    def entry(self, kind: str, value: object, model: str, **fields: Any) -> CacheEntry:
        """A new entry of this run. It is not stored yet."""
        fields |= {"format": FORMAT, "created": int(time.time()), "run": self.run_id}
        return CacheEntry(kind=kind, value=value, model=model, **fields)

    def get(self, key: str) -> CacheEntry | None:
        """The entry under a key, if there is one and the mode allows reading it."""
        if self._store is None:
            return None
        if self._planned and key in self._planned:
            return self._planned[key]
        try:
            text = None if self._read_failure else self._store.get(key)
        except StoreError as error:
            text, self._read_failure, self._can_write = None, str(error), False
            self.warning = f"{error} The run continues without it. Repair it or delete it."
        if self._read_failure and self.mode == "replay":
            raise FatalModelError(f"{self._read_failure} A replay has no other source of replies.")
        if text is None or (whole := unsealed(text)) is None:
            return None
        entry = parse_entry(whole, self._store.place)
        if entry is None:
            self.warning = self.warning or f"The cache {self._store.place} holds damaged entries. They were skipped."
        elif entry.run != self.run_id and entry.kind != "revision" and self.mode != "replay":
            # Release 0.1 masked secrets irreversibly, so a check could not find one in such a reply.
            return None if self.mode == "refresh" or HIDDEN in text else entry
        return entry

    def put(self, key: str, entry: CacheEntry) -> None:
        """Store an entry. If that fails, the run continues with a warning."""
        if self._planned is not None:
            self._planned[key] = entry
        else:
            self._write(lambda store: store.put({key: sealed(entry.to_json())}))

    @contextmanager
    def single_flight(self, key: str) -> Iterator[Flight]:
        """After a miss, wait until no other thread or process of the run is making this entry.

        Yields:
            The flight. If it has no `entry` yet, set one. A thread that waited gets the other's entry or error.
        """
        mine = Flight()
        if self._store is None:
            yield mine
            return
        if self.mode == "replay":
            raise NotCached(
                f"The cache {self._store.place} has no reply to this request, and a replay makes no calls. "
                "Run once without --persona-cache replay."
            )
        while (flight := self._in_flight.setdefault(key, mine)) is not mine:
            flight.ended.wait()
            if flight.failure:
                raise flight.failure
            if flight.entry:
                yield flight
                return
        try:
            with self.locked(key):
                yield mine
        except ModelError as error:
            mine.failure = error
            raise
        finally:
            del self._in_flight[key]
            mine.ended.set()

    @contextmanager
    def locked(self, key: str) -> Iterator[None]:
        """Hold a lock against the other processes of this run."""
        if not self._shared:
            yield
            return
        # The locks of a killed run carry its id, so they never delay another run.
        name, pause = f"{self.run_id}:{key}", 0.01
        while self._write(lambda store: store.lock(name, LOCK_SECONDS)) is False:
            if self._stopped.wait(pause):
                raise FatalModelError(STOPPED)
            pause = min(pause * 2, 0.25)
        self._locks.add(name)
        try:
            yield
        finally:
            self._locks.discard(name)
            self._write(lambda store: store.unlock(name))

    def close(self) -> None:
        """Close the store."""
        self._can_write = False
        if self._store is not None:
            self._store.close()

    def _renew_locks(self) -> None:
        while not self._stopped.wait(LOCK_SECONDS / 4):
            if self._locks:
                self._write(lambda store: store.renew(self._locks.copy(), LOCK_SECONDS))

    def _write(self, change: Callable[[Store], T]) -> T | None:
        try:
            return change(self._store) if self._store and self._can_write else None
        except StoreError as error:
            self._can_write = False
            self.warning = f"{error} The run continues, and its new replies are not stored."
            return None
