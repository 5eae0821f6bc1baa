"""The memory-driven agent, which plans each day from its identity and its memories, and reflects now and then."""

from __future__ import annotations

import datetime
import heapq
import math
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass

from persona_test.values.agents._architecture import Architecture, Experience
from persona_test.values.agents._diary import Action
from persona_test.values.agents._prompter import Prompter
from persona_test.values.prompts import listed
from persona_test.values.town import FIRST_HOUR, World, at

# Per hour since a memory was last formed or retrieved.
DECAY = 0.995
# A query scores the latest memories, the most important ones, and the latest few that hold each of its words.
LATEST, MOST_IMPORTANT, PER_WORD = 50, 50, 10


@dataclass(eq=False, kw_only=True)
class StoredMemory:
    text: str
    words: frozenset[str]
    importance: float
    touched: datetime.datetime
    number: int


class MemoryStream:
    """Retrieves by recency, importance and relevance, at a cost that does not grow with the number of memories."""

    def __init__(self) -> None:
        self._by_text: dict[str, StoredMemory] = {}
        self._latest: deque[StoredMemory] = deque(maxlen=LATEST)
        self._important: list[tuple[float, int, StoredMemory]] = []
        self._by_word: defaultdict[str, list[StoredMemory]] = defaultdict(list)

    def refresh(self, text: str, when: datetime.datetime) -> float | None:
        """Make a memory recent again, and give its importance. None if there is none with this text."""
        if (memory := self._by_text.get(text)) is None:
            return None
        memory.touched = when
        self._latest.append(memory)
        return memory.importance

    def add(self, text: str, when: datetime.datetime, importance: float) -> None:
        number = len(self._by_text)
        memory = StoredMemory(
            text=text, words=frozenset(_words(text)), importance=importance, touched=when, number=number
        )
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


# The summed importance, at 0 to 1 a memory, after which the agent reflects.
REFLECT_AFTER = 8.0
FOR_A_DAY, FOR_AN_HOUR = 6, 3


class MemoryDriven(Architecture):
    plans = True

    def __init__(self, prompter: Prompter, world: World) -> None:
        super().__init__(prompter, world)
        self.memories = MemoryStream()
        self._unreflected: deque[str] = deque(maxlen=FOR_A_DAY)
        self._weight = 0.0

    def wake(self, date: datetime.date, calendar: str) -> str | None:
        recalled = self.memories.retrieve(f"{calendar} {self.world.situation}", at(date, FIRST_HOUR), FOR_A_DAY)
        memories = listed(self.prompts.memories, recalled)
        return self.prompter.sentence("daily plan", self.world.situation, calendar, memories, self.prompts.outline)

    def recall(self, when: datetime.datetime, observation: str, parties: Sequence[str]) -> str:
        return listed(self.prompts.memories, self.memories.retrieve(observation, when, FOR_AN_HOUR))

    def remember(self, experiences: Sequence[Experience], action: Action, hours: int) -> None:
        for experience in experiences:
            self._weight += self._store(experience.text, experience.when)
        if self._weight >= REFLECT_AFTER:
            self._reflect(experiences[-1].when)

    def _store(self, text: str, when: datetime.datetime) -> float:
        """The memory's importance. The agent rates each text once, and an unreadable rating earns none."""
        self._unreflected.append(text)
        if (known := self.memories.refresh(text, when)) is not None:
            return known
        levels = self.prompts.importance_levels
        level = self.prompter.choose("importance", self.prompts.importance.format(memory=text), levels)
        importance = levels.index(level) / (len(levels) - 1) if level else 0.0
        self.memories.add(text, when, importance)
        return importance

    def _reflect(self, when: datetime.datetime) -> None:
        evidence = self.memories.retrieve(" ".join(self._unreflected), when, FOR_A_DAY)
        insight = self.prompter.sentence("reflection", listed(self.prompts.memories, evidence), self.prompts.reflection)
        if insight:
            self._store(insight, when)
        self._unreflected.clear()
        self._weight = 0.0
