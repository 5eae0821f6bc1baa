"""What the checks of days give to an agent that draws every choice by lot."""

import dataclasses
import threading
from itertools import pairwise
from statistics import fmean
from typing import Any, NamedTuple

from persona_test.agents import Cast
from persona_test.core.personas import Question
from persona_test.core.recording import side_work
from persona_test.core.seeding import seeded
from persona_test.values.agents import Life
from persona_test.values.checks import _routine

_LIVES, _DAYS = 8, 4
_lock = threading.Lock()


class Chance(NamedTuple):
    variety: float
    needs: float


_found: dict[tuple[object, ...], Chance] = {}


class _Lottery:
    def __init__(self, number: int) -> None:
        self._random = seeded("chance", number)

    def __call__(self, messages: object) -> str:
        return f"I see to errand number {self._random.randrange(10**6)}."

    def choose(self, question: Question) -> str:
        return self._random.choice(question.options)


def by_chance(life: Life) -> Chance:
    key = (repr(life.world), life.architecture, life.step_hours, tuple(life.needs))
    with _lock, side_work(seed=0):
        if key not in _found:
            short = dataclasses.replace(life, days=min(_DAYS, life.length), values="security", draw=0)
            lives = [short.live(_cast(number)) for number in range(_LIVES)]
            budgets = [pair for days in lives for pair in pairwise(map(_routine.time_budget, days))]
            _found[key] = Chance(
                variety=fmean([_routine.typicality(_routine.overlap(*pair)) for pair in budgets] or [0.0]),
                needs=fmean(not _routine.unmet_needs(day) for days in lives for day in days),
            )
        return _found[key]


def _cast(number: int) -> Cast:
    no_model: Any = None
    lottery = _Lottery(number)
    return Cast(lambda persona, model: lottery, no_model, seed=number)
