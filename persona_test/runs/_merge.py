"""Gates stored results again: the parts that workers or shards measured, or one finished run against another."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from persona_test.core.errors import InputError
from persona_test.core.events import Judgement
from persona_test.core.results import CaseResult, StopReason
from persona_test.core.usage import total_usage
from persona_test.runs._baseline import Baseline, SavedCheck, load_baseline, without_address
from persona_test.runs._check import Check, CheckResult, Measurement, Stop
from persona_test.runs._gate import Policy, gate
from persona_test.runs._record import Record, load_record
from persona_test.runs._record_writer import case_line
from persona_test.runs._releases import Baselines, Releases
from persona_test.runs._run_results import RunResults
from persona_test.runs._schema import checks_of, settings_of

_SHARED_SETTINGS = ("models", "judge", "agent", "seed", "size", "fault", "policy")


def gate_parts(
    parts: Sequence[CheckResult], policy: Policy, releases: Releases, others: Sequence[Check]
) -> CheckResult:
    """Gate a check once, from all its parts. `others` are all checks of the run."""
    # A part that broke before it listed its cases knows less about the check than the others.
    check = max((part.check for part in parts), key=lambda check: check.case_count)
    cases = [case for part in parts for case in part.cases]
    measurement = Measurement(cases=cases, not_run=max(0, check.case_count - len(cases)), stop=_stop_of(parts, cases))
    for part in parts:
        if part.entry["trust"] == "failed":
            evidence = part.entry["trust_evidence"]
            failed = Judgement(judge="", subject="", calibration="", status="failed", evidence=evidence)
            measurement.outside.judgements += (failed,)
    entry = gate(check, measurement, policy, _marked(releases, check, others, cases))
    entry["calls"] = total_usage(part.entry["calls"] for part in parts)
    entry["seconds"] = max(part.entry["seconds"] for part in parts)
    return CheckResult(check, entry, cases)


def _stop_of(parts: Sequence[CheckResult], cases: Sequence[CaseResult]) -> Stop | None:
    for part in parts:
        if reason := part.entry["stop_reason"]:
            return Stop(StopReason(reason), part.entry["stop_message"])
        if not part.check.case_count or part.entry["not_run"]:
            return Stop(StopReason.CRASH, " ".join(part.entry["reasons"]))
    if len({part.check.cases_digest for part in parts}) > 1:
        remedy = "Sample the cases with a fixed seed, from the same files."
        return Stop(StopReason.PARTS_DIFFER, f"its parts listed different cases. {remedy}")
    if len({(case.persona, case.id, case.repeat) for case in cases}) < len(cases):
        return Stop(StopReason.PARTS_DIFFER, "its parts overlap.")
    return None


def _marked(releases: Releases, check: Check, others: Sequence[Check], cases: Sequence[CaseResult]) -> Baselines:
    baselines = releases.baselines_of(check, others, {(case.persona, case.id): case.content for case in cases})
    for case in cases:
        baselines.mark(case)
    return baselines


def _read_checks(record: Record, *, analyses: bool) -> list[CheckResult]:
    cases: dict[str, list[CaseResult]] = defaultdict(list)
    for check_id, case in record.results(transcripts=False):
        cases[check_id].append(case)
    return [CheckResult.from_stored(each, cases[each["id"]], analyses=analyses) for each in checks_of(record.summary)]


def merge_shards(
    records: Sequence[Record], releases: Releases, *, margin: float | None, on_case: Callable[[str], None]
) -> RunResults:
    """`records` have passed `require_all_shards`. `on_case` gets each line of the merged cases.jsonl."""
    results = RunResults(settings_of(records[0].summary))
    if margin is not None:
        results.settings["policy"]["margin"] = margin
    policy, results.settings["shard"] = Policy(**results.settings["policy"]), None
    results.settings["judge"] = next(filter(None, (record.summary["judge"] for record in records)), None)
    parts: dict[str, list[CheckResult]] = defaultdict(list)
    for record in records:
        for part in _read_checks(record, analyses=True):
            parts[part.check.id].append(part)
        results.problems += [problem for problem in record.summary["problems"] if problem not in results.problems]
        if record.summary["other_failures"]:
            results.problems.append(f"A test that is no check failed in the shard in {record.folder}.")
        results.warnings += record.summary["warnings"]
    checks = [group[0].check for group in parts.values()]
    for check in checks:
        results.add(gate_parts(parts[check.id], policy, releases, checks))
    for saved in releases.missing_from(checks):
        if releases.may_vanish(saved):
            results.accepted.append(f"Accepted change: the check {saved.label} is gone.")
        else:
            results.problems.append(f"The check {saved.label} is in the baseline and in none of the shards.")
    results.problems += filter(None, [results.drop_as_a_whole()])
    marked = {(each.check.id, case.persona, case.id): case for each in results.checks for case in each.cases}
    for check_id, case in (result for record in records for result in record.results()):
        same = marked[check_id, case.persona, case.id]
        case.before, case.before_reply = same.before, same.before_reply
        case.before_conversation = same.before_conversation
        on_case(case_line(parts[check_id][0].check, case))
    return results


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


def compare_runs(before: Path, after: Record, *, margin: float | None) -> RunResults:
    """`before` is a record's folder or a baseline file. Only regression decides the verdicts, and no threshold does."""
    if before.is_file() and before.name != "summary.json":
        baseline = load_baseline(before)
    else:
        earlier = _whole_checks(load_record(before))
        baseline = Baseline(
            [SavedCheck.of(result.check, result.cases) for result in earlier if result.entry["trust"] != "failed"]
        )
    releases, later = Releases(last=baseline), _whole_checks(after)
    checks = [result.check for result in later]
    results = RunResults(settings_of(after.summary))
    results.settings["baseline"], results.settings["policy"]["margin"] = str(before), margin
    for result in later:
        check, baselines = result.check.without_gates(), _marked(releases, result.check, checks, result.cases)
        entry = gate(check, Measurement(cases=list(result.cases)), Policy(**results.settings["policy"]), baselines)
        # An analysis may have set the score.
        entry["score"], entry["low"], entry["high"] = result.entry["score"], result.entry["low"], result.entry["high"]
        results.add(CheckResult(result.check, entry, result.cases))
    for saved in releases.missing_from(checks):
        results.problems.append(f"The check {saved.label} is in {before} and vanished from {after.folder}.")
    results.problems += filter(None, [results.drop_as_a_whole()])
    return results


def _whole_checks(record: Record) -> list[CheckResult]:
    if not record.summary["complete"]:
        raise InputError(f"The run in {record.folder} is incomplete or a shard. Finish or merge it, then compare.")
    if len(record.summary["models"]) > 1:
        raise InputError(f"The run in {record.folder} has several models, and its own summary compares them.")
    checks = _read_checks(record, analyses=False)
    for result in checks:
        if result.entry["stopped_early"]:
            raise InputError(
                f"{result.check.name} in {record.folder} stopped early. Run it without --persona-early-stop."
            )
        if len(result.cases) != sum(result.entry["counts"].values()):
            raise InputError(
                f"{record.folder / 'cases.jsonl'} lacks cases of {result.check.name}. Run the specs again."
            )
    return checks
