"""The lines that end a run, with a colour each. A green run's fit on a screen, and -v shows the rest."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence

from persona_test.core.commands import columns
from persona_test.core.usage import Usage
from persona_test.reports._causes import Failures
from persona_test.reports._failure import change_lines, example_lines, reason_lines
from persona_test.reports._verdict import blockers_of, changes_behind, conclusion_of, lessons, notices
from persona_test.reports._wording import (
    Entry,
    cautions,
    change_interval,
    checks_below,
    comparison_verdict,
    cost,
    count,
    decimal,
    description_of,
    for_log,
    gates_of,
    in_tree_order,
    interval,
    label_in,
    label_of,
    number,
    other_outcomes,
    printable,
    remarks_of,
    score_meaning,
    setup_facts,
    short_name,
    signed,
    tally,
    used_columns,
    with_variant,
)
from persona_test.runs import GREEN, CheckEntry, CheckResult, Summary, checks_of

Line = tuple[str, str]

# With the section's title, the report's path and pytest's last line, that is 24.
_MOST_LINES = 21
_FEWEST_ROWS = 6
_CHANGES_SHOWN = 6
_METRICS_SHOWN = 5
_COLOURS = {"pass": "green", "partial": "green", "fail": "red", "incomplete": "red", "inconclusive": "yellow"}
_HEADER = ("check", "score", "95% interval", "gate", "reference", "change", "detectable drop", "verdict")


def result_line(entry: CheckEntry) -> str:
    """One check's score and verdict, for the progress of a long run."""
    bounds = f" ({interval(entry)})" if interval(entry) else ""
    return printable(f"{label_of(entry)}: {decimal(entry['score'])}{bounds} {_verdict(entry)}")


def summary_lines(summary: Summary, results: Sequence[CheckResult] = (), *, verbose: bool = False) -> list[Line]:
    """The end of a run's output. `results` holds the cases, from which a red run takes its example."""
    conclusion = conclusion_of(summary)
    head = [(f"{conclusion.headline}. {conclusion.detail}", _COLOURS.get(conclusion.tone, "bold"))]
    learnt = [(lesson, "") for lesson in lessons(summary)]
    causes = list(_causes(summary, results, verbose=verbose))
    metrics = [] if verbose else _headline_metrics(summary)
    foot = [*learnt, *metrics, *_side_by_side(summary), *((notice, "yellow") for notice in notices(summary))]
    own_client = any(check["bypassed_model"] for check in checks_of(summary))
    calls = calls_line(summary["calls"]) + " Calls that the agent made by itself are not counted." * own_client
    setup = " ".join(f"{name}: {value}." for name, value in setup_facts(summary))
    foot += [(line, "") for line in (*summary["saved"], calls, setup)]
    remarks = [(f"{owners}: {remark}", "") for owners, remark in remarks_of(summary)]

    by_model: dict[str | None, list[Entry]] = {}
    for entry in in_tree_order(summary):
        by_model.setdefault(entry["model"], []).append(entry)
    # One line is kept for the pointer to -v, and two for each model's name and header.
    room = max(_FEWEST_ROWS, (_MOST_LINES - len(head) - len(foot) - 1) // max(len(by_model), 1) - 2)
    table: list[Line] = []
    hidden = 0
    for model, entries in by_model.items():
        shown = entries if verbose else _that_fit(entries, room)
        hidden += len(_checks(entries)) - len(_checks(shown))
        if model and (len(by_model) > 1 or any(_uses_model(check) for check in _checks(entries))):
            table.append((f"Model: {model}", "bold"))
        table += _table(summary, shown, verbose=verbose)

    if verbose or (not hidden and len(head) + len(table) + len(remarks) + len(foot) <= _MOST_LINES):
        table += remarks
    elif rest := [count(n, noun) for noun, n in {"more check": hidden, "note": len(remarks)}.items() if n]:
        table.append((f"The report and -v show {' and '.join(rest)}.", ""))
    lines = (*head, *causes, *table, *foot)
    return [(for_log(part), colour) for text, colour in lines for part in text.split("\n")]


def calls_line(calls: Usage) -> str:
    """How many calls were made and how many came from the cache, and what they cost."""
    line = f"Calls: {calls['made']} made, {calls['cached']} cached"
    if calls["cached"] and calls["oldest_cached"]:
        line += f" (the oldest is {_age(time.time() - calls['oldest_cached'])} old)"
    line += f". Cost: {cost(calls)}."
    if calls["dropped_settings"]:
        line += f" The model rejected the default {', '.join(calls['dropped_settings'])}, which was dropped."
    return line


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a table whose first row is its header, without its empty columns."""
    return columns(used_columns(rows)).split("\n")


def _causes(summary: Summary, results: Sequence[CheckResult], *, verbose: bool) -> Iterator[Line]:
    """What changed, the worst check with an example, and the reasons of the others."""
    blockers, changes = blockers_of(summary), changes_behind(summary)
    if not verbose and len(changes) > _CHANGES_SHOWN + 1:
        changes[_CHANGES_SHOWN:] = [f"The report and -v show {len(changes) - _CHANGES_SHOWN} more changes."]
    yield from ((line, "yellow") for line in change_lines(changes))
    for entry in blockers[:1]:
        cases = next((each.cases for each in results if each.check.id == entry["id"]), ())
        yield from ((line, "red") for line in reason_lines(entry))
        yield from ((line, "") for line in example_lines(entry, Failures(entry, cases).examples()))
    # When a run stops, its other checks all give one reason.
    others = {tuple(entry["reasons"]): entry for entry in reversed(blockers[1:])}
    yield from ((line, "red") for entry in reversed(others.values()) for line in reason_lines(entry))
    yield from ((problem, "red") for problem in summary["problems"])
    if blockers:
        yield "", ""


def _that_fit(entries: Sequence[Entry], room: int) -> list[Entry]:
    """What blocks the release, then a row for each dimension, then the gates. The others come all or not at all."""
    if len(entries) <= room:
        return list(entries)
    if len(_checks(entries)) <= room:
        return list(_checks(entries))
    families = {entry["name"] for entry in entries if entry["rollup"] and "." not in entry["name"]}

    def need(entry: Entry) -> int:
        if entry["rollup"] is True:
            return 2 if entry["name"] in families else 6
        if entry["verdict"] not in GREEN:
            return 0
        if entry["verdict"] == "pass" and entry["under"]:
            return 1
        if gates_of(entry):
            return 3
        return 6 if entry["name"].partition(".")[0] in families else 4

    ranked = sorted((entry for entry in entries if need(entry) < 6), key=need)
    kept = {id(entry) for place, entry in enumerate(ranked) if place < room or not need(entry)}
    return [entry for entry in entries if id(entry) in kept]


def _table(summary: Summary, shown: Sequence[Entry], *, verbose: bool) -> Iterator[Line]:
    header, *rows = aligned([(*_HEADER, "made/cached", "cost"), *(_row(summary, e, costs=verbose) for e in shown)])
    yield header, "bold"
    for entry, row in zip(shown, rows, strict=True):
        yield row, "" if entry["rollup"] else _COLOURS.get(entry["verdict"], "")
        if verbose and entry["rollup"] is False:
            yield from ((f"    {detail}", "") for detail in _details(entry) if detail)


def _row(summary: Summary, entry: Entry, *, costs: bool) -> list[str]:
    scores = [decimal(entry["score"]), interval(entry)]
    if entry["rollup"] is True:
        below = checks_below(summary, entry)
        under, verdicts = sum(bool(check["under"]) for check in below), ", ".join([tally(below), *cautions(entry)])
        behind = f"{under} under a reference" if under else ""
        return [f"{entry['name']} (mean)", *scores, "", behind, "", "", verdicts, "", ""]
    reference = max(entry["baselines"], key=lambda each: (each["gated"], each["score"]), default=None)
    release, calls = entry["release"], entry["calls"] if costs else None
    return [
        label_of(entry),
        *scores,
        ", ".join(gates_of(entry)),
        f"{decimal(reference['score'])} {reference['name']}" if reference else "",
        signed(release["change"]) if release else "",
        decimal(release["detectable"]) if release else "",
        _verdict(entry),
        f"{calls['made']}/{calls['cached']}" if calls else "",
        cost(calls) if calls and calls["cost"] else "",
    ]


def _verdict(check: CheckEntry) -> str:
    return ", ".join([check["verdict"], *cautions(check), *other_outcomes(check)])


def _details(check: CheckEntry) -> Iterator[str]:
    yield from (*description_of(check)[:1], score_meaning(check))
    if len(check["baselines"]) > 1:
        yield "References: " + ", ".join(f"{each['name']} {decimal(each['score'])}" for each in check["baselines"])
    if check["not_run"]:
        yield f"{count(check['not_run'], 'case')} not run"
    if failures := check["failures"]:
        yield f"{count(failures['count'], 'failure')}; the rate is at most {failures['rate_at_most']:.3f} (95%)"
    if pinned := check["pinned"]:
        yield f"Change since the pinned baseline: {signed(pinned['change'])}"
    if check["trust"] != "exact":
        yield check["trust_evidence"]
    yield from _metric_texts(check)


def _headline_metrics(summary: Summary) -> list[Line]:
    """A line for each check that has any."""
    texts = [(label_in(summary, check), "; ".join(_metric_texts(check))) for check in checks_of(summary)]
    lines = [f"{label}: {text}" for label, text in texts if text]
    if len(lines) > _METRICS_SHOWN + 1:
        lines[_METRICS_SHOWN:] = [f"The report and -v show the metrics of {len(lines) - _METRICS_SHOWN} more checks."]
    return [(line, "") for line in lines]


def _metric_texts(check: CheckEntry) -> Iterator[str]:
    for metric in check["figures"]:
        if metric["headline"]:
            others = {"shuffled": metric["shuffled"], "real people": metric["human"]}
            marks = ", ".join(f"{name} {number(value)}" for name, value in others.items() if value is not None)
            yield f"{metric['name']}: {number(metric['value'])}" + (f" ({marks})" if marks else "")


def _side_by_side(summary: Summary) -> list[Line]:
    if not summary["comparisons"]:
        return []
    first = summary["models"][0]
    scores = {(label_of(entry), entry["model"]): entry["score"] for entry in summary["dimensions"]}
    rows = [
        [
            "check",
            "model",
            "score",
            f"score of {short_name(summary, first)}",
            "difference",
            "95% interval",
            "conclusion",
        ]
    ]
    for row in summary["comparisons"]:
        label = with_variant(row["name"], row["variant"])
        both = [decimal(scores.get((label, model))) for model in (row["model"], first)]
        difference = [signed(row["change"]), change_interval(summary, row), comparison_verdict(row)]
        rows.append([label, short_name(summary, row["model"]), *both, *difference])
    return [(f"Against the first model, {short_name(summary, first)}:", "bold"), *((row, "") for row in aligned(rows))]


def _checks(entries: Sequence[Entry]) -> list[CheckEntry]:
    return [entry for entry in entries if entry["rollup"] is False]


def _uses_model(check: CheckEntry) -> bool:
    return bool(check["calls"] and (check["calls"]["made"] or check["calls"]["cached"]))


def _age(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"
