"""From a check's measured cases to its score and verdict. A pure function, so shards and workers get the same."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import cast

from persona_test.core.results import CaseResult
from persona_test.runs._check import Check, Measurement
from persona_test.runs._entry import GREEN, blank_entry, decide
from persona_test.runs._limits import (
    apply_baseline,
    apply_floor,
    apply_floor_for_each,
    apply_hunted,
    apply_max_failures,
    show_baseline,
)
from persona_test.runs._outcome import describe
from persona_test.runs._regression import apply_releases
from persona_test.runs._releases import NO_BARS, Bars
from persona_test.runs._schema import CheckEntry, ExhibitEntry, FigureEntry, SimpleBaseline
from persona_test.runs._scores import interval_of, means_by, scores_of, units_of
from persona_test.runs._trust import judges_of, trust_of


@dataclass(frozen=True, kw_only=True)
class Policy:
    seed: int = 0
    # The share of a check's cases that may be errors. They then count as misses.
    allow_errors: float = 0.0
    # With a margin, a release must be shown to be no worse than the last by more than it.
    margin: float | None = None


def gate(check: Check, measurement: Measurement, policy: Policy, bars: Bars = NO_BARS) -> CheckEntry:
    cases = sorted(measurement.cases, key=lambda case: (case.persona, case.id, case.repeat))
    gap, trust = _gap(measurement, policy), trust_of(cases)
    counted = [case for case in cases if case.score is not None or (case.outcome == "error" and not gap)]
    if trust and trust[0] == "failed":
        entry = _without_score(check, bars, trust[1])
    else:
        entry = _assess(check, counted, measurement, policy, bars)
        if entry["verdict"] in GREEN and len(counted) < len(cases) and not gap:
            _require_green_without_skips(entry, _assess(check, cases, measurement, policy, bars), cases)
    if trust:
        entry["trust"], entry["trust_evidence"] = trust
    entry["counts"].update(Counter[str](case.outcome for case in cases))
    entry["not_run"] = measurement.not_run
    entry["bypassed_model"] = any(case.bypassed_model for case in cases) and all(
        case.bypassed_model or not case.reply for case in cases
    )
    _account_for_shortened_prompts(entry, cases)
    if gap:
        entry["verdict"], entry["reasons"] = "incomplete", [gap]
    elif entry["counts"]["error"]:
        entry["remarks"].append(f"Errors that count as misses: {entry['counts']['error']}.")
    return entry


def assess_share(check: Check, measurement: Measurement, policy: Policy) -> CheckEntry:
    """One shard or part of a check. It has no gate of its own, and may well have no cases."""
    entry = gate(check.without_gates(), measurement, policy)
    entry["definition"], entry["at_least"] = check.to_json(), check.at_least
    # Whether the errors and skips are too many is a question about the whole check.
    if not measurement.stopped and (policy.allow_errors or not entry["counts"]["error"]):
        entry["verdict"] = "reported"
        entry["reasons"] = ["Only a part of the check: it is gated when the parts are merged."]
    return entry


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


def _account_for_shortened_prompts(entry: CheckEntry, cases: Sequence[CaseResult]) -> None:
    for kind in ("memories", "turns"):
        if shortened := sum(bool(case.notes.get(f"dropped_{kind}")) for case in cases):
            entry["remarks"].append(f"In {shortened} of {len(cases)} cases, {kind} were dropped to fit the window.")
    if lost := sum(bool(case.notes.get("dropped_memories")) and not case.notes.get("memories") for case in cases):
        remedy = "Raise the window, or shorten the profile."
        decide(
            entry, "incomplete", f"In {lost} cases no memory fitted the model's window, so none was tested. {remedy}"
        )


def _without_score(check: Check, bars: Bars, evidence: str) -> CheckEntry:
    entry = blank_entry(check)
    if check.gated or bars.holds_scores:
        decide(entry, "incomplete", f"Its judge failed its controls, so there is no score to gate. {evidence}")
    return entry


def _require_green_without_skips(entry: CheckEntry, strict: CheckEntry, cases: Sequence[CaseResult]) -> None:
    skipped = f"Skipped cases: {sum(case.outcome == 'skipped' for case in cases)}."
    if strict["verdict"] not in GREEN:
        remedy = "Leave cases that do not apply out of the list."
        decide(entry, "incomplete", f"{skipped} The gate would not hold if they were misses. {remedy}")
    elif entry["verdict"] == "pass":
        entry["remarks"].append(f"{skipped} The gate would also hold if they were misses.")


def _assess(
    check: Check, cases: Sequence[CaseResult], measurement: Measurement, policy: Policy, bars: Bars
) -> CheckEntry:
    entry = blank_entry(check)
    if not cases:
        return entry
    personas = means_by((case.persona for case in cases), scores_of(cases))
    entry["score"], entry["low"], entry["high"] = interval_of(cases, check.over)
    entry["units"], entry["case_mean"] = len(set(units_of(cases, check.over))), fmean(scores_of(cases))
    entry["personas"], entry["spread"] = personas, stdev(personas.values()) if len(personas) > 1 else None
    entry["remarks"] += [f"Judge {name}: {calibration}" for name, calibration in judges_of(cases)]
    _analyse(entry, check, cases, policy.seed)
    apply_hunted(entry, check, cases)
    if check.max_failures is not None:
        apply_max_failures(entry, check, measurement.cases, check.max_failures)
    if check.each_at_least is not None:
        apply_floor_for_each(entry, cases, check.each_at_least)
    if measurement.early_verdict:
        entry["stopped_early"] = True
        side = "above" if measurement.early_verdict == "pass" else "below"
        reason = f"A sequential test put it {side} the floor of {check.at_least:g} after {entry['units']} {check.over}."
        decide(entry, measurement.early_verdict, reason)
        entry["remarks"].append("It stopped early, so its interval is only a guide.")
    elif check.at_least is not None:
        apply_floor(entry, check, check.at_least)
    for name in dict.fromkeys([*check.beats, *check.beside]):
        apply_baseline(entry, check, cases, name)
    apply_releases(entry, check, cases, bars, margin=policy.margin)
    return entry


def _analyse(entry: CheckEntry, check: Check, cases: Sequence[CaseResult], seed: int) -> None:
    measured = [case for case in cases if case.score is not None]
    for analysis in check.analyses if measured else ():
        try:
            findings = analysis(measured, seed=seed)
        except Exception as error:
            decide(entry, "incomplete", f"Its analysis {type(analysis).__name__} failed: {describe(error)}")
            continue
        entry["figures"] += [cast(FigureEntry, dataclasses.asdict(figure)) for figure in findings.figures]
        entry["exhibits"] += [cast(ExhibitEntry, dataclasses.asdict(exhibit)) for exhibit in findings.exhibits]
        entry["remarks"] += findings.remarks
        if findings.score:
            # An analysis sees only measured cases, so the others are charged to its score here.
            share = len(measured) / len(cases)
            entry["score"], entry["low"], entry["high"] = (value * share for value in findings.score)
            for name, theirs in findings.beside.items():
                gain, low, high = (value * share - theirs for value in findings.score)
                show_baseline(
                    entry, SimpleBaseline(name=name, score=theirs, gain=gain, low=low, high=high, gated=False)
                )
        if findings.verdict:
            decide(entry, findings.verdict, findings.reason)
        elif analysis.gates:
            decide(entry, "incomplete", f"Its analysis {type(analysis).__name__} gave no verdict.")
