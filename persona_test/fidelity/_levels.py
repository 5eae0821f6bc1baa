"""PoliSim's two ways to average a check (its table 3): over all questions, and over the people who have every kind."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import NamedTuple

from persona_test.core.results import Analysis, CaseResult, Figure, Findings
from persona_test.stats import Interval, mean_interval

SAMPLE_LEVEL, ROLE_LEVEL = "sample-level", "role-level"


class PaperScore(NamedTuple):
    """One case as the paper scores it: accuracy, or for a refusal case the rejection of the unknown question."""

    persona: str
    has_every_kind: bool
    score: float


def sample_level(scores: Sequence[PaperScore]) -> Interval:
    """Every question counts the same. The interval still treats a persona as one cluster."""
    sizes = Counter(one.persona for one in scores)
    personas = [one.persona for one in scores]
    return mean_interval([one.score for one in scores], personas, weights=[sizes[persona] for persona in personas])


def role_level(scores: Sequence[PaperScore]) -> Interval | None:
    """Every persona that has all of the suite's kinds of question counts the same. None if there is no such persona."""
    kept = [one for one in scores if one.has_every_kind]
    return mean_interval([one.score for one in kept], [one.persona for one in kept]) if kept else None


@dataclass(frozen=True)
class PoliSimScores(Analysis):
    """Reports a fidelity check's sample-level and role-level scores, as PoliSim defines them.

    The sample-level score is the mean over all questions. The role-level score is the mean of the personas' own means,
    among those that have every kind of question in the suite. For the refusal check, both are rejection rates.
    """

    def notes_on(self, case: object) -> dict[str, bool]:
        """Keep whether the case's persona has every kind of question. Only a case from `fidelity_cases` knows."""
        return {"has_every_kind": getattr(case, "has_every_kind", False)}

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        is_refusal = any("unknown" in case.notes for case in cases)
        scores = [
            PaperScore(
                case.persona,
                case.notes["has_every_kind"],
                float(case.notes.get("unknown") == "refusal") if is_refusal else case.score or 0.0,
            )
            for case in cases
        ]

        def figure(level: str, found: Interval | None, remark: str) -> Figure:
            name = f"{level} {'rejection rate' if is_refusal else 'accuracy'}"
            if found is None:
                return Figure(name=name, value=None, remark=remark)
            return Figure(name=name, value=found.score, low=found.low, high=found.high, remark=remark, headline=True)

        return Findings(
            figures=[
                figure(SAMPLE_LEVEL, sample_level(scores), f"Questions: {len(scores)}."),
                figure(ROLE_LEVEL, role_level(scores), _describe_roles(scores)),
            ]
        )


def _describe_roles(scores: Sequence[PaperScore]) -> str:
    by_persona: dict[str, list[float]] = {}
    for one in scores:
        if one.has_every_kind:
            by_persona.setdefault(one.persona, []).append(one.score)
    text = f"Personas with every kind of question: {len(by_persona)} of {len({one.persona for one in scores})}."
    if len(by_persona) > 1:
        text += f" Their scores have a standard deviation of {stdev(map(fmean, by_persona.values())):.2f}."
    return text
