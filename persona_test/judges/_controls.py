"""Whether a judge tells planted good texts from planted bad ones."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, TypeVar

from persona_test.core.context import CaseContext, current_case
from persona_test.core.errors import ModelError, PersonaTestError
from persona_test.core.events import FailedCall
from persona_test.core.observations import flattened
from persona_test.core.recording import (
    together,
)
from persona_test.judges._rubric import Control, Rubric, as_controls
from persona_test.models import NotCached

T = TypeVar("T")

LEAST_AUC = 0.8
# Between the means of the good and the bad controls, as a share of the scale.
LEAST_GAP = 0.2


class UnreadableJudge(ModelError):
    """The judge replied, but with none of the answers that it was offered."""


@dataclass(frozen=True)
class Trust:
    level: Literal["tested", "untested", "failed"]
    evidence: str


class Examiner:
    """Puts controls to one judge, once for each subject however many cases and threads ask."""

    def __init__(self, better_judge: str) -> None:
        self._better_judge = better_judge
        self._lock = threading.Lock()
        self._turns: dict[Hashable, threading.Lock] = {}
        self._found: dict[Hashable, Trust] = {}

    def __deepcopy__(self, memo: object) -> Examiner:
        return self

    def on_rubric(self, judge: str, rubric: Rubric, score: Callable[[Control], float]) -> Trust:
        """`score` rates a control from 0 to 1."""
        if not rubric.good:
            return Trust("untested", f"The rubric {rubric.name!r} has no controls. Add Rubric(good=[...], bad=[...]).")

        def examine() -> Trust:
            scores = _answers(score, as_controls([*rubric.good, *rubric.bad]))
            # An unreadable answer counts as the worst one.
            good = [0.0 if given is None else given for given in scores[: len(rubric.good)]]
            bad = [1.0 if given is None else given for given in scores[len(rubric.good) :]]
            high, low = (rubric.low + fmean(side) * (rubric.high - rubric.low) for side in (good, bad))
            figures = (
                f"On {rubric.name!r}, {judge} gave {len(good)} good controls a mean of {high:.1f} "
                f"and {len(bad)} bad ones {low:.1f}, from {rubric.low:g} to {rubric.high:g}"
            )
            return self._verdict([good], [bad], figures, scores.count(None))

        return self._once(rubric, examine)

    def on_question(
        self,
        judge: str,
        question: Hashable,
        controls: Sequence[tuple[str, Control]],
        weigh: Callable[[Control], Mapping[str, float]],
    ) -> Trust:
        """`controls` pairs each with its right option. A weight on that option is good, and one on any other is bad."""
        if len({answer for answer, _ in controls}) < 2:
            return Trust("untested", "The judge's question has no controls for two of its options. Add controls=.")

        def examine() -> Trust:
            weights = _answers(weigh, [control for _, control in controls])
            # Each option counts alike, so that a judge that always picks the commonest one gains nothing.
            good: dict[str, list[float]] = {}
            bad: dict[str, list[float]] = {}
            for (answer, control), given in zip(controls, weights, strict=True):
                good.setdefault(answer, []).append(given[answer] if given else 0.0)
                bad.setdefault(answer, []).extend(given[o] if given else 1.0 for o in control.options if o != answer)
            right, wrong = (fmean(map(fmean, side.values())) for side in (good, bad))
            figures = f"On {len(controls)} controls, {judge} put {right:.0%} on the right option, {wrong:.0%} on others"
            return self._verdict(list(good.values()), list(bad.values()), figures, weights.count(None))

        return self._once((question, tuple(controls)), examine)

    def _verdict(self, good: list[list[float]], bad: list[list[float]], figures: str, unreadable: int) -> Trust:
        auc = fmean(fmean((a > b) + (a == b) / 2 for a in above for b in below) for above in good for below in bad)
        gap = fmean(map(fmean, good)) - fmean(map(fmean, bad))
        figures += f" (AUC {auc:.2f}" + (f"; {unreadable} answers were unreadable)." if unreadable else ").")
        if round(auc, 9) >= LEAST_AUC and round(gap, 9) >= LEAST_GAP:
            return Trust("tested", figures)
        needs = f"It needs an AUC of {LEAST_AUC} and means a fifth of the scale apart."
        return Trust("failed", f"{figures} {needs} {self._better_judge}")

    def _once(self, key: Hashable, examine: Callable[[], Trust]) -> Trust:
        with self._lock:
            turn = self._turns.setdefault(key, threading.Lock())
        with turn:
            if key not in self._found:
                self._found[key] = _aside(examine)
            return self._found[key]


def _aside(examine: Callable[[], Trust]) -> Trust:
    """The controls belong to no case."""
    case = current_case()
    context = CaseContext(seed=case.seed, state=case.state)
    try:
        with context:
            return examine()
    except NotCached:
        return Trust("untested", "The cache lacks the judge's controls. Run once with --persona-cache use.")
    except PersonaTestError as error:
        # A body that swallows this must not pass.
        case.add(
            *(event for event in flattened(context.events) if isinstance(event, FailedCall) and event.error is error)
        )
        raise


def _answers(ask: Callable[[Control], T], controls: Sequence[Control]) -> list[T | None]:
    def answer(control: Control) -> T | None:
        try:
            return ask(control)
        except UnreadableJudge:
            return None

    return together(answer, controls)
