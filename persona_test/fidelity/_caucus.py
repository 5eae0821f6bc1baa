"""Decisions beside those of a person's caucus."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING

from persona_test.core.results import Analysis, CaseResult, Figure, Findings
from persona_test.stats import mean_interval

if TYPE_CHECKING:
    from persona_test.suites import Question


def caucus_majority(question: Question, traits: Sequence[str] = ("caucus", "party", "group")) -> float | None:
    """The score of answering as most others of the persona's caucus did. Tied answers share the credit.

    The caucus is the first of `traits` that the persona has. Without one, or without others in it, there is no score.
    """
    persona = question.persona
    trait = next((trait for trait in traits if persona.traits.get(trait)), None)
    if trait is None:
        return None
    caucus = persona.traits[trait]
    others = Counter(
        answer for peer, answer in question.peers if peer.traits.get(trait) == caucus and peer.id != persona.id
    )
    if not others:
        return None
    most = max(others.values())
    # A scale that is split at its median has no majority, and leaving oneself out would make every guess wrong.
    slack = 2 if question.ordered and others.total() >= 10 else 0
    leading = [answer for answer, count in others.items() if count >= most - slack]
    return (question.answer in leading) / len(leading)


@dataclass(frozen=True)
class BrokenRanks(Analysis):
    """The score on just the decisions that `baseline` gets wrong, where a label cannot stand in for the person."""

    baseline: str = "caucus majority"

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        known = [case for case in cases if self.baseline in case.baselines]
        if not known:
            return Findings(remarks=["No persona shares a caucus, party or group with another who got its question."])
        broken = [case for case in known if case.baselines[self.baseline] == 0]
        kept = [case for case in known if case.baselines[self.baseline] == 1]
        sides = [
            _figure("where the person broke ranks", broken, len(known), headline=True),
            _figure("where the person kept ranks", kept, len(known), headline=False),
        ]
        if not (broken and kept):
            return Findings(figures=sides)
        value, low, high, chance = (
            fmean(getattr(side, name) or 0.0 for side in sides) for name in ("value", "low", "high", "shuffled")
        )
        remark = "Voting with the caucus, against it, or by a coin gets a half."
        both = Figure(name="the mean of both", value=value, low=low, high=high, shuffled=chance or None, remark=remark)
        return Findings(figures=[*sides, both])


def _figure(name: str, cases: Sequence[CaseResult], total: int, *, headline: bool) -> Figure:
    remark = f"{len(cases)} of {total} decisions"
    if not cases:
        return Figure(name=name, value=None, remark=remark)
    score, low, high = mean_interval([case.score or 0.0 for case in cases], [case.unit for case in cases])
    # On these decisions the caucus gets 0 or 1 by definition, so a coin is the baseline.
    chance = fmean(case.baselines.get("chance", 0.0) for case in cases) or None
    return Figure(name=name, value=score, low=low, high=high, shuffled=chance, remark=remark, headline=headline)
