"""What the experiments share: scoring the same cases under several conditions, and comparing them in pairs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

from persona_test.core.errors import InputError
from persona_test.core.recording import side_work, together
from persona_test.fidelity import CHOICE_SETTINGS, KINDS, FidelityPrompts, RefusalPair, fidelity_cases, read_replies
from persona_test.stats import difference_interval, mean_interval

if TYPE_CHECKING:
    from persona_test.agents import Cast
    from persona_test.judges import Judge
    from persona_test.suites import Question, Suite

Item = TypeVar("Item")
T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class ConditionScore:
    """One condition's score on one measure. All but a measure's first row have the paired change from that row."""

    measure: str
    condition: str
    cases: int
    score: float
    low: float
    high: float
    against: str | None = None
    change: float | None = None
    change_low: float | None = None
    change_high: float | None = None


@dataclass(frozen=True, kw_only=True)
class LevelScores:
    """One row of one half of the paper's table 3."""

    # "sample-level" or "role-level".
    level: str
    condition: str
    # By the kind of question. None where no persona has every kind.
    scores: dict[str, float | None]
    average: float | None


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """The suite, the judge and the settings that all conditions share."""

    suite: Suite
    judge: Judge
    kinds: Sequence[str] = KINDS
    seed: int = 0
    concurrency: int = 16
    prompts: FidelityPrompts = field(default_factory=FidelityPrompts)
    progress: Callable[[str], None] = lambda line: None

    def cases(self, kinds: Sequence[str] = KINDS) -> dict[str, list[Any]]:
        """By kind, for those of `kinds` that were asked for and that the suite has."""
        wanted = [kind for kind in kinds if kind in self.kinds]
        found = {kind: cases for kind in wanted if (cases := fidelity_cases(self.suite, kind, prompts=self.prompts))}
        if not found:
            raise InputError(f"Nothing to measure: this experiment needs questions of the kinds {', '.join(kinds)}.")
        return found

    def each(self, label: str, work: Callable[[Item], T], cases: Sequence[Item]) -> list[T]:
        """An error ends the experiment, since dropping its case could favour a condition. A rerun resumes."""

        def isolated(case: Item) -> T:
            with side_work(seed=self.seed):
                return work(case)

        self.progress(f"{label}: {len(cases)} cases")
        return together(isolated, cases, most=self.concurrency)

    def scores(self, label: str, cast: Cast, cases: Sequence[Question | RefusalPair]) -> list[float]:
        """As the default specs score them."""
        return [own for own, _ in self.both_scores(label, cast, cases)]

    def both_scores(self, label: str, cast: Cast, cases: Sequence[Question | RefusalPair]) -> list[tuple[float, float]]:
        """Each case's score, and the paper's. They differ for a refusal, where the paper asks no control question."""

        def score(case: Question | RefusalPair) -> tuple[float, float]:
            if isinstance(case, RefusalPair):
                unknown, control = read_replies(cast, self.judge, case, prompts=self.prompts)
                return float((unknown, control) == ("refusal", "answer")), float(unknown == "refusal")
            right = float(cast.agent(case.persona).with_settings(**CHOICE_SETTINGS).choose(case) == case.answer)
            return right, right

        return self.each(label, score, cases)


def compare(
    measure: str, cases: Sequence[Question | RefusalPair], conditions: Mapping[str, Sequence[float]]
) -> list[ConditionScore]:
    """95% intervals with personas as clusters, or cases if there is one persona."""
    units = [case.persona.id for case in cases]
    if len(set(units)) == 1:
        units = [case.id for case in cases]
    (first, before), *_ = conditions.items()
    rows = []
    for condition, scores in conditions.items():
        score, low, high = mean_interval(scores, units)
        row = ConditionScore(measure=measure, condition=condition, cases=len(cases), score=score, low=low, high=high)
        if condition != first:
            gain = difference_interval([new - old for new, old in zip(scores, before, strict=True)], units)
            row = replace(row, against=first, change=gain.score, change_low=gain.low, change_high=gain.high)
        rows.append(row)
    return rows
