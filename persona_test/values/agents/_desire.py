"""The desire module: needs that grow, and change an action when one is urgent."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from persona_test.values.agents._mind import Mind
from persona_test.values.motives import Need
from persona_test.values.prompts import joined
from persona_test.values.town import FIRST_HOUR


class Desire:
    def __init__(self, mind: Mind, needs: Sequence[Need]) -> None:
        self._mind = mind
        # In hours of growth.
        self.levels = dict.fromkeys(needs, 0.0)
        # A need stays urgent until it is wholly met, or the agent would get up after an hour's sleep.
        self._pressing: set[Need] = set()

    def sleep_through_night(self) -> None:
        self.update("sleep", FIRST_HOUR)

    def update(self, kind: str | None, hours: int) -> None:
        for need, level in self.levels.items():
            if kind == need.met_by:
                self.levels[need] = max(0.0, level - need.relief * hours)
            elif kind != "sleep":
                self.levels[need] = level + hours
            if self.levels[need] == 0:
                self._pressing.discard(need)

    def most_urgent(self, hours: int) -> Need | None:
        """Among the needs that are urgent in some hour of the coming step."""
        self._pressing.update(need for need, level in self.levels.items() if level + hours - 1 >= need.urgent_after)
        pressing = [need for need in self.levels if need in self._pressing]
        return max(pressing, key=lambda need: self.levels[need] / need.urgent_after, default=None)

    def revise(self, action: str, hour: int, hours: int, kind_of: Callable[[str], str | None]) -> str | None:
        need = self.most_urgent(hours)
        if need is None or kind_of(action) in {other.met_by for other in self._pressing}:
            return action
        prompts = self._mind.prompts
        state = joined(prompts.intention.format(hour=hour, action=action), need.feeling)
        go_on, give_in = (option.format(need=need.name) for option in prompts.priorities)
        if self._mind.choose("priority", joined(state, prompts.priority), [go_on, give_in]) != give_in:
            return action
        return self._mind.action("revised action", state, prompts.revision)
