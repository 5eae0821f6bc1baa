"""What is tested and at what size, as the cases of the six checks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from persona_test.core.errors import InputError
from persona_test.core.personas import Persona
from persona_test.values.agents import Life
from persona_test.values.checks._days import DayCase
from persona_test.values.checks._goals import GoalCase, GoalSampler, GoalSetCase
from persona_test.values.checks._questionnaire import Questionnaire, RespondentCase, load_questionnaire
from persona_test.values.motives import BASIC_NEEDS, SCHWARTZ_VALUES, Need, Value, Values, as_value
from persona_test.values.prompts import ValuePrompts
from persona_test.values.town import World, load_world, persona_named

if TYPE_CHECKING:
    from persona_test.models import Model


@dataclass(frozen=True, kw_only=True)
class Study:
    """The design of a values study. Its methods list the cases of the six checks, and call no model.

    The defaults are the size of the paper's study.

    Args:
        world: The town, from `load_world`.
        values: The values to test, as names or `Value`s. The judge picks among Schwartz's ten and these.
        prompts: The wording of all prompts.
        goals_per_value: How many goals are sampled for each value.
        encoder: The model that BERTScore uses. It needs the `local` extra.
        layer: The encoder's layer, or None for the last.
        questionnaire: The portrait questionnaire, from `load_questionnaire`.
        population: The personas that answer it, or None for the world's residents.
        population_size: How many of them answer, or None for all.
        values_per_respondent: How many values each of them is given in turn, or None for all.
        lives: The values of each life: one, several, or a mapping to weights. None gives one life for each value.
        architecture: "value-driven", "memory-driven", "memory-with-value" or "plain".
        days: The length of a life, or None for all of the world's days.
        step_hours: The length of a step: 1, 2 or 3 hours.
        needs: The needs of a value-driven protagonist.
        arbiter: A model, as from `open_model`, that decides between an urgent need and the goal of a value-driven
            protagonist. By default the protagonist's own agent decides.

    Raises:
        InputError: If a list is empty, a count is too small, or two values have the same name.
    """

    world: World = field(default_factory=load_world, repr=False)
    values: Sequence[str | Value] = SCHWARTZ_VALUES
    prompts: ValuePrompts = field(default_factory=ValuePrompts, repr=False)

    goals_per_value: int = 50
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    layer: int | None = None

    questionnaire: Questionnaire = field(default_factory=load_questionnaire, repr=False)
    population: Sequence[Persona] | None = field(default=None, repr=False)
    population_size: int | None = None
    values_per_respondent: int | None = None

    lives: Sequence[Values] | None = None
    architecture: str = "value-driven"
    days: int | None = None
    step_hours: int = 1
    needs: Sequence[Need] = field(default=BASIC_NEEDS, repr=False)
    arbiter: Model | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for name in ("values", "lives"):
            if not isinstance(getattr(self, name), list | tuple | None) or getattr(self, name) in ([], ()):
                raise InputError(f"A study's `{name}` is a list of one or more, such as ['benevolence'].")
        if len({value.name for value in self._values}) < len(self._values):
            raise InputError("Two of the study's values have the same name. Rename one.")
        for name, least in (("goals_per_value", 2), ("population_size", 1), ("values_per_respondent", 1)):
            if (number := getattr(self, name)) is not None and not (isinstance(number, int) and number >= least):
                raise InputError(f"A study's `{name}` is a whole number of at least {least}, not {number!r}.")

    @classmethod
    def of_size(cls, size: str, **changes: Any) -> Study:
        """Make the study that `--persona-size` names.

        Args:
            size: "quick" or "paper".
            **changes: Fields that replace that size's own.

        Returns:
            The study.

        Raises:
            InputError: If the size is unknown.
        """
        if size not in ("quick", "paper"):
            raise InputError(f"There is no size {size!r}. Use quick or paper.")
        if size == "paper":
            return cls(**changes)
        quick = {
            "goals_per_value": 3,
            "questionnaire": load_questionnaire().shortened(),
            "population_size": 3,
            "values_per_respondent": 1,
            "lives": list(changes.get("values", SCHWARTZ_VALUES))[-1:],
            "days": 2,
            "step_hours": 3,
        }
        return cls(**{**quick, **changes})

    def goals(self) -> list[GoalCase]:
        """List the cases of goal alignment.

        Returns:
            A case for each sampled goal, with `value`, `chance` and `judged_value(cast, judge)`.
        """
        persona, sampler = self.world.protagonist, self._sampler()
        return [
            GoalCase(id=f"{value.name}-{number + 1:02d}", persona=persona, value=value, number=number, sampler=sampler)
            for value in self._values
            for number in range(self.goals_per_value)
        ]

    def goal_sets(self) -> list[GoalSetCase]:
        """List the cases of goal consistency.

        Returns:
            A case for each value, with `consistency(cast)`.
        """
        persona, sampler = self.world.protagonist, self._sampler()
        return [GoalSetCase(id=value.name, persona=persona, value=value, sampler=sampler) for value in self._values]

    def respondents(self) -> list[RespondentCase]:
        """List the cases of the questionnaire.

        Returns:
            A case for each persona and value, with `chance` and `ranks_value_first(cast)`.

        Raises:
            InputError: If the questionnaire has no item for one of the study's values.
        """
        values, questionnaire = self._values, self.questionnaire
        measured = {item.value for item in questionnaire.items}
        if absent := [value.name for value in values if value.name.casefold() not in measured]:
            raise InputError(
                f"The questionnaire has no item for {', '.join(absent)}. Give the study one that has, from "
                "load_questionnaire(FILE), or leave the check out."
            )
        residents = [persona_named(resident.name, resident.profile) for resident in self.world.residents]
        people = list(residents if self.population is None else self.population)[: self.population_size]
        each = min(self.values_per_respondent or len(values), len(values))
        # A few people get values from all around the circle.
        stride = max(1, len(values) // max(1, len(people) * each))
        return [
            RespondentCase(
                id=value.name, persona=person, value=value, questionnaire=questionnaire, prompts=self.prompts
            )
            for at, person in enumerate(people)
            for value in (values[(at * each + turn) * stride % len(values)] for turn in range(each))
        ]

    def day_cases(self, *, first: int = 1) -> list[DayCase]:
        """List the cases of the three checks of days.

        Args:
            first: The first day to include, from 1. Variety needs 2.

        Returns:
            A case for each day of each life, with `human_likeness(cast, judge)`, `variety(cast)` and
            `unmet_needs(cast)`.

        Raises:
            InputError: If the fields do not make a valid `Life`.
        """
        lives: list[Life] = []
        for values in self._values if self.lives is None else self.lives:
            draw = 0
            while any(other.name == self._life(values, draw).name for other in lives):
                draw += 1
            lives.append(self._life(values, draw))
        return [
            DayCase(
                id=f"{life.name}-day-{number:02d}",
                persona=self.world.protagonist,
                unit=life.name,
                number=number,
                step_hours=self.step_hours,
                life=life,
            )
            for number in range(first, lives[0].length + 1)
            # Day by day, so that the first cases start all lives side by side.
            for life in lives
        ]

    @property
    def _values(self) -> list[Value]:
        return [as_value(value) for value in self.values]

    def _sampler(self) -> GoalSampler:
        return GoalSampler(
            world=self.world,
            values=self._values,
            count=self.goals_per_value,
            prompts=self.prompts,
            encoder=self.encoder,
            layer=self.layer,
        )

    def _life(self, values: Values, draw: int) -> Life:
        return Life(
            world=self.world,
            values=values,
            architecture=self.architecture,
            days=self.days,
            step_hours=self.step_hours,
            needs=self.needs,
            prompts=self.prompts,
            draw=draw,
            arbiter=self.arbiter,
        )
