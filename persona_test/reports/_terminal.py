"""The lines that end a run, with a colour each. A green run's fit on a screen, and -v shows the rest."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Sequence

from persona_test.core.columns import columns
from persona_test.core.usage import Usage
from persona_test.reports._examples import Examples
from persona_test.reports._failure import cause_lines
from persona_test.reports._verdict import can_ship, notices, scope_of
from persona_test.reports._wording import (
    Entry,
    cautions,
    cost,
    count,
    gates_of,
    in_tree_order,
    label_of,
    printable,
    remarks_of,
    set_apart,
    used_columns,
    with_variant,
)
from persona_test.runs import GREEN, CheckEntry, CheckResult, Summary, checks_of

Line = tuple[str, str]

# With the section's title, the report's path and pytest's last line, that is 24.
_MOST_LINES = 21
_FEWEST_ROWS = 6
_COLOURS = {"pass": "green", "partial": "green", "fail": "red", "incomplete": "red", "inconclusive": "yellow"}
_HEADER = ("dimension", "score", "95% interval", "gate", "baseline", "vs release", "could detect", "verdict")


def result_line(entry: CheckEntry) -> str:
    return printable(f"{label_of(entry)}: {_number(entry['score'])} {_interval(entry)} {_verdict(entry)}")


def summary_lines(summary: Summary, gated: Sequence[CheckResult] = (), *, verbose: bool = False) -> list[Line]:
    """`gated` holds the cases, from which a red run takes its example."""
    answer = can_ship(summary)
    head = [(f"{answer.headline}. {answer.detail}", _COLOURS.get(answer.tone, "bold"))]
    causes = list(_causes(summary, gated))
    foot = [*_side_by_side(summary), *((notice, "yellow") for notice in notices(summary))]
    own_client = any(check["bypassed_model"] for check in checks_of(summary))
    calls = calls_line(summary["calls"]) + " Calls that the agent made by itself are not counted." * own_client
    foot += [(line, "") for line in (*summary["saved"], calls)]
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
        table += _table(shown, _checks(entries), verbose=verbose)

    if verbose or (not hidden and len(head) + len(table) + len(remarks) + len(foot) <= _MOST_LINES):
        table += remarks
    elif rest := [count(n, noun) for noun, n in {"more check": hidden, "remark": len(remarks)}.items() if n]:
        table.append((f"The report and -v show {' and '.join(rest)}.", ""))
    return [(printable(text), colour) for text, colour in (*head, *causes, *table, *foot)]


def calls_line(calls: Usage) -> str:
    line = f"Calls: {calls['made']} made, {calls['cached']} cached"
    if calls["cached"] and calls["oldest_cached"]:
        line += f" (the oldest is {_age(time.time() - calls['oldest_cached'])} old)"
    line += f". Cost: {cost(calls)}."
    if calls["dropped_settings"]:
        line += f" The model rejected our default {', '.join(calls['dropped_settings'])}, which was dropped."
    return line


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    return columns(used_columns(rows)).split("\n")


def _causes(summary: Summary, gated: Sequence[CheckResult]) -> Iterator[Line]:
    """The worst check with an example, and a line for each other cause."""
    blockers = scope_of(summary).blockers
    for entry in blockers[:1]:
        cases = next((each.cases for each in gated if each.check.id == entry["id"]), ())
        cause, *example = cause_lines(entry, Examples(entry, cases).best())
        yield cause, "red"
        yield from ((line, "") for line in example)
    # When a run stops, its other checks all give one reason.
    others = {tuple(entry["reasons"][:1]): entry for entry in reversed(blockers[1:])}
    yield from ((cause_lines(entry, ())[0], "red") for entry in reversed(others.values()))
    yield from ((line, "red") for problem in summary["problems"] for line in problem.split("\n"))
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


def _table(shown: Sequence[Entry], checks: Sequence[CheckEntry], *, verbose: bool) -> Iterator[Line]:
    header, *rows = aligned(
        [(*_HEADER, "made/cached", "cost"), *(_row(entry, checks, costs=verbose) for entry in shown)]
    )
    yield header, "bold"
    for entry, row in zip(shown, rows, strict=True):
        yield row, _COLOURS.get(entry["verdict"], "")
        if verbose and entry["rollup"] is False:
            yield from ((f"    {detail}", "") for detail in _details(entry))


def _row(entry: Entry, checks: Sequence[CheckEntry], *, costs: bool) -> list[str]:
    scores = [_number(entry["score"]), _interval(entry)]
    if entry["rollup"] is True:
        below = [check for check in checks if check["name"].startswith(f"{entry['name']}.")]
        kinds = Counter("no score" if check["trust"] == "failed" else check["verdict"] for check in below)
        verdicts = ", ".join(f"{amount} {kind}" for kind, amount in sorted(kinds.items()))
        under = sum(bool(check["under"]) for check in below)
        return [f"{entry['name']} (mean)", *scores, "", f"{under} under theirs" * bool(under), "", "", verdicts, "", ""]
    baseline = max(entry["baselines"], key=lambda baseline: (baseline["gated"], baseline["score"]), default=None)
    release, calls = entry["release"], entry["calls"] if costs else None
    return [
        label_of(entry),
        *scores,
        ", ".join(gates_of(entry, "g")),
        f"{baseline['score']:.3f} {baseline['name']}" if baseline else "",
        f"{release['change']:+.3f}" if release else "",
        f"{-release['detectable']:.3f}" if release else "",
        _verdict(entry),
        f"{calls['made']}/{calls['cached']}" if calls else "",
        cost(calls) if calls and calls["cost"] else "",
    ]


def _verdict(check: CheckEntry) -> str:
    return ", ".join([check["verdict"], *cautions(check), *set_apart(check)])


def _details(check: CheckEntry) -> Iterator[str]:
    if len(check["baselines"]) > 1:
        yield "beside " + ", ".join(f"{other['name']} {other['score']:.3f}" for other in check["baselines"])
    if check["not_run"]:
        yield f"{count(check['not_run'], 'case')} not run"
    if failures := check["failures"]:
        yield f"{count(failures['count'], 'failure')}; the rate is at most {failures['rate_at_most']:.3f} (95%)"
    if pinned := check["pinned"]:
        yield f"since the pinned baseline: {pinned['change']:+.3f}"
    if check["trust"] != "exact":
        yield f"trust: {check['trust']}. {check['trust_evidence']}"
    for figure in check["figures"]:
        if figure["headline"]:
            others = {"shuffled": figure["shuffled"], "human": figure["human"]}
            marks = ", ".join(f"{name} {value:.3f}" for name, value in others.items() if value is not None)
            yield f"{figure['name']}: {_number(figure['value'])}" + (f" ({marks})" if marks else "")


def _side_by_side(summary: Summary) -> list[Line]:
    if not summary["comparisons"]:
        return []
    first = summary["models"][0]
    scores = {(label_of(entry), entry["model"]): entry["score"] for entry in summary["dimensions"]}
    rows = [["dimension", "model", "score", "first model", "paired difference", "95% interval"]]
    for change in summary["comparisons"]:
        label = with_variant(change["name"], change["variant"])
        figures = [_number(scores[label, change["model"]]), _number(scores[label, first]), f"{change['change']:+.3f}"]
        rows.append([label, change["model"], *figures, f"{change['low']:+.3f} to {change['high']:+.3f}"])
    return [(f"Against the first model, {first}:", "bold"), *((row, "") for row in aligned(rows))]


def _checks(entries: Sequence[Entry]) -> list[CheckEntry]:
    return [entry for entry in entries if entry["rollup"] is False]


def _uses_model(check: CheckEntry) -> bool:
    return bool(check["calls"] and (check["calls"]["made"] or check["calls"]["cached"]))


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _interval(entry: Entry) -> str:
    return "" if entry["low"] is None else f"{entry['low']:.3f}-{entry['high']:.3f}"


def _age(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"
