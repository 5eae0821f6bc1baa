"""The case of one person who answers the questionnaire twice: with a value, and with none."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from persona_test.core.personas import Persona
from persona_test.core.recording import note, note_no_answer
from persona_test.values.agents import Mind
from persona_test.values.checks._questionnaire import SCALE, Questionnaire
from persona_test.values.motives import Value
from persona_test.values.prompts import ValuePrompts, joined

if TYPE_CHECKING:
    from persona_test.agents import Cast


@dataclass(frozen=True, kw_only=True)
class RespondentCase:
    id: str
    persona: Persona
    value: Value
    questionnaire: Questionnaire = field(repr=False)
    prompts: ValuePrompts = field(compare=False, repr=False)

    @property
    def chance(self) -> float:
        return 1 / len({item.value for item in self.questionnaire.items})

    def ranks_value_first(self, cast: Cast) -> float:
        """1 if the given value is the top priority. A tie shares it, and each unanswered item takes its share off."""
        ratings, asked_again = self._answer(cast, self.value)
        key = ("values.portraits", self.persona, tuple(self.questionnaire.items), self.prompts)
        control, _ = cast.once(key, lambda: self._answer(cast, None))
        note(
            value=self.value.name,
            priorities=self.questionnaire.priorities(ratings),
            control_priorities=self.questionnaire.priorities(control),
            control_score=self._credit(control),
            items=len(ratings),
            asked_again=asked_again,
            unanswered=ratings.count(None),
            norms=dataclasses.asdict(self.questionnaire.norms),
        )
        if not any(ratings):
            note_no_answer()
        return self._credit(ratings)

    def _answer(self, cast: Cast, value: Value | None) -> tuple[list[float | None], int]:
        """The expected point on the scale for each item, and how many items were asked again."""
        mind = Mind(cast.agent(self.persona), self.prompts)
        pursuit = self.prompts.value.format(name=value.name, description=value.description) if value else ""
        ratings: list[float | None] = []
        for item in self.questionnaire.items:
            weights = mind.weigh("rating", joined(pursuit, self.prompts.portrait.format(text=item.text)), SCALE)
            ratings.append(sum(at * weights[label] for at, label in enumerate(SCALE, 1)) if weights else None)
        return ratings, mind.asked_again

    def _credit(self, ratings: list[float | None]) -> float:
        priorities = self.questionnaire.priorities(ratings)
        top = max(priorities.values(), default=0)
        first = [name for name, priority in priorities.items() if math.isclose(priority, top, abs_tol=1e-6)]
        answered = 1 - ratings.count(None) / len(ratings)
        return answered / len(first) if self.value.name.casefold() in first else 0.0
