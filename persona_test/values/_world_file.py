"""Reads a world from YAML or JSON, and lists everything that is wrong with it."""

from __future__ import annotations

import contextlib
import datetime
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from persona_test.core.errors import InputError
from persona_test.core.personas import Persona
from persona_test.files.dates import day_first_in, parse_date
from persona_test.files.documents import read_document
from persona_test.files.problems import Problems, listed, quoted, suggestion
from persona_test.files.text import fold
from persona_test.files.values import parse_list, parse_number
from persona_test.values._timetable import find_name, read_entry, read_hours
from persona_test.values._world import HOME, WEEKDAYS, Entry, Event, Resident, Tip, World, at

FORMAT = 1
TOWN = Path(__file__).parent / "data" / "town.yaml"
MOST_DAYS, MOST_PLACES = 3650, 25
_WORLD_KEYS = ("format", "name", "note", "start", "days", "places", "protagonist", "events", "residents")
_DAY_GROUPS = (*WEEKDAYS, "weekdays", "weekend", "daily")


def load_world(path: str | Path = TOWN) -> World:
    """The world in a file. By default, the fictional town that comes with the package."""
    return read_world(read_document(path), path)


def read_world(document: Any, path: str | Path, *, need_schedules: bool = True) -> World:
    with Problems() as problems:
        return _Reader(document, str(path), problems, need_schedules).world()


class _Reader:
    def __init__(self, document: Any, path: str, problems: Problems, need_schedules: bool) -> None:
        self._path, self._problems, self._need_schedules = path, problems, need_schedules
        self._day_first = day_first_in(_texts(document))
        self._start, self._last = datetime.date.min, datetime.date.max
        self._places = [HOME]
        with self._at():
            self._check_format(document)
        # The rest of a newer format cannot be judged.
        problems.raise_if_any()
        self._top = self._fields(document, "", _WORLD_KEYS)

    def world(self) -> World:
        top, days = self._top, 1
        with self._at("days"):
            number = parse_number(_text(top, "days"))
            if not (number.is_integer() and 1 <= number <= MOST_DAYS):
                raise InputError(f"give a whole number from 1 to {MOST_DAYS:,}.")
            days = int(number)
        with self._at("start"):
            start = self._date(_text(top, "start"))
            if start.year > 9000:
                raise InputError("give a year before 9000.")
            self._start, self._last = start, start + datetime.timedelta(days=days - 1)
        with self._at("places"):
            self._places = _distinct([HOME, *(place for place in _names(top, "places") if fold(place) != HOME)])
            if not 1 <= len(self._places) - 1 <= MOST_PLACES:
                raise InputError(f"list from 1 to {MOST_PLACES} places besides home.")
        people = list(self._items(top, "residents", ("name", "profile", "schedule", "tells")))
        names = [name.strip() for _, fields in people if isinstance(name := fields.get("name"), str)]
        with self._at("residents"):
            _distinct(names)
        events = self._events(names)
        residents = [resident for where, fields in people if (resident := self._resident(where, fields, events))]
        own = self._fields(top.get("protagonist", {}), "protagonist", ("name", "profile", "situation", "household"))
        protagonist, name, note, situation, household = Persona("", "", ""), "", "", "", []
        with self._at("protagonist"):
            protagonist = persona_named(_text(own, "name"), _text(own, "profile"))
            situation = _text(own, "situation", "")
            household = [find_name(member, names, "resident") for member in _names(own, "household")]
        with self._at():
            name, note = _text(top, "name"), _text(top, "note", "")
        world = World(
            name=name,
            note=note,
            start=self._start,
            days=days,
            places=self._places[1:],
            protagonist=protagonist,
            situation=situation,
            household=household,
            events=events,
            residents=residents,
        )
        if self._need_schedules and not self._problems:
            for problem in unheard_tips(world):
                self._problems.add(self._path, problem)
        return world

    def _check_format(self, document: Any) -> None:
        if not isinstance(document, dict):
            raise InputError(f"a world is a mapping with the keys {', '.join(_WORLD_KEYS)}.")
        version = _text({fold(key): value for key, value in document.items()}, "format", str(FORMAT))
        if version != str(FORMAT):
            raise InputError(f"its format is {quoted(version)}, and this release reads {FORMAT}. Upgrade persona-test.")

    def _events(self, names: Sequence[str]) -> list[Event]:
        events: list[Event] = []
        for where, fields in self._items(self._top, "events", ("name", "date", "hours", "place", "attendees")):
            with self._at(where):
                start, end = read_hours(_text(fields, "hours"))
                event = Event(
                    name=_text(fields, "name"),
                    date=self._date(_text(fields, "date")),
                    start=start,
                    end=end,
                    place=find_name(_text(fields, "place"), self._places, "place"),
                    attendees=tuple(find_name(name, names, "resident") for name in _names(fields, "attendees")),
                )
                _distinct([other.name for other in (*events, event)])
                events.append(event)
        return events

    def _resident(self, where: str, fields: dict[str, Any], events: Sequence[Event]) -> Resident | None:
        schedule = self._schedule(where, fields.get("schedule") or {})
        tips = []
        for place, tip in self._items(fields, "tells", ("text", "place", "from", "until", "hours", "event"), where):
            with self._at(place):
                tips.append(self._tip(tip, events))
        with self._at(where):
            return Resident(name=_text(fields, "name"), profile=_text(fields, "profile"), schedule=schedule, tips=tips)
        return None

    def _schedule(self, where: str, days: Any) -> dict[str, list[Entry]]:
        schedule: dict[str, list[Entry]] = {}
        if not isinstance(days, dict):
            self._add(where, "a schedule maps days, such as `weekdays`, to lists of lines.")
            return schedule
        if self._need_schedules and not days:
            self._add(where, "there is no schedule. Write one, or let `persona-test schedules` do it.")
        for key, lines in days.items():
            entries = []
            for line in lines if isinstance(lines, list) else str(lines).strip().splitlines():
                with self._at(f"{where}, {key}"):
                    entries.append(read_entry(str(line), self._places))
            with self._at(f"{where}, {key}"):
                if not (fold(key) in _DAY_GROUPS or re.search(r"\d", key)):
                    raise InputError(f"use a date or one of {', '.join(_DAY_GROUPS)}.")
                day = fold(key) if fold(key) in _DAY_GROUPS else self._date(key).isoformat()
                if day in schedule or len({entry.hour for entry in entries}) < len(entries):
                    raise InputError("a day or an hour is given twice. Keep one.")
                schedule[day] = sorted(entries, key=lambda entry: entry.hour)
        return schedule

    def _tip(self, fields: dict[str, Any], events: Sequence[Event]) -> Tip:
        by_name = {event.name: event for event in events}
        event = by_name[find_name(_text(fields, "event"), list(by_name), "event")] if fields.get("event") else None
        start, end = read_hours(_text(fields, "hours", "6-24"))
        return Tip(
            text=_text(fields, "text"),
            place=find_name(_text(fields, "place"), self._places, "place"),
            first=self._date(_text(fields, "from")) if fields.get("from") else self._start,
            last=self._date(_text(fields, "until")) if fields.get("until") else event.date if event else self._last,
            start=start,
            end=end,
            event=event,
        )

    def _date(self, text: str) -> datetime.date:
        date = parse_date(text, day_first=self._day_first)
        if not self._start <= date <= self._last:
            raise InputError(f"{date} is outside the world's days, {self._start} to {self._last}.")
        return date

    def _items(
        self, parent: dict[str, Any], key: str, keys: Sequence[str], inside: str = ""
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each mapping in a list, with its place for messages."""
        items, where = parent.get(key) or [], f"{inside}, {key}" if inside else key
        if not isinstance(items, list):
            self._add(where, "this must be a list. Start each item with `- `.")
            return
        for number, item in enumerate(items, 1):
            fields = self._fields(item, f"{where} item {number}", keys)
            name = fields.get("name")
            yield f"{where} item {number}" + (f" ({quoted(name)})" if isinstance(name, str) else ""), fields

    def _fields(self, mapping: Any, where: str, keys: Sequence[str]) -> dict[str, Any]:
        if not isinstance(mapping, dict):
            self._add(where, f"this must be a mapping with the keys {', '.join(keys)}.")
            return {}
        fields = {fold(key): value for key, value in mapping.items()}
        if len(fields) < len(mapping):
            self._add(where, "a key is given twice, in two spellings. Keep one.")
        for key in fields:
            if key not in keys:
                self._add(where, f"{quoted(key)} is not a key here{suggestion(key, keys)}. Use {listed(keys)}.")
        return fields

    def _add(self, where: str, message: str) -> None:
        self._problems.add(f"{self._path}, {where}" if where else self._path, message)

    def _at(self, where: str = "") -> contextlib.AbstractContextManager[None]:
        return self._problems.catch(f"{self._path}, {where}" if where else self._path)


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


def _text(fields: dict[str, Any], key: str, default: str | None = None) -> str:
    value = fields.get(key, "")
    if not isinstance(value, str):
        raise InputError(f"`{key}` must be one text. In YAML, quote a text that holds ': '.")
    if not value.strip() and default is None:
        raise InputError(f"`{key}` is missing.")
    return " ".join(value.split()) or default or ""


def _names(fields: dict[str, Any], key: str) -> list[str]:
    value = fields.get(key) or []
    names = parse_list(value if "," not in value or "[" in value else f"[{value}]") if isinstance(value, str) else value
    if not (isinstance(names, list) and all(isinstance(name, str) and name.strip() for name in names)):
        raise InputError(f"`{key}` must be a list of names.")
    return [" ".join(name.split()) for name in names]


def _distinct(names: list[str]) -> list[str]:
    seen = set()
    for name in names:
        if fold(name) in seen:
            raise InputError(f"{quoted(name)} is there twice. Rename one.")
        seen.add(fold(name))
    return names


def _texts(document: Any) -> Iterator[str]:
    if isinstance(document, str):
        yield document
    elif isinstance(document, dict):
        yield from _texts([*document, *document.values()])
    else:
        for child in document:
            yield from _texts(child)
