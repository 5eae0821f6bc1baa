"""The rival: an agent that plans each day from its identity and what it remembers, and reflects now and then."""

from __future__ import annotations

import datetime
from collections import deque
from collections.abc import Sequence

from persona_test.values.agents._architecture import Architecture, Experience
from persona_test.values.agents._diary import Action
from persona_test.values.agents._memory_stream import MemoryStream
from persona_test.values.agents._mind import Mind
from persona_test.values.prompts import listed
from persona_test.values.town import FIRST_HOUR, World, at

# The summed importance, at 0 to 1 a memory, after which the agent reflects.
REFLECT_AFTER = 8.0
FOR_A_DAY, FOR_AN_HOUR = 6, 3


class MemoryDriven(Architecture):
    plans = True

    def __init__(self, mind: Mind, world: World) -> None:
        super().__init__(mind, world)
        self.memories = MemoryStream()
        self._unreflected: deque[str] = deque(maxlen=FOR_A_DAY)
        self._weight = 0.0

    def wake(self, date: datetime.date, calendar: str) -> str | None:
        recalled = self.memories.retrieve(f"{calendar} {self.world.situation}", at(date, FIRST_HOUR), FOR_A_DAY)
        memories = listed(self.prompts.memories, recalled)
        return self.mind.sentence("daily plan", self.world.situation, calendar, memories, self.prompts.outline)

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
        level = self.mind.choose("importance", self.prompts.importance.format(memory=text), levels)
        importance = levels.index(level) / (len(levels) - 1) if level else 0.0
        self.memories.add(text, when, importance)
        return importance

    def _reflect(self, when: datetime.datetime) -> None:
        evidence = self.memories.retrieve(" ".join(self._unreflected), when, FOR_A_DAY)
        insight = self.mind.sentence("reflection", listed(self.prompts.memories, evidence), self.prompts.reflection)
        if insight:
            self._store(insight, when)
        self._unreflected.clear()
        self._weight = 0.0
