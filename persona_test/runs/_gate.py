"""Every rule that turns a check's cases into its verdict. It is pure, so shards and xdist workers get the same."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import cast

from persona_test import stats
from persona_test.core.observations import Observations
from persona_test.core.results import OUTCOMES, CaseResult, StopReason
from persona_test.runs._baseline import judges_of
from persona_test.runs._check import Check, Measurement, Stop
from persona_test.runs._regression import apply_releases
from persona_test.runs._releases import NO_BASELINES, Baselines
from persona_test.runs._run_case import describe
from persona_test.runs._schema import (
    GREEN,
    CheckEntry,
    ExhibitEntry,
    Failures,
    FigureEntry,
    ReferenceScore,
    Trust,
    decide,
)
from persona_test.runs._scores import difference_from, interval_of, means_by, scores_of, units_of
from persona_test.runs._vital_signs import jumps, vital_signs

_TWO_SIDED_95 = 0.025
_ROUNDING = 1e-9
_NAMES_SHOWN = 5
# Under this score, a check that ran on threads gets a hint that they may be the cause.
_SUSPICIOUSLY_LOW = 0.5


@dataclass(frozen=True, kw_only=True)
class Policy:
    seed: int = 0
    # The fraction of a check's cases that may be errors. They then count as misses.
    allow_errors: float = 0.0
    # With a margin, a release must be shown to be no worse than the last by more than it.
    margin: float | None = None


def gate(check: Check, measurement: Measurement, policy: Policy, baselines: Baselines = NO_BASELINES) -> CheckEntry:
    """A check's entry in the summary, with its score and verdict."""
    cases = sorted(measurement.cases, key=lambda case: (case.persona, case.id, case.repeat))
    stop = measurement.stop or _unusable(measurement)
    incomplete = _why_incomplete(measurement, stop, policy)
    judge_status = _judge_status([*cases, measurement.outside])
    counted = [case for case in cases if case.score is not None or (case.outcome == "error" and not incomplete)]
    if judge_status and judge_status[0] == "failed":
        entry = blank_entry(check)
        if check.gated or baselines.earlier:
            decide(entry, "incomplete", f"Its judge failed validation, so there is no score to gate. {judge_status[1]}")
    else:
        entry = _assess(check, counted, measurement, policy, baselines)
        if entry["verdict"] in GREEN and len(counted) < len(cases) and not incomplete:
            _require_green_without_skips(entry, _assess(check, cases, measurement, policy, baselines), cases)
    if judge_status:
        entry["trust"], entry["trust_evidence"] = judge_status
    entry["counts"].update(Counter[str](case.outcome for case in cases))
    entry["not_run"] = measurement.not_run
    entry["extra_scores"] = [(case.persona, case.id, list(case.extra_scores)) for case in cases if case.extra_scores]
    entry["bypassed_model"] = (
        any(case.bypassed_model for case in cases)
        and all(case.bypassed_model or not case.reply for case in cases)
        and not measurement.outside.model_calls
    )
    _apply_vital_signs(entry, cases, baselines)
    entry["changes"] = baselines.changes(entry, cases)
    _account_for_shortened_prompts(entry, cases)
    if stop:
        entry["stop_reason"], entry["stop_message"] = stop
    if incomplete:
        entry["verdict"], entry["reasons"] = "incomplete", [incomplete]
    elif entry["counts"]["error"]:
        entry["remarks"].append(f"Errors that count as misses: {entry['counts']['error']}.")
    return entry


def gate_part(check: Check, measurement: Measurement, policy: Policy) -> CheckEntry:
    """One shard or part of a check. It has no gate of its own, and may well have no cases."""
    entry = gate(check.without_gates(), measurement, policy)
    entry["definition"], entry["at_least"] = check.to_json(), check.at_least
    # Whether the errors and skips are too many is a question about the whole check.
    if not entry["stop_reason"] and (policy.allow_errors or not entry["counts"]["error"]):
        entry["verdict"] = "reported"
        entry["reasons"] = ["Only a part of the check: it is gated when the parts are merged."]
    return entry


def why_case_fails(check: Check, case: CaseResult) -> str:
    """For a case that runs alone, as under --persona-case, and raised nothing. Empty if it passes."""
    if failure := judge_failure(case):
        return f"{check.name}: INCOMPLETE\n{failure}"
    if case.outcome == "no_answer":
        return f"{case.id}: {case.message}"
    if (case.score or 0.0) < (check.at_least or 0) and check.graded:
        return f"{case.id} scored {case.score:.3f}, under the threshold of {check.at_least}"
    return ""


def judge_failure(observed: Observations) -> str:
    """A sentence if a judge that failed validation had a part in a result. A plain test fails on it too."""
    status = _judge_status([observed])
    return (
        f"This result rests on a judge that failed validation. {status[1]}" if status and status[0] == "failed" else ""
    )


def thread_hint(entry: CheckEntry, measurement: Measurement) -> str:
    """A warning for a low score that threads could explain, unless the baseline shows that they do not."""
    is_low = entry["score"] is not None and entry["score"] < _SUSPICIOUSLY_LOW
    was_higher = entry["release"] and entry["release"]["before"] >= _SUSPICIOUSLY_LOW
    if was_higher or not (measurement.on_threads and is_low):
        return ""
    return (
        f"The cases of {entry['name']} ran on worker threads. If they share state, or use an object that is bound to "
        "one thread, such as a SQLite connection, give the check serial=True."
    )


def blank_entry(check: Check) -> CheckEntry:
    return CheckEntry(
        name=check.name,
        model=check.model,
        rollup=False,
        id=check.id,
        variant=check.variant,
        score=None,
        low=None,
        high=None,
        verdict="reported",
        counts=dict.fromkeys(OUTCOMES, 0),
        reasons=[],
        changes=None,
        remarks=[],
        trust="exact",
        trust_evidence="No model scores it: it compares with recorded answers, or applies a rule.",
        at_least=check.at_least,
        each_at_least=check.each_at_least,
        failures=None,
        scale=list(check.scale) if check.scale else None,
        over=check.over,
        units=0,
        not_run=0,
        stop_reason=None,
        stop_message="",
        vital_signs=None,
        extra_scores=[],
        stopped_early=False,
        case_mean=None,
        spread=None,
        personas={},
        baselines=[],
        under=[],
        release=None,
        pinned=None,
        accepted="",
        figures=[],
        exhibits=[],
        calls=None,
        bypassed_model=False,
        seconds=0.0,
        rerun=check.rerun,
        definition=check.to_json(),
    )


def unmeasured(check: Check, reason: str) -> CheckEntry:
    """The entry of a check that never reached its gate."""
    entry = blank_entry(check)
    decide(entry, "incomplete", reason)
    return entry


def _unusable(measurement: Measurement) -> Stop | None:
    """Reasons to distrust a measurement whose cases all ended."""
    everything: list[Observations] = [*measurement.cases, measurement.outside]
    measured = [case for case in measurement.cases if case.score is not None]
    # If every case got answers of its own, a stray call was background work that outlived its case.
    may_be_hidden = not all(case.model_calls for case in measured)
    if failure := measurement.fixture_failure or (may_be_hidden and measurement.stray_failure):
        where = "A call failed in a fixture, or on a client or thread that belongs to no case"
        return Stop(StopReason.FAILED_CALL, f"{where}, so a reply may hide it: {failure}")
    if not measured:
        return None
    failures = [call for each in everything for call in each.failed_calls if call.by == "model"]
    # A content filter has read the prompt, so it counts as an answer.
    if failures and not any(each.model_calls for each in everything) and all(f.kind != "filtered" for f in failures):
        return Stop(StopReason.FAILED_CALL, f"Every call to the model failed. The first: {failures[0].message}")
    if measurement.model_unused:
        return Stop(
            StopReason.MODEL_NOT_USED,
            "Its agent never called `model`, so every --persona-model would get the same score. Give the agent's "
            "client the address `model.base_url` and the name `model.name`, or run one model.",
        )
    return None


def _why_incomplete(measurement: Measurement, stop: Stop | None, policy: Policy) -> str:
    cases = measurement.cases
    errors = sum(case.outcome == "error" for case in cases)
    if stop:
        stopped = f"Stopped after {len(cases)} of {len(cases) + measurement.not_run} cases: "
        return f"{stopped if measurement.stop else ''}{stop.message}"
    if measurement.not_run and not measurement.early_verdict:
        return f"{measurement.not_run} cases were lost. Run it again."
    if errors > policy.allow_errors * len(cases) + _ROUNDING:
        return f"{errors} of {len(cases)} cases were errors, so they measured nothing."
    if all(case.score is None for case in cases):
        return f"None of its {len(cases)} cases was measured."
    return ""


def _judge_status(observed: Sequence[Observations]) -> tuple[Trust, str] | None:
    """The worst status of its judgements, with the evidence. None if only exact rules scored it."""
    found: dict[str, set[str]] = {}
    for judgement in (judgement for each in observed for judgement in each.judgements):
        untested = f"No validation examples show that {judgement.judge} can judge {judgement.subject!r:.80}."
        found.setdefault(judgement.status, set()).add(judgement.evidence or untested)
    if names := sorted({name for each in observed for name in each.heuristics}):
        found["heuristic"] = {f"Rules of thumb score it, and can be wrong: {', '.join(names)}."}
    worst_first: tuple[Trust, ...] = ("failed", "untested", "tested", "heuristic")
    return next(((status, " ".join(sorted(found[status])[:2])) for status in worst_first if status in found), None)


def _apply_vital_signs(entry: CheckEntry, cases: Sequence[CaseResult], baselines: Baselines) -> None:
    entry["vital_signs"] = vital_signs(cases)
    if not (baselines.last and baselines.last.vital_signs):
        return
    for jump in jumps(baselines.last.vital_signs, cases, checks=baselines.tests):
        if baselines.accepting:
            entry["accepted"] = entry["accepted"] or f"Accepted change in {baselines.last.label}. {jump}"
        else:
            reason = f"{jump} If that is intended, use --persona-accept {entry['name']}."
            decide(entry, "fail", reason)
            # It explains any drop in the score too, so it comes first.
            entry["reasons"].sort(key=lambda other: other is not reason)


def _account_for_shortened_prompts(entry: CheckEntry, cases: Sequence[CaseResult]) -> None:
    for kind in ("memories", "turns"):
        if shortened := sum(bool(getattr(case, f"dropped_{kind}")) for case in cases):
            entry["remarks"].append(
                f"In {shortened} of {len(cases)} cases, {kind} were dropped to fit the context length."
            )
    if lost := sum(bool(case.dropped_memories) and not case.memories for case in cases):
        reason = f"In {lost} cases no memory fitted the model's context length, so none was tested."
        decide(entry, "incomplete", f"{reason} Raise the context length, or shorten the profile.")


def _require_green_without_skips(entry: CheckEntry, strict: CheckEntry, cases: Sequence[CaseResult]) -> None:
    skipped = f"Skipped cases: {sum(case.outcome == 'skipped' for case in cases)}."
    if strict["verdict"] not in GREEN:
        remedy = "Leave cases that do not apply out of the list."
        decide(entry, "incomplete", f"{skipped} The gate would not hold if they were misses. {remedy}")
    elif entry["verdict"] == "pass":
        entry["remarks"].append(f"{skipped} The gate would also hold if they were misses.")


def _assess(
    check: Check, cases: Sequence[CaseResult], measurement: Measurement, policy: Policy, baselines: Baselines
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
    _apply_hunted(entry, check, cases)
    if check.max_failures is not None:
        _apply_max_failures(entry, check, measurement.cases, check.max_failures)
    if check.each_at_least is not None:
        _apply_threshold_for_each(entry, cases, check.each_at_least)
    if measurement.early_verdict:
        entry["stopped_early"] = True
        side = "above" if measurement.early_verdict == "pass" else "below"
        reason = (
            f"A sequential test put it {side} the threshold of {check.at_least:g} after {entry['units']} {check.over}."
        )
        decide(entry, measurement.early_verdict, reason)
        entry["remarks"].append("It stopped early, so its interval is only a guide.")
    elif check.at_least is not None:
        _apply_threshold(entry, check, check.at_least)
    for name in dict.fromkeys([*check.beats, *check.beside]):
        _apply_reference(entry, check, cases, name)
    apply_releases(entry, check, cases, baselines, margin=policy.margin)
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
            entry["scored_by"] = type(analysis).__name__
            # An analysis sees only measured cases, so the others are charged to its score here.
            share = len(measured) / len(cases)
            entry["score"], entry["low"], entry["high"] = (value * share for value in findings.score)
            for name, theirs in findings.beside.items():
                gain, low, high = (value * share - theirs for value in findings.score)
                _show_reference(
                    entry, ReferenceScore(name=name, score=theirs, gain=gain, low=low, high=high, gated=False)
                )
        if findings.verdict:
            decide(entry, findings.verdict, findings.reason)
        elif analysis.gates:
            decide(entry, "incomplete", f"Its analysis {type(analysis).__name__} gave no verdict.")


def _apply_threshold(entry: CheckEntry, check: Check, threshold: float) -> None:
    score, low, high = entry["score"], entry["low"], entry["high"]
    assert score is not None and low is not None and high is not None
    shown = f"{score:.3f} (95%: {low:.3f} to {high:.3f})"
    if low >= threshold:
        decide(entry, "pass", f"{shown} reaches the threshold of {threshold:g}.")
    elif high < threshold:
        decide(entry, "fail", f"{shown} is under the threshold of {threshold:g}.")
    else:
        advice = _what_would_settle(score, entry["units"], threshold, by_case=check.over == "cases")
        decide(entry, "inconclusive", f"{shown} may lie on either side of the threshold of {threshold:g}. {advice}")


def _apply_threshold_for_each(entry: CheckEntry, cases: Sequence[CaseResult], threshold: float) -> None:
    names = {case.persona: case.persona_name or case.persona for case in cases}
    under = sorted((score, names[who]) for who, score in entry["personas"].items() if score < threshold - _ROUNDING)
    if not under:
        decide(entry, "pass", f"Every persona reaches {threshold:g}.")
        return
    listed = ", ".join(f"{name} {score:.3f}" for score, name in under[:_NAMES_SHOWN])
    more = f" and {len(under) - _NAMES_SHOWN} more" if len(under) > _NAMES_SHOWN else ""
    decide(entry, "fail", f"Under the threshold of {threshold:g} for each persona: {listed}{more}.")


def is_miss(check: Check, case: CaseResult) -> bool:
    """A graded case misses under a half, or under a lower `at_least`."""
    return (case.score or 0.0) < min(0.5, check.at_least or 0.5) - _ROUNDING


def _apply_hunted(entry: CheckEntry, check: Check, cases: Sequence[CaseResult]) -> None:
    """A conversation that a hunt saved must pass, however well the other cases do."""
    if failed := sorted({case.id for case in cases if case.hunted and is_miss(check, case)}):
        decide(entry, "fail", f"A conversation that `persona-test hunt` saved still breaks it: {', '.join(failed)}.")


def _apply_max_failures(entry: CheckEntry, check: Check, cases: Sequence[CaseResult], allowed: int) -> None:
    """Every repeat counts, and so does a skip."""
    failed = [case for case in cases if is_miss(check, case)]
    bound = stats.rate_at_most(len(failed), len(cases))
    entry["failures"] = Failures(count=len(failed), allowed=allowed, rate_at_most=bound)
    counted = f"{len(failed)} of {len(cases)} cases did not pass, and at most {allowed} may fail"
    if len(failed) <= allowed:
        decide(entry, "pass", f"{counted}. The rate of failures is at most {bound:.3f} (95%).")
    else:
        names = list(dict.fromkeys(case.persona_name or case.persona for case in failed))
        decide(entry, "fail", f"{counted}. It failed for {', '.join(names[:_NAMES_SHOWN])}.")


def _apply_reference(entry: CheckEntry, check: Check, cases: Sequence[CaseResult], name: str) -> None:
    gated = name in check.beats
    # A case that lacks the reference because it was never measured must not help the agent.
    paired = [case for case in cases if name in case.baselines or (gated and case.score is None)]
    if not paired:
        if gated:
            decide(entry, "incomplete", f"The reference {name} has no score on any case.")
        return
    theirs = [case.baselines.get(name, 1.0) for case in paired]
    gain = difference_from(paired, theirs, check.over, alpha=_TWO_SIDED_95)
    score = interval_of(paired, check.over, theirs).score
    _show_reference(
        entry, ReferenceScore(name=name, score=score, gain=gain.mean, low=gain.low, high=gain.high, gated=gated)
    )
    if not gated:
        return
    shown = (
        f"the reference {name} ({score:.3f}): the gain is {gain.mean:+.3f} (95%: {gain.low:+.3f} to {gain.high:+.3f})"
    )
    if gain.low > 0:
        decide(entry, "pass", f"It beats {shown}.")
    elif gain.mean <= 0:
        decide(entry, "fail", f"It does not beat {shown}.")
    else:
        decide(entry, "inconclusive", f"It is not shown to beat {shown}. More personas would settle it.")


def _show_reference(entry: CheckEntry, reference: ReferenceScore) -> None:
    entry["baselines"].append(reference)
    if reference["gain"] < -_ROUNDING:
        entry["under"].append(reference["name"])


def _what_would_settle(score: float, units: int, threshold: float, *, by_case: bool) -> str:
    if threshold == 1:
        return "No sample can show a threshold of 1. For a claim about just these cases, use max_failures=0."
    if score <= threshold:
        return "The score itself is not above the threshold, so more cases are unlikely to pass it."
    needed = stats.units_for_floor(threshold, score)
    noun = "cases" if by_case else "personas"
    advice = f"At this score about {needed} {noun} would settle it; it has {units}." if needed else f"Add {noun}."
    return advice if by_case else f'{advice} For a claim about just this cast, use over="cases".'
