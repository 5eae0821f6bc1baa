"""The table that ends a run, as lines of text with a colour each."""

from __future__ import annotations

import re
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

Entry = Mapping[str, Any]
Line = tuple[str, str]

_COLOURS = {"pass": "green", "fail": "red", "incomplete": "red", "inconclusive": "yellow"}
_HEADER = ("dimension", "score", "95% interval", "floor", "baseline", "vs release", "verdict", "made/cached", "cost")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """A reply must not be able to move the cursor or change colours."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def label_of(entry: Entry) -> str:
    return f"{entry['name']}[{entry['variant']}]" if entry.get("variant") else entry["name"]


def result_line(entry: Entry) -> str:
    return printable(f"{label_of(entry)}: {_number(entry['score'])} {_interval(entry)} {entry['verdict']}")


def summary_lines(summary: Mapping[str, Any]) -> list[Line]:
    by_model: dict[str | None, list[Entry]] = defaultdict(list)
    for entry in summary["dimensions"]:
        by_model[entry["model"]].append(entry)
    lines: list[Line] = []
    for model, entries in by_model.items():
        if model and (len(by_model) > 1 or any(_uses_model(entry) for entry in entries)):
            lines.append((f"Model: {model}", "bold"))
        lines += _scores(entries)
    lines += _side_by_side(summary)
    lines += _remarks(summary["dimensions"])
    if summary["shard"]:
        lines.append(("Shard {}/{}: nothing is gated until `persona-test merge`.".format(*summary["shard"]), "yellow"))
    if summary.get("fault"):
        lines.append((f"The agent has the planted fault {summary['fault']}.", "yellow"))
    lines += [(f"Warning: {warning}", "yellow") for warning in summary["warnings"]]
    lines += [(problem, "red") for problem in summary["problems"]]
    if summary["calls"]:
        lines.append((calls_line(summary["calls"]), ""))
    return [(printable(text), colour) for text, colour in lines]


def calls_line(calls: Mapping[str, Any]) -> str:
    line = f"Calls: {calls['made']} made, {calls['cached']} cached"
    if calls["cached"] and calls["oldest_cached"]:
        line += f" (the oldest is {_age(time.time() - calls['oldest_cached'])} old)"
    line += f". Cost: {_cost(calls)}."
    if calls["dropped_settings"]:
        line += f" The model rejected our default {', '.join(calls['dropped_settings'])}, which was dropped."
    return line


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Columns that hold nothing but their header are left out."""
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]


def _uses_model(entry: Entry) -> bool:
    calls = entry.get("calls")
    return bool(calls and (calls["made"] or calls["cached"]))


def _scores(entries: Sequence[Entry]) -> list[Line]:
    checks = [entry for entry in entries if not entry["rollup"]]
    families = list(dict.fromkeys(entry["name"].partition(".")[0] for entry in checks))
    shown = [entry for entry in entries if not entry["rollup"] or _child_count(entry["name"], checks) > 1]
    shown.sort(key=lambda entry: (families.index(entry["name"].partition(".")[0]), entry["rollup"]))
    header, *rows = aligned([_HEADER, *map(_row, shown)])
    lines = [(header, "bold")]
    for entry, row in zip(shown, rows, strict=True):
        lines.append((row, _COLOURS.get(entry["verdict"], "")))
        lines += [(f"    {detail}", "") for detail in _details(entry)]
    return lines


def _child_count(parent: str, checks: Sequence[Entry]) -> int:
    depth = parent.count(".") + 1
    return len({check["name"].split(".")[depth] for check in checks if check["name"].startswith(f"{parent}.")})


def _row(entry: Entry) -> list[str]:
    if entry["rollup"]:
        return [
            f"{entry['name']} (mean)",
            _number(entry["score"]),
            _interval(entry),
            "",
            "",
            "",
            entry["verdict"],
            "",
            "",
        ]
    baseline = max(entry["baselines"], key=lambda baseline: (baseline["gated"], baseline["score"]), default=None)
    release, calls = entry["release"], entry["calls"]
    return [
        label_of(entry),
        _number(entry["score"]),
        _interval(entry),
        "" if entry["at_least"] is None else f"{entry['at_least']:g}",
        f"{baseline['score']:.3f} {baseline['name']}" if baseline else "",
        f"{release['change']:+.3f}" if release else "",
        entry["verdict"],
        f"{calls['made']}/{calls['cached']}" if calls else "",
        _cost(calls) if calls and calls["cost"] else "",
    ]


def _details(entry: Entry) -> list[str]:
    if entry["rollup"]:
        return []
    details = []
    if len(entry["baselines"]) > 1:
        details.append("beside " + ", ".join(f"{other['name']} {other['score']:.3f}" for other in entry["baselines"]))
    unusual = {name: entry["counts"][name] for name in ("no_answer", "error", "skipped")} | {
        "not run": entry["not_run"]
    }
    if any(unusual.values()):
        details.append("cases: " + ", ".join(f"{count} {name}" for name, count in unusual.items() if count))
    for figure in entry["figures"]:
        if figure["headline"]:
            marks = [f"{name} {figure[name]:.3f}" for name in ("shuffled", "human") if figure[name] is not None]
            details.append(
                f"{figure['name']}: {_number(figure['value'])}" + (f" ({', '.join(marks)})" if marks else "")
            )
    if entry["release"] and entry["verdict"] == "pass":
        details.append(f"the smallest drop it could detect: {entry['release']['detectable']:.3f}")
    return details


def _side_by_side(summary: Mapping[str, Any]) -> list[Line]:
    if not summary["comparisons"]:
        return []
    first = summary["models"][0]
    scores = {(label_of(entry), entry["model"]): entry["score"] for entry in summary["dimensions"]}
    rows = [["dimension", "model", "score", "first model", "paired difference", "95% interval"]]
    for change in summary["comparisons"]:
        label = label_of(change)
        figures = [_number(scores[label, change["model"]]), _number(scores[label, first]), f"{change['change']:+.3f}"]
        rows.append([label, change["model"], *figures, f"{change['low']:+.3f} to {change['high']:+.3f}"])
    return [(f"Against the first model, {first}:", "bold"), *((row, "") for row in aligned(rows))]


def _remarks(entries: Sequence[Entry]) -> list[Line]:
    owners: dict[str, dict[str, None]] = defaultdict(dict)
    for entry in entries:
        for remark in entry.get("remarks", ()):
            owners[remark][label_of(entry)] = None
    return [
        (f"{next(iter(names))}{f' and {len(names) - 1} more' if len(names) > 1 else ''}: {remark}", "")
        for remark, names in owners.items()
    ]


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _interval(entry: Entry) -> str:
    return "" if entry["low"] is None else f"{entry['low']:.3f}-{entry['high']:.3f}"


def _cost(calls: Mapping[str, Any]) -> str:
    return "unknown" if calls["cost"] is None else f"${calls['cost']:.{4 if 0 < calls['cost'] < 1 else 2}f}"


def _age(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"
