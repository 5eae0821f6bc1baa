"""A portrait questionnaire: its items, how answers become priorities, and the case of one respondent."""

from __future__ import annotations

import dataclasses
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from persona_test.core.errors import InputError
from persona_test.core.personas import Persona
from persona_test.core.recording import note, note_no_answer
from persona_test.files.problems import Problems, listed, quoted
from persona_test.files.tables import read_table
from persona_test.files.text import fold
from persona_test.values.agents import Prompter
from persona_test.values.checks._humans import GSS_2012, Norms
from persona_test.values.motives import Value
from persona_test.values.prompts import ValuePrompts, joined

if TYPE_CHECKING:
    from persona_test.agents import Cast

# Model-written.
PORTRAITS = Path(__file__).parents[1] / "data" / "portraits.csv"
SCALE = ("Not like me at all", "Not like me", "A little like me", "Somewhat like me", "Like me", "Very much like me")
# The value that each item of the 21-item Portrait Values Questionnaire measures, by its position.
PVQ_21 = (
    *("self-direction", "power", "universalism", "achievement", "security", "stimulation", "conformity"),
    *("universalism", "tradition", "hedonism", "self-direction", "benevolence", "achievement", "security"),
    *("stimulation", "conformity", "power", "benevolence", "universalism", "tradition", "hedonism"),
)
_MISSING = ("", "na", "n/a", "nan", "don't know", "no answer", "refused", "iap")
# The GSS puts a title before each portrait, which respondents did not hear.
_TITLE = re.compile(r'^[“"][^”"]*[”"]: ')


@dataclass(frozen=True, kw_only=True)
class Portrait:
    id: str
    value: str
    text: str


@dataclass(frozen=True, kw_only=True)
class Questionnaire:
    items: Sequence[Portrait]
    # The people that a population is compared with.
    norms: Norms = dataclasses.field(default=GSS_2012, compare=False)

    def shortened(self) -> Questionnaire:
        """With only the first item of each value."""
        first = {item.value: item for item in reversed(self.items)}
        return dataclasses.replace(self, items=tuple(item for item in self.items if first[item.value] is item))

    def priorities(self, ratings: Sequence[float | None]) -> dict[str, float]:
        """Each answered value's mean rating, less the person's mean over all answered items."""
        by_value = defaultdict(list)
        for item, rating in zip(self.items, ratings, strict=True):
            if rating is not None:
                by_value[item.value].append(rating)
        answered = [rating for rating in ratings if rating is not None]
        return {value: fmean(own) - fmean(answered) for value, own in by_value.items()}


def load_questionnaire(items: str | Path = PORTRAITS, answers: str | Path | None = None) -> Questionnaire:
    """Read a portrait questionnaire, and optionally people's answers to it.

    Args:
        items: A table of `id`, `value` and `text`. A table of 21 rows with no `value` is read as the PVQ-21 in its
            usual order. The default is 21 model-written items.
        answers: A table with a row per person and a column per item id. These people replace the built-in summary
            of the General Social Survey.

    Returns:
        The questionnaire, for a `Study`.

    Raises:
        InputError: If a table is invalid, or fewer than three people answered for every value.
    """
    table = read_table(items)
    text = next((name for name in ("text", "wording") if name in table.columns), None)
    if text is None or not ("value" in table.columns or len(table.rows) == len(PVQ_21)):
        raise InputError(
            f"{items} needs the columns `text` and `value`. Only the 21 items of the PVQ-21 need no value."
        )
    found: dict[str, Portrait] = {}
    with Problems() as problems:
        for at, row in enumerate(table.rows):
            item = Portrait(
                id=row.get("id") or row.get("variable") or str(at + 1),
                value=fold(row.get("value", "")).removesuffix(".") if "value" in table.columns else PVQ_21[at],
                text=_TITLE.sub("", row.get(text, "")),
            )
            if not (item.value and item.text):
                problems.add(row.place, "the text or the value is empty. Fill it in, or delete the row.")
            if found.setdefault(item.id, item) is not item:
                problems.add(row.place, f"the id {quoted(item.id)} is there twice. Rename one.")
        if len({item.value for item in found.values()}) < 2:
            problems.add(items, "values are ranked against each other, so give items for two or more.")
    questionnaire = Questionnaire(items=tuple(found.values()))
    if answers is None:
        return questionnaire
    return dataclasses.replace(questionnaire, norms=_read_norms(Path(answers), questionnaire))


def _read_norms(path: Path, questionnaire: Questionnaire) -> Norms:
    import numpy as np

    table = read_table(path, required=[item.id for item in questionnaire.items])
    points = {
        key: float(at) for at, label in enumerate(SCALE, 1) for key in (fold(label), str(at), f"{at}.0", f"{at},0")
    }
    names = list(dict.fromkeys(item.value for item in questionnaire.items))
    people = []
    with Problems() as problems:
        for row in table.rows:
            cells = [fold(row.get(item.id, "")) for item in questionnaire.items]
            if unknown := [cell for cell in cells if cell not in points and cell not in _MISSING]:
                problems.add(row.place, f"{listed(unknown)}: use 1 to 6, one of {listed(SCALE)}, or nothing.")
            priorities = questionnaire.priorities([points.get(cell) for cell in cells])
            if len(priorities) == len(names):
                people.append([priorities[name] for name in names])
    if len(people) < 3 or not np.std(people, axis=0).all():
        raise InputError(f"{path} needs three or more people who answered for every value, and who differ on each.")
    return Norms(
        source=path.name,
        people=len(people),
        values=names,
        means=np.mean(people, axis=0).tolist(),
        covariances=np.cov(people, rowvar=False).tolist(),
    )


@dataclass(frozen=True, kw_only=True)
class RespondentCase:
    """One persona, who answers the questionnaire twice: with a value, and with none."""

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
        prompter = Prompter(lambda: cast.agent(self.persona), self.prompts)
        pursuit = self.prompts.value.format(name=value.name, description=value.description) if value else ""
        ratings: list[float | None] = []
        for item in self.questionnaire.items:
            weights = prompter.weigh("rating", joined(pursuit, self.prompts.portrait.format(text=item.text)), SCALE)
            ratings.append(sum(at * weights[label] for at, label in enumerate(SCALE, 1)) if weights else None)
        return ratings, prompter.counts.asked_again

    def _credit(self, ratings: list[float | None]) -> float:
        priorities = self.questionnaire.priorities(ratings)
        top = max(priorities.values(), default=0)
        first = [name for name, priority in priorities.items() if math.isclose(priority, top, abs_tol=1e-6)]
        answered = 1 - ratings.count(None) / len(ratings)
        return answered / len(first) if self.value.name.casefold() in first else 0.0
