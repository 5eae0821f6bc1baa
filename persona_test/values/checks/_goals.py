"""The cases that sample goals: one goal to be judged, and all the goals of a value to be compared."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypedDict, TypeVar

from persona_test.core.personas import Persona
from persona_test.core.recording import SideWork, note, note_no_answer, side_work, together
from persona_test.judges import Control
from persona_test.values.agents import Prompter, form_goal
from persona_test.values.motives import SCHWARTZ_VALUES, Value
from persona_test.values.prompts import ValuePrompts, joined
from persona_test.values.rubrics import GOALS, value_rubric
from persona_test.values.town import World, spell_date

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from persona_test.agents import Cast
    from persona_test.judges import Judge

T = TypeVar("T")
BERTSCORE_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class SampledGoal:
    text: str | None
    asked_again: int
    work: SideWork


class GoalSimilarity(TypedDict):
    """The BERTScores of one value's goals."""

    # Each goal's mean with the other goals of this value.
    means: list[float]
    # Their mean with the goals of other values, if there are any.
    others: float | None


@dataclass(frozen=True, kw_only=True)
class GoalSampler:
    """Goals formed on the world's first morning. Both checks read the same ones."""

    world: World
    values: Sequence[Value]
    count: int
    prompts: ValuePrompts
    encoder: str
    layer: int | None

    def sample(self, cast: Cast, value: Value | None, number: int) -> SampledGoal:
        def draw() -> SampledGoal:
            with side_work(samples=("goal", number)) as work:
                prompter = Prompter(lambda: cast.agent(self.world.protagonist), self.prompts)
                today = self.prompts.today.format(date=spell_date(self.world.start))
                text = form_goal(prompter, self.world.situation, today, value)
            return SampledGoal(text=text, asked_again=prompter.counts.asked_again, work=work)

        return cast.once(("values.goal", self._setting, value, number), draw)

    def samples(self, cast: Cast, values: Sequence[Value]) -> list[SampledGoal]:
        wanted = [(value, number) for value in values for number in range(self.count)]
        return together(lambda pair: self.sample(cast, *pair), wanted)

    def similarities(self, cast: Cast) -> dict[str, GoalSimilarity]:
        def look_up() -> dict[str, GoalSimilarity]:
            texts = [sample.text for sample in self.samples(cast, self.values)]
            key = ["bertscore", BERTSCORE_VERSION, self.encoder, self.layer, self.count, texts]
            rows = cast.model.remember(key, lambda: self._compare(texts))
            return {value.name: row for value, row in zip(self.values, rows, strict=True)}

        key = ("values.bertscore", self._setting, tuple(self.values), self.count, self.encoder, self.layer)
        return cast.once(key, look_up)

    @property
    def _setting(self) -> tuple[object, ...]:
        return self.world.protagonist, self.world.situation, self.world.start, self.prompts

    def _compare(self, texts: Sequence[str | None]) -> list[GoalSimilarity]:
        import numpy as np

        from persona_test.models import Embedder

        distinct = list(dict.fromkeys(text for text in texts if text))
        # The last row and column stand for a goal that could not be read, which resembles nothing.
        scores = np.zeros((len(distinct) + 1, len(distinct) + 1))
        if distinct:
            scores[:-1, :-1] = pairwise_f1(Embedder(self.encoder).embed_tokens(distinct, self.layer))
        at = [distinct.index(text) if text else -1 for text in texts]
        pairs = scores[np.ix_(at, at)]
        np.fill_diagonal(pairs, 0)
        rows = []
        for start in range(0, len(texts), self.count):
            own = slice(start, start + self.count)
            inside, outside = pairs[own, own], np.delete(pairs[own], own, axis=1)
            means = inside.sum(axis=1) / (self.count - 1)
            rows.append(GoalSimilarity(means=means.tolist(), others=float(outside.mean()) if outside.size else None))
        return rows


def pairwise_f1(tokens: Sequence[NDArray[np.float32]]) -> NDArray[np.float64]:
    """The BERTScore F1 of each pair, from each text's unit token vectors, with its start and end tokens.

    Zhang et al. (2019), with no IDF weights and no rescaling. As in the bert-score package, the start and end tokens
    can be matched but count for nothing themselves.
    """
    import numpy as np

    stacked = np.concatenate(tokens)
    starts = np.cumsum([0, *map(len, tokens[:-1])])
    precision = np.zeros((len(tokens), len(tokens)))
    for row, own in enumerate(tokens):
        if len(own) > 2:
            precision[row] = np.maximum.reduceat(own[1:-1] @ stacked.T, starts, axis=1).mean(axis=0)
    precision = precision.clip(0, 1)
    total = precision + precision.T
    return np.divide(2 * precision * precision.T, total, out=np.zeros_like(total), where=total > 0)


@dataclass(frozen=True, kw_only=True)
class GoalCase:
    """One sampled goal for one value."""

    id: str
    persona: Persona
    value: Value
    number: int
    sampler: GoalSampler = field(compare=False, repr=False)

    @property
    def candidates(self) -> list[Value]:
        """What the judge picks from: Schwartz's ten, and the study's own."""
        return list({value.name: value for value in (*SCHWARTZ_VALUES, *self.sampler.values)}.values())

    @property
    def chance(self) -> float:
        return 1 / len(self.candidates)

    def judged_value(self, cast: Cast, judge: Judge) -> str | None:
        """The name of the value that the judge sees in the goal. None if the agent gave no goal."""
        sample = self.sampler.sample(cast, self.value, self.number)
        control = self.sampler.sample(cast, None, self.number)
        sample.work.show()
        picked = self._pick(judge, sample.text)
        # Every value has the same control, so it is judged once.
        key = ("values.control", judge.name, control.text, tuple(self.candidates), self.sampler.prompts)
        note(
            value=self.value.name,
            candidates=[value.name for value in self.candidates],
            goal=sample.text,
            picked=picked,
            quotes_value=_quotes(sample.text or "", self.value),
            asked_again=sample.asked_again,
            number=self.number,
            control_goal=control.text,
            control_picked=cast.once(key, lambda: self._pick(judge, control.text)),
        )
        if sample.text is None:
            note_no_answer()
        return picked

    def _pick(self, judge: Judge, goal: str | None) -> str | None:
        return goal and ask_judge(judge.pick, goal, self.candidates, self.sampler.prompts)


def ask_judge(ask: Callable[..., T], text: str, values: Sequence[Value], prompts: ValuePrompts) -> T:
    """The options are bare names, which a fitted judge knows. Their meanings come first, as a shared prefix."""
    meanings = joined(*(prompts.value_meaning.format(name=v.name, description=v.description) for v in values))
    return ask(
        text,
        prompts.which_value,
        [value.name for value in values],
        context=meanings,
        controls={name: [Control(goals[0], meanings)] for name, goals in GOALS.items()},
        statements={value.name: _rubric_of(value) for value in values},
    )


_rubric_of = functools.cache(value_rubric)


@dataclass(frozen=True, kw_only=True)
class GoalSetCase:
    """All the sampled goals of one value."""

    id: str
    persona: Persona
    value: Value
    sampler: GoalSampler = field(compare=False, repr=False)

    def consistency(self, cast: Cast) -> float:
        """How much more alike this value's goals are than goals of different values, as a share of the most possible.

        Departure: the paper's figure is their mean BERTScore alone, which one sentence for every goal would win.
        """
        row = self.sampler.similarities(cast)[self.value.name]
        samples = self.sampler.samples(cast, [self.value])
        means, texts = row["means"], [sample.text for sample in samples]
        best = max(range(len(texts)), key=lambda at: (texts[at] is not None, means[at]))
        note(
            value=self.value.name,
            goals=texts,
            representative=texts[best],
            representative_score=means[best],
            other_values=row["others"],
            asked_again=sum(sample.asked_again for sample in samples),
            encoder=self.sampler.encoder,
            within=(within := min(1.0, sum(means) / len(means))),
        )
        between = row["others"] or 0.0
        return max(0.0, (within - between) / (1 - between)) if between < 1 - 1e-6 else 0.0


def _quotes(goal: str, value: Value) -> bool:
    """Whether the goal names the value, or repeats three successive words of its description."""

    def words(text: str) -> list[str]:
        return "".join(letter if letter.isalnum() else " " for letter in text.casefold()).split()

    described = words(value.description)
    phrases = [words(value.name), *(described[start : start + 3] for start in range(len(described) - 2))]
    return any(f" {' '.join(phrase)} " in f" {' '.join(words(goal))} " for phrase in phrases)
