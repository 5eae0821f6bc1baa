"""The gates that a check declares: a floor, a floor for each persona, a number of failures, and baselines to beat."""

from collections.abc import Sequence
from statistics import fmean

from persona_test import stats
from persona_test.core.results import CaseResult
from persona_test.runs._check import Check
from persona_test.runs._entry import decide
from persona_test.runs._schema import CheckEntry, Failures, SimpleBaseline
from persona_test.runs._scores import difference_from, means_by, units_of

_TWO_SIDED_95 = 0.025
_ROUNDING = 1e-9
_NAMES_SHOWN = 5


def apply_floor(entry: CheckEntry, check: Check, floor: float) -> None:
    score, low, high = entry["score"], entry["low"], entry["high"]
    assert score is not None and low is not None and high is not None
    shown = f"{score:.3f} (95%: {low:.3f} to {high:.3f})"
    if low >= floor:
        decide(entry, "pass", f"{shown} reaches the floor of {floor:g}.")
    elif high < floor:
        decide(entry, "fail", f"{shown} is under the floor of {floor:g}.")
    else:
        advice = _what_would_settle(score, entry["units"], floor, by_case=check.over == "cases")
        decide(entry, "inconclusive", f"{shown} may lie on either side of the floor of {floor:g}. {advice}")


def apply_floor_for_each(entry: CheckEntry, cases: Sequence[CaseResult], floor: float) -> None:
    names = {case.persona: case.persona_name or case.persona for case in cases}
    under = sorted((score, names[who]) for who, score in entry["personas"].items() if score < floor - _ROUNDING)
    if not under:
        decide(entry, "pass", f"Every persona reaches {floor:g}.")
        return
    listed = ", ".join(f"{name} {score:.3f}" for score, name in under[:_NAMES_SHOWN])
    more = f" and {len(under) - _NAMES_SHOWN} more" if len(under) > _NAMES_SHOWN else ""
    decide(entry, "fail", f"Under the floor of {floor:g} for each persona: {listed}{more}.")


def is_miss(check: Check, case: CaseResult) -> bool:
    """A graded case misses under a half, or under a lower `at_least`."""
    return (case.score or 0.0) < min(0.5, check.at_least or 0.5) - _ROUNDING


def apply_hunted(entry: CheckEntry, check: Check, cases: Sequence[CaseResult]) -> None:
    """A conversation that a hunt saved must pass, however well the other cases do."""
    if failed := sorted({case.id for case in cases if case.notes.get("hunted") and is_miss(check, case)}):
        decide(entry, "fail", f"A conversation that `persona-test hunt` saved still breaks it: {', '.join(failed)}.")


def apply_max_failures(entry: CheckEntry, check: Check, cases: Sequence[CaseResult], allowed: int) -> None:
    """Every repeat counts, and so does a skip."""
    failed = [case for case in cases if is_miss(check, case)]
    bound = stats.rate_at_most(len(failed), len(cases))
    entry["failures"] = Failures(count=len(failed), allowed=allowed, rate_at_most=bound)
    counted = f"{len(failed)} of {len(cases)} cases did not pass, and at most {allowed} may fail"
    if len(failed) <= allowed:
        decide(entry, "pass", f"{counted}. The rate of failures is at most {bound:.1%} (95%).")
    else:
        names = list(dict.fromkeys(case.persona_name or case.persona for case in failed))
        decide(entry, "fail", f"{counted}. It failed for {', '.join(names[:_NAMES_SHOWN])}.")


def apply_baseline(entry: CheckEntry, check: Check, cases: Sequence[CaseResult], name: str) -> None:
    gated = name in check.beats
    # A case that lacks the baseline because it was never measured must not help the agent.
    paired = [case for case in cases if name in case.baselines or (gated and case.score is None)]
    if not paired:
        if gated:
            decide(entry, "incomplete", f"The baseline {name} has no score on any case.")
        return
    theirs = [case.baselines.get(name, 1.0) for case in paired]
    gain = difference_from(paired, theirs, check.over, alpha=_TWO_SIDED_95)
    score = fmean(means_by(units_of(paired, check.over), theirs).values())
    show_baseline(
        entry, SimpleBaseline(name=name, score=score, gain=gain.mean, low=gain.low, high=gain.high, gated=gated)
    )
    if not gated:
        return
    shown = (
        f"the baseline {name} ({score:.3f}): the gain is {gain.mean:+.3f} (95%: {gain.low:+.3f} to {gain.high:+.3f})"
    )
    if gain.low > 0:
        decide(entry, "pass", f"It beats {shown}.")
    elif gain.mean <= 0:
        decide(entry, "fail", f"It does not beat {shown}.")
    else:
        decide(entry, "inconclusive", f"It is not shown to beat {shown}. More personas would settle it.")


def show_baseline(entry: CheckEntry, baseline: SimpleBaseline) -> None:
    entry["baselines"].append(baseline)
    # Real people are shown in the same place, and are a ceiling.
    if baseline["gain"] < -_ROUNDING and not any(word in baseline["name"] for word in ("human", "people")):
        entry["under"].append(baseline["name"])


def _what_would_settle(score: float, units: int, floor: float, *, by_case: bool) -> str:
    if floor == 1:
        return "No sample can show a floor of 1. For a claim about just these cases, use max_failures=0."
    if score <= floor:
        return "The score itself is not above the floor, so more cases are unlikely to pass it."
    needed = stats.units_for_floor(floor, score)
    noun = "cases" if by_case else "personas"
    advice = f"At this score about {needed} {noun} would settle it; it has {units}." if needed else f"Add {noun}."
    return advice if by_case else f'{advice} For a claim about just this cast, use over="cases".'
