"""The history tree: the agent, then each other party, then the activities shared with that party."""

from __future__ import annotations

import datetime
import itertools
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from persona_test.values._architecture import Experience

RECENT_TOLD, RECENT_OTHER = 5, 7


@dataclass
class Activity:
    text: str
    last: datetime.datetime
    times: int = 1


class HistoryTree:
    def __init__(self) -> None:
        # Each party's activities are kept in the order of their last occurrence.
        self.parties: dict[str, dict[str, Activity]] = {}
        # Apart, so that routine cannot push news out before the next summary.
        self._told: deque[Activity] = deque(maxlen=RECENT_TOLD)
        self._other: deque[Activity] = deque(maxlen=RECENT_OTHER)

    def add(self, experience: Experience) -> None:
        """An activity that is already there is counted, not stored again."""
        activities = self.parties.setdefault(experience.party, {})
        earlier = activities.pop(experience.text, None)
        activity = Activity(experience.text, experience.when, earlier.times + 1 if earlier else 1)
        activities[experience.text] = activity
        recent = self._told if experience.told else self._other
        if all(other.text != activity.text for other in recent):
            recent.append(activity)

    def about(self, parties: Sequence[str], *, each: int = 2) -> list[str]:
        """The latest activities with each of these parties."""
        branches = (reversed(self.parties.get(party, {}).values()) for party in parties)
        return list(dict.fromkeys(item.text for branch in branches for item in itertools.islice(branch, each)))

    def take_recent(self) -> list[str]:
        """The latest of what was added since the last call, oldest first."""
        recent = sorted([*self._told, *self._other], key=lambda activity: activity.last)
        self._told.clear()
        self._other.clear()
        return [activity.text for activity in recent]
