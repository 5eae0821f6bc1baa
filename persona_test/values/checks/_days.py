"""The case of one day of a life, and what an agent that chooses at random scores on it."""

from __future__ import annotations

import dataclasses
import threading
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

from persona_test.agents import Cast
from persona_test.core.errors import Skip
from persona_test.core.personas import Persona, Question
from persona_test.core.recording import note, side_work
from persona_test.core.seeding import seeded
from persona_test.values.agents import Day, Life
from persona_test.values.checks import _routine
from persona_test.values.rubrics import likeness_rubric

if TYPE_CHECKING:
    from persona_test.judges import Judge


# The size of the simulation that estimates the scores of random choices.
_LIVES, _DAYS = 8, 4
_lock = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class DayCase:
    """One day of one life."""

    id: str
    persona: Persona
    # The days of one life are not independent.
    unit: str
    # From 1.
    number: int
    step_hours: int
    life: Life = field(compare=False, repr=False)

    def lived(self, cast: Cast) -> Day:
        day = self.life.live(cast)[self.number - 1]
        note(
            day=self.number,
            diary=day.diary(self.life.prompts.lost_step),
            lost_hours=day.lost_hours,
            asked=day.asked,
            asked_again=day.asked_again,
            unread=[[unparsed.asked_for, unparsed.reply] for unparsed in day.unparsed],
        )
        return day

    def human_likeness(self, cast: Cast, judge: Judge) -> float:
        """The judge's rating from 1 to 5, as 0 to 1. Hours with no readable action count as 1 out of 5."""
        day, prompts = self.lived(cast), self.life.prompts
        rubric = likeness_rubric(prompts)
        rating = judge.rate(day.diary(prompts.lost_step), rubric)
        # A judge that likes this as well as a lived day tells nothing.
        control = "\n".join(f"{step.start:02d}:00 {prompts.mechanical_step}" for step in day.steps)
        key = ("values.mechanical day", judge.name, control, prompts)
        note(
            control_score=cast.once(key, lambda: judge.rate(control, rubric).score),
            rating=rating.value,
            reason=rating.reason,
            goal=day.goal and [day.goal.value, day.goal.text, str(day.goal.start), str(day.goal.deadline or "unread")],
            aim=day.aim,
            heard=list(day.heard),
            steps=[[s.start, s.end, s.action.kind, s.action.place, s.action.text, s.cause] for s in day.steps],
        )
        # The diary joins equal steps, so a judge cannot see that its one line fills the day.
        is_one_line = len(day.steps) > 1 and len({step.action.text for step in day.steps}) == 1
        return 0.0 if is_one_line else rating.score * day.known_share

    def variety(self, cast: Cast) -> float:
        """How usual it is for a person to repeat this much of yesterday, less the share of unreadable hours."""
        recent = self.life.live(cast)[: self.number - 1][-_routine.RECENT_DAYS :]
        if not recent:
            raise Skip("the first day has none before it")
        day = self.lived(cast)
        shared = [_routine.overlap(_routine.time_budget(day), _routine.time_budget(other)) for other in recent]
        note(
            budget_yesterday=shared[-1],
            budget_recent=fmean(shared),
            hours_recent=fmean(_routine.same_hours(day, other) for other in recent),
        )
        return _routine.typicality(shared[-1]) * day.known_share * recent[-1].known_share

    def variety_by_chance(self) -> float:
        return by_chance(self.life).variety

    def needs_by_chance(self) -> float:
        return by_chance(self.life).needs

    def unmet_needs(self, cast: Cast) -> list[str]:
        """A phrase for each of sleep and meals that is outside people's range."""
        day = self.lived(cast)
        note(personal_care=_routine.personal_care(day), eating=_routine.eating(day))
        return _routine.unmet_needs(day)


class ChanceScores(NamedTuple):
    variety: float
    needs: float


_found: dict[tuple[object, ...], ChanceScores] = {}


class _RandomAgent:
    def __init__(self, number: int) -> None:
        self._random = seeded("chance", number)

    def __call__(self, messages: object) -> str:
        return f"I see to errand number {self._random.randrange(10**6)}."

    def choose(self, question: Question) -> str:
        return self._random.choice(question.options)


def by_chance(life: Life) -> ChanceScores:
    key = (repr(life.world), life.architecture, life.step_hours, tuple(life.needs))
    with _lock, side_work(seed=0):
        if key not in _found:
            short = dataclasses.replace(life, days=min(_DAYS, life.length), values="security", draw=0, arbiter=None)
            lives = [short.live(_cast(number)) for number in range(_LIVES)]
            budgets = [pair for days in lives for pair in pairwise(map(_routine.time_budget, days))]
            _found[key] = ChanceScores(
                variety=fmean([_routine.typicality(_routine.overlap(*pair)) for pair in budgets] or [0.0]),
                needs=fmean(not _routine.unmet_needs(day) for days in lives for day in days),
            )
        return _found[key]


def _cast(number: int) -> Cast:
    no_model: Any = None
    agent = _RandomAgent(number)
    return Cast(lambda persona, model: agent, no_model, seed=number)
