"""The simulation loop: plans a day, then lets the protagonist see, decide and act step by step."""

from __future__ import annotations

import datetime
from collections.abc import Sequence

from persona_test.values.agents._architecture import ONESELF, Architecture, Experience, mentions
from persona_test.values.agents._diary import Action, Cause, Day, TimeStep
from persona_test.values.prompts import joined, listed
from persona_test.values.town import END_HOUR, FIRST_HOUR, HOME, Scene, Tip, TownEvent, at, spell_date

# How much of the world one prompt holds, however large the world is.
PEOPLE_SEEN, EVENTS_AHEAD, TIPS_AT_ONCE = 3, 3, 3


class Simulation:
    def __init__(self, protagonist: Architecture, step_hours: int) -> None:
        self._protagonist = protagonist
        self._prompter = protagonist.prompter
        self._world = protagonist.world
        self._prompts = protagonist.prompts
        self._spans = [(hour, hour + step_hours) for hour in range(FIRST_HOUR, END_HOUR, step_hours)]
        self._told: set[tuple[str, Tip]] = set()
        self._known_events: list[TownEvent] = []
        self._just_heard: list[str] = []

    def day(self, date: datetime.date) -> Day:
        counts = self._prompter.counts
        counts.asked, counts.asked_again, counts.unparsed = 0, 0, []
        calendar = self._calendar(date)
        aim = self._protagonist.wake(date, calendar)
        places = self._prompts.places.format(places=", ".join([HOME, *self._world.places]))
        brief = joined(places, calendar, aim and self._prompts.current_aim.format(aim=aim))
        steps: list[TimeStep] = []
        heard: list[str] = []
        place = HOME
        for span, planned in zip(self._spans, self._plan(brief), strict=True):
            step = self._step(date, span, place, planned, brief, steps)
            place = step.action.place or place
            experiences = self._experience(date, step, place)
            self._protagonist.remember(experiences, step.action, step.hours)
            self._just_heard = [experience.text for experience in experiences if experience.told]
            heard += self._just_heard
            steps.append(step)
        return Day(
            date=date,
            steps=steps,
            goal=self._protagonist.goal,
            aim=aim,
            heard=heard,
            asked=counts.asked,
            asked_again=counts.asked_again,
            unparsed=counts.unparsed,
        )

    def _calendar(self, date: datetime.date) -> str:
        ahead = sorted((event for event in self._known_events if event.date >= date), key=lambda event: event.date)
        lines = [
            self._prompts.calendar.format(
                date=spell_date(e.date), start=e.start, end=e.end, event=e.name, place=e.place
            )
            for e in ahead[:EVENTS_AHEAD]
        ]
        return joined(self._prompts.today.format(date=spell_date(date)), *lines)

    def _plan(self, brief: str) -> list[str | None]:
        """Today's aim as one action per step. Each is asked for in sight of those before it."""
        if not self._protagonist.plans:
            return [None] * len(self._spans)
        plan: list[str | None] = []
        for start, end in self._spans:
            so_far = [f"{hour}:00 {text}" for (hour, _), text in zip(self._spans, plan, strict=False) if text]
            question = self._prompts.plan_step.format(start=start, end=end)
            plan.append(
                self._prompter.action("planned action", brief, listed(self._prompts.plan_so_far, so_far), question)
            )
        return plan

    def _step(
        self,
        date: datetime.date,
        span: tuple[int, int],
        place: str,
        planned: str | None,
        brief: str,
        earlier: Sequence[TimeStep],
    ) -> TimeStep:
        start, end = span
        scene = self._world.scene(at(date, start), place)
        observation = self._describe(start, scene)
        cause: Cause = "plan"
        text = planned
        if planned is None or self._reacts(observation, planned):
            cause = "reaction"
            parties = [resident.name for resident, _ in scene.people[:PEOPLE_SEEN]] or [ONESELF]
            # An architecture with a memory brings its own past.
            past = () if self._protagonist.plans else earlier
            text = self._prompter.action(
                "action",
                brief,
                listed(self._prompts.day_so_far, (f"{s.start}:00 {s.action.text}" for s in past if s.action.text)),
                self._protagonist.recall(at(date, start), observation, parties),
                observation,
                self._prompts.act,
            )
        if text is not None and (revised := self._protagonist.revise(text, start, end - start)) != text:
            cause, text = "need", revised
        return TimeStep(start=start, end=end, action=self._protagonist.classify(text), planned=planned, cause=cause)

    def _reacts(self, observation: str, planned: str) -> bool:
        prompt = joined(observation, self._prompts.planned.format(action=planned), self._prompts.decision)
        return self._prompter.choose("decision", prompt, self._prompts.decisions) == self._prompts.decisions[1]

    def _describe(self, hour: int, scene: Scene) -> str:
        sights = [self._prompts.here.format(hour=hour, place=scene.place)]
        sights += [self._prompts.event.format(event=event.name) for event in scene.events[:EVENTS_AHEAD]]
        sights += [
            self._prompts.person.format(name=who.name, activity=what) for who, what in scene.people[:PEOPLE_SEEN]
        ]
        return joined(" ".join(sights), *self._just_heard)

    def _experience(self, date: datetime.date, step: TimeStep, place: str) -> list[Experience]:
        """What the protagonist did, saw and was told in the hours of a step."""
        when = at(date, step.start)
        experiences = self._own(when, step.action)
        if step.action.kind == "sleep":
            return experiences
        scenes = {at(date, hour): self._world.scene(at(date, hour), place) for hour in range(step.start, step.end)}
        for event in scenes[when].events:
            experiences.append(Experience(when=when, party=place, text=self._prompts.event.format(event=event.name)))
        for resident, activity in scenes[when].people[:PEOPLE_SEEN]:
            text = self._prompts.person.format(name=resident.name, activity=activity)
            experiences.append(Experience(when=when, party=resident.name, text=text))
        due = {
            (resident.name, tip): time
            for time, scene in scenes.items()
            for resident, _ in scene.people
            for tip in resident.tips
            if tip.is_due(time, place) and (resident.name, tip) not in self._told
        }
        for (name, tip), time in list(due.items())[:TIPS_AT_ONCE]:
            self._told.add((name, tip))
            if tip.event and tip.event not in self._known_events:
                self._known_events.append(tip.event)
            text = self._prompts.said.format(name=name, text=tip.text)
            experiences.append(Experience(when=time, party=name, text=text, told=True))
        return experiences

    def _own(self, when: datetime.datetime, action: Action) -> list[Experience]:
        """The action, under each resident whom it names."""
        if action.text is None:
            return []
        names = [resident.name for resident in self._world.residents]
        parties = [name for name in names if mentions(action.text, name.split()[0])] or [ONESELF]
        return [Experience(when=when, party=party, text=action.text) for party in parties]
