"""Europolis: turns of a deliberative poll, coded by people for Gerber, Bächtiger, Shikano, Reber and Rohr (2018)."""

from __future__ import annotations

from pathlib import Path

from persona_test.deliberation.rubrics import QUALITY, RUBRICS
from persona_test.judges import DataSet, Labelled

FILE_NAME = "europolis_dqi.tsv"

# For each rubric, its column and the level from 0 to 10 that stands for each of the coders' codes 0, 1, ...
_CODING = {
    "justification": ("label", (0, 3, 6, 8, 10)),
    # What codes 0 and 1 mean is in doubt, but neither is an appeal to the common good; 2 and 3 are two kinds of it.
    "common_good": ("jcon", (0, 0, 7, 7)),
    "respect_arguments": ("int1", (3, 0, 5, 10)),
    "respect_groups": ("resp_gr", (0, 3, 5, 10)),
    "questioning": ("question", (0, 7)),
    "storytelling": ("story_d", (0, 7)),
}

# The share of its 745 turns in which the coders found each quality.
SHARES = {
    "justification": 0.431,
    "common_good": 0.117,
    "respect_arguments": 0.179,
    "respect_groups": 0.153,
    "questioning": 0.133,
    "storytelling": 0.336,
}


def load_europolis(path: str | Path) -> Labelled:
    """`path` is the coded table, as prepared by Falk (Blubberli/dqi_predictor), or its folder."""
    from persona_test.files.problems import Problems
    from persona_test.files.tables import read_table

    file = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
    required = ("cleaned_comment", "small_gr", "uniqueid", *(column for column, _ in _CODING.values()))
    rows = read_table(file, required=required).rows
    problems = Problems()
    labels: dict[str, list[float | None]] = {}
    for name, (column, levels) in _CODING.items():
        codes: dict[str, float | None] = {"": None} | {str(code): level / 10 for code, level in enumerate(levels)}
        cells = [row.get(column, "").removesuffix(".0") for row in rows]
        labels[name] = [codes.get(cell) for cell in cells]
        for row, cell in zip(rows, cells, strict=True):
            if cell not in codes:
                problems.add(row.place, f"{column} is {cell!r}, but its codes run from 0 to {len(levels) - 1}.")
    problems.raise_if_any()
    return Labelled(
        name="Europolis",
        rubrics=QUALITY,
        texts=[row["cleaned_comment"] for row in rows],
        labels=labels,
        groups=[row["small_gr"] for row in rows],
        units=[row["uniqueid"] for row in rows],
    )


EUROPOLIS = DataSet(name="europolis", rubrics=RUBRICS, load=load_europolis)
