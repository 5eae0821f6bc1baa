"""A check's entry in the summary, as it starts and as its verdict is reached."""

from collections.abc import Iterable

from persona_test.core.results import OUTCOMES, Verdict
from persona_test.runs._check import Check
from persona_test.runs._schema import CheckEntry

GREEN = ("pass", "reported")
_WORST_FIRST: tuple[Verdict, ...] = ("incomplete", "fail", "inconclusive", "pass", "reported")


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
    entry = blank_entry(check)
    decide(entry, "incomplete", reason)
    return entry


def decide(entry: CheckEntry, verdict: Verdict, reason: str) -> None:
    """The worst verdict stands, and its reason comes first."""
    if worst([verdict, entry["verdict"]]) != entry["verdict"]:
        entry["verdict"] = verdict
        entry["reasons"].insert(0, reason)
    else:
        entry["reasons"].append(reason)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=_WORST_FIRST.index)
