"""The bookkeeping of a prefix tree of tokens. Each node owns one slot in the tensors of keys and values."""

from __future__ import annotations

import numpy as np

_ROOT = -1
_FREE = np.iinfo(np.int64).max


class PrefixTree:
    """A path is the list of slots from the root to a token. When the tree is full, the longest unused go first.

    Using a token uses all before it, so a node is never older than its descendants, and never goes before them.
    The tree is full at `limit` slots. That grows, up to `capacity`, to twice the most that a pass has held, which
    leaves room for the conversations that are between turns.
    """

    def __init__(self, capacity: int, limit: int | None = None) -> None:
        self.capacity, self.limit = capacity, min(capacity, limit or capacity)
        self.clear()

    def clear(self) -> None:
        self._slots: dict[tuple[int, int], int] = {}
        self._edges: list[tuple[int, int]] = [(_ROOT, 0)] * self.capacity
        self._free = list(reversed(range(self.capacity)))
        self._last_used = np.full(self.capacity, _FREE)
        self._depths = np.zeros(self.capacity, np.int64)
        self._now = 0

    def begin_pass(self) -> None:
        """Frees the tree to drop what earlier passes held."""
        held = int(np.count_nonzero(self._last_used == self._now))
        self.limit = min(self.capacity, max(self.limit, 2 * held))
        self._now += 1

    def match(self, tokens: list[int]) -> list[int]:
        """The path of the longest start of `tokens` that the tree has."""
        path, slot, find = [], _ROOT, self._slots.get
        for token in tokens:
            child = find((slot, token))
            if child is None:
                break
            path.append(slot := child)
        return path

    def hold(self, path: list[int], more: int) -> bool:
        """Keeps the path through this pass and frees `more` slots, unless this pass holds too many already."""
        self._last_used[path] = self._now
        if (excess := self.capacity - len(self._free) + more - self.limit) > 0:
            self._evict(max(excess, self.limit // 16))
        return len(self._free) >= more

    def extend(self, path: list[int], tokens: list[int]) -> list[int]:
        """The path with new nodes for `tokens` at its end. `hold` must have freed the slots."""
        longer = list(path)
        for token in tokens:
            edge, slot = (longer[-1] if longer else _ROOT, token), self._free.pop()
            self._slots[edge], self._edges[slot] = slot, edge
            longer.append(slot)
        self._last_used[longer[len(path) :]] = self._now
        self._depths[longer[len(path) :]] = range(len(path), len(longer))
        return longer

    def _evict(self, count: int) -> None:
        idle = np.flatnonzero(self._last_used < self._now)
        oldest = idle[np.lexsort((-self._depths[idle], self._last_used[idle]))[:count]]
        self._last_used[oldest] = _FREE
        for slot in sorted(oldest.tolist(), reverse=True):
            del self._slots[self._edges[slot]]
            self._free.append(slot)
