"""The names, numbers and phrases that the terminal, the Markdown summary and the page share."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from persona_test.core.usage import Usage
from persona_test.runs import CheckEntry, RollupEntry, Summary, checks_of

Entry = CheckEntry | RollupEntry

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """A reply must not be able to move the cursor, change colours or turn a line round."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def label_of(entry: Entry) -> str:
    return entry["name"] if entry["rollup"] is True else with_variant(entry["name"], entry["variant"])


def with_variant(name: str, variant: str) -> str:
    return f"{name}[{variant}]" if variant else name


def label_in(summary: Summary, entry: Entry) -> str:
    return f"{label_of(entry)} on {entry['model']}" if len(summary["models"]) > 1 else label_of(entry)


def in_tree_order(summary: Summary) -> list[Entry]:
    """Each roll-up above its children, leaving out a roll-up that only repeats a single child."""
    entries = summary["dimensions"]
    first_seen: dict[str, int] = {}
    for entry in entries:
        for prefix in _prefixes(entry["name"]):
            first_seen.setdefault(prefix, len(first_seen))
    children = Counter((name, check["model"]) for check in checks_of(summary) for name in _prefixes(check["name"]))
    kept = [entry for entry in entries if not entry["rollup"] or children[entry["name"], entry["model"]] > 1]
    return sorted(kept, key=lambda e: ([first_seen[prefix] for prefix in _prefixes(e["name"])], not e["rollup"]))


def gates_of(check: CheckEntry, style: str = ".1%") -> list[str]:
    """The gates that the check declares. The test against a release is not one of them."""
    floors = {"at least": check["at_least"], "each at least": check["each_at_least"]}
    gates = [f"{words} {floor:{style}}" for words, floor in floors.items() if floor is not None]
    if failures := check["failures"]:
        gates.append(f"at most {count(failures['allowed'], 'failure')}" if failures["allowed"] else "no failure")
    return gates + [f"beats {baseline['name']}" for baseline in check["baselines"] if baseline["gated"]]


def cautions(entry: Entry) -> list[str]:
    """What a reader must see beside a verdict."""
    if entry["rollup"] is True:
        return [f"without {len(entry['left_out'])} that got no score"] if entry["left_out"] else []
    found = {
        "judge failed its controls": entry["trust"] == "failed",
        "judge untested": entry["trust"] == "untested",
        f"under the baseline {', '.join(entry['under'])}": entry["under"],
        "change accepted": entry["accepted"],
    }
    return [words for words, applies in found.items() if applies]


def set_apart(entry: Entry) -> list[str]:
    """The counts of the cases that neither passed nor failed."""
    counts = entry["counts"]
    return [f"{counts[key]:,} {key.replace('_', ' ')}" for key in ("no_answer", "error", "skipped") if counts.get(key)]


def remarks_of(summary: Summary) -> list[tuple[str, str]]:
    """Each remark once, after the checks that it is about."""
    owners: dict[str, dict[str, None]] = {}
    for check in checks_of(summary):
        for remark in check["remarks"]:
            owners.setdefault(remark, {})[label_of(check)] = None
    return [(some(list(labels), 2), remark) for remark, labels in owners.items()]


def run_facts(summary: Summary) -> list[tuple[str, str]]:
    calls, seconds = summary["calls"], summary["seconds"]
    # An agent with a client of its own never uses the model that the run names.
    unused = summary["complete"] and not calls["made"] and not calls["cached"]
    facts = {
        "Model": None if unused else ", ".join(summary["models"]),
        "Judge": summary["judge"],
        "Agent": summary["agent"],
        "Baseline": summary["baseline"],
        "Pinned baseline": summary["pinned_baseline"],
        "Calls": f"{calls['made']:,} made, {calls['cached']:,} cached",
        "Cost": cost(calls) if calls["made"] else None,
        "Started": summary["started"] and summary["started"][:16].replace("T", " ") + " UTC",
        "Took": f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.0f} min",
        "Size": summary["size"],
        "Seed": summary["seed"],
    }
    return [(name, str(value)) for name, value in facts.items() if value not in (None, "")]


def cost(calls: Usage) -> str:
    return "unknown" if calls["cost"] is None else f"${calls['cost']:.{4 if 0 < calls['cost'] < 1 else 2}f}"


def number(value: float | None) -> str:
    if value is None:
        return "–"
    if abs(value) >= 100 or value == int(value):
        return f"{value:,.0f}"
    return f"{round(value, 3) + 0:.{3 if abs(value) < 1 else 2 if abs(value) < 10 else 1}f}"


def percent(value: float | None) -> str:
    return "–" if value is None else f"{value:.1%}"


def points(change: float | None) -> str:
    return "–" if change is None else f"{round(change * 100, 1) + 0:+.1f}"


def points_between(low: float, high: float) -> str:
    return f"{points(low)} to {points(high)}"


def interval(entry: Entry) -> str:
    return "" if entry["low"] is None else f"{entry['low'] * 100:.1f} to {percent(entry['high'])}"


def count(amount: int, noun: str, plural: str = "") -> str:
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def some(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def used_columns(rows: Iterable[Sequence[str]]) -> list[Sequence[str]]:
    """The header and rows, without the columns that hold nothing but their header."""
    return list(zip(*(column for column in zip(*rows, strict=True) if any(column[1:])), strict=True))


def _prefixes(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[: length + 1]) for length in range(len(parts))]
