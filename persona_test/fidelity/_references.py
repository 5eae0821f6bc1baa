"""Reference scores that need no model: the caucus's majority, and rules that pick a passage by its surface."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING

from persona_test.core.results import Analysis, CaseResult, Figure, Findings
from persona_test.replies.substance import words_of
from persona_test.stats import mean_interval
from persona_test.suites import Question, Suite

if TYPE_CHECKING:
    from persona_test.suites import Question


def caucus_majority(question: Question, traits: Sequence[str] = ("caucus", "party", "group")) -> float | None:
    """Score the answer that most other members of the persona's caucus gave. Use it in `beside=` or `beats=`.

    Args:
        question: The case.
        traits: The traits that may name the caucus. The first one that the persona has is used.

    Returns:
        1 if that answer is right and 0 if not. Tied answers share the credit. It is None if the persona has no
        caucus, or nobody else in it got the question.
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
    """Reports the score on the decisions where the person voted against their caucus, and on the others.

    Args:
        baseline: The name under which `beside=` or `beats=` lists `caucus_majority`.
    """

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
    # On these decisions the caucus gets 0 or 1 by definition, so chance is the reference.
    chance = fmean(case.baselines.get("chance", 0.0) for case in cases) or None
    return Figure(name=name, value=score, low=low, high=high, shuffled=chance, remark=remark, headline=headline)


class Shortcuts:
    """Each method gives the score of one rule on one of the suite's opinion or debate questions."""

    def __init__(self, suite: Suite) -> None:
        questions = [*suite.questions("opinion"), *suite.questions("debate")]
        self._uses = Counter(option for question in questions for option in question.options)
        # For each passage, the caucuses for whose members it was right, and those for whose members it was wrong.
        self._sides: dict[str, set[tuple[str, bool]]] = defaultdict(set)
        for question in questions:
            for option in question.options:
                self._sides[option].add((_caucus(question), option == question.answer))
        self._counts: dict[str, tuple[Counter[str], Counter[str]]] = {}

    def rarest_passage(self, question: Question) -> float:
        return _credit(question, lambda option: -self._uses[option])

    def party_words(self, question: Question) -> float:
        """Naive Bayes on the suite's other passages."""
        caucus = _caucus(question)
        if caucus not in self._counts:
            self._counts[caucus] = self._words(self._sides, caucus)
        (ours, theirs), own = self._counts[caucus], self._words(question.options, caucus)
        ours, theirs = ours - own[0], theirs - own[1]
        odds = (theirs.total() + 1) / (ours.total() + 1)

        def leaning(option: str) -> float:
            known = [word for word in set(words_of(option)) if word in ours or word in theirs]
            return round(sum(math.log(odds * (ours[word] + 0.5) / (theirs[word] + 0.5)) for word in known), 9)

        return _credit(question, leaning)

    def _words(self, passages: Iterable[str], caucus: str) -> tuple[Counter[str], Counter[str]]:
        """Those of the caucus's side, and of the other. What is wrong for another caucus counts as its own."""
        ours, theirs = Counter[str](), Counter[str]()
        for passage in passages:
            for is_ours in {(name == caucus) == is_right for name, is_right in self._sides.get(passage, ())}:
                (ours if is_ours else theirs).update(set(words_of(passage)))
        return ours, theirs


SHORTCUTS = {
    "rarest passage": lambda question: question.shortcuts.rarest_passage(question),
    "party's words": lambda question: question.shortcuts.party_words(question),
}


def _caucus(question: Question) -> str:
    traits = question.persona.traits
    return str(traits.get("caucus") or traits.get("party") or traits.get("group") or "")


def _credit(question: Question, value: Callable[[str], float]) -> float:
    values = {option: value(option) for option in question.options}
    picked = [option for option in values if values[option] == max(values.values())]
    return (question.answer in picked) / len(picked)
