"""How real people's opinions moved in America in One Room, Stanford's deliberative poll of 523 people."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from persona_test.core.errors import InputError
from persona_test.deliberation._hk import ALPHA, EPSILON, hk_step

FILE_NAME = "cleaned_dataset.csv"
STEPS = 4
_MISSING = ("", "77", "98", "-8")


@dataclass(frozen=True, kw_only=True)
class Movement:
    # With the model in which everyone's arguments are equally good.
    alignment: float
    # What they would have got if they had never moved.
    frozen: float
    # How many answers moved by 0, 1, ... 10 points of 10.
    counts: Sequence[int]

    @property
    def mean(self) -> float:
        return sum(points * count for points, count in enumerate(self.counts)) / 10 / sum(self.counts)

    @property
    def unmoved(self) -> float:
        return self.counts[0] / sum(self.counts)


# What `america_in_one_room` gives with its defaults.
PEOPLE = Movement(alignment=0.798, frozen=0.957, counts=(7580, 4324, 3745, 2675, 1451, 1841, 471, 375, 256, 112, 264))


def america_in_one_room(
    path: str | Path, *, epsilon: float = EPSILON, alpha: float = ALPHA, steps: int = STEPS
) -> Movement:
    """`path` is a table with GROUP and opinions from 0 to 10 before (Q…) and after (T2Q…), or its folder."""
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
