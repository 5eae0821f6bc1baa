"""The value-driven agent. This file is its pursue module, which turns values into goals and goals into days."""

from __future__ import annotations

import datetime
from collections import deque
from collections.abc import Mapping, Sequence

from persona_test.replies.sentences import read_date, read_summary
from persona_test.values.agents._architecture import Architecture, Experience
from persona_test.values.agents._desire import Desire
from persona_test.values.agents._diary import Action, Goal
from persona_test.values.agents._history import HistoryTree
from persona_test.values.agents._mind import Mind
from persona_test.values.motives import Need, Value, in_turn
from persona_test.values.prompts import joined, listed
from persona_test.values.town import World, spell_date

LONGEST_GOAL = datetime.timedelta(days=14)


def form_goal(mind: Mind, situation: str, calendar: str, value: Value | None) -> str | None:
    pursuit = mind.prompts.value.format(name=value.name, description=value.description) if value else ""
    return mind.sentence("goal", situation, calendar, pursuit, mind.prompts.goal)


class ValueDriven(Architecture):
    plans = True

    def __init__(self, mind: Mind, world: World, values: Mapping[Value, float], needs: Sequence[Need]) -> None:
        super().__init__(mind, world)
        self.situation = world.situation
        self.history = HistoryTree()
        self.desire = Desire(mind, needs)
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
        aim = self.mind.sentence(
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
            summary = self.mind.write("summary", prompt, read_summary, self.prompts.summary_tokens)
            self.situation = summary or self.situation

    def _new_goal(self, date: datetime.date, calendar: str) -> Goal | None:
        value = next(self._values)
        text = form_goal(self.mind, self.situation, calendar, value)
        if text is None:
            return None
        last = date + LONGEST_GOAL
        prompt = joined(
            calendar, self.prompts.current_goal.format(goal=text), self.prompts.deadline.format(first=date, last=last)
        )
        deadline = self.mind.write(
            "deadline", prompt, lambda reply: read_date(reply, date, last), self.prompts.sentence_tokens
        )
        return Goal(text=text, value=value.name, start=date, deadline=deadline)
