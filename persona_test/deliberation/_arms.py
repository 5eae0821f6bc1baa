"""Deliberation as an experiment: the same panels under two or more sets of rules, compared in pairs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from persona_test.core.errors import InputError
from persona_test.core.results import Analysis, CaseResult, Figure, Findings
from persona_test.deliberation._discussion import Seat
from persona_test.files.problems import listed
from persona_test.stats import mean_interval
from persona_test.stats.contrast import CONTRAST_METHOD, PairedContrast, paired_contrast


class ArmScore(NamedTuple):
    """One member's score in one arm of one discussion."""

    arm: str
    discussion: str
    speaker: str
    score: float


def contrast_arms(scores: Iterable[ArmScore], arm: str, control: str) -> tuple[PairedContrast | None, int]:
    """The contrast of `arm` with `control`, if any member has a score in both, and how many have one in only one."""
    sides: dict[str, dict[tuple[str, str], list[float]]] = defaultdict(lambda: defaultdict(list))
    for one in scores:
        sides[one.arm][one.discussion, one.speaker].append(one.score)
    treated, untreated = sides[arm], sides[control]
    pairs = sorted(treated.keys() & untreated.keys())
    differences = [fmean(treated[pair]) - fmean(untreated[pair]) for pair in pairs]
    contrast = paired_contrast(differences, [discussion for discussion, _ in pairs]) if pairs else None
    return contrast, len(treated.keys() ^ untreated.keys())


def check_control(control: str, arms: Sequence[str]) -> None:
    if not arms:
        raise InputError(
            "No discussion names an arm. Give plan_discussions `arms=`, or add `arm` to the recorded transcripts."
        )
    if control not in arms:
        raise InputError(f"The control arm {control!r} is not among the arms. Choose one of {listed(arms)}.")


@dataclass(frozen=True)
class ArmContrast(Analysis):
    """Reports each arm's score, and its paired difference from the control arm.

    Each member is compared with themselves in the same panel. The panel is the cluster of every interval.

    Args:
        control: The name of the arm that the others are compared with.
    """

    control: str

    def notes_on(self, case: Seat) -> dict[str, str]:
        """Keep the seat's arm with its result."""
        return {"arm": case.arm}

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        scores = [ArmScore(case.notes["arm"], case.unit, case.persona, case.score or 0.0) for case in cases]
        arms = sorted({one.arm for one in scores} - {""}, key=lambda arm: (arm != self.control, arm))
        check_control(self.control, arms)
        figures, remarks = [], []
        for arm in arms:
            own = [one for one in scores if one.arm == arm]
            value, low, high = mean_interval([one.score for one in own], [one.discussion for one in own])
            remark = "The interval is a 95% Korn–Graubard interval over panels."
            figures.append(Figure(name=f"arm {arm}", value=value, low=low, high=high, remark=remark))
        for arm in arms[1:]:
            name, (contrast, unpaired) = f"{arm} − {self.control}", contrast_arms(scores, arm, self.control)
            if contrast:
                remark = f"The interval is {CONTRAST_METHOD}. Each of the {contrast.clusters} panels is one cluster."
                figures.append(
                    Figure(name=name, value=contrast.mean, low=contrast.low, high=contrast.high, remark=remark)
                )
                remarks.append(f"{name} is {contrast}, so the score in {arm} is {contrast.finding}.")
            if unpaired:
                remarks.append(f"Seats that have a score in only one of {arm} and {self.control}: {unpaired}.")
        return Findings(figures=figures, remarks=remarks)
