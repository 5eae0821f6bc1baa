"""Settles a threshold before all its cases have run."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from persona_test.core.results import CaseResult
from persona_test.core.seeding import seeded
from persona_test.runs._cases import Case
from persona_test.runs._check import Check


class EarlyStop:
    """Feeds a sequential test whole clusters in a seeded order. The order of completion would favour quick answers."""

    def __init__(self, check: Check, cases: Sequence[Case], seed: int) -> None:
        from persona_test.stats import SequentialTest

        assert check.at_least is not None
        self._test = SequentialTest(check.at_least)
        self._by_case = check.over == "cases"
        members: dict[str, list[Case]] = defaultdict(list)
        for case in cases:
            members[self._key(case.unit, case.persona_id, case.id)].append(case)
        self._order = sorted(members)
        seeded(seed, "early stop", check.name).shuffle(self._order)
        self._members = members
        self._ended: dict[str, list[CaseResult]] = defaultdict(list)
        self._next = 0
        self.cases = [case for key in self._order for case in members[key]]
        self.counted: list[CaseResult] = []
        self.verdict: Literal["pass", "fail"] | None = None

    @staticmethod
    def suits(check: Check, cases: Sequence[Case]) -> bool:
        """Only a threshold can be settled early: any other gate needs all its cases."""
        is_unweighted = len({case.weight for case in cases}) == 1
        return check.has_only_threshold and is_unweighted and check.over != "both" and 0 < (check.at_least or 0) < 1

    def add(self, result: CaseResult) -> None:
        self._ended[self._key(result.unit, result.persona, result.id)].append(result)
        while not self.verdict and self._next < len(self._order):
            key = self._order[self._next]
            if len(self._ended[key]) < len(self._members[key]):
                return
            self._next += 1
            self.counted += self._ended[key]
            self.verdict = self._test.add(fmean(case.score or 0.0 for case in self._ended[key]))

    def _key(self, unit: str, persona: str, case_id: str) -> str:
        return f"{persona}/{case_id}" if self._by_case else unit
