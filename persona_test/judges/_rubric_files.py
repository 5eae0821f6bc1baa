"""Rubrics that a user wrote in YAML or JSON."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from persona_test.core.errors import InputError
from persona_test.judges._rubric import Control, Rubric


@dataclass(kw_only=True)
class _Entry:
    question: str
    name: str = ""
    low: float = 0.0
    high: float = 10.0
    levels: dict[str, str] = field(default_factory=dict)
    uses_context: bool = True
    good: list[str | Control] = field(default_factory=list)
    bad: list[str | Control] = field(default_factory=list)
    high_if: list[str] = field(default_factory=list)
    low_if: list[str] = field(default_factory=list)
    examples: dict[str, float] = field(default_factory=dict)


def read_examples(path: Path) -> dict[str, list[str]]:
    """A file of lines `TAGS | sentence` that ships with a method: each sentence with its tags."""
    lines = (line.partition("|") for line in path.read_text(encoding="utf-8").splitlines() if not line.startswith("#"))
    return {sentence.strip(): tags.split() for tags, _, sentence in lines}


def load_rubrics(path: str | Path) -> list[Rubric]:
    """A list of entries with the fields of `Rubric`. An entry with no name is named by its question."""
    from persona_test.files.documents import read_document
    from persona_test.files.problems import Problems
    from persona_test.files.typed import from_written
    from persona_test.files.values import parse_number

    entries = read_document(path)
    if not isinstance(entries, list | dict) or not entries:
        raise InputError(f"{path}: write a list of rubrics, each with a `name` and a `question`.")
    rubrics: dict[str, Rubric] = {}
    with Problems() as problems:
        for number, written in enumerate(entries if isinstance(entries, list) else [entries], 1):
            place = f"{path}, rubric {number}"
            with problems.catch():
                entry = from_written(written, _Entry, place)
                with problems.catch(place):
                    levels = {parse_number(at): meaning for at, meaning in entry.levels.items()}
                    if len(levels) < len(entry.levels):
                        raise InputError("two levels have the same number. Keep one.")
                    fields = vars(entry).copy()
                    fields.update(name=entry.name or entry.question, levels=levels)
                    rubric = Rubric(**fields)
                    if rubrics.setdefault(rubric.name, rubric) is not rubric:
                        raise InputError(f"another rubric is named {rubric.name!r}. Rename one.")
    return list(rubrics.values())
