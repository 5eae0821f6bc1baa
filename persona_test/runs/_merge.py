"""Gates a check once, from the shares of it that workers or shards measured."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from persona_test.core.errors import InputError
from persona_test.core.results import CaseResult
from persona_test.runs._baseline import Baseline, Earlier
from persona_test.runs._check import Check, Measurement
from persona_test.runs._gate import Policy, gate
from persona_test.runs._ledger import Gated, Ledger
from persona_test.runs._record import Record, case_from_json
from persona_test.runs._usage import total_usage

_SHARED_SETTINGS = ("models", "judge", "agent", "seed", "size", "fault", "policy")


def gate_shares(shares: Sequence[Gated], policy: Policy, earlier: Earlier | None) -> Gated:
    # A share that broke before it listed its cases knows less about the check than the others.
    check = max((share.check for share in shares), key=lambda check: check.case_count)
    cases = [case for share in shares for case in share.cases]
    measurement = Measurement(cases=cases, not_run=max(0, check.case_count - len(cases)))
    broken = [share for share in shares if not share.check.case_count or share.entry["not_run"]]
    if broken:
        measurement.stopped = " ".join(broken[0].entry["reasons"])
    elif len({share.check.cases_digest for share in shares}) > 1:
        measurement.stopped = "its shares listed different cases. Draw the cases by a fixed seed, from the same files."
    elif len({(case.persona, case.id, case.repeat) for case in cases}) < len(cases):
        measurement.stopped = "its shares overlap."
    costs = {
        "calls": total_usage(share.entry["calls"] for share in shares),
        "seconds": max(share.entry["seconds"] for share in shares),
    }
    return Gated(check, gate(check, measurement, policy, earlier).entry(check) | costs, cases)


def read_checks(record: Record, *, analyses: bool) -> list[Gated]:
    try:
        cases: dict[str, list[CaseResult]] = defaultdict(list)
        for line in record.cases():
            cases[line["check"]].append(case_from_json(line))
        entries = [entry for entry in record.summary["dimensions"] if not entry["rollup"]]
        return [Gated(Check.from_json(e["definition"], analyses=analyses), e, cases[e["id"]]) for e in entries]
    except (KeyError, TypeError) as error:
        raise InputError(f"The record in {record.folder} is damaged ({error!r}). Run the specs again.") from None


def merge_shards(
    records: Sequence[Record],
    baseline: Baseline | None,
    *,
    margin: float | None,
    on_case: Callable[[Mapping[str, Any]], None],
) -> Ledger:
    """`records` have passed `require_all_shards`."""
    first = records[0].summary
    policy = Policy(**first["policy"] | ({} if margin is None else {"margin": margin}))
    ledger = Ledger({name: first[name] for name in _SHARED_SETTINGS} | {"shard": None, "baseline": None})
    shares: dict[str, list[Gated]] = defaultdict(list)
    for record in records:
        for share in read_checks(record, analyses=True):
            shares[share.check.id].append(share)
        ledger.problems += [problem for problem in record.summary["problems"] if problem not in ledger.problems]
        if record.summary["other_failures"]:
            ledger.problems.append(f"A test that is no check failed in the shard in {record.folder}.")
        ledger.warnings += record.summary["warnings"]
    checks = [group[0].check for group in shares.values()]
    earlier = {check.id: baseline.earlier(check, checks) if baseline else None for check in checks}
    for check in checks:
        ledger.add(gate_shares(shares[check.id], policy, earlier[check.id]))
    for saved in baseline.missing_from(checks) if baseline else ():
        ledger.problems.append(f"The check {saved.label} is in the baseline and in none of the shards.")
    for record in records:
        for line in record.cases():
            release = earlier.get(line["check"])
            on_case(line | {"before": release.score_of(case_from_json(line)) if release else None})
    return ledger


def shards_baseline(records: Sequence[Record]) -> Path | None:
    """A baseline given to the shards gates nothing there, so it must not be forgotten here."""
    return next((Path(record.summary["baseline"]) for record in records if record.summary["baseline"]), None)


def require_all_shards(records: Sequence[Record]) -> None:
    first = records[0]
    problems = [
        f"{r.folder} is not a shard: run it with --persona-shard I/N." for r in records if not r.summary["shard"]
    ]
    if problems:
        raise InputError("\n".join(problems))
    count = first.summary["shard"][1]
    seen = Counter(tuple(record.summary["shard"]) for record in records)
    problems += [f"Shard {index}/{count} is missing." for index in range(1, count + 1) if (index, count) not in seen]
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


def _setting(record: Record, name: str) -> Any:
    value = record.summary[name]
    if name == "models":
        return [_without_address(model) for model in value]
    return _without_address(value) if name == "judge" and value else value


def _without_address(model: str) -> str:
    """A version tag stands in for the address, as in the cache, so each shard may have a server of its own."""
    name, at, address = model.partition("@http")
    return f"{name}#{address.rpartition('#')[2]}" if at and "#" in address else model


def _checks(record: Record) -> list[tuple[str, ...]]:
    definitions = [entry["definition"] for entry in record.summary["dimensions"] if not entry["rollup"]]
    return sorted((check["id"], check["cases_digest"], repr(check["at_least"])) for check in definitions)
