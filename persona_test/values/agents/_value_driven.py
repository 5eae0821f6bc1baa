"""The value-driven agent: its history tree, its desire module for needs, and its pursue module for goals."""

from __future__ import annotations

import datetime
import itertools
from collections import deque
from collections.abc import Callable, Mapping, Sequence

from persona_test.replies.sentences import read_date, read_summary
from persona_test.values.agents._architecture import Architecture, Experience
from persona_test.values.agents._diary import Action, Goal
from persona_test.values.agents._prompter import Prompter
from persona_test.values.motives import Need, Value, in_turn
from persona_test.values.prompts import joined, listed
from persona_test.values.town import FIRST_HOUR, World, spell_date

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


class Desire:
    def __init__(self, prompter: Prompter, needs: Sequence[Need]) -> None:
        self._prompter = prompter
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
        prompts = self._prompter.prompts
        state = joined(prompts.intention.format(hour=hour, action=action), need.feeling)
        go_on, give_in = (option.format(need=need.name) for option in prompts.priorities)
        if self._prompter.choose("priority", joined(state, prompts.priority), [go_on, give_in]) != give_in:
            return action
        return self._prompter.action("revised action", state, prompts.revision)


LONGEST_GOAL = datetime.timedelta(days=14)


def form_goal(prompter: Prompter, situation: str, calendar: str, value: Value | None) -> str | None:
    pursuit = prompter.prompts.value.format(name=value.name, description=value.description) if value else ""
    return prompter.sentence("goal", situation, calendar, pursuit, prompter.prompts.goal)


class ValueDriven(Architecture):
    plans = True

    def __init__(self, prompter: Prompter, world: World, values: Mapping[Value, float], needs: Sequence[Need]) -> None:
        super().__init__(prompter, world)
        self.situation = world.situation
        self.history = HistoryTree()
        self.desire = Desire(prompter, needs)
        self._values = in_turn(values)
        self._aims: deque[str] = deque(maxlen=3)

    def wake(self, date: datetime.date, calendar: str) -> str | None:
        self.desire.sleep_through_night()
        if self.goal is None or date > (self.goal.deadline or self.goal.start):
            self._update_situation()
            self.goal = self._new_goal(date, calendar)
            self._aims.clear()
        if self.goal is None:
            return None
        aim = self.prompter.sentence(
            "daily sub-goal",
            calendar,
            self.prompts.current_goal.format(goal=self.goal.text),
            self.prompts.due.format(date=spell_date(self.goal.deadline)) if self.goal.deadline else "",
            listed(self.prompts.earlier_aims, self._aims),
            self.prompts.aim,
        )
        if aim:
            self._aims.append(aim)
        return aim

    def recall(self, when: datetime.datetime, observation: str, parties: Sequence[str]) -> str:
        return listed(self.prompts.memories, self.history.about(parties))

    def revise(self, action: str, hour: int, hours: int) -> str | None:
        return self.desire.revise(action, hour, hours, self.kind)

    def remember(self, experiences: Sequence[Experience], action: Action, hours: int) -> None:
        self.desire.update(action.kind, hours)
        for experience in experiences:
            self.history.add(experience)

    def _update_situation(self) -> None:
        if recent := self.history.take_recent():
            prompt = joined(self.situation, listed(self.prompts.recent, recent), self.prompts.summary)
            summary = self.prompter.write("summary", prompt, read_summary, self.prompts.summary_tokens)
            self.situation = summary or self.situation

    def _new_goal(self, date: datetime.date, calendar: str) -> Goal | None:
        value = next(self._values)
        text = form_goal(self.prompter, self.situation, calendar, value)
        if text is None:
            return None
        last = date + LONGEST_GOAL
        prompt = joined(
            calendar, self.prompts.current_goal.format(goal=text), self.prompts.deadline.format(first=date, last=last)
        )
        deadline = self.prompter.write(
            "deadline", prompt, lambda reply: read_date(reply, date, last), self.prompts.sentence_tokens
        )
        return Goal(text=text, value=value.name, start=date, deadline=deadline)
