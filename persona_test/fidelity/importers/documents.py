"""Reads a folder of people's own documents: a biography each, and what they said."""

from __future__ import annotations

import datetime
import re
from dataclasses import dataclass
from pathlib import Path

from persona_test.core.errors import InputError
from persona_test.files.problems import Problems
from persona_test.files.tables import find_table, read_table
from persona_test.files.text import read_text
from persona_test.files.values import parse_dates
from persona_test.suites import Memory

_TEXT_SUFFIXES = (".txt", ".md")
_LAYOUT = "Give each person a folder with biography.txt, or a file such as 'Ada Lovelace.txt'."


@dataclass(frozen=True, kw_only=True)
class Person:
    id: str
    name: str
    biography: str
    statements: tuple[Memory, ...] = ()


def read_people(folder: Path) -> tuple[list[Person], list[Path]]:
    """The people, and the files that were skipped."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder. {_LAYOUT}")
    people: dict[str, Person] = {}
    unread: list[Path] = []
    with Problems() as problems:
        for path in sorted(folder.iterdir()):
            if path.name.startswith(".") or path.stem.lower() == "readme":
                continue
            if not path.is_dir() and not _is_text(path):
                unread.append(path)
                continue
            with problems.catch():
                person = _person(path, unread, problems)
                if people.setdefault(person.id, person) is not person:
                    problems.add(path, f"another person also has the id {person.id!r}. Rename one.")
    if not people:
        raise InputError(f"{folder}: there is nobody in it. {_LAYOUT}")
    return list(people.values()), unread


def _person(path: Path, unread: list[Path], problems: Problems) -> Person:
    name = " ".join((path.name if path.is_dir() else path.stem).replace("_", " ").split())
    files = sorted(file for file in path.rglob("*") if file.is_file() and file.name[0] != ".") if path.is_dir() else []
    biographies = [file for file in files if _is_text(file) and file.stem.lower() == "biography"]
    if path.is_dir() and len(biographies) != 1:
        raise InputError(f"{path}: it needs one biography.txt or biography.md, and has {len(biographies)}.")
    source = biographies[0] if biographies else path
    if not (biography := read_text(source).strip()):
        raise InputError(f"{source}: the biography is empty.")
    table = find_table(path, "statements") if path.is_dir() else None
    statements = _from_table(table, problems) if table else []
    for file in files:
        if file in (source, table):
            continue
        if _is_text(file):
            with problems.catch():
                statements += _from_text(file)
        else:
            unread.append(file)
    person_id = re.sub(r"[\s/]+", "-", name.casefold())
    return Person(id=person_id, name=name, biography=biography, statements=tuple(dict.fromkeys(statements)))


def _from_table(path: Path, problems: Problems) -> list[Memory]:
    rows = read_table(path, required=("text",), problems=problems).rows
    dates = parse_dates(rows, "date", problems)
    return [Memory(" ".join(row["text"].split()), date) for row, date in zip(rows, dates, strict=True) if row["text"]]


def _from_text(path: Path) -> list[Memory]:
    """A statement per paragraph, dated by a file name such as 2024-03-01-speech.txt."""
    dated = re.match(r"\d{4}-\d\d-\d\d", path.name)
    try:
        date = datetime.date.fromisoformat(dated[0]) if dated else None
    except ValueError:
        raise InputError(f"{path}: the name starts with a date that does not exist. Write YYYY-MM-DD.") from None
    return [Memory(paragraph, date) for paragraph in paragraphs(read_text(path))]


def paragraphs(text: str) -> list[str]:
    """Without Markdown's headings."""
    blocks = re.split(r"\n\s*\n", re.sub(r"(?m)^#{1,6} .*$", "", text))
    return [" ".join(block.split()) for block in blocks if block.strip()]


def _is_text(path: Path) -> bool:
    return path.suffix.lower() in _TEXT_SUFFIXES
