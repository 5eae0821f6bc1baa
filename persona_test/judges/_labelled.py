"""Texts that people have labelled."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from persona_test.core.errors import InputError
from persona_test.core.seeding import seeded
from persona_test.judges._rubric import Rubric

# In a sheet's cell: this text was not judged on this rubric, so it needs no label.
NOT_ASKED = "n/a"
MIDDLE = 0.5
_YES_NO = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


@dataclass(frozen=True, kw_only=True)
class Labelled:
    name: str
    rubrics: Sequence[Rubric]
    texts: Sequence[str]
    # Per rubric name, a label from 0 to 1 or None for each text. A quality is present where its label is over 0.5.
    labels: Mapping[str, Sequence[float | None]]
    # Texts of one group are held out together.
    groups: Sequence[str]
    # What an interval resamples, such as the speaker. By default, the group.
    units: Sequence[str] | None = None
    contexts: Sequence[str] | None = None

    def rows(self, kept: Sequence[int]) -> Labelled:
        return replace(
            self,
            texts=[self.texts[row] for row in kept],
            labels={name: [column[row] for row in kept] for name, column in self.labels.items()},
            groups=[self.groups[row] for row in kept],
            units=self.units and [self.units[row] for row in kept],
            contexts=self.contexts and [self.contexts[row] for row in kept],
        )

    def sample(self, size: int, *, seed: int) -> Labelled:
        """A larger sample with the same seed contains a smaller one, so it pays only for the added texts."""
        order = list(range(len(self.texts)))
        seeded(seed, "labelled", self.name).shuffle(order)
        return self.rows(order[:size])


@dataclass(frozen=True, kw_only=True)
class DataSet:
    """Public labels that `persona-test calibrate NAME PATH` reads. Its rubrics are known by name in any table."""

    name: str
    rubrics: Sequence[Rubric]
    # The texts to score a judge on.
    load: Callable[[Path], Labelled]
    # The texts to fit to, where the data set keeps those apart.
    load_training: Callable[[Path], Labelled] | None = None


def is_present(label: float) -> bool:
    return label > MIDDLE


def read_label(cell: str, rubric: Rubric) -> float | None:
    """From 0 to 1, or None for an empty cell. Raises ValueError with what is wrong."""
    from persona_test.files.values import parse_number

    word = cell.strip().casefold()
    if word in ("", NOT_ASKED):
        return None
    if word in _YES_NO:
        return _YES_NO[word]
    try:
        value = parse_number(cell)
    except (InputError, ValueError):
        value = None
    if value is None or not rubric.low <= value <= rubric.high:
        raise ValueError(
            f"{rubric.name} is {cell!r}. Write a number from {rubric.low:g} to {rubric.high:g}, yes, no or nothing."
        )
    return (value - rubric.low) / (rubric.high - rubric.low)


def load_labelled(path: Path, rubrics: Sequence[Rubric]) -> Labelled:
    """A table with `text`, a column per rubric and optionally `group`, `speaker` and `context`."""
    from persona_test.files.problems import Problems
    from persona_test.files.tables import column_name, read_table

    table = read_table(path, required=("text",))
    used = [rubric for rubric in rubrics if column_name(rubric.name) in table.columns]
    if not used:
        raise InputError(
            f"{path} has no column named as a rubric: {', '.join(rubric.name for rubric in rubrics)}. "
            "Rename a column, or describe your own rubrics in a file and give it with --rubrics."
        )
    problems = Problems()
    labels: dict[str, list[float | None]] = {rubric.name: [] for rubric in used}
    for row in table.rows:
        if not row.get("text", "").strip():
            problems.add(row.place, "the text is empty. Fill it in or delete the row.")
        for rubric in used:
            try:
                labels[rubric.name].append(read_label(row.get(column_name(rubric.name), ""), rubric))
            except ValueError as problem:
                problems.add(row.place, str(problem))
    problems.raise_if_any()
    # Without a group, copies of one text at least stay on one side of a split.
    groups = [row.get("group") or row.get("speaker") or row["text"] for row in table.rows]
    return Labelled(
        name=path.name,
        rubrics=used,
        texts=[row["text"] for row in table.rows],
        labels=labels,
        groups=groups,
        units=[row.get("speaker") or group for row, group in zip(table.rows, groups, strict=True)],
        contexts=[row.get("context", "") for row in table.rows],
    )
