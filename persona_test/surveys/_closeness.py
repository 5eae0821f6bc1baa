"""How close one answer is to another, from 0 to 1, and how close one can get without knowing the person."""

import itertools
import math
import statistics
from collections import Counter
from collections.abc import Mapping
from functools import cached_property

from persona_test.core.seeding import seeded
from persona_test.replies.substance import words_of
from persona_test.surveys._items import Answer, Item

_MOST_CANDIDATES, _MOST_COMPARED = 30, 150


class Crowd:
    """Everyone's answer to one item, by person."""

    def __init__(self, item: Item, answers: Mapping[str, Answer], weights: Mapping[str, float]) -> None:
        self.item, self._answers, self._weights = item, answers, weights

    def closeness(self, given: Answer | None, recorded: Answer) -> float:
        if given is None or type(given) is not type(recorded):
            return 0.0
        if isinstance(given, tuple) and isinstance(recorded, tuple):
            if self.item.kind == "several":
                return len({*given} & {*recorded}) / len({*given, *recorded})
            return self._pairs_in_order(given, recorded)
        if isinstance(given, float) and isinstance(recorded, float):
            return max(0.0, 1 - abs(given - recorded) / self._span)
        if self.item.kind == "text":
            ours, theirs = self._tf_idf(str(given)), self._tf_idf(str(recorded))
            return min(1.0, sum(weight * theirs.get(word, 0) for word, weight in ours.items()))
        if (places := self.item.positions) and given in self.item.options:
            apart = places[self.item.options.index(given)] - places[self.item.options.index(recorded)]
            return 1 - abs(apart) / (places[-1] - places[0])
        return float(given == recorded)

    def typical(self, person: str) -> Answer | None:
        """The answer that is closest to everyone's, among those that others gave."""
        return next((answer for answer, people in self._best_first if people != [person]), None)

    @cached_property
    def _best_first(self) -> list[tuple[Answer, list[str]]]:
        random, people = seeded("typical", self.item.key), sorted(self._answers)
        random.shuffle(people)
        gave: dict[Answer, list[str]] = {}
        for person in people:
            gave.setdefault(self._answers[person], []).append(person)
        totals = {answer: sum(self._weights[person] for person in own) for answer, own in gave.items()}
        commonest = sorted(gave, key=lambda answer: -totals[answer])
        compared = commonest if len(gave) <= _MOST_COMPARED else list(gave)[:_MOST_COMPARED]

        def total(candidate: Answer) -> float:
            return sum(totals[answer] * self.closeness(candidate, answer) for answer in compared)

        return [(answer, gave[answer]) for answer in sorted(commonest[:_MOST_CANDIDATES], key=total, reverse=True)]

    def _pairs_in_order(self, given: tuple[str, ...], recorded: tuple[str, ...]) -> float:
        """Of the pairs that the person put in order. An option that is not ranked comes after those that are."""
        last = len(self.item.options)
        ours, theirs = ({option: at for at, option in enumerate(ranking)} for ranking in (given, recorded))
        products = [
            (ours.get(a, last) - ours.get(b, last)) * (theirs.get(a, last) - theirs.get(b, last))
            for a, b in itertools.combinations(self.item.options, 2)
            if a in theirs or b in theirs
        ]
        return statistics.fmean((product > 0) + (product == 0) / 2 for product in products) if products else 1.0

    @cached_property
    def _span(self) -> float:
        """A slider's length. Else that of the middle 90% of people, so that one huge answer makes no guess close."""
        numbers = sorted(answer for answer in self._answers.values() if isinstance(answer, float))
        low, high = self.item.range or (numbers[len(numbers) // 20], numbers[-1 - len(numbers) // 20])
        return high - low or numbers[-1] - numbers[0] or 1.0

    @cached_property
    def _answers_with(self) -> Counter[str]:
        return Counter(word for answer in self._answers.values() for word in set(words_of(str(answer))))

    def _tf_idf(self, text: str) -> dict[str, float]:
        """The words' weights, as a vector of length 1."""
        weights = {
            word: count * (1 + math.log((1 + len(self._answers)) / (1 + self._answers_with[word])))
            for word, count in Counter(words_of(text) or text.split()).items()
        }
        length = math.hypot(*weights.values())
        return {word: weight / length for word, weight in weights.items()}
