"""The Hegselmann–Krause model of opinion change (appendix C of the paper), and how well it fits real people."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from persona_test.core.errors import InputError

EPSILON, ALPHA = 0.2, 0.3
# 0.4 - 0.25 exceeds 0.15 in floating point, and the bound is inclusive.
_ROUNDING = 1e-9


def hk_step(opinions: Iterable[float], quality: Iterable[float], *, epsilon: float, alpha: float) -> list[float]:
    """Take one step of the quality-weighted Hegselmann–Krause model.

    Each opinion moves towards the quality-weighted mean of the opinions near it, its own included. The paper's rule
    is undefined where all of those have a quality of 0, and such an opinion stays.

    Args:
        opinions: Each agent's opinion, from 0 to 1.
        quality: The quality of each agent's arguments, 0 or more.
        epsilon: The confidence bound: how near another opinion must be to count.
        alpha: The fraction of the way that an opinion moves, from 0 to 1.

    Returns:
        The new opinions.

    Raises:
        InputError: If the lengths differ, or a number is out of range.
    """
    places, weights = [float(opinion) for opinion in opinions], [float(weight) for weight in quality]
    check_parameters(epsilon, alpha)
    if len(places) != len(weights):
        raise InputError(f"There are {len(places)} opinions and {len(weights)} qualities. Give one of each per agent.")
    if not all(0 <= place <= 1 for place in places) or not all(0 <= weight < math.inf for weight in weights):
        raise InputError("Opinions must lie from 0 to 1, and qualities must be finite and not negative.")

    def moved(own: float) -> float:
        near = [(x, q) for x, q in zip(places, weights, strict=True) if abs(x - own) <= epsilon + _ROUNDING]
        total = math.fsum(q for _, q in near)
        pull = math.fsum(q * (x - own) for x, q in near) / total if total else 0.0
        return min(1.0, max(0.0, own + alpha * pull))

    return [moved(place) for place in places]


def check_parameters(epsilon: float, alpha: float) -> None:
    if not (epsilon >= 0 and 0 <= alpha <= 1):
        raise InputError(f"epsilon must be 0 or more and alpha from 0 to 1, not {epsilon!r} and {alpha!r}.")


FILE_NAME = "cleaned_dataset.csv"
STEPS = 4
_MISSING = ("", "77", "98", "-8")


@dataclass(frozen=True, kw_only=True)
class MoveCounts:
    """How far a set of opinions moved."""

    # How many answers moved by 0, 1, ... 10 points of 10.
    counts: Sequence[int]

    @property
    def mean(self) -> float:
        return sum(points * count for points, count in enumerate(self.counts)) / 10 / sum(self.counts)

    @property
    def unmoved(self) -> float:
        return self.counts[0] / sum(self.counts)


@dataclass(frozen=True, kw_only=True)
class Movement(MoveCounts):
    """How the opinions of real people moved in a deliberative poll."""

    # With the model in which everyone's arguments are equally good.
    alignment: float
    # What they would have got if they had never moved.
    frozen: float


# What `america_in_one_room` gives with its defaults.
PEOPLE = Movement(alignment=0.798, frozen=0.957, counts=(7580, 4324, 3745, 2675, 1451, 1841, 471, 375, 256, 112, 264))


def america_in_one_room(
    path: str | Path, *, epsilon: float = EPSILON, alpha: float = ALPHA, steps: int = STEPS
) -> Movement:
    """Measure opinion change in America in One Room, Stanford's deliberative poll of 523 people.

    `path` is a table with GROUP and opinions from 0 to 10 before (Q…) and after (T2Q…), or its folder.
    """
    from persona_test.files.problems import Problems
    from persona_test.files.tables import Row, read_table

    file = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
    table = read_table(file, required=("group",))
    questions = [column for column in table.columns if f"t2{column}" in table.columns]
    problems = Problems()

    def opinion(row: Row, column: str) -> float | None:
        cell = row.get(column, "").removesuffix(".0")
        if cell in map(str, range(11)):
            return int(cell) / 10
        if cell not in _MISSING:
            problems.add(row.place, f"{column} is {cell!r}. Answers run from 0 to 10; 77, 98 and -8 are missing.")
        return None

    rooms: dict[tuple[str, str], list[tuple[float, float | None]]] = {}
    for row in table.rows:
        for question in questions:
            before, after = opinion(row, question), opinion(row, f"t2{question}")
            if before is not None:
                rooms.setdefault((row["group"], question), []).append((before, after))
    problems.raise_if_any()
    misses, predicted_moves, moves = [], [], Counter[int]()
    for answers in rooms.values():
        predicted = [before for before, _ in answers]
        for _ in range(steps):
            predicted = hk_step(predicted, [1] * len(answers), epsilon=epsilon, alpha=alpha)
        for (before, after), expected in zip(answers, predicted, strict=True):
            if after is not None:
                misses.append(abs(after - expected))
                predicted_moves.append(abs(before - expected))
                moves[round(10 * abs(after - before))] += 1
    if not misses:
        raise InputError(f"{file} has no opinion both before (such as Q1) and after (T2Q1).")
    return Movement(
        alignment=1 - fmean(misses),
        frozen=1 - fmean(predicted_moves),
        counts=tuple(moves[points] for points in range(11)),
    )
