"""What the simulation asks of an architecture, and the one that adds nothing to the agent."""

from __future__ import annotations

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass

from persona_test.values.agents._diary import Action, Goal
from persona_test.values.agents._prompter import Prompter
from persona_test.values.motives import KINDS
from persona_test.values.town import HOME, World

# The other party of what the protagonist does alone.
ONESELF = "myself"


@dataclass(frozen=True, kw_only=True)
class Experience:
    """Something done, seen or heard."""

    when: datetime.datetime
    party: str
    text: str
    told: bool = False


class Architecture:
    """By itself, the plain agent: no plan, memory or needs beyond its own."""

    plans = False

    def __init__(self, prompter: Prompter, world: World) -> None:
        self.prompter = prompter
        self.world = world
        self.prompts = prompter.prompts
        self.goal: Goal | None = None
        self._kinds: dict[str, str] = {}
        self._places: dict[str, str] = {}

    def wake(self, date: datetime.date, calendar: str) -> str | None:
        """Today's aim."""
        return None

    def recall(self, when: datetime.datetime, observation: str, parties: Sequence[str]) -> str:
        """What the agent recalls on seeing this, as lines for a prompt."""
        return self.world.situation

    def revise(self, action: str, hour: int, hours: int) -> str | None:
        """The action to take after all. None if a revised one could not be read."""
        return action

    def remember(self, experiences: Sequence[Experience], action: Action, hours: int) -> None:
        """Take in one step."""

    def classify(self, text: str | None) -> Action:
        """Ask the agent what kind of activity an action is, and where it happens."""
        return Action(text=text, kind=self.kind(text), place=self._place(text)) if text else Action()

    def kind(self, text: str) -> str | None:
        return self._classified(self._kinds, "kind of activity", self.prompts.kind, text, KINDS)

    def _place(self, text: str) -> str | None:
        places = [HOME, *self.world.places]
        named = [place for place in places if mentions(text, place)]
        return (
            named[0] if len(named) == 1 else self._classified(self._places, "place", self.prompts.place, text, places)
        )

    def _classified(
        self, known: dict[str, str], what: str, template: str, text: str, options: Sequence[str]
    ) -> str | None:
        if text not in known and (choice := self.prompter.choose(what, template.format(action=text), options)):
            known[text] = choice
        return known.get(text)


def mentions(text: str, name: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE) is not None
