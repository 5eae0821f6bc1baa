"""Validates a judge: it must tell texts that are known to be good from texts that are known to be bad."""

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
from persona_test.core.recording import together
from persona_test.judges._rubric import Control, Rubric, as_controls
from persona_test.models import NotCached

T = TypeVar("T")

LEAST_AUC = 0.8
# Between the means of the good and the bad examples, as a fraction of the scale.
LEAST_GAP = 0.2


class UnreadableJudge(ModelError):
    """The judge replied, but with none of the answers that it was offered."""


@dataclass(frozen=True)
class JudgeStatus:
    level: Literal["tested", "untested", "failed"]
    evidence: str


class Validator:
    """Sends validation examples to one judge, once for each subject however many cases and threads ask."""

    def __init__(self, better_judge: str) -> None:
        self._better_judge = better_judge
        self._lock = threading.Lock()
        self._locks: dict[Hashable, threading.Lock] = {}
        self._found: dict[Hashable, JudgeStatus] = {}

    def __deepcopy__(self, memo: object) -> Validator:
        return self

    def on_rubric(self, judge: str, rubric: Rubric, score: Callable[[Control], float]) -> JudgeStatus:
        """`score` rates an example from 0 to 1."""
        if not rubric.good:
            remedy = "Add them with Rubric(good=[...], bad=[...])."
            return JudgeStatus("untested", f"The rubric {rubric.name!r} has no validation examples. {remedy}")

        def validate() -> JudgeStatus:
            scores = _answers(score, as_controls([*rubric.good, *rubric.bad]))
            # An unreadable answer counts as the worst one.
            good = [0.0 if given is None else given for given in scores[: len(rubric.good)]]
            bad = [1.0 if given is None else given for given in scores[len(rubric.good) :]]
            high, low = (rubric.low + fmean(side) * (rubric.high - rubric.low) for side in (good, bad))
            metrics = (
                f"On {rubric.name!r}, {judge} gave {len(good)} good examples a mean of {high:.1f} "
                f"and {len(bad)} bad ones {low:.1f}, from {rubric.low:g} to {rubric.high:g}"
            )
            return self._verdict([good], [bad], metrics, scores.count(None))

        return self._once(rubric, validate)

    def on_question(
        self,
        judge: str,
        question: Hashable,
        controls: Sequence[tuple[str, Control]],
        weigh: Callable[[Control], Mapping[str, float]],
    ) -> JudgeStatus:
        """`controls` pairs each example with its right option, which should get more probability than the others."""
        if len({answer for answer, _ in controls}) < 2:
            remedy = "Add them with controls={option: texts}."
            return JudgeStatus("untested", f"The judge's question needs validation examples for two options. {remedy}")

        def validate() -> JudgeStatus:
            weights = _answers(weigh, [control for _, control in controls])
            # Each option counts alike, so that a judge that always picks the commonest one gains nothing.
            good: dict[str, list[float]] = {}
            bad: dict[str, list[float]] = {}
            for (answer, control), given in zip(controls, weights, strict=True):
                good.setdefault(answer, []).append(given[answer] if given else 0.0)
                bad.setdefault(answer, []).extend(given[o] if given else 1.0 for o in control.options if o != answer)
            right, wrong = (fmean(map(fmean, side.values())) for side in (good, bad))
            metrics = (
                f"On {len(controls)} validation examples, {judge} gave the right option a probability of {right:.0%} "
                f"and each other option {wrong:.0%}"
            )
            return self._verdict(list(good.values()), list(bad.values()), metrics, weights.count(None))

        return self._once((question, tuple(controls)), validate)

    def _verdict(self, good: list[list[float]], bad: list[list[float]], metrics: str, unreadable: int) -> JudgeStatus:
        auc = fmean(fmean((a > b) + (a == b) / 2 for a in above for b in below) for above in good for below in bad)
        gap = fmean(map(fmean, good)) - fmean(map(fmean, bad))
        metrics += f" (AUC {auc:.2f}" + (f"; {unreadable} answers were unreadable)." if unreadable else ").")
        if round(auc, 9) >= LEAST_AUC and round(gap, 9) >= LEAST_GAP:
            return JudgeStatus("tested", metrics)
        needs = f"It needs an AUC of {LEAST_AUC}, and means that are a fifth of the scale apart."
        return JudgeStatus("failed", f"{metrics} {needs} {self._better_judge}")

    def _once(self, key: Hashable, validate: Callable[[], JudgeStatus]) -> JudgeStatus:
        with self._lock:
            lock = self._locks.setdefault(key, threading.Lock())
        with lock:
            if key not in self._found:
                self._found[key] = _outside_the_case(validate)
            return self._found[key]


def _outside_the_case(validate: Callable[[], JudgeStatus]) -> JudgeStatus:
    """The validation examples belong to no case."""
    case = current_case()
    context = CaseContext(seed=case.seed, state=case.state)
    try:
        with context:
            return validate()
    except NotCached:
        return JudgeStatus(
            "untested", "The judge's validation is not in the cache. Run once with --persona-cache auto."
        )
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
