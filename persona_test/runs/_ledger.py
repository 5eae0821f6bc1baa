"""Gathers the results of a run's checks into its summary and its baseline."""

from __future__ import annotations

import datetime
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from persona_test.core.errors import InputError
from persona_test.core.results import CaseResult
from persona_test.runs._baseline import Baseline, Earlier, SavedCheck
from persona_test.runs._check import Check
from persona_test.runs._gate import GREEN
from persona_test.runs._record import FORMAT
from persona_test.runs._regression import judges_of
from persona_test.runs._rollup import roll_up
from persona_test.runs._scores import units_of
from persona_test.runs._usage import Usage


@dataclass(frozen=True)
class Gated:
    check: Check
    entry: dict[str, Any]
    cases: Sequence[CaseResult] = ()

    def saved(self) -> SavedCheck:
        return SavedCheck.of(self.check, self.cases, (name for name, _ in judges_of(self.cases)))


class Ledger:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.settings = dict(settings)
        self.problems: list[str] = []
        self.warnings: list[str] = []
        # In the order of collection. A check that has not ended is None.
        self._checks: dict[str, Gated | None] = {}
        self._started = time.time()

    @property
    def gated(self) -> list[Gated]:
        return [gated for gated in self._checks.values() if gated]

    @property
    def pending(self) -> list[str]:
        return [check_id for check_id, gated in self._checks.items() if not gated]

    def expect(self, check_id: str) -> None:
        self._checks.setdefault(check_id, None)

    def drop(self, check_id: str) -> None:
        self._checks.pop(check_id, None)

    def add(self, gated: Gated) -> None:
        self._checks[gated.check.id] = gated

    def summary(self, calls: Usage, *, ended: bool, other_failures: bool = False) -> dict[str, Any]:
        entries = [gated.entry for gated in self.gated]
        ended = ended and not self.pending
        whole = ended and bool(entries) and not self.settings["shard"]
        complete = whole and all(entry["verdict"] != "incomplete" for entry in entries)
        green = all(entry["verdict"] in GREEN for entry in entries) and not self.problems and not other_failures
        return {
            "format": FORMAT,
            "complete": complete,
            "passed": complete and green,
            "ended": ended,
            "other_failures": other_failures,
            "problems": self.problems,
            "warnings": list(dict.fromkeys(self.warnings)),
            "started": datetime.datetime.fromtimestamp(self._started, datetime.UTC).isoformat(timespec="seconds"),
            "seconds": round(time.time() - self._started, 3),
            **self.settings,
            "calls": dict(calls),
            "dimensions": entries + roll_up(entries),
            "comparisons": self._comparisons() if whole else [],
        }

    def baseline(self) -> Baseline:
        """Raises InputError, with the reason, for a run that must not become the bar for later ones."""
        refusals = [f"{check_id} did not run" for check_id in self.pending]
        for gated in self.gated:
            if gated.entry["verdict"] == "incomplete":
                refusals.append(f"{gated.check.name} is incomplete")
            elif gated.entry["stopped_early"]:
                refusals.append(f"{gated.check.name} stopped early")
        if refusals or not self.gated:
            raise InputError("; ".join(refusals[:5]) or "no check ran")
        return Baseline([gated.saved() for gated in self.gated])

    def _comparisons(self) -> list[dict[str, Any]]:
        first, *others = self.settings["models"]
        if not others:
            return []
        from persona_test.stats import difference_interval

        references = {_place(gated.check): gated for gated in self.gated if gated.check.model == first}
        comparisons = []
        for gated in self.gated:
            check, reference = gated.check, references.get(_place(gated.check))
            if check.model not in others or reference is None:
                continue
            earlier = Earlier(scores=reference.saved().scores)
            paired = [case for case in gated.cases if case.score is not None and earlier.score_of(case) is not None]
            if paired:
                gains = [(case.score or 0.0) - (earlier.score_of(case) or 0.0) for case in paired]
                change, low, high = difference_interval(gains, units_of(paired, check.over))
                names = {"name": check.name, "variant": check.variant, "model": check.model, "against": first}
                figures = {"change": change, "low": low, "high": high, "paired": len(paired)}
                comparisons.append(names | figures)
        return comparisons


def _place(check: Check) -> tuple[str, ...]:
    return check.name, check.variant, check.file, check.test
