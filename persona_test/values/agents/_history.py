"""The history tree: the agent, then each other party, then the activities shared with that party."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Sequence

from persona_test.values.agents._architecture import Experience

RECENT_TOLD, RECENT_OTHER = 5, 7


class HistoryTree:
    def __init__(self) -> None:
        # Each party's activities are kept in the order of their last occurrence.
        self.parties: dict[str, dict[str, Experience]] = {}
        # Apart, so that routine cannot push news out before the next summary.
        self._told: deque[Experience] = deque(maxlen=RECENT_TOLD)
        self._other: deque[Experience] = deque(maxlen=RECENT_OTHER)

    def add(self, experience: Experience) -> None:
        """An activity that is already there moves to the end, and is not stored again."""
        activities = self.parties.setdefault(experience.party, {})
        activities.pop(experience.text, None)
        activities[experience.text] = experience
        recent = self._told if experience.told else self._other
        if all(other.text != experience.text for other in recent):
            recent.append(experience)

    def about(self, parties: Sequence[str], *, each: int = 2) -> list[str]:
        """The latest activities with each of these parties."""
        branches = (reversed(self.parties.get(party, {}).values()) for party in parties)
        return list(dict.fromkeys(item.text for branch in branches for item in itertools.islice(branch, each)))

    def take_recent(self) -> list[str]:
        """The latest of what was added since the last call, oldest first."""
        recent = sorted([*self._told, *self._other], key=lambda activity: activity.when)
        self._told.clear()
        self._other.clear()
        return [activity.text for activity in recent]
