"""Rubrics that a user wrote in YAML or JSON."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from persona_test.core.errors import InputError
from persona_test.judges._rubric import Rubric

_FIELDS = ("name", "question", "low", "high", "levels", "uses_context")


def load_rubrics(path: str | Path) -> list[Rubric]:
    """A list of entries with the fields of `Rubric`. An entry with no name is named by its question."""
    from persona_test.files.documents import read_document
    from persona_test.files.problems import Problems

    entries = read_document(path)
    if not isinstance(entries, list) or not entries:
        raise InputError(f"{path}: write a list of rubrics, each with a `name` and a `question`.")
    rubrics: dict[str, Rubric] = {}
    with Problems() as problems:
        for number, entry in enumerate(entries, 1):
            with problems.catch(f"{path}, rubric {number}"):
                rubric = _rubric(entry)
                if rubrics.setdefault(rubric.name, rubric) is not rubric:
                    raise InputError(f"another rubric is named {rubric.name!r}. Rename one.")
    return list(rubrics.values())


def _rubric(entry: Any) -> Rubric:
    from persona_test.files.values import parse_flag, parse_number

    if not isinstance(entry, dict) or set(entry) - set(_FIELDS):
        raise InputError(f"a rubric's fields are {', '.join(_FIELDS)}.")
    levels = entry.get("levels") or {}
    texts = [value for key, value in entry.items() if key != "levels"]
    if not isinstance(levels, dict) or not all(isinstance(text, str) for text in [*texts, *levels.values()]):
        raise InputError("`levels` maps numbers to texts, and every other field is one value.")
    return Rubric(
        entry.get("name") or entry.get("question", ""),
        entry.get("question", ""),
        parse_number(entry.get("low", "0")),
        parse_number(entry.get("high", "10")),
        {parse_number(at): meaning for at, meaning in levels.items()},
        parse_flag(entry.get("uses_context", "yes")),
    )
