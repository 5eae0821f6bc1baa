"""Memories retrieved by recency, importance and relevance, at a cost that does not grow with their number."""

from __future__ import annotations

import datetime
import heapq
import math
from collections import defaultdict, deque
from dataclasses import dataclass

# Per hour since a memory was last formed or retrieved.
DECAY = 0.995
# A query scores the latest memories, the most important ones, and the latest few that hold each of its words.
LATEST, MOST_IMPORTANT, PER_WORD = 50, 50, 10


@dataclass(eq=False, kw_only=True)
class Stored:
    text: str
    words: frozenset[str]
    importance: float
    touched: datetime.datetime
    number: int


class MemoryStream:
    def __init__(self) -> None:
        self._by_text: dict[str, Stored] = {}
        self._latest: deque[Stored] = deque(maxlen=LATEST)
        self._important: list[tuple[float, int, Stored]] = []
        self._by_word: defaultdict[str, list[Stored]] = defaultdict(list)

    def refresh(self, text: str, when: datetime.datetime) -> float | None:
        """Make a memory recent again, and give its importance. None if there is none with this text."""
        if (memory := self._by_text.get(text)) is None:
            return None
        memory.touched = when
        self._latest.append(memory)
        return memory.importance

    def add(self, text: str, when: datetime.datetime, importance: float) -> None:
        number = len(self._by_text)
        memory = Stored(text=text, words=frozenset(_words(text)), importance=importance, touched=when, number=number)
        self._by_text[text] = memory
        self._latest.append(memory)
        heapq.heappush(self._important, (importance, number, memory))
        if len(self._important) > MOST_IMPORTANT:
            heapq.heappop(self._important)
        for word in memory.words:
            self._by_word[word].append(memory)

    def retrieve(self, query: str, when: datetime.datetime, limit: int) -> list[str]:
        """The highest sums of the three criteria, each scaled to run from 0 to 1 over the candidates."""
        rarity = {
            word: math.log(1 + len(self._by_text) / len(self._by_word[word]))
            for word in _words(query)
            if word in self._by_word
        }
        found = {*self._latest, *(memory for _, _, memory in self._important)}
        found.update(memory for word in rarity for memory in self._by_word[word][-PER_WORD:])
        memories = sorted(found, key=lambda memory: memory.number)
        criteria = (
            [DECAY ** ((when - memory.touched) / datetime.timedelta(hours=1)) for memory in memories],
            [memory.importance for memory in memories],
            [math.fsum(rarity.get(word, 0) for word in memory.words) for memory in memories],
        )
        scores = [sum(row) for row in zip(*map(_scaled, criteria), strict=True)]
        best = [memories[at] for at in heapq.nlargest(limit, range(len(memories)), key=lambda at: (scores[at], at))]
        for memory in best:
            memory.touched = when
        return [memory.text for memory in best]


def _words(text: str) -> list[str]:
    from persona_test.agents.recall import tokenize

    return tokenize(text)


def _scaled(values: list[float]) -> list[float]:
    low, high = min(values, default=0), max(values, default=0)
    return [(value - low) / (high - low) if high > low else 0.0 for value in values]
