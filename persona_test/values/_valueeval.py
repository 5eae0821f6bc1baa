"""Touché23-ValueEval (Webis, CC BY-SA 4.0) as human labels for a judge of values."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from persona_test.core.errors import InputError
from persona_test.files.tables import read_table
from persona_test.judges import DataSet, Labelled
from persona_test.values.motives import SCHWARTZ_VALUES
from persona_test.values.rubrics import value_rubric

RUBRICS = tuple(map(value_rubric, SCHWARTZ_VALUES))


def load_valueeval(folder: Path, split: str) -> Labelled:
    """The premises of the "training" or the "validation" arguments, grouped by their conclusion."""
    arguments = read_table(folder / f"arguments-{split}.tsv", required=("argument_id", "conclusion", "premise"))
    path = folder / f"labels-{split}.tsv"
    table = read_table(path, required=("argument_id",))
    # "Power: dominance" and "Power: resources" are both power. Face and Humility are not among the ten.
    columns = {
        rubric.name: [column for column in table.columns if _letters(column).startswith(_letters(rubric.name))]
        for rubric in RUBRICS
    }
    if absent := [name for name, found in columns.items() if not found]:
        raise InputError(f"{path} has no column for {', '.join(absent)}. Use ValueEval's labels-{split}.tsv.")
    labelled = {row["argument_id"]: row for row in table.rows}
    labels: dict[str, list[float | None]] = {name: [] for name in columns}
    for argument in arguments.rows:
        row = labelled.get(argument["argument_id"])
        if row is None:
            raise InputError(f"{argument.place}: {path} has no labels for it. Use both files of one release.")
        for name, found in columns.items():
            if not {row[column] for column in found} <= {"0", "1"}:
                raise InputError(f"{row.place}: the labels for {name} must be 0 or 1.")
            labels[name].append(max(float(row[column]) for column in found))
    return Labelled(
        name="ValueEval",
        texts=[argument["premise"] for argument in arguments.rows],
        groups=[argument["conclusion"] for argument in arguments.rows],
        labels=labels,
        rubrics=list(RUBRICS),
    )


def _letters(name: str) -> str:
    return "".join(filter(str.isalpha, name))


VALUEEVAL = DataSet(
    name="valueeval",
    rubrics=RUBRICS,
    load=partial(load_valueeval, split="validation"),
    load_training=partial(load_valueeval, split="training"),
)
