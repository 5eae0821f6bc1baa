"""One finished run against another, by the same test as a release against its baseline."""

import dataclasses
from pathlib import Path

from persona_test.core.errors import InputError
from persona_test.runs._baseline import Baseline, load_baseline
from persona_test.runs._check import Measurement
from persona_test.runs._gate import Policy, gate
from persona_test.runs._ledger import Gated, Ledger
from persona_test.runs._merge import read_checks
from persona_test.runs._record import Record, load_record
from persona_test.runs._releases import Releases
from persona_test.runs._schema import settings_of


def compare_runs(before: Path, after: Record, *, margin: float | None) -> Ledger:
    """`before` is a record's folder or a baseline file. Only regression decides the verdicts, and no floor does."""
    if before.is_file() and before.name != "summary.json":
        baseline = load_baseline(before)
    else:
        earlier = _whole_checks(load_record(before))
        baseline = Baseline([gated.saved() for gated in earlier if gated.entry["trust"] != "failed"])
    releases, results = Releases(last=baseline), _whole_checks(after)
    checks = [gated.check for gated in results]
    ledger = Ledger(settings_of(after.summary))
    ledger.settings["baseline"], ledger.settings["policy"]["margin"] = str(before), margin
    for gated in results:
        check, bars = gated.check.without_gates(), releases.bars(gated.check, checks)
        for case in gated.cases:
            bars.mark(case)
        entry = gate(check, Measurement(cases=list(gated.cases)), Policy(**ledger.settings["policy"]), bars)
        # An analysis may have set the score.
        entry["score"], entry["low"], entry["high"] = gated.entry["score"], gated.entry["low"], gated.entry["high"]
        ledger.add(dataclasses.replace(gated, entry=entry))
    for saved in releases.missing_from(checks):
        ledger.problems.append(f"The check {saved.label} is in {before} and vanished from {after.folder}.")
    ledger.problems += filter(None, [ledger.drop_as_a_whole()])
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
