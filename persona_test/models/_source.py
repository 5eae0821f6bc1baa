"""Answers a request to one model from the cache, or else by a call."""

from __future__ import annotations

import hashlib
import json
import threading
from collections.abc import Callable, Iterable
from typing import Any

from persona_test.core.errors import PromptTooLong
from persona_test.core.seeding import digest
from persona_test.models._budget import Ledger
from persona_test.models._cache import Entry, ReplyCache
from persona_test.models._caller import Caller


class Source:
    def __init__(self, caller: Caller, *, cache: ReplyCache, ledger: Ledger, dry_run: bool) -> None:
        self.caller, self.dry_run = caller, dry_run
        self._cache, self._ledger = cache, ledger
        self._identity = digest(dict(caller.backend.identity))
        self._revision_key = digest("revision", self._identity)
        self._revision: str | None = None
        self._revision_is_current = False
        self._lock = threading.Lock()
        # A dry run stores nothing, yet a real one would pay for a repeated request only once.
        self._planned: dict[str, Entry] = {}

    def answer(self, request_digest: str, call: Callable[[], Entry], keep: Callable[[Entry], bool]) -> Entry:
        """An entry is stored only if `keep` accepts it. A stored one that `keep` refuses counts as missing."""

        def call_noting_length() -> Entry:
            try:
                return call()
            except PromptTooLong as error:
                return Entry(kind="too long", value=str(error))

        def is_kept(entry: Entry) -> bool:
            return entry.kind == "too long" or keep(entry)

        key = _key(self._identity, self._known_revision(), request_digest)
        entry = self._look_up(key, is_kept)
        if entry is None:
            if self._cache.mode != "replay":
                key = _key(self._identity, self._current_revision(), request_digest)
            entry = self._make(key, call_noting_length, is_kept)
        if entry.kind == "too long":
            raise PromptTooLong(entry.value)
        if entry.created is not None:
            dropped: Iterable[str] = entry.value.get("dropped", ()) if entry.kind == "reply" else ()
            self._ledger.count_cached(entry.created, dropped)
        return entry

    def remember(
        self, key_parts: object, compute: Callable[[], Any], *, refresh: bool = False, formerly: object = None
    ) -> Any:
        key = digest(self._identity, "remembered", key_parts)
        if refresh and not self.dry_run:
            made = Entry(kind="remembered", value=compute())
            self._cache.put(key, made, model=self.caller.name)
            return made.value
        entry = self._cache.get(key)
        if entry is None and formerly is not None and self._cache.mode == "replay":
            entry = self._cache.get(digest(self._identity, "remembered", formerly))
        return (entry or self._make(key, lambda: Entry(kind="remembered", value=compute()), lambda entry: True)).value

    def _look_up(self, key: str, keep: Callable[[Entry], bool]) -> Entry | None:
        entry = self._cache.get(key)
        return entry if entry is not None and keep(entry) else None

    def _make(self, key: str, call: Callable[[], Entry], keep: Callable[[Entry], bool]) -> Entry:
        def call_and_store() -> Entry:
            entry = call()
            if self.dry_run:
                if self._cache.mode != "off":
                    self._planned[key] = entry
            elif keep(entry):
                self._cache.put(key, entry, model=self.caller.name)
            return entry

        return self._cache.once(key, lambda: self._planned.get(key) or self._look_up(key, keep), call_and_store)

    def _known_revision(self) -> str:
        """Without the network: what the back end can tell, or else what the cache last saw."""
        if self._revision is None:
            with self._lock:
                if self._revision is None:
                    revision = self.caller.revision(fetch=False)
                    self._revision = self._stored_revision() if revision is None else revision
        return self._revision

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


def _key(identity: str, revision: str, request_digest: str) -> str:
    """The same as `digest` of the three, in a fraction of its time."""
    return hashlib.sha256(f'["{identity}",{json.dumps(revision)},"{request_digest}"]'.encode()).hexdigest()
