"""Has a model write the schedules that a world's residents lack."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from persona_test.core.errors import InputError
from persona_test.core.recording import together
from persona_test.values.prompts import ValuePrompts, joined
from persona_test.values.town._world import HOME, Resident, ScheduleEntry, World
from persona_test.values.town._world_file import (
    WorldFile,
    build_world,
    read_entry,
    read_world_file,
    spell_entry,
    unheard_tips,
)

if TYPE_CHECKING:
    from persona_test.models import Model

TRIES, FEWEST_LINES = 3, 3
_LIST_MARK = re.compile(r"^(?:[-*•|\s]|\d\d?[.)]\s)+")


@dataclass(frozen=True, kw_only=True)
class WrittenSchedules:
    # The world, with the new schedules in it.
    file: WorldFile
    residents: int
    asked_again: int
    # Why the world cannot be used yet.
    problems: Sequence[str]


def write_schedules(path: Path, model: Model, prompts: ValuePrompts) -> WrittenSchedules:
    """A resident gets a weekday and a weekend routine, or nothing. Events override both."""
    file = read_world_file(path)
    world = build_world(file, path, need_schedules=False)
    lacking = [resident for resident in world.residents if not resident.schedule]
    jobs = [(resident, days) for resident in lacking for days in ("weekdays", "weekend")]
    results = iter(together(lambda job: _routine(world, job[0], job[1], model, prompts), jobs))
    residents, problems, asked_again = [], [], 0
    for resident, fields in zip(world.residents, file.residents, strict=True):
        if not resident.schedule:
            routines = {"weekdays": next(results), "weekend": next(results)}
            asked_again += sum(routine.tries - 1 for routine in routines.values())
            failed = [f"{resident.name}, {days}: {got.problem}" for days, got in routines.items() if got.problem]
            problems += failed
            if failed:
                continue
            schedule = {days: routine.entries for days, routine in routines.items()}
            fields.schedule = {days: list(map(spell_entry, entries)) for days, entries in schedule.items()}
            resident = dataclasses.replace(resident, schedule=schedule)
        residents.append(resident)
    written = len(residents) - (len(world.residents) - len(lacking))
    if written:
        file.note = f"{world.note} {written} schedules are model-written, by {model.name}.".strip()
    problems += unheard_tips(dataclasses.replace(world, residents=residents))
    return WrittenSchedules(file=file, residents=written, asked_again=asked_again, problems=problems)


@dataclass(frozen=True, kw_only=True)
class _Routine:
    entries: Sequence[ScheduleEntry] = ()
    tries: int
    problem: str = ""


def _routine(world: World, resident: Resident, days: str, model: Model, prompts: ValuePrompts) -> _Routine:
    places = [HOME, *world.places]
    visits = dict.fromkeys(f"{tip.place} ({tip.start}:00 to {tip.end}:00)" for tip in resident.tips)
    prompt = joined(
        prompts.schedule.format(
            name=resident.name, days=days, town=world.name, profile=resident.profile, places=", ".join(places)
        ),
        prompts.visits.format(places=", ".join(visits)) if visits else "",
    )
    writer = model.with_defaults(
        max_tokens=prompts.schedule_tokens, temperature=0.7, allow_cut_off=True, allow_empty=True
    )
    problem = ""
    for tries in range(1, TRIES + 1):
        content = joined(prompt, problem and f"{prompts.again} {problem}")
        reply = writer.complete([{"role": "user", "content": content}])
        try:
            if reply.cut_off:
                raise InputError("The reply reached its token limit.")
            return _Routine(entries=_entries(reply.text, places), tries=tries)
        except InputError as error:
            problem = str(error)
    return _Routine(tries=TRIES, problem=f"no usable reply in {TRIES} tries. {problem}")


def _entries(reply: str, places: Sequence[str]) -> list[ScheduleEntry]:
    """Lines that start with no time, such as a greeting or a table's header, are skipped."""
    lines = [_LIST_MARK.sub("", line.replace("*", "")).rstrip("| ") for line in reply.splitlines()]
    entries = [read_entry(line, places) for line in lines if line[:1].isdigit()]
    hours = [entry.hour for entry in entries]
    if len(entries) < FEWEST_LINES or hours != sorted(set(hours)):
        raise InputError(f"It needs {FEWEST_LINES} or more lines, with rising hours.")
    return entries
