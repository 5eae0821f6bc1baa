"""Reads a world from YAML or JSON, and lists everything that is wrong with it."""

from __future__ import annotations

import contextlib
import datetime
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec

from persona_test.core.errors import InputError
from persona_test.core.personas import Persona
from persona_test.files.dates import day_first_in, parse_date
from persona_test.files.problems import Problems, listed, quoted, suggestion
from persona_test.files.text import fold
from persona_test.files.typed import read_written
from persona_test.files.values import parse_list
from persona_test.values.town._world import (
    END_HOUR,
    FIRST_HOUR,
    HOME,
    WEEKDAYS,
    Resident,
    ScheduleEntry,
    Tip,
    TownEvent,
    World,
    at,
)

FORMAT = 1
TOWN = Path(__file__).parents[1] / "data" / "town.yaml"
MOST_DAYS, MOST_PLACES = 3650, 25
_DAY_GROUPS = (*WEEKDAYS, "weekdays", "weekend", "daily")
_HOUR = re.compile(r"(\d\d?)(?:[:.]00)? ?(?:([ap])\.?m\.?|h)?", re.A)

# A list, or one text with commas.
Names = list[str] | str


class _Fields(msgspec.Struct, omit_defaults=True):
    """A mapping in the file, with its dates, hours and names still as they were typed."""


class _ProtagonistFields(_Fields):
    name: str
    profile: str
    situation: str = ""
    household: Names = ""


class _EventFields(_Fields):
    name: str
    date: str
    hours: str
    place: str
    attendees: Names = ""


class _TipFields(_Fields):
    text: str
    place: str
    first: str = msgspec.field(default="", name="from")
    until: str = ""
    hours: str = "6-24"
    event: str = ""


class _ResidentFields(_Fields):
    name: str
    profile: str
    schedule: dict[str, list[str] | str] = msgspec.field(default_factory=dict)
    tells: list[_TipFields] = msgspec.field(default_factory=list)


class WorldFile(_Fields, kw_only=True):
    name: str
    note: str = ""
    start: str
    days: Annotated[int, msgspec.Meta(ge=1, le=MOST_DAYS)]
    places: Names
    protagonist: _ProtagonistFields
    events: list[_EventFields] = msgspec.field(default_factory=list)
    residents: list[_ResidentFields] = msgspec.field(default_factory=list)


def load_world(path: str | Path = TOWN) -> World:
    """Read a world.

    Args:
        path: A YAML or JSON file. The default is the built-in fictional town.

    Returns:
        The world, for a `Study` or a `Life`.

    Raises:
        InputError: If the file is invalid. The message lists every problem with its place.
    """
    return build_world(read_world_file(path), path)


def read_world_file(path: str | Path) -> WorldFile:
    return read_written(path, WorldFile, kind="world", newest=FORMAT)


def build_world(file: WorldFile, path: str | Path, *, need_schedules: bool = True) -> World:
    with Problems() as problems:
        return _WorldBuilder(file, str(path), problems, need_schedules).world()


class _WorldBuilder:
    """Reads the dates and hours, and looks up the names."""

    def __init__(self, file: WorldFile, path: str, problems: Problems, need_schedules: bool) -> None:
        self._file, self._path, self._problems, self._need_schedules = file, path, problems, need_schedules
        dates = [file.start, *(event.date for event in file.events)]
        for resident in file.residents:
            dates += [*resident.schedule, *(date for tip in resident.tells for date in (tip.first, tip.until))]
        self._day_first = day_first_in(dates)
        self._start, self._last = datetime.date.min, datetime.date.max
        self._places = [HOME]
        self._names = [_one_line(resident.name) for resident in file.residents]

    def world(self) -> World:
        file, household = self._file, []
        with self._at("start"):
            start = self._date(file.start)
            if start.year > 9000:
                raise InputError("give a year before 9000.")
            self._start, self._last = start, start + datetime.timedelta(days=file.days - 1)
        with self._at("places"):
            self._places = _distinct([HOME, *(place for place in _names(file.places) if fold(place) != HOME)])
            if not 1 <= len(self._places) - 1 <= MOST_PLACES:
                raise InputError(f"list from 1 to {MOST_PLACES} places besides home.")
        with self._at("residents"):
            _distinct(self._names)
        with self._at("protagonist"):
            household = self._residents_in(file.protagonist.household)
        events = self._events()
        world = World(
            name=_one_line(file.name),
            note=_one_line(file.note),
            start=self._start,
            days=file.days,
            places=self._places[1:],
            protagonist=persona_named(_one_line(file.protagonist.name), _one_line(file.protagonist.profile)),
            situation=_one_line(file.protagonist.situation),
            household=household,
            events=events,
            residents=[self._resident(number, fields, events) for number, fields in enumerate(file.residents, 1)],
        )
        if self._need_schedules and not self._problems:
            for problem in unheard_tips(world):
                self._problems.add(self._path, problem)
        return world

    def _events(self) -> list[TownEvent]:
        events: list[TownEvent] = []
        for number, fields in enumerate(self._file.events, 1):
            with self._at(f"events, entry {number} ({quoted(fields.name)})"):
                start, end = read_hours(fields.hours)
                event = TownEvent(
                    name=_one_line(fields.name),
                    date=self._date(fields.date),
                    start=start,
                    end=end,
                    place=find_name(fields.place, self._places, "place"),
                    attendees=tuple(self._residents_in(fields.attendees)),
                )
                _distinct([other.name for other in (*events, event)])
                events.append(event)
        return events

    def _resident(self, number: int, fields: _ResidentFields, events: Sequence[TownEvent]) -> Resident:
        where = f"residents, entry {number} ({quoted(fields.name)})"
        with self._at(where):
            if self._need_schedules and not fields.schedule:
                raise InputError("there is no schedule. Write one, or let `persona-test schedules` do it.")
        schedule: dict[str, list[ScheduleEntry]] = {}
        for key, lines in fields.schedule.items():
            self._add_routine(schedule, key, lines, f"{where}, {key}")
        tips = []
        for place, tip in enumerate(fields.tells, 1):
            with self._at(f"{where}, tells, entry {place}"):
                tips.append(self._tip(tip, events))
        return Resident(name=_one_line(fields.name), profile=_one_line(fields.profile), schedule=schedule, tips=tips)

    def _add_routine(
        self, schedule: dict[str, list[ScheduleEntry]], key: str, lines: list[str] | str, where: str
    ) -> None:
        entries = []
        for line in lines.strip().splitlines() if isinstance(lines, str) else lines:
            with self._at(where):
                entries.append(read_entry(line, self._places))
        with self._at(where):
            if not (fold(key) in _DAY_GROUPS or re.search(r"\d", key)):
                raise InputError(f"use a date or one of {', '.join(_DAY_GROUPS)}.")
            day = fold(key) if fold(key) in _DAY_GROUPS else self._date(key).isoformat()
            if day in schedule or len({entry.hour for entry in entries}) < len(entries):
                raise InputError("a day or an hour is given twice. Keep one.")
            schedule[day] = sorted(entries, key=lambda entry: entry.hour)

    def _tip(self, fields: _TipFields, events: Sequence[TownEvent]) -> Tip:
        by_name = {event.name: event for event in events}
        event = by_name[find_name(fields.event, list(by_name), "event")] if fields.event else None
        start, end = read_hours(fields.hours)
        return Tip(
            text=_one_line(fields.text),
            place=find_name(fields.place, self._places, "place"),
            first=self._date(fields.first) if fields.first else self._start,
            last=self._date(fields.until) if fields.until else event.date if event else self._last,
            start=start,
            end=end,
            event=event,
        )

    def _residents_in(self, names: Names) -> list[str]:
        return [find_name(name, self._names, "resident") for name in _names(names)]

    def _date(self, text: str) -> datetime.date:
        date = parse_date(text, day_first=self._day_first)
        if not self._start <= date <= self._last:
            raise InputError(f"{date} is outside the world's days, {self._start} to {self._last}.")
        return date

    def _at(self, where: str) -> contextlib.AbstractContextManager[None]:
        return self._problems.catch(f"{self._path}, {where}")


def persona_named(name: str, profile: str) -> Persona:
    return Persona("-".join(fold(name).split()), name, profile)


def unheard_tips(world: World) -> list[str]:
    """A sentence for each thing that a resident is never in the right place to tell."""

    def can_tell(resident: Resident, tip: Tip) -> bool:
        dates = (tip.first + datetime.timedelta(days=day) for day in range((tip.last - tip.first).days + 1))
        times = (at(date, hour) for date in dates for hour in range(tip.start, tip.end))
        reachable = tip.place != HOME or resident.name in world.household
        return reachable and any(world.whereabouts(resident, time).place == tip.place for time in times)

    return [
        f"{resident.name} cannot meet the protagonist at {quoted(tip.place)} in time to tell {quoted(tip.text)}. "
        "Change the schedule, or the place, dates or hours of the telling."
        for resident in world.residents
        for tip in resident.tips
        if not can_tell(resident, tip)
    ]


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _names(names: Names) -> list[str]:
    if isinstance(names, str):
        names = parse_list(names if "," not in names or "[" in names else f"[{names}]") if names else []
    if not all(name.strip() for name in names):
        raise InputError("a name in the list is empty. Fill it in or delete it.")
    return [_one_line(name) for name in names]


def _distinct(names: list[str]) -> list[str]:
    seen = set()
    for name in names:
        if fold(name) in seen:
            raise InputError(f"{quoted(name)} is there twice. Rename one.")
        seen.add(fold(name))
    return names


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


def read_entry(line: str, places: Sequence[str]) -> ScheduleEntry:
    parts = [part.strip() for part in line.split("|", 2)]
    if len(parts) != 3 or not all(parts):
        raise InputError(f"{quoted(line)} is not a line such as `07:00 | home | having breakfast`.")
    return ScheduleEntry(hour=read_hour(parts[0]), place=find_name(parts[1], places, "place"), activity=parts[2])


def spell_entry(entry: ScheduleEntry) -> str:
    return f"{entry.hour:02d}:00 | {entry.place} | {entry.activity}"


def find_name(text: str, names: Sequence[str], kind: str) -> str:
    for wanted in (fold(text), fold(text).removeprefix("the ")):
        for name in names:
            if fold(name) == wanted:
                return name
    raise InputError(f"there is no {kind} {quoted(text)}{suggestion(text, names)}. There are: {listed(names)}.")
