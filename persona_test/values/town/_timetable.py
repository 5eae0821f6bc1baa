"""Reads the hours, names and lines that schedules are made of, whether a person or a model wrote them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from persona_test.core.errors import InputError
from persona_test.files.problems import listed, quoted, suggestion
from persona_test.files.text import fold
from persona_test.values.town._world import END_HOUR, FIRST_HOUR, Entry

_HOUR = re.compile(r"(\d\d?)(?:[:.]00)? ?(?:([ap])\.?m\.?|h)?", re.A)


def read_hour(text: str) -> int:
    """`7`, `07:00` or `7 pm`, as an hour from 0 to 24."""
    found = _HOUR.fullmatch(fold(text))
    if not found or int(found[1]) > (12 if found[2] else END_HOUR):
        raise InputError(f"{quoted(text.strip())} is not a full hour, such as 07:00.")
    return int(found[1]) % 12 + 12 * (found[2] == "p") if found[2] else int(found[1])


def read_hours(text: str) -> tuple[int, int]:
    parts = re.split(r"[-–—]| to ", text)
    if len(parts) != 2:
        raise InputError(f"{quoted(text)} is not a span of hours, such as 14-17.")
    start, end = read_hour(parts[0]), read_hour(parts[1]) or END_HOUR
    if not FIRST_HOUR <= start < end:
        raise InputError(f"{quoted(text)} does not run forward between {FIRST_HOUR} and {END_HOUR}.")
    return start, end


def read_entry(line: str, places: Sequence[str]) -> Entry:
    parts = [part.strip() for part in line.split("|", 2)]
    if len(parts) != 3 or not all(parts):
        raise InputError(f"{quoted(line)} is not a line such as `07:00 | home | having breakfast`.")
    return Entry(hour=read_hour(parts[0]), place=find_name(parts[1], places, "place"), activity=parts[2])


def spell_entry(entry: Entry) -> str:
    return f"{entry.hour:02d}:00 | {entry.place} | {entry.activity}"


def find_name(text: str, names: Sequence[str], kind: str) -> str:
    for wanted in (fold(text), fold(text).removeprefix("the ")):
        for name in names:
            if fold(name) == wanted:
                return name
    raise InputError(f"there is no {kind} {quoted(text)}{suggestion(text, names)}. There are: {listed(names)}.")
