"""Gathers the results of a run's checks into its summary."""

import datetime
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from persona_test import stats
from persona_test.core import VERSION
from persona_test.core.results import OUTCOMES, Verdict
from persona_test.core.usage import Usage
from persona_test.runs._baseline import SavedCheck, key_of
from persona_test.runs._check import Check, CheckResult
from persona_test.runs._regression import run_regression
from persona_test.runs._schema import (
    FORMAT,
    GREEN,
    CheckEntry,
    ModelComparison,
    RollupEntry,
    RunSettings,
    Summary,
    worst,
)
from persona_test.runs._scores import units_of

# A score with its bounds, or None.
_Scores = tuple[float, ...] | None


@dataclass
class RunResults:
    """The checks of a run so far, and the sentences for its summary, whose fields say what they are."""

    settings: RunSettings
    run_id: str = ""
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    accepted: list[str] = field(default_factory=list)
    saved: list[str] = field(default_factory=list)
    # By id, in the order of collection. A check that has not ended has no result yet.
    _checks: dict[str, Check | CheckResult] = field(default_factory=dict)
    _started: float = field(default_factory=time.time)

    @property
    def checks(self) -> list[CheckResult]:
        return [result for result in self._checks.values() if isinstance(result, CheckResult)]

    @property
    def pending(self) -> list[Check]:
        return [check for check in self._checks.values() if isinstance(check, Check)]

    @property
    def red(self) -> bool:
        return bool(self.problems) or any(result.entry["verdict"] not in GREEN for result in self.checks)

    def expect(self, checks: Sequence[Check]) -> None:
        self._checks = {check.id: check for check in checks} | self._checks

    def drop(self, check_id: str) -> None:
        self._checks.pop(check_id, None)

    def add(self, result: CheckResult) -> None:
        self._checks[result.check.id] = result

    def drop_as_a_whole(self) -> str:
        """A sentence if checks that each pass got worse together."""
        return run_regression(self.checks, margin=self.settings["policy"]["margin"])

    def summary(self, calls: Usage, *, ended: bool, other_failures: bool = False) -> Summary:
        entries = [result.entry for result in self.checks]
        ended = ended and not self.pending
        whole = ended and bool(entries) and not self.settings["shard"]
        complete = whole and all(entry["verdict"] != "incomplete" for entry in entries)
        return {
            "format": FORMAT,
            "complete": complete,
            "passed": complete and not self.red and not other_failures,
            "ended": ended,
            "version": VERSION,
            "run_id": self.run_id,
            "other_failures": other_failures,
            "problems": self.problems,
            "warnings": list(dict.fromkeys(self.warnings)),
            "accepted": [*(entry["accepted"] for entry in entries if entry["accepted"]), *self.accepted],
            "saved": self.saved,
            "left_open": sum(case.unparsed for result in self.checks for case in result.cases),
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
            result
            for result in self.checks
            if others and result.entry["score"] is not None
            if not (result.entry["bypassed_model"] or result.entry["stop_reason"])
        ]
        references = {result.check.place: result for result in scored if result.check.model == first}
        for result in scored:
            check, reference = result.check, references.get(result.check.place)
            if check.model not in others or check.model is None or reference is None:
                continue
            scores = SavedCheck.of(reference.check, reference.cases).scores
            if paired := [case for case in result.cases if case.score is not None and key_of(case) in scores]:
                gains = [(case.score or 0.0) - scores[key_of(case)] for case in paired]
                weights = [case.weight for case in paired]
                change, low, high = stats.difference_interval(gains, units_of(paired, check.over), weights=weights)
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


def roll_up(checks: Sequence[CheckEntry]) -> list[RollupEntry]:
    """An entry for each parent of the dotted names: the unweighted mean of its children."""
    by_model: dict[str | None, list[CheckEntry]] = defaultdict(list)
    for check in checks:
        by_model[check["model"]].append(check)
    rollups = []
    for entries in by_model.values():
        names = {entry["name"] for entry in entries}
        parents = {name[:end] for name in names for end, letter in enumerate(name) if letter == "."}
        rollups += [_rollup(parent, entries) for parent in sorted(parents - names)]
    return rollups


def _rollup(name: str, entries: Sequence[CheckEntry]) -> RollupEntry:
    below = [entry for entry in entries if entry["name"].startswith(f"{name}.")]
    trusted = [entry for entry in below if entry["trust"] != "failed"]
    score, low, high = _node(name, trusted) or (None, None, None)
    return RollupEntry(
        name=name,
        model=below[0]["model"],
        rollup=True,
        score=score,
        low=low,
        high=high,
        verdict=_rollup_verdict([entry["verdict"] for entry in below]),
        counts={outcome: sum(entry["counts"][outcome] for entry in below) for outcome in OUTCOMES},
        left_out=[entry["name"] for entry in below if entry["trust"] == "failed"],
    )


def _rollup_verdict(verdicts: Sequence[Verdict]) -> Verdict:
    """The worst verdict, except that a few gates among many checks do not make a pass."""
    verdict = worst(verdicts)
    return "reported" if verdict == "pass" and 2 * verdicts.count("pass") <= len(verdicts) else verdict


def _node(name: str, entries: Sequence[CheckEntry]) -> _Scores:
    own = [_scores(entry) for entry in entries if entry["name"] == name]
    below = [entry["name"].removeprefix(f"{name}.") for entry in entries if entry["name"].startswith(f"{name}.")]
    children = [_node(f"{name}.{part}", entries) for part in sorted({rest.partition(".")[0] for rest in below})]
    return _mean([_mean(own), *children] if own else children)


def _scores(entry: CheckEntry) -> _Scores:
    return None if entry["score"] is None else (entry["score"], entry["low"] or 0.0, entry["high"] or 0.0)


def _mean(children: Sequence[_Scores]) -> _Scores:
    """Averaging the bounds treats the children as fully correlated, which errs wide.

    A child that was not measured leaves its parent without a score: a mean of the rest could flatter.
    """
    scored = [child for child in children if child]
    return tuple(map(fmean, zip(*scored, strict=True))) if scored and len(scored) == len(children) else None
