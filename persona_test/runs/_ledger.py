"""Gathers the results of a run's checks into its summary."""

import datetime
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from persona_test import stats
from persona_test.core.results import CaseResult
from persona_test.core.usage import Usage
from persona_test.runs._baseline import SavedCheck, key_of
from persona_test.runs._check import Check
from persona_test.runs._entry import GREEN
from persona_test.runs._rollup import roll_up
from persona_test.runs._schema import FORMAT, CheckEntry, ModelComparison, RunSettings, Summary
from persona_test.runs._scores import units_of


@dataclass(frozen=True)
class Gated:
    check: Check
    entry: CheckEntry
    cases: Sequence[CaseResult] = ()

    def saved(self) -> SavedCheck:
        return SavedCheck.of(self.check, self.cases)


class Ledger:
    def __init__(self, settings: RunSettings) -> None:
        self.settings = settings
        self.problems: list[str] = []
        self.warnings: list[str] = []
        self.accepted: list[str] = []
        self.saved: list[str] = []
        # In the order of collection. A check that has not ended is None.
        self._checks: dict[str, Gated | None] = {}
        self._left_open: dict[str, int] = {}
        self._started = time.time()

    @property
    def gated(self) -> list[Gated]:
        return [gated for gated in self._checks.values() if gated]

    @property
    def pending(self) -> list[str]:
        return [check_id for check_id, gated in self._checks.items() if not gated]

    @property
    def red(self) -> bool:
        return bool(self.problems) or any(gated.entry["verdict"] not in GREEN for gated in self.gated)

    def expect(self, check_id: str) -> None:
        self._checks.setdefault(check_id, None)

    def drop(self, check_id: str) -> None:
        self._checks.pop(check_id, None)

    def add(self, gated: Gated) -> None:
        self._checks[gated.check.id] = gated
        counts = (case.notes.get("left_open") for case in gated.cases)
        self._left_open[gated.check.id] = sum(count for count in counts if isinstance(count, int))

    def drop_as_a_whole(self) -> str:
        """A sentence if checks that each pass got worse together."""
        by_model = defaultdict(list)
        for gated in self.gated:
            if gated.entry["release"] and gated.entry["verdict"] in GREEN and not gated.entry["accepted"]:
                by_model[gated.check.model].append(gated)
        for model, checks in by_model.items():
            changes = [gated.entry["release"]["change"] for gated in checks if gated.entry["release"]]
            is_within_margin = -fmean(changes) <= (self.settings["policy"]["margin"] or 0)
            if not is_within_margin and stats.dropped_together(changes, _independent(checks), tests=len(by_model)):
                worst = sorted(zip(changes, (gated.check.name for gated in checks), strict=True))
                return (
                    f"Regression of the run as a whole{f' on {model}' if len(by_model) > 1 else ''}: "
                    f"{sum(change < 0 for change in changes)} of {len(changes)} checks dropped together, by "
                    f"{-fmean(changes):.3f} on average. The largest drops: "
                    f"{', '.join(f'{name} {change:+.2f}' for change, name in worst[:3])}."
                )
        return ""

    def summary(self, calls: Usage, *, ended: bool, other_failures: bool = False) -> Summary:
        entries = [gated.entry for gated in self.gated]
        ended = ended and not self.pending
        whole = ended and bool(entries) and not self.settings["shard"]
        complete = whole and all(entry["verdict"] != "incomplete" for entry in entries)
        return {
            "format": FORMAT,
            "complete": complete,
            "passed": complete and not self.red and not other_failures,
            "ended": ended,
            "other_failures": other_failures,
            "problems": self.problems,
            "warnings": list(dict.fromkeys(self.warnings)),
            "accepted": [*(entry["accepted"] for entry in entries if entry["accepted"]), *self.accepted],
            "saved": self.saved,
            "left_open": sum(self._left_open.values()),
            "started": datetime.datetime.fromtimestamp(self._started, datetime.UTC).isoformat(timespec="seconds"),
            "seconds": round(time.time() - self._started, 3),
            **self.settings,
            "calls": calls,
            "dimensions": [*entries, *roll_up(entries)],
            "comparisons": list(self._comparisons()) if whole else [],
        }

    def _comparisons(self) -> Iterator[ModelComparison]:
        first, *others = self.settings["models"]
        scored = [
            gated
            for gated in self.gated
            if others and gated.entry["score"] is not None and not gated.entry["bypassed_model"]
        ]
        references = {_place(gated.check): gated for gated in scored if gated.check.model == first}
        for gated in scored:
            check, reference = gated.check, references.get(_place(gated.check))
            if check.model not in others or check.model is None or reference is None:
                continue
            scores = reference.saved().scores
            if paired := [case for case in gated.cases if case.score is not None and key_of(case) in scores]:
                gains = [(case.score or 0.0) - scores[key_of(case)] for case in paired]
                change, low, high = stats.difference_interval(gains, units_of(paired, check.over))
                yield ModelComparison(
                    name=check.name,
                    variant=check.variant,
                    model=check.model,
                    against=first,
                    change=change,
                    low=low,
                    high=high,
                    paired=len(paired),
                )


def _independent(checks: Sequence[Gated]) -> list[float]:
    """A change for each case. All that checks read from one simulation is a single draw."""
    changes: dict[tuple[str, ...], list[float]] = defaultdict(list)
    for gated in checks:
        for case in gated.cases:
            if case.before is not None and case.outcome != "skipped":
                draw = (case.unit,) if gated.check.simulation else (gated.check.id, case.persona, case.id)
                changes[draw].append((case.score or 0.0) - case.before)
    return [fmean(own) for own in changes.values()]


def _place(check: Check) -> tuple[str, ...]:
    return check.name, check.variant, check.file, check.test
