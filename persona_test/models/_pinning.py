"""Whether an earlier run's entry may stand in for a model: the rule of `--persona-cache auto`."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from persona_test.core.seeding import digest
from persona_test.models.cache import ReplyCache

_DATED_SNAPSHOT = re.compile(r"(?<!\d)20\d\d-?(0[1-9]|1[0-2])-?(0[1-9]|[12]\d|3[01])(?!\d)")


class ModelVersion:
    """What is known about the weights behind one model's name.

    A model is pinned by a declaration or by its back end's revision. A server's dated snapshot pins single replies,
    once a live call of this run has reported the same snapshot.

    Args:
        name: The model string.
        identity: The digest of the back end's identity.
        is_declared: Whether the back end or a version tag declares it pinned.
        read_revision: `Backend.revision`, given its `fetch`.
        cache: Keeps the last revision, and passes the live snapshot to the run's other processes.
    """

    def __init__(
        self,
        name: str,
        identity: str,
        is_declared: bool,
        read_revision: Callable[[bool], str | None],
        cache: ReplyCache,
    ) -> None:
        self.is_pinned = is_declared
        self._name, self._read_revision, self._cache = name, read_revision, cache
        self._revision_key, self._snapshot_key = digest("revision", identity), digest("snapshot", identity)
        self._revision: str | None = None
        self._is_fetched = False
        # The name that the server reported in this run's latest live call.
        self._snapshot: str | None = None
        self._revision_lock, self._snapshot_lock = threading.Lock(), threading.Lock()

    def revision(self, *, fetch: bool = False) -> str:
        """What the back end can tell about its weights, or else what the cache last saw. It goes into keys."""
        if self._revision is None or (fetch and not self._is_fetched):
            with self._revision_lock:
                if self._revision is None or (fetch and not self._is_fetched):
                    revision, stored = self._read_revision(fetch), self._cache.get(self._revision_key)
                    last_seen = stored.value if stored else ""
                    if fetch and revision and revision != last_seen:
                        self._cache.put(self._revision_key, self._cache.entry("revision", revision, self._name))
                    self.is_pinned |= bool(revision)
                    self._revision, self._is_fetched = last_seen if revision is None else revision, fetch
        return self._revision or ""

    def may_have_changed(self, role: str) -> bool:
        """Whether a call in this role must not simply reuse an earlier run's reply."""
        if self.is_pinned or role != "model" or self._cache.mode != "auto":
            return False
        self.revision(fetch=True)
        return not self.is_pinned

    def is_current(self, served_by: str) -> bool | None:
        """Whether a reply with this reported name is from today's snapshot. None until a live call has shown that."""
        if not _DATED_SNAPSHOT.search(served_by):
            return False
        return None if self._snapshot is None else served_by == self._snapshot

    def saw_live(self, served_by: str) -> None:
        """Note the name that a live call reported."""
        if served_by != self._snapshot and _DATED_SNAPSHOT.search(served_by):
            self._cache.put(self._snapshot_key, self._cache.entry("revision", served_by, self._name))
        self._snapshot = served_by

    @contextmanager
    def confirming(self) -> Iterator[None]:
        """Wrap a call whose cached reply awaits confirmation. The run's first goes alone, and the others wait."""
        with self._snapshot_lock, self._cache.locked(self._snapshot_key):
            if self._live_snapshot() is None:
                try:
                    yield
                finally:
                    # If it failed, the others go live too, and not one at a time.
                    self._snapshot = self._live_snapshot() or ""
                return
        yield

    def _live_snapshot(self) -> str | None:
        """Another process of this run may have made the live call."""
        entry = self._cache.get(self._snapshot_key) if self._snapshot is None else None
        if entry and entry.run == self._cache.run_id:
            self._snapshot = entry.value
        return self._snapshot
