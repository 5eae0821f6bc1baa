"""From a check's measured cases to its score and verdict. A pure function, so shards and workers get the same."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any

from persona_test.core.results import OUTCOMES, CaseResult, Findings, Verdict
from persona_test.runs._baseline import Earlier
from persona_test.runs._check import Check, Measurement
from persona_test.runs._outcome import describe
from persona_test.runs._regression import Comparison, compare_with_release, judges_of
from persona_test.runs._scores import difference_from, interval_of, means_by, scores_of, units_of

GREEN = ("pass", "reported")
_WORST_FIRST: tuple[Verdict, ...] = ("incomplete", "fail", "inconclusive", "pass", "reported")
_TWO_SIDED_95 = 0.025


@dataclass(frozen=True, kw_only=True)
class Policy:
    seed: int = 0
    # The share of a check's cases that may be errors. They then count as misses.
    allow_errors: float = 0.0
    # With a margin, a release must be shown to be no worse than the last by more than it.
    margin: float | None = None


@dataclass(kw_only=True)
class CheckResult:
    """An entry of `dimensions` in summary.json; docs/records.md describes the fields."""

    score: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Verdict = "reported"
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(OUTCOMES, 0))
    reasons: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    units: int = 0
    not_run: int = 0
    stopped_early: bool = False
    case_mean: float | None = None
    spread: float | None = None
    personas: dict[str, float] = field(default_factory=dict)
    baselines: list[dict[str, Any]] = field(default_factory=list)
    release: dict[str, Any] | None = None
    figures: list[dict[str, Any]] = field(default_factory=list)
    exhibits: list[dict[str, Any]] = field(default_factory=list)

    def decide(self, verdict: Verdict, reason: str) -> None:
        """The worst verdict stands, and its reason comes first."""
        if worst([verdict, self.verdict]) != self.verdict:
            self.verdict = verdict
            self.reasons.insert(0, reason)
        else:
            self.reasons.append(reason)

    def add_comparison(self, comparison: Comparison) -> None:
        self.release = comparison.figures
        self.remarks += comparison.remarks
        if comparison.verdict:
            self.decide(comparison.verdict, comparison.reason)

    def entry(self, check: Check) -> dict[str, Any]:
        head = {"name": check.name, "model": check.model, "rollup": False, "id": check.id, "variant": check.variant}
        tail = {"at_least": check.at_least, "scale": check.scale, "over": check.over, "rerun": check.rerun}
        return head | vars(self) | tail | {"calls": None, "seconds": 0.0, "definition": check.to_json()}


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=_WORST_FIRST.index)


def unmeasured(reason: str) -> CheckResult:
    return CheckResult(verdict="incomplete", reasons=[reason])


def gate(check: Check, measurement: Measurement, policy: Policy, earlier: Earlier | None = None) -> CheckResult:
    cases = sorted(measurement.cases, key=lambda case: (case.persona, case.id, case.repeat))
    gap = _gap(measurement, policy)
    counted = [case for case in cases if case.score is not None or (case.outcome == "error" and not gap)]
    result = _assess(check, counted, policy, earlier, measurement) if counted else CheckResult()
    result.counts.update(Counter(case.outcome for case in cases))
    result.not_run = measurement.not_run
    if gap:
        result.verdict, result.reasons = "incomplete", [gap]
    elif result.counts["error"]:
        result.remarks.append(f"Errors that count as misses: {result.counts['error']}.")
    if result.verdict == "pass" and result.counts["skipped"]:
        _require_pass_without_skips(result, _assess(check, cases, policy, earlier, measurement))
    return result


def assess_share(check: Check, measurement: Measurement, policy: Policy) -> CheckResult:
    """One shard or part of a check. It has no gate of its own, and may well have no cases."""
    ungated = dataclasses.replace(check, at_least=None, beats=(), beside=(), analyses=())
    result = gate(ungated, measurement, policy)
    # Whether the errors and skips are too many is a question about the whole check.
    if not measurement.stopped and (policy.allow_errors or not result.counts["error"]):
        result.verdict, result.reasons = (
            "reported",
            ["Only a part of the check: it is gated when the parts are merged."],
        )
    return result


def _gap(measurement: Measurement, policy: Policy) -> str:
    """Why the check is incomplete, if it is."""
    cases = measurement.cases
    errors = sum(case.outcome == "error" for case in cases)
    if measurement.stopped:
        return f"Stopped after {len(cases)} of {len(cases) + measurement.not_run} cases: {measurement.stopped}"
    if measurement.not_run and not measurement.early_verdict:
        return f"{measurement.not_run} cases were lost. Run it again."
    if errors > policy.allow_errors * len(cases) + 1e-9:
        return f"{errors} of {len(cases)} cases were errors, so they measured nothing. A rerun pays only for those."
    if all(case.score is None for case in cases):
        return f"None of its {len(cases)} cases was measured."
    return ""


def _require_pass_without_skips(result: CheckResult, strict: CheckResult) -> None:
    skipped = result.counts["skipped"]
    if strict.verdict == "pass":
        result.remarks.append(f"Skipped cases: {skipped}. The gate would also hold if they were misses.")
    else:
        remedy = "Leave cases that do not apply out of the list."
        result.decide("incomplete", f"Skipped cases: {skipped}. The gate would not hold if they were misses. {remedy}")


def _assess(
    check: Check, cases: Sequence[CaseResult], policy: Policy, earlier: Earlier | None, measurement: Measurement
) -> CheckResult:
    interval = interval_of(cases, check.over)
    personas = means_by((case.persona for case in cases), scores_of(cases))
    result = CheckResult(
        score=interval.score,
        low=interval.low,
        high=interval.high,
        units=len(set(units_of(cases, check.over))),
        case_mean=fmean(scores_of(cases)),
        spread=stdev(personas.values()) if len(personas) > 1 else None,
        personas=personas,
        remarks=[f"Judge {name}: {calibration}" for name, calibration in judges_of(cases)],
    )
    _analyse(result, check, cases, policy.seed)
    if measurement.early_verdict:
        result.stopped_early = True
        side = "above" if measurement.early_verdict == "pass" else "below"
        reason = f"A sequential test put it {side} the floor of {check.at_least:g} after {result.units} {check.over}."
        result.decide(measurement.early_verdict, reason)
        result.remarks.append("It stopped early, so its interval is only a guide.")
    elif check.at_least is not None:
        _apply_floor(result, check, check.at_least)
    for name in dict.fromkeys([*check.beats, *check.beside]):
        _apply_baseline(result, check, cases, name)
    if earlier is not None:
        result.add_comparison(compare_with_release(cases, check.over, earlier, margin=policy.margin))
    return result


def _analyse(result: CheckResult, check: Check, cases: Sequence[CaseResult], seed: int) -> None:
    measured = [case for case in cases if case.score is not None]
    for analysis in check.analyses if measured else ():
        try:
            findings: Findings = analysis(measured, seed=seed)
        except Exception as error:
            result.decide("incomplete", f"Its analysis {type(analysis).__name__} failed: {describe(error)}")
            continue
        result.figures += map(dataclasses.asdict, findings.figures)
        result.exhibits += map(dataclasses.asdict, findings.exhibits)
        result.remarks += findings.remarks
        if findings.score:
            # An analysis sees only measured cases, so the others are charged to its score here.
            result.score, result.low, result.high = (value * len(measured) / len(cases) for value in findings.score)
        if findings.verdict:
            result.decide(findings.verdict, findings.reason)
        elif analysis.gates:
            result.decide("incomplete", f"Its analysis {type(analysis).__name__} gave no verdict.")


def _apply_floor(result: CheckResult, check: Check, floor: float) -> None:
    assert result.score is not None and result.low is not None and result.high is not None
    shown = f"{result.score:.3f} (95%: {result.low:.3f} to {result.high:.3f})"
    if result.low >= floor:
        result.decide("pass", f"{shown} reaches the floor of {floor:g}.")
    elif result.high < floor:
        result.decide("fail", f"{shown} is under the floor of {floor:g}.")
    else:
        advice = _what_would_settle(result.score, result.units, floor, by_case=check.over == "cases")
        result.decide("inconclusive", f"{shown} may lie on either side of the floor of {floor:g}. {advice}")


def _what_would_settle(score: float, units: int, floor: float, *, by_case: bool) -> str:
    from persona_test.stats import units_for_floor

    if floor == 1:
        return "No sample can show a floor of 1: lower it, or assert each case in a plain test."
    if score <= floor:
        return "The score itself is not above the floor, so more cases are unlikely to pass it."
    needed = units_for_floor(floor, score)
    noun = "cases" if by_case else "personas"
    advice = f"At this score about {needed} {noun} would settle it; it has {units}." if needed else f"Add {noun}."
    return advice if by_case else f'{advice} For a claim about just this cast, use over="cases".'


def _apply_baseline(result: CheckResult, check: Check, cases: Sequence[CaseResult], name: str) -> None:
    gated = name in check.beats
    # A case that lacks the baseline because it was never measured must not help the agent.
    paired = [case for case in cases if name in case.baselines or (gated and case.score is None)]
    if not paired:
        if gated:
            result.decide("incomplete", f"The baseline {name} has no score on any case.")
        return
    theirs = [case.baselines.get(name, 1.0) for case in paired]
    gain = difference_from(paired, theirs, check.over, alpha=_TWO_SIDED_95)
    score = fmean(means_by(units_of(paired, check.over), theirs).values())
    result.baselines.append(
        {"name": name, "score": score, "gain": gain.mean, "low": gain.low, "high": gain.high, "gated": gated}
    )
    if not gated:
        return
    shown = (
        f"the baseline {name} ({score:.3f}): the gain is {gain.mean:+.3f} (95%: {gain.low:+.3f} to {gain.high:+.3f})"
    )
    if gain.low > 0:
        result.decide("pass", f"It beats {shown}.")
    elif gain.mean <= 0:
        result.decide("fail", f"It does not beat {shown}.")
    else:
        result.decide("inconclusive", f"It is not shown to beat {shown}. More personas would settle it.")
