"""The value-driven agent: its history tree, its desire module for needs, and its pursue module for goals."""

from __future__ import annotations

import datetime
import itertools
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from persona_test.files.text import fold
from persona_test.replies.sentences import read_date, read_sentence, read_summary
from persona_test.values.agents._architecture import ONESELF, Architecture, Experience, mentions
from persona_test.values.agents._diary import Action, Goal
from persona_test.values.agents._prompter import Prompter
from persona_test.values.motives import Need, Value, in_turn
from persona_test.values.prompts import joined, listed
from persona_test.values.town import FIRST_HOUR, World, spell_date

LONGEST_GOAL = datetime.timedelta(days=14)
# These bound a prompt, however long the goal and its history are.
SUB_GOALS_SHOWN, CHARACTERS_PER_SUMMARY = 3, 1500
# A longer reply is a sentence, and not the name of a party.
_WORDS_OF_A_PARTY = 5


class HistoryTree:
    """The agent's memory (section 3.2 of the paper): the agent, then each other party, then the shared activities."""

    def __init__(self) -> None:
        # Each party's activities are kept in the order of their last occurrence.
        self.parties: dict[str, dict[str, None]] = {}
        # The paths that were added since the last summary, each with whether it is news that a resident told.
        self._recent: dict[tuple[str, str], bool] = {}

    def add(self, party: str, activity: str, *, is_news: bool = False) -> None:
        """An activity that is already under this party moves to the end, and is not stored again."""
        activities = self.parties.setdefault(party, {})
        activities.pop(activity, None)
        activities[activity] = None
        self._recent[party, activity] = is_news or self._recent.get((party, activity), False)

    def about(self, parties: Sequence[str], *, each: int = 2) -> list[tuple[str, str]]:
        """The latest activities with each of these parties."""
        return [
            (party, activity)
            for party in parties
            for activity in itertools.islice(reversed(self.parties.get(party, {})), each)
        ]

    def take_recent(self) -> list[tuple[str, str]]:
        """All that was added since the last call. News comes last, where routine cannot push it out of a summary."""
        recent, self._recent = self._recent, {}
        return sorted(recent, key=recent.__getitem__)


class Desire:
    """The desire module (section 3.3): needs that grow, and that can replace an action while they are urgent."""

    def __init__(self, prompter: Prompter, arbiter: Prompter, needs: Sequence[Need]) -> None:
        self._prompter, self._arbiter, self._prompts = prompter, arbiter, prompter.prompts
        # In hours of growth.
        self.levels = dict.fromkeys(needs, 0.0)
        # A need stays urgent until it is wholly met, or the agent would get up after an hour's sleep.
        self._urgent: set[Need] = set()
        self._meets: dict[tuple[str, Need], bool] = {}

    def sleep_through_night(self) -> None:
        self.update("sleep", FIRST_HOUR)

    def update(self, kind: str | None, hours: int) -> None:
        for need, level in self.levels.items():
            if kind == need.met_by:
                self.levels[need] = max(0.0, level - need.relief * hours)
            elif kind != "sleep":
                self.levels[need] = level + hours
            if self.levels[need] == 0:
                self._urgent.discard(need)

    def revise(self, action: str, hour: int, hours: int, pursuit: str) -> str | None:
        """The action to take. `pursuit` states the value and the goal that compete with an urgent need."""
        urgent = self._most_urgent_first(hours)
        if not urgent or any(self._is_met_by(action, need) for need in urgent):
            return action
        prompts, need = self._prompts, urgent[0]
        state = joined(prompts.intention.format(hour=hour, action=action), need.feeling)
        level = prompts.need_level.format(need=need.name, hours=round(self.levels[need]))
        options = [option.format(need=need.name) for option in prompts.priorities]
        if self._arbiter.choose("priority", joined(pursuit, state, level, prompts.priority), options) != options[1]:
            return action
        return self._prompter.action("revised action", state, prompts.revision)

    def _most_urgent_first(self, hours: int) -> list[Need]:
        """The needs that are urgent in some hour of the coming step."""
        self._urgent.update(need for need, level in self.levels.items() if level + hours - 1 >= need.urgent_after)
        urgent = [need for need in self.levels if need in self._urgent]
        return sorted(urgent, key=lambda need: -self.levels[need] / need.urgent_after)

    def _is_met_by(self, action: str, need: Need) -> bool:
        if (action, need) not in self._meets:
            prompt = self._prompts.meets_need.format(action=action, need=need.name)
            answers = self._prompts.meets_need_answers
            self._meets[action, need] = self._arbiter.choose("need check", prompt, answers) == answers[1]
        return self._meets[action, need]


def form_goal(prompter: Prompter, situation: str, calendar: str, value: Value | None) -> str | None:
    pursuit = prompter.prompts.value.format(name=value.name, description=value.description) if value else ""
    return prompter.sentence("goal", situation, calendar, pursuit, prompter.prompts.goal)


class ValueDriven(Architecture):
    """The pursue module (section 3.2): a value becomes a goal, and the goal a sub-goal for each day to its deadline."""

    plans = True

    def __init__(
        self, prompter: Prompter, world: World, values: Mapping[Value, float], needs: Sequence[Need], arbiter: Prompter
    ) -> None:
        super().__init__(prompter, world)
        self.situation = world.situation
        self.history = HistoryTree()
        self.desire = Desire(prompter, arbiter, needs)
        self._values = in_turn(values)
        self._value = next(iter(values))
        self._aim: str | None = None
        self._parsed: dict[str, tuple[str | None, str | None]] = {}

    def wake(self, date: datetime.date, calendar: str) -> str | None:
        self.desire.sleep_through_night()
        if self.goal is None or date > (self.goal.deadline or self.goal.start):
            self._update_situation()
            self._value = next(self._values)
            self.goal = self._new_goal(date, calendar)
        self._aim = self.goal.sub_goals.get(date) if self.goal else None
        return self._aim

    def recall(self, when: datetime.datetime, observation: str, parties: Sequence[str]) -> str:
        return listed(self.prompts.memories, map(self._as_line, self.history.about(parties)))

    def revise(self, action: str, hour: int, hours: int) -> str | None:
        pursuit = joined(
            self.prompts.value.format(name=self._value.name, description=self._value.description),
            self.prompts.current_goal.format(goal=self.goal.text) if self.goal else "",
            self._aim and self.prompts.current_aim.format(aim=self._aim),
        )
        return self.desire.revise(action, hour, hours, pursuit)

    def remember(self, experiences: Sequence[Experience], action: Action, hours: int) -> None:
        self.desire.update(action.kind, hours)
        self._parse([experience for experience in experiences if experience.text not in self._parsed])
        for experience in experiences:
            party, activity = self._parsed[experience.text]
            self.history.add(party or experience.party, activity or experience.text, is_news=experience.told)

    def _parse(self, experiences: Sequence[Experience]) -> None:
        """The model names each event's other party and its activity. What it cannot parse is None."""
        events = list(dict.fromkeys(experience.text for experience in experiences))
        asks = [partial(ask, event) for event in events for ask in (self._ask_party, self._ask_activity)]
        answers = self.prompter.at_once(asks)
        self._parsed.update(zip(events, zip(answers[::2], answers[1::2], strict=True), strict=True))

    def _ask_party(self, event: str, prompter: Prompter) -> str | None:
        prompt = joined(self.prompts.history_event.format(event=event), self.prompts.party)
        return prompter.write("party", prompt, partial(self._read_party, event=event), self.prompts.party_tokens)

    def _ask_activity(self, event: str, prompter: Prompter) -> str | None:
        return prompter.sentence("activity", self.prompts.history_event.format(event=event), self.prompts.activity)

    def _read_party(self, reply: str, event: str) -> str | None:
        """The node that the reply means: a resident, the agent itself, a party that is in the tree, or a new one.

        Small models invent names, so a party counts only if the event mentions it.
        """
        name = (read_sentence(reply) or "").rstrip(".!")
        for resident in self.world.residents:
            first_name = resident.name.split()[0]
            if mentions(name, first_name) and mentions(event, first_name):
                return resident.name
        if mentions(reply, self.prompts.nobody) or mentions(name, self.world.protagonist.name):
            return ONESELF
        if not 1 <= len(name.split()) <= _WORDS_OF_A_PARTY or fold(name).split()[-1] not in fold(event):
            return None
        return next((known for known in self.history.parties if fold(known) == fold(name)), name)

    def _as_line(self, path: tuple[str, str]) -> str:
        party, activity = path
        return activity if party == ONESELF else self.prompts.shared_activity.format(party=party, activity=activity)

    def _update_situation(self) -> None:
        """Merge all of the recent history into the summary, a part at a time."""
        for lines in _batches(list(map(self._as_line, self.history.take_recent())), CHARACTERS_PER_SUMMARY):
            prompt = joined(self.situation, listed(self.prompts.recent, lines), self.prompts.summary)
            summary = self.prompter.write("summary", prompt, read_summary, self.prompts.summary_tokens)
            self.situation = summary or self.situation

    def _new_goal(self, date: datetime.date, calendar: str) -> Goal | None:
        text = form_goal(self.prompter, self.situation, calendar, self._value)
        if text is None:
            return None
        brief, last = joined(calendar, self.prompts.current_goal.format(goal=text)), date + LONGEST_GOAL
        deadline = self.prompter.write(
            "deadline",
            joined(brief, self.prompts.deadline.format(first=date, last=last)),
            lambda reply: read_date(reply, date, last),
            self.prompts.sentence_tokens,
        )
        brief = joined(brief, self.prompts.due.format(date=spell_date(deadline)) if deadline else "")
        sub_goals = self._decompose(brief, date, deadline or date)
        return Goal(text=text, value=self._value.name, start=date, deadline=deadline, sub_goals=sub_goals)

    def _decompose(self, brief: str, first: datetime.date, last: datetime.date) -> dict[datetime.date, str]:
        """A sub-goal for each day, asked for in sight of those before it."""
        sub_goals: dict[datetime.date, str] = {}
        for date in (first + datetime.timedelta(days=day) for day in range((last - first).days + 1)):
            earlier = [f"{spell_date(day)}: {text}" for day, text in sub_goals.items()][-SUB_GOALS_SHOWN:]
            day = self.prompts.aim_day.format(date=spell_date(date))
            parts = brief, listed(self.prompts.earlier_aims, earlier), day, self.prompts.aim
            if text := self.prompter.sentence("daily sub-goal", *parts):
                sub_goals[date] = text
        return sub_goals


def _batches(lines: Sequence[str], characters: int) -> Iterator[list[str]]:
    batch: list[str] = []
    for line in lines:
        if batch and sum(map(len, batch)) + len(line) > characters:
            yield batch
            batch = []
        batch.append(line)
    if batch:
        yield batch
