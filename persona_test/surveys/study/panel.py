"""A study's answers as arrays, and the resamples that give its figures their intervals and references."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from persona_test.stats import Sample, draw_counts, generator
from persona_test.surveys._items import Item

Floats = NDArray[np.float64]
Codes = NDArray[np.int64]
Mask = NDArray[np.bool_]

NOT_ASKED, NO_ANSWER = -1, -2
# With fewer people, figures are given and nothing is concluded.
FEWEST_TO_CONCLUDE = 20
# Where more agents than this gave no answer, those that did no longer stand for the sample.
MOST_UNANSWERED = 0.1
RESAMPLES = 400
_HALVINGS, _SHUFFLES = 100, 20


def points_of(item: Item) -> Floats | None:
    """The options' places from 0 to 1, or None without an order."""
    if item.positions is None:
        return None
    low, high = item.range or (item.positions[0], item.positions[-1])
    return np.clip((np.array(item.positions, dtype=float) - low) / (high - low), 0, 1)


def numbers_of(item: Item) -> Floats | None:
    """The number that each option stands for. Two unordered options are 0 and 1, and more have none."""
    if item.positions is None:
        return np.array([0.0, 1.0]) if len(item.options) == 2 else None
    return np.array(item.positions, dtype=float)


def outcomes_of(item: Item) -> dict[str, Floats]:
    """What can be averaged, with its value for each option: the item's own number, or else each option's share."""
    if (numbers := numbers_of(item)) is not None:
        return {item.key if item.positions or item.coding else f"{item.key}: {item.options[1]}": numbers}
    return {f"{item.key}: {option}": row for option, row in zip(item.options, np.eye(len(item.options)), strict=True)}


def values_of(by_option: Floats, codes: Codes) -> Floats:
    """Each answer's value, or NaN where there is no answer."""
    return np.where(codes >= 0, by_option[np.maximum(codes, 0)], np.nan)


def numeric_item(key: str, people: Collection[float], agents: Collection[float], span: float | None = None) -> Item:
    """An item whose options are the numbers that were given."""
    numbers = sorted({*people, *agents}) or [0.0]
    low, high = numbers[0], numbers[-1]
    # One wild answer by an agent must not make all the others look close.
    if people and 0 < 2 * (max(people) - min(people)) < high - low:
        low, high = min(people), max(people)
    ends = low, low + (span or high - low or 1.0)
    return Item(key=key, text="", options=tuple(f"{n:.15g}" for n in numbers), positions=tuple(numbers), range=ends)


class Grouping(NamedTuple):
    """A trait or an experimental factor: its levels, and each row's place among them, or -1."""

    levels: Sequence[str]
    codes: Codes

    @classmethod
    def of(cls, labels: Sequence[str | None]) -> "Grouping":
        places = {level: place for place, level in enumerate(sorted(set(filter(None, labels))))}
        return cls(list(places), np.array([places[label] if label else -1 for label in labels], dtype=int))

    def members(self) -> Iterator[tuple[str, Mask]]:
        return ((level, self.codes == place) for place, level in enumerate(self.levels))


@dataclass(frozen=True)
class Side:
    """One set of answers (rows by items), under each of several sets of weights (sets by rows)."""

    items: Sequence[Item]
    answers: Codes
    weights: Floats

    @cached_property
    def shares(self) -> list[Floats]:
        """For each item, sets by options: the shares among those who answered."""
        from scipy.sparse import csr_array

        found = []
        for item, codes in zip(self.items, self.answers.T, strict=True):
            (rows,) = np.nonzero(codes >= 0)
            chosen = csr_array((np.ones(len(rows)), (rows, codes[rows])), shape=(len(codes), len(item.options)))
            totals = self.weights @ chosen
            found.append(totals / totals.sum(axis=1, keepdims=True))
        return found


@dataclass(frozen=True, kw_only=True, eq=False)
class Panel:
    """The answers of both sides, as rows by items. Each is a place among its item's options, NOT_ASKED or NO_ANSWER.

    In a paired study a row holds a person and their agent. With independent samples it holds one or the other.
    """

    items: Sequence[Item]
    human: Codes
    agent: Codes
    # The same people's answers on another day.
    retest: Codes
    is_paired: bool
    weights: Floats
    # The weights of all agents on one footing, for corrected estimates. An agent with no person has none in `weights`.
    agent_weights: Floats
    # The number of the person whom each row belongs to, from 0.
    clusters: Codes
    groups: Mapping[str, Grouping] = field(default_factory=dict)
    factors: Mapping[str, Grouping] = field(default_factory=dict)
    notes: Sequence[str] = ()
    seed: int = 0

    def compared(self) -> "Panel":
        """Without the agents' answers that have no person's answer to be compared with."""
        answered = self.human >= 0
        columns = answered.any(axis=0)
        rows = answered.any(axis=1) | (not self.is_paired)
        agent = np.where(answered, self.agent, NOT_ASKED) if self.is_paired else self.agent
        cells = np.ix_(rows, columns)
        return replace(
            self,
            items=[self.items[column] for column in np.flatnonzero(columns).tolist()],
            human=self.human[cells],
            agent=agent[cells],
            retest=self.retest[cells],
            weights=self.weights[rows],
            agent_weights=self.agent_weights[rows],
            clusters=np.unique(self.clusters[rows], return_inverse=True)[1],
            groups={name: Grouping(own.levels, own.codes[rows]) for name, own in self.groups.items()},
            factors={name: Grouping(own.levels, own.codes[rows]) for name, own in self.factors.items()},
        )

    def codes(self, column: int, rows: Mask | bool = True) -> tuple[Codes, Codes]:
        """The people's and the agents' answers to one item. A pair counts only where both answered."""
        human, agent = (np.where(rows, side[:, column], NOT_ASKED) for side in (self.human, self.agent))
        return np.where(agent >= 0, human, NOT_ASKED) if self.is_paired else human, agent

    def unanswered(self, column: int, rows: Mask | bool = True) -> float:
        """The weighted share of the agents that were asked and gave no answer."""
        asked = self.weights * rows * (self.agent[:, column] != NOT_ASKED)
        return float(asked @ (self.agent[:, column] == NO_ANSWER) / asked.sum()) if asked.any() else 0.0

    @cached_property
    def sample(self) -> Sample:
        return Sample(self.weights, self.clusters)

    @cached_property
    def people(self) -> int:
        return len(np.unique(self.clusters[(self.human >= 0).any(axis=1)]))

    def side(self, answers: Codes, weights: Floats | None = None) -> Side:
        return Side(self.items, answers, self.weights[None] if weights is None else weights)

    @cached_property
    def observed(self) -> tuple[Side, Side]:
        """The agents, then the people."""
        return self.side(self.agent), self.side(self.human)

    @cached_property
    def resampled(self) -> tuple[Side, Side]:
        """A bootstrap over whole people."""
        counts = draw_counts(generator(self.seed, "survey resamples"), int(self.clusters.max()) + 1, RESAMPLES)
        weights = self.weights * counts[:, self.clusters]
        return self.side(self.agent, weights), self.side(self.human, weights)

    @cached_property
    def halves(self) -> tuple[Side, Side]:
        """One random half of the people against the other.

        Plain halves differ √2 times as much as two whole samples do, which would lower the ceiling that the agent is
        compared with. So, as in Fay's replication, each half keeps a little of the other's weight.
        """
        signs = np.tile(np.resize([1.0, -1.0], self.clusters.max() + 1), (_HALVINGS, 1))
        tilt = generator(self.seed, "survey halves").permuted(signs, axis=1)[:, self.clusters] / math.sqrt(2)
        return self.side(self.human, self.weights * (1 + tilt)), self.side(self.human, self.weights * (1 - tilt))

    @cached_property
    def people_shuffled(self) -> list[Side]:
        """Each item's real answers, permuted among those who were asked it."""
        random = generator(self.seed, "survey shuffles")
        sides = [self.side(self.human.copy()) for _ in range(_SHUFFLES)]
        for side in sides:
            for answers in side.answers.T:
                answers[answers >= 0] = random.permutation(answers[answers >= 0])
        return sides

    @cached_property
    def options_shuffled(self) -> list[Side]:
        """A random option for each answer, since permuting answers among people leaves their distribution as it was."""
        sizes = [len(item.options) for item in self.items]
        drawn = generator(self.seed, "survey options").integers(sizes, size=(_SHUFFLES, *self.human.shape))
        return [self.side(np.where(self.human >= 0, answers, NOT_ASKED)) for answers in drawn]
