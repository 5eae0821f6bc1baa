"""Gates a check once, from the shares of it that workers or shards measured."""

from __future__ import annotations

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from persona_test.core.errors import InputError
from persona_test.core.results import CaseResult
from persona_test.core.usage import total_usage
from persona_test.runs._check import Check, Measurement
from persona_test.runs._gate import Policy, gate
from persona_test.runs._ledger import Gated, Ledger
from persona_test.runs._record import Record, case_from_json, case_to_json
from persona_test.runs._releases import Bars, Releases
from persona_test.runs._schema import CaseLine, checks_of, settings_of
from persona_test.runs._trust import without_address

_SHARED_SETTINGS = ("models", "judge", "agent", "seed", "size", "fault", "policy")


def gate_shares(shares: Sequence[Gated], policy: Policy, bars: Bars) -> Gated:
    # A share that broke before it listed its cases knows less about the check than the others.
    check = max((share.check for share in shares), key=lambda check: check.case_count)
    cases = [case for share in shares for case in share.cases]
    measurement = Measurement(cases=cases, not_run=max(0, check.case_count - len(cases)))
    stopped = (share for share in shares if " ".join(share.entry["reasons"]).startswith("Stopped after"))
    broken = [*(share for share in shares if not share.check.case_count or share.entry["not_run"]), *stopped]
    if broken:
        measurement.stopped = " ".join(broken[0].entry["reasons"])
    elif len({share.check.cases_digest for share in shares}) > 1:
        measurement.stopped = "its shares listed different cases. Draw the cases by a fixed seed, from the same files."
    elif len({(case.persona, case.id, case.repeat) for case in cases}) < len(cases):
        measurement.stopped = "its shares overlap."
    for case in cases:
        bars.mark(case)
    entry = gate(check, measurement, policy, bars)
    entry["calls"] = total_usage(share.entry["calls"] for share in shares)
    entry["seconds"] = max(share.entry["seconds"] for share in shares)
    return Gated(check, entry, cases)


def read_checks(record: Record, *, analyses: bool) -> list[Gated]:
    cases: dict[str, list[CaseResult]] = defaultdict(list)
    for line in record.cases():
        cases[line["check"]].append(case_from_json(line))
    return [
        Gated(Check.from_json(entry["definition"], analyses=analyses), entry, cases[entry["id"]])
        for entry in checks_of(record.summary)
    ]


def merge_shards(
    records: Sequence[Record], releases: Releases, *, margin: float | None, on_case: Callable[[CaseLine], None]
) -> Ledger:
    """`records` have passed `require_all_shards`."""
    ledger = Ledger(settings_of(records[0].summary))
    policy = Policy(**ledger.settings["policy"])
    if margin is not None:
        policy = dataclasses.replace(policy, margin=margin)
    ledger.settings["shard"], ledger.settings["policy"]["margin"] = None, policy.margin
    ledger.settings["judge"] = next(filter(None, (record.summary["judge"] for record in records)), None)
    shares: dict[str, list[Gated]] = defaultdict(list)
    for record in records:
        for share in read_checks(record, analyses=True):
            shares[share.check.id].append(share)
        ledger.problems += [problem for problem in record.summary["problems"] if problem not in ledger.problems]
        if record.summary["other_failures"]:
            ledger.problems.append(f"A test that is no check failed in the shard in {record.folder}.")
        ledger.warnings += record.summary["warnings"]
    checks = [group[0].check for group in shares.values()]
    bars = {check.id: releases.bars(check, checks) for check in checks}
    for check in checks:
        ledger.add(gate_shares(shares[check.id], policy, bars[check.id]))
    for saved in releases.missing_from(checks):
        if releases.may_vanish(saved):
            ledger.accepted.append(f"Accepted change: the check {saved.label} is gone.")
        else:
            ledger.problems.append(f"The check {saved.label} is in the baseline and in none of the shards.")
    ledger.problems += filter(None, [ledger.drop_as_a_whole()])
    for line in (line for record in records for line in record.cases()):
        case = case_from_json(line, transcript=True)
        bars[line["check"]].mark(case)
        on_case(case_to_json(shares[line["check"]][0].check, case))
    return ledger


def require_all_shards(records: Sequence[Record]) -> None:
    first = records[0]
    shards = [shard for record in records if (shard := record.summary["shard"])]
    if wholes := [record.folder for record in records if not record.summary["shard"]]:
        raise InputError("\n".join(f"{folder} is not a shard: run it with --persona-shard I/N." for folder in wholes))
    count = shards[0][1]
    seen = Counter((index, total) for index, total in shards)
    problems = [f"Shard {index}/{count} is missing." for index in range(1, count + 1) if (index, count) not in seen]
    problems += [
        f"Shard {i}/{n} is given {times} times, so cases overlap." for (i, n), times in seen.items() if times > 1
    ]
    problems += [f"Shard {i}/{n} overlaps the shards of {count}." for i, n in seen if n != count]
    for record in records:
        if not record.summary["ended"]:
            problems.append(f"The shard in {record.folder} did not end. Run it again.")
            continue
        differing = [name for name in _SHARED_SETTINGS if _setting(record, name) != _setting(first, name)]
        differing += ["checks or cases"] if first.summary["ended"] and _checks(record) != _checks(first) else []
        if differing:
            problems.append(f"{record.folder} and {first.folder} are of different runs: {', '.join(differing)} differ.")
    if problems:
        raise InputError("\n".join(problems))


def _setting(record: Record, name: str) -> object:
    summary = record.summary
    if name == "models":
        return [without_address(model) for model in summary["models"]]
    return without_address(summary["judge"] or "") if name == "judge" else summary.get(name)


def _checks(record: Record) -> list[tuple[str, ...]]:
    definitions = [entry["definition"] for entry in checks_of(record.summary)]
    return sorted(
        (check["id"], check["cases_digest"], repr([check["at_least"], check["each_at_least"], check["max_failures"]]))
        for check in definitions
    )
