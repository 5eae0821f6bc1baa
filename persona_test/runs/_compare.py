"""One finished run against another, by the same test as a release against its baseline."""

from __future__ import annotations

from pathlib import Path

from persona_test.core.errors import InputError
from persona_test.runs._baseline import Baseline, load_baseline
from persona_test.runs._gate import CheckResult
from persona_test.runs._ledger import Gated, Ledger
from persona_test.runs._merge import read_checks
from persona_test.runs._record import Record, load_record
from persona_test.runs._regression import compare_with_release

_KEPT = ("score", "low", "high", "counts", "units", "personas", "case_mean", "spread")


def compare_runs(before: Path, after: Record, *, margin: float | None) -> Ledger:
    """`before` is a record's folder or a baseline file. Only regression decides the verdicts, and no floor does."""
    if before.is_file() and before.name != "summary.json":
        baseline = load_baseline(before)
    else:
        baseline = Baseline([gated.saved() for gated in _whole_checks(load_record(before))])
    results = _whole_checks(after)
    checks = [gated.check for gated in results]
    ledger = Ledger({"models": after.summary["models"], "shard": None, "baseline": str(before)})
    for gated in results:
        result = CheckResult(**{name: gated.entry[name] for name in _KEPT})
        counted = [case for case in gated.cases if case.outcome != "skipped"]
        earlier = baseline.earlier(gated.check, checks)
        result.add_comparison(compare_with_release(counted, gated.check.over, earlier, margin=margin))
        ledger.add(Gated(gated.check, result.entry(gated.check) | {"at_least": None}, gated.cases))
    for saved in baseline.missing_from(checks):
        ledger.problems.append(f"The check {saved.label} is in {before} and vanished from {after.folder}.")
    return ledger


def _whole_checks(record: Record) -> list[Gated]:
    if not record.summary["complete"]:
        raise InputError(f"The run in {record.folder} is incomplete or a shard. Finish or merge it, then compare.")
    if len(record.summary["models"]) > 1:
        raise InputError(f"The run in {record.folder} has several models, and its own summary compares them.")
    checks = read_checks(record, analyses=False)
    for gated in checks:
        if gated.entry["stopped_early"]:
            raise InputError(
                f"{gated.check.name} in {record.folder} stopped early. Run it without --persona-early-stop."
            )
        if len(gated.cases) != sum(gated.entry["counts"].values()):
            raise InputError(f"{record.folder / 'cases.jsonl'} lacks cases of {gated.check.name}. Run the specs again.")
    return checks
