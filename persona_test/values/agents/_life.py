"""One protagonist in one world, and which architecture drives it."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING

from persona_test.agents import Cast, agent_factory
from persona_test.core.errors import InputError
from persona_test.core.recording import side_work
from persona_test.core.seeding import digest
from persona_test.values.agents._architecture import Architecture
from persona_test.values.agents._diary import Day
from persona_test.values.agents._memory_driven import MemoryDriven
from persona_test.values.agents._prompter import Prompter
from persona_test.values.agents._simulation import Simulation
from persona_test.values.agents._value_driven import ValueDriven
from persona_test.values.motives import BASIC_NEEDS, Need, Values, shares
from persona_test.values.prompts import ValuePrompts
from persona_test.values.town import World

if TYPE_CHECKING:
    from persona_test.models import Model

ARCHITECTURES = ("value-driven", "memory-driven", "memory-with-value", "plain")
STEPS = (1, 2, 3)


@dataclass(frozen=True, kw_only=True)
class Life:
    """One simulation of a protagonist in a world. Nothing runs until `live` is called.

    Args:
        world: The town, from `load_world`.
        values: What the protagonist values: one value, several, or a mapping from values to weights.
        architecture: "value-driven", "memory-driven", "memory-with-value" or "plain".
        days: The number of days, or None for all of the world's days.
        step_hours: The length of a step: 1, 2 or 3 hours.
        needs: The needs of a value-driven protagonist.
        prompts: The wording of all prompts.
        draw: The number of the sample. Lives that differ only in it are independent samples.
        arbiter: A model, as from `open_model`, that decides between an urgent need and the goal of a value-driven
            protagonist. By default the protagonist's own agent decides.

    Raises:
        InputError: If a value is out of range, or the architecture needs a value and has none.
    """

    world: World = field(repr=False)
    values: Values = ()
    architecture: str = "value-driven"
    days: int | None = None
    step_hours: int = 1
    needs: Sequence[Need] = field(default=BASIC_NEEDS, repr=False)
    prompts: ValuePrompts = field(default_factory=ValuePrompts, repr=False)
    draw: int = 0
    arbiter: Model | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.architecture not in ARCHITECTURES:
            raise InputError(f"There is no architecture {self.architecture!r}. Use one of: {', '.join(ARCHITECTURES)}.")
        if not shares(self.values) and self.architecture in ("value-driven", "memory-with-value"):
            raise InputError(f"The {self.architecture} architecture needs a value, such as values='benevolence'.")
        if isinstance(self.arbiter, str):
            raise InputError(f"`arbiter` is a model, not its name. Give open_model({self.arbiter!r}).")
        if self.step_hours not in STEPS:
            raise InputError(f"A step lasts 1, 2 or 3 hours, not {self.step_hours!r}.")
        if not 1 <= self.length <= self.world.days:
            raise InputError(f"A life in {self.world.name} lasts from 1 to {self.world.days} days, not {self.days}.")

    @property
    def length(self) -> int:
        """The number of days."""
        return self.world.days if self.days is None else self.days

    @property
    def name(self) -> str:
        """The names of its values, followed by the number of the sample after the first."""
        values = "+".join(value.name for value in shares(self.values)) or "no value"
        return f"{values}.{self.draw + 1}" if self.draw else values

    def live(self, cast: Cast) -> Sequence[Day]:
        """Run the simulation, once per cast.

        Args:
            cast: Makes the protagonist's agent.

        Returns:
            The days. Each has its `date`, its `goal` with the dated `sub_goals`, and its `steps`. A step has
            `start`, `end` and `action`.
        """
        return cast.once(("values.life", self.fingerprint), lambda: self._simulate(cast))

    @cached_property
    def fingerprint(self) -> str:
        return digest(repr([self, self.world, self.needs, self.prompts, self.arbiter and self.arbiter.name]))

    def _simulate(self, cast: Cast) -> list[Day]:
        days = []
        # The length is left out, so that a longer life resumes from the cached days of a shorter one.
        with side_work(samples=("life", self.name, self.architecture)):
            simulation = Simulation(self._protagonist(cast), self.step_hours)
            for day in range(self.length):
                # A life's prompts are too many to keep, so each day's are dropped when it ends.
                with side_work():
                    days.append(simulation.day(self.world.date(day)))
        return days

    def _protagonist(self, cast: Cast) -> Architecture:
        held, persona = shares(self.values), self.world.protagonist
        if self.architecture == "memory-with-value":
            template = self.prompts.value if len(held) == 1 else self.prompts.weighted_value
            lines = [template.format(name=v.name, description=v.description, share=share) for v, share in held.items()]
            persona = dataclasses.replace(persona, profile=" ".join([persona.profile, *lines]))
        prompter = Prompter(partial(cast.agent, persona), self.prompts)
        if self.architecture == "value-driven":
            arbiter = prompter
            if self.arbiter is not None:
                referee = Cast(agent_factory("profile"), self.arbiter, seed=cast.seed)
                arbiter = Prompter(partial(referee.agent, persona), self.prompts, prompter.counts)
            return ValueDriven(prompter, self.world, held, self.needs, arbiter)
        return (
            Architecture(prompter, self.world) if self.architecture == "plain" else MemoryDriven(prompter, self.world)
        )
