"""The answers of a check as arrays, and the stand-ins that give each figure its interval, floor and ceiling."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from persona_test.stats import draw_counts, generator, numbered
from persona_test.surveys._items import Item
from persona_test.surveys._responses import Response

Floats = NDArray[np.float64]
Codes = NDArray[np.int64]

NOT_ASKED, NO_ANSWER = -1, -2
_RESAMPLES, _HALVINGS, _SHUFFLES = 400, 100, 20


def points_of(item: Item) -> Floats | None:
    """The options' places from 0 to 1, or None without an order."""
    if item.positions is None:
        return None
    positions = np.array(item.positions, dtype=float)
    return (positions - positions[0]) / (positions[-1] - positions[0])


@dataclass(frozen=True)
class Side:
    """One set of answers (people by items), under each of several sets of weights (sets by people)."""

    items: Sequence[Item]
    answers: Codes
    weights: Floats

    def marks(self, column: int) -> Floats:
        """People by options: 1 where they chose it."""
        return (self.answers[:, column, None] == np.arange(len(self.items[column].options))).astype(float)

    @cached_property
    def shares(self) -> list[Floats]:
        """Per item, sets by options: the shares of those who answered."""
        totals = [self.weights @ self.marks(column) for column in range(len(self.items))]
        return [total / total.sum(axis=1, keepdims=True) for total in totals]

    def shares_by(self, groups: Codes, column: int) -> Floats:
        """Sets by groups by options: the weight of each answer. People without a group are left out."""
        marks = self.marks(column)
        members = [groups == group for group in range(groups.max() + 1)]
        return np.stack([self.weights[:, rows] @ marks[rows] for rows in members], axis=1)


class Panel:
    """A row is one person, or one repeat of one person."""

    def __init__(self, responses: Mapping[Item, Sequence[Response]], *, seed: int) -> None:
        self.items = list(responses)
        first = {(one.person, one.repeat): one for answers in responses.values() for one in answers}
        rows = {key: row for row, key in enumerate(sorted(first))}
        self.human, self.agent, self.retest = np.full((3, len(rows), len(self.items)), NOT_ASKED)
        traits: dict[str, dict[int, str]] = {}
        for column, answers in enumerate(responses.values()):
            for one in answers:
                cell = rows[one.person, one.repeat], column
                self.human[cell] = one.human
                self.agent[cell] = NO_ANSWER if one.agent is None else one.agent
                self.retest[cell] = NOT_ASKED if one.retest is None else one.retest
                for trait, group in one.groups.items():
                    traits.setdefault(trait, {})[cell[0]] = group
        self.weights = np.array([[first[key].weight for key in rows]], dtype=float)
        self._person = np.array(numbered(person for person, _ in rows))
        self.people = int(self._person.max()) + 1
        self.groups = {trait: _coded(known, len(rows)) for trait, known in sorted(traits.items())}
        self._seed = seed

    def side(self, answers: Codes, weights: Floats | None = None) -> Side:
        return Side(self.items, answers, self.weights if weights is None else weights)

    @cached_property
    def observed(self) -> tuple[Side, Side]:
        return self.side(self.agent), self.side(self.human)

    @cached_property
    def resampled(self) -> tuple[Side, Side]:
        counts = draw_counts(generator(self._seed, "survey resamples"), self.people, _RESAMPLES)
        weights = self.weights * counts[:, self._person]
        return self.side(self.agent, weights), self.side(self.human, weights)

    @cached_property
    def halves(self) -> tuple[Side, Side]:
        """One random half of the people against the other.

        Plain halves differ √2 times as much as two whole samples do, which would lower the ceiling that the agent is
        held to. So, as in Fay's replication, each half keeps a little of the other's weight.
        """
        signs = np.tile(np.resize([1.0, -1.0], self.people), (_HALVINGS, 1))
        tilt = generator(self._seed, "survey halves").permuted(signs, axis=1)[:, self._person] / math.sqrt(2)
        return self.side(self.human, self.weights * (1 + tilt)), self.side(self.human, self.weights * (1 - tilt))

    @cached_property
    def people_shuffled(self) -> list[Side]:
        """Each item's real answers, dealt out afresh among those who were asked it."""
        random = generator(self._seed, "survey shuffles")
        sides = [self.side(self.human.copy()) for _ in range(_SHUFFLES)]
        for side in sides:
            for answers in side.answers.T:
                answers[answers >= 0] = random.permutation(answers[answers >= 0])
        return sides

    @cached_property
    def options_shuffled(self) -> list[Side]:
        """A random option for each answer: dealing answers out among people leaves their distribution as it was."""
        sizes = [len(item.options) for item in self.items]
        drawn = generator(self._seed, "survey options").integers(sizes, size=(_SHUFFLES, *self.human.shape))
        return [self.side(np.where(self.human >= 0, answers, NOT_ASKED)) for answers in drawn]


def _coded(known: Mapping[int, str], rows: int) -> tuple[list[str], Codes]:
    numbers = {name: number for number, name in enumerate(sorted(set(known.values())))}
    return list(numbers), np.array([numbers[known[row]] if row in known else -1 for row in range(rows)])
