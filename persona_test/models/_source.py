"""The way of one call: key, cache, call, store. `Model` adds the event, and `Caller` the throttle and the back end."""

import hashlib
import json
import threading
from collections.abc import Callable
from typing import Any

from persona_test.core.errors import ModelError, PromptTooLong
from persona_test.core.seeding import digest
from persona_test.models._backend import Request, Weighing
from persona_test.models._budget import Ledger
from persona_test.models._caller import Caller
from persona_test.models._entries import restored, stored
from persona_test.models._freshness import Freshness
from persona_test.models.cache import Entry, ReplyCache

Keep = Callable[[Entry], bool]
_AGENT_RECHECKS = 3


class Source:
    """One model's answers. `on_served` hears each name that a server gives for it."""

    def __init__(
        self,
        caller: Caller,
        *,
        cache: ReplyCache,
        ledger: Ledger,
        dry_run: bool,
        on_served: Callable[["Source", str], None],
    ) -> None:
        self.caller, self.dry_run = caller, dry_run
        self.identity = digest(dict(caller.backend.identity))
        # For a batch: misses are collected here by key, in place of a call.
        self.queue: dict[str, Request] | None = None
        self._cache, self._ledger, self._on_served = cache, ledger, on_served
        is_live = cache.mode == "use" and not dry_run
        self._freshness = Freshness(caller.generate) if is_live and caller.backend.may_change else None
        self._revision_key = digest("revision", self.identity)
        self._revision: str | None = None
        self._revision_is_current = self._has_moved_on = False
        self._lock, self._rechecking = threading.Lock(), threading.RLock()
        self._rechecks = 0
        # A dry run stores nothing, yet a real one would pay for a repeated request only once.
        self._planned: dict[str, Entry] = {}

    def answer(self, asked: Request | Weighing, asked_digest: str, keep: Keep) -> Entry:
        """An entry is stored only if `keep` accepts it. A stored one that `keep` refuses counts as missing."""
        entry = self._look_up(self._key(self.known_revision(), asked_digest), keep)
        if entry is None or not self._is_current(asked, entry):
            revision = self.known_revision() if self._cache.mode == "replay" else self._current_revision()
            key = self._key(revision, asked_digest)
            with self._cache.alone_with(key) as flight:
                entry = flight.entry or self._planned.get(key) or self._look_up(key, keep)
                if entry is None:
                    entry = self._call(asked, key)
                    self._store(key, entry, keep)
                flight.entry = entry
        if entry.kind == "too long":
            raise PromptTooLong(entry.value)
        if entry.kind == "reply" and (served_by := entry.value.get("served_by")):
            self._on_served(self, served_by)
        if entry.created is not None:
            self._ledger.count_cached(entry.created, entry.value.get("dropped", ()) if entry.kind == "reply" else ())
        return entry

    def remember(
        self,
        key_parts: object,
        compute: Callable[[], Any],
        *,
        refresh: bool = False,
        formerly: object = None,
        rests_on_model: Callable[[Any], bool] | None = None,
    ) -> Any:
        """With `rests_on_model`, the value is one that calls to this model may have decided."""

        def key() -> str:
            revision = [self.known_revision()] if rests_on_model else []
            return digest(self.identity, "remembered", key_parts, *revision)

        def computed() -> Entry:
            entry = Entry(kind="remembered", value=compute())
            self._store(key(), entry, lambda entry: True)
            return entry

        entry = None if refresh else self._cache.get(key())
        if entry and entry.is_old and self._freshness and rests_on_model and rests_on_model(entry.value):
            # Its calls come from the cache, and so reach the probes.
            with self._rechecking:
                self._rechecks += 1
                entry = computed() if self._rechecks <= _AGENT_RECHECKS else self._cache.get(key())
        if entry is None and formerly is not None and self._cache.mode == "replay":
            entry = self._cache.get(digest(self.identity, "remembered", formerly))
        if entry is None and refresh:
            entry = computed()
        if entry is None:
            with self._cache.alone_with(key()) as flight:
                entry = flight.entry = flight.entry or self._planned.get(key()) or self._cache.get(key()) or computed()
        return entry.value

    def known_revision(self) -> str:
        """Without the network: what the back end can tell, or else what the cache last saw."""
        if self._revision is None:
            with self._lock:
                if self._revision is None:
                    revision = self.caller.revision(fetch=False)
                    self._revision = self._stored_revision() if revision is None else revision
        return self._revision

    def _key(self, revision: str, asked_digest: str) -> str:
        """The same as `digest` of the three, in a fraction of its time."""
        return hashlib.sha256(f'["{self.identity}",{json.dumps(revision)},"{asked_digest}"]'.encode()).hexdigest()

    def _look_up(self, key: str, keep: Keep) -> Entry | None:
        entry = self._cache.get(key)
        if entry and entry.kind == "too long":
            # A server's window is a launch option, and may have been raised since.
            is_lasting = self.caller.backend.in_process or self._cache.mode == "replay" or not entry.is_old
            return entry if is_lasting else None
        return entry if entry and keep(entry) else None

    def _call(self, asked: Request | Weighing, key: str) -> Entry:
        try:
            if isinstance(asked, Weighing):
                return Entry(kind="weights", value=self.caller.weigh(asked))
            if self.queue is not None:
                self.queue[key] = asked
                raise ModelError("Its call waits for a batch.")
            return Entry(kind="reply", value=stored(self.caller.generate(asked)))
        except PromptTooLong as error:
            return Entry(kind="too long", value=str(error))

    def _store(self, key: str, entry: Entry, keep: Keep) -> None:
        if self.dry_run:
            if self._cache.mode != "off":
                self._planned[key] = entry
        elif entry.kind == "too long" or keep(entry):
            self._cache.put(key, entry, model=self.caller.name)

    def _is_current(self, asked: Request | Weighing, entry: Entry) -> bool:
        """Whether the model that gave this entry is the one that answers now. If not, all its entries are let go."""
        freshness, name = self._freshness, self.caller.name
        if self.queue is not None or not (
            freshness and entry.is_old and entry.kind == "reply" and isinstance(asked, Request)
        ):
            return True
        try:
            if freshness.holds(asked, restored(entry.value)):
                return True
        except PromptTooLong:
            return False
        except ModelError as error:
            hint = (
                "Cached replies count only while the model still gives them. To stay offline: --persona-cache replay."
            )
            raise type(error)(f"{error} {hint}") from None
        changed = f"{name} no longer gives the replies that were cached for it, so they were dropped."
        with self._lock:
            if not self._has_moved_on:
                # The same in all workers of a run.
                self._has_moved_on, self._revision = True, digest("changed in", self._cache.run_id)
                self._cache.put(self._revision_key, Entry(kind="revision", value=self._revision), model=name)
                self._cache.warnings.append(changed)
        if freshness.used_unproven:
            raise self.caller.stop(f"{changed} This run had already used some: run it again.")
        return False

    def _current_revision(self) -> str:
        if not self._revision_is_current:
            with self._lock:
                if not self._revision_is_current:
                    self._revision = self.caller.revision(fetch=True) or self._revision
                    if self._revision and not self.dry_run and self._revision != self._stored_revision():
                        entry = Entry(kind="revision", value=self._revision)
                        self._cache.put(self._revision_key, entry, model=self.caller.name)
                    self._revision_is_current = True
        return self._revision or ""

    def _stored_revision(self) -> str:
        entry = self._cache.get(self._revision_key)
        return entry.value if entry is not None and entry.kind == "revision" else ""
