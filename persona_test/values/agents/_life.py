"""One protagonist in one world, and which architecture drives it."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from persona_test.core.errors import InputError
from persona_test.core.recording import side_work
from persona_test.core.seeding import digest
from persona_test.values.agents._architecture import Architecture
from persona_test.values.agents._diary import Day
from persona_test.values.agents._memory_driven import MemoryDriven
from persona_test.values.agents._mind import Mind
from persona_test.values.agents._simulation import Simulation
from persona_test.values.agents._value_driven import ValueDriven
from persona_test.values.motives import BASIC_NEEDS, Need, Values, shares
from persona_test.values.prompts import ValuePrompts
from persona_test.values.town import World

if TYPE_CHECKING:
    from persona_test.agents import Cast

ARCHITECTURES = ("value-driven", "memory-driven", "memory-with-value", "plain")
STEPS = (1, 2, 3)


@dataclass(frozen=True, kw_only=True)
class Life:
    """A simulation that has not run yet. `values` is one value, several, or a mapping from values to weights."""

    world: World = field(repr=False)
    values: Values = ()
    architecture: str = "value-driven"
    # None is the whole of the world's calendar.
    days: int | None = None
    step_hours: int = 1
    needs: Sequence[Need] = field(default=BASIC_NEEDS, repr=False)
    prompts: ValuePrompts = field(default_factory=ValuePrompts, repr=False)
    # Lives that differ only in this number are independent samples.
    draw: int = 0

    def __post_init__(self) -> None:
        if self.architecture not in ARCHITECTURES:
            raise InputError(f"There is no architecture {self.architecture!r}. Use one of: {', '.join(ARCHITECTURES)}.")
        if not shares(self.values) and self.architecture in ("value-driven", "memory-with-value"):
            raise InputError(f"The {self.architecture} architecture needs a value, such as values='benevolence'.")
        if self.step_hours not in STEPS:
            raise InputError(f"A step lasts 1, 2 or 3 hours, not {self.step_hours!r}.")
        if not 1 <= self.length <= self.world.days:
            raise InputError(f"A life in {self.world.name} lasts from 1 to {self.world.days} days, not {self.days}.")

    @property
    def length(self) -> int:
        return self.world.days if self.days is None else self.days

    @property
    def name(self) -> str:
        values = "+".join(value.name for value in shares(self.values)) or "no value"
        return f"{values}.{self.draw + 1}" if self.draw else values

    def live(self, cast: Cast) -> Sequence[Day]:
        """Its days. They are simulated once per cast."""
        return cast.once(("values.life", self.fingerprint), lambda: self._simulate(cast))

    @cached_property
    def fingerprint(self) -> str:
        return digest(repr([self, self.world, self.needs, self.prompts]))

    def _simulate(self, cast: Cast) -> list[Day]:
        days = []
        # The length is left out, so that a longer life resumes from the cached days of a shorter one.
        with side_work(samples=("life", self.name, self.architecture)):
            simulation = Simulation(self._protagonist(cast), self.step_hours)
            for day in range(self.length):
                # A life's prompts are too many to keep, so each day's are dropped at its end.
                with side_work():
                    days.append(simulation.day(self.world.date(day)))
        return days

    def _protagonist(self, cast: Cast) -> Architecture:
        held, persona = shares(self.values), self.world.protagonist
        if self.architecture == "memory-with-value":
            template = self.prompts.value if len(held) == 1 else self.prompts.weighted_value
            lines = [template.format(name=v.name, description=v.description, share=share) for v, share in held.items()]
            persona = dataclasses.replace(persona, profile=" ".join([persona.profile, *lines]))
        mind = Mind(cast.agent(persona), self.prompts)
        if self.architecture == "value-driven":
            return ValueDriven(mind, self.world, held, self.needs)
        return Architecture(mind, self.world) if self.architecture == "plain" else MemoryDriven(mind, self.world)
