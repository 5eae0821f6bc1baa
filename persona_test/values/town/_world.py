"""A town whose residents follow fixed schedules, so that only the protagonist has initiative."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from persona_test.core.personas import Persona
from persona_test.files.dates import MONTHS

# A day is simulated from 6 am to midnight.
FIRST_HOUR, END_HOUR = 6, 24
# Everybody's own home. It is a place in every world.
HOME = "home"
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


@dataclass(frozen=True, kw_only=True)
class ScheduleEntry:
    """A line of a schedule. It lasts until the next."""

    hour: int
    place: str
    activity: str


@dataclass(frozen=True, kw_only=True)
class TownEvent:
    name: str
    date: datetime.date
    start: int
    end: int
    place: str
    attendees: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Tip:
    """What a resident says, once, on meeting the protagonist at this place within these dates and hours."""

    text: str
    place: str
    first: datetime.date
    last: datetime.date
    start: int = FIRST_HOUR
    end: int = END_HOUR
    # The event that it is about, which then enters the protagonist's calendar.
    event: TownEvent | None = None

    def is_due(self, when: datetime.datetime, place: str) -> bool:
        return place == self.place and self.first <= when.date() <= self.last and self.start <= when.hour < self.end


@dataclass(frozen=True, kw_only=True)
class Resident:
    name: str
    profile: str
    # By ISO date, name of the day, "weekdays", "weekend" or "daily". The first of these that fits a day is used.
    schedule: Mapping[str, Sequence[ScheduleEntry]] = field(default_factory=dict)
    tips: Sequence[Tip] = ()

    def routine(self, date: datetime.date) -> Sequence[ScheduleEntry]:
        keys = (date.isoformat(), WEEKDAYS[date.weekday()], "weekdays" if date.weekday() < 5 else "weekend", "daily")
        return next((self.schedule[key] for key in keys if key in self.schedule), ())

    def entry_at(self, when: datetime.datetime, events_now: Sequence[TownEvent]) -> ScheduleEntry:
        for event in events_now:
            if self.name in event.attendees:
                return ScheduleEntry(hour=when.hour, place=event.place, activity=f"at {event.name}")
        begun = [entry for entry in self.routine(when.date()) if entry.hour <= when.hour]
        return begun[-1] if begun else ScheduleEntry(hour=when.hour, place=HOME, activity="asleep")


@dataclass(frozen=True, kw_only=True)
class Scene:
    """What can be seen at one place in one hour."""

    place: str
    people: Sequence[tuple[Resident, str]] = ()
    events: Sequence[TownEvent] = ()


@dataclass(frozen=True, kw_only=True)
class World:
    name: str
    note: str = ""
    start: datetime.date
    days: int
    # Beside `home`.
    places: Sequence[str]
    protagonist: Persona
    # The protagonist's circumstances on the first morning.
    situation: str = ""
    # The residents who share the protagonist's home.
    household: Sequence[str] = ()
    events: Sequence[TownEvent] = ()
    residents: Sequence[Resident] = ()

    def date(self, day: int) -> datetime.date:
        """The date of a day, counted from 0."""
        return self.start + datetime.timedelta(days=day)

    def whereabouts(self, resident: Resident, when: datetime.datetime) -> ScheduleEntry:
        return resident.entry_at(when, self._events_at(when))

    def scene(self, when: datetime.datetime, place: str) -> Scene:
        events = self._events_at(when)
        entries = [(resident, resident.entry_at(when, events)) for resident in self.residents]
        return Scene(
            place=place,
            people=[
                (resident, entry.activity)
                for resident, entry in entries
                if entry.place == place and (place != HOME or resident.name in self.household)
            ],
            events=[event for event in events if event.place == place],
        )

    def _events_at(self, when: datetime.datetime) -> list[TownEvent]:
        return [event for event in self.events if event.date == when.date() and event.start <= when.hour < event.end]


def at(date: datetime.date, hour: int) -> datetime.datetime:
    return datetime.datetime.combine(date, datetime.time()) + datetime.timedelta(hours=hour)


def spell_date(date: datetime.date) -> str:
    """In English whatever the locale, since it goes into cache keys."""
    return f"{WEEKDAYS[date.weekday()].title()}, {MONTHS[date.month - 1].title()} {date.day}"
