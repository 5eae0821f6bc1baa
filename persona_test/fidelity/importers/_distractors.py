"""Chooses wrong options so that no surface feature, such as length or shared words, points to the right one."""

from __future__ import annotations

import functools
import itertools
import random
import re
from collections import Counter
from collections.abc import Callable, Sequence

from persona_test.suites import Question

WRONG_OPTIONS = 3

# Given all options, the right one first, a feature gives each a number.
Feature = Callable[[Sequence[str]], Sequence[float]]

# A question is dropped if it would put the right option in one place this much more often than chance.
_TOLERANCE, _FREE_QUESTIONS = 0.02, 2

_FUNCTION_WORDS = frozenset(
    """about after also because been before being between both could does each even from have here into just like
    made make many more most much only other over same should some such than that their them then there these they
    this those through very well were what when where which while will with would your""".split()  # noqa: SIM905
)


def characters(options: Sequence[str]) -> list[float]:
    return [len(option) for option in options]


def words(options: Sequence[str]) -> list[float]:
    return [len(option.split()) for option in options]


class Balancer:
    """Over a set of questions, makes the right option rank first, second, third and last equally often by each feature.

    Matching lengths is not enough: with the nearest lengths the right option sits in the middle, and is found there.
    """

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._ranks: Counter[tuple[int, int]] = Counter()
        self._questions = 0

    def options(self, answer: str, candidates: Sequence[str], features: Sequence[Feature]) -> tuple[str, ...] | None:
        """The answer and three of the candidates, earlier ones preferred, shuffled. None if no three will do."""
        fair = self._questions / (WRONG_OPTIONS + 1)
        ceiling = fair + _TOLERANCE * self._questions + _FREE_QUESTIONS
        best = None
        for indexes in itertools.combinations(range(len(candidates)), WRONG_OPTIONS):
            options = [answer, *(candidates[index] for index in indexes)]
            shares = {
                (number, rank): share
                for number, feature in enumerate(features)
                for rank, share in _places(feature(options))
            }
            if all(self._ranks[place] + share <= ceiling for place, share in shares.items()):
                cost = sum(self._ranks[place] * share for place, share in shares.items()) + sum(indexes) / 4
                if best is None or cost < best[0]:
                    best = cost, options, shares
        if best is None:
            return None
        _, options, shares = best
        self._ranks.update(shares)
        self._questions += 1
        return tuple(self._rng.sample(options, len(options)))


def _places(values: Sequence[float]) -> list[tuple[int, float]]:
    """The first value's rank. In a tie it holds an equal share of each tied rank."""
    below = sum(value < values[0] for value in values)
    tied = values.count(values[0])
    return [(rank, 1 / tied) for rank in range(below, below + tied)]


def without_rare_answers(questions: Sequence[Question]) -> list[Question]:
    """Wrong options come back more often than right ones. Questions go until picking the rarest is near chance."""
    kept = list(questions)
    while kept:
        uses = Counter(option for question in kept for option in question.options)
        credits = [
            dict(_places([uses[one] for one in sorted(each.options, key=lambda one: one != each.answer)])).get(0, 0)
            for each in kept
        ]
        excess = dict.fromkeys((question.kind for question in kept), 0.0)
        for question, credit in zip(kept, credits, strict=True):
            excess[question.kind] += credit - 1 / (WRONG_OPTIONS + 1) - _TOLERANCE
        if excess[worst := max(excess, key=excess.__getitem__)] <= 1:
            break
        topics = Counter(question.text for question in kept)
        del kept[max(range(len(kept)), key=lambda at: (kept[at].kind == worst, credits[at], topics[kept[at].text], at))]
    return kept


@functools.lru_cache(maxsize=20_000)
def content_words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w{4,}", text.casefold())) - _FUNCTION_WORDS


def shared_with_prompt(prompt: str, options: Sequence[str]) -> list[float]:
    asked = content_words(prompt)
    return [len(asked & content_words(option)) for option in options]


def shared_with_others(options: Sequence[str]) -> list[float]:
    sets = [content_words(option) for option in options]
    return [sum(len(own & other) for other in sets) - len(own) for own in sets]
