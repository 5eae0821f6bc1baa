"""The answer to "can I ship?", and the wording of scores, shared by the page and the Markdown summary."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Entry = Mapping[str, Any]

_BLOCKING = ("fail", "incomplete", "inconclusive")


@dataclass(frozen=True, kw_only=True)
class Answer:
    tone: Literal["pass", "fail", "reported"]
    headline: str
    detail: str
    # The checks that are not green, worst first.
    blockers: list[Entry]
    problems: list[str]


def can_ship(summary: Entry) -> Answer:
    checks = checks_of(summary)
    blockers = [check for check in checks if check["verdict"] not in ("pass", "reported")]
    blockers.sort(key=lambda check: _BLOCKING.index(check["verdict"]))
    gates = sum(check["verdict"] == "pass" for check in checks)
    reported = len(checks) - len(blockers) - gates
    problems = list(summary.get("problems") or ())

    def answer(tone: Literal["pass", "fail", "reported"], headline: str, detail: str) -> Answer:
        return Answer(tone=tone, headline=headline, detail=detail, blockers=blockers, problems=problems)

    if summary.get("fault"):
        caught = f"{count(len(blockers), 'check')} noticed it." if blockers else "No check noticed it."
        return answer("reported", "Not a release run", f"The fault '{summary['fault']}' was planted. {caught}")
    if blockers:
        verb = "blocks" if len(blockers) == 1 else "block"
        return answer("fail", "Do not ship", f"{len(blockers)} of {count(len(checks), 'check')} {verb} this release.")
    if summary.get("shard") and not problems:
        index, total = summary["shard"]
        return answer("reported", "No verdict yet", f"This is shard {index} of {total}. Run persona-test merge.")
    if not summary.get("complete"):
        return answer("fail", "Do not ship", "The run did not finish, so some checks have no verdict.")
    if problems or not summary.get("passed"):
        return answer("fail", "Do not ship", "No check failed, but something else in the run did.")
    if not gates:
        return answer("reported", "Nothing was gated", f"{count(reported, 'score')} reported, and none could fail.")
    others = f" {count(reported, 'other score')} reported without a gate." if reported else ""
    return answer("pass", "Ready to ship", f"{count(gates, 'gate')} passed.{others}")


def checks_of(summary: Entry) -> list[Entry]:
    return [entry for entry in summary["dimensions"] if not entry.get("rollup")]


def in_tree_order(summary: Entry) -> list[Entry]:
    """Each roll-up above its children, leaving out a roll-up that only repeats a single child."""
    entries = summary["dimensions"]
    first_seen: dict[str, int] = {}
    for entry in entries:
        for prefix in _prefixes(entry["name"]):
            first_seen.setdefault(prefix, len(first_seen))

    def children(rollup: Entry) -> int:
        return sum(
            rollup["name"] in _prefixes(check["name"]) and check.get("model") == rollup.get("model")
            for check in checks_of(summary)
        )

    kept = [entry for entry in entries if not entry.get("rollup") or children(entry) > 1]
    return sorted(kept, key=lambda e: ([first_seen[prefix] for prefix in _prefixes(e["name"])], not e.get("rollup")))


def label(entry: Entry, summary: Entry) -> str:
    variant = f"[{entry['variant']}]" if entry.get("variant") else ""
    model = f" on {entry.get('model')}" if len(summary.get("models") or ()) > 1 else ""
    return f"{entry['name']}{variant}{model}"


def gate(check: Entry) -> str:
    parts = [f"at least {percent(check['at_least'])}"] if check.get("at_least") is not None else []
    parts += [f"beats {baseline['name']}" for baseline in check.get("baselines") or () if baseline.get("gated")]
    return ", ".join(parts)


def run_facts(summary: Entry) -> list[tuple[str, str]]:
    calls = summary.get("calls") or {}
    made, cost, seconds = calls.get("made", 0), calls.get("cost"), summary.get("seconds")
    # An agent with a client of its own never uses the model that the run names.
    unused = summary.get("complete") and not made and not calls.get("cached")
    facts = {
        "Model": None if unused else ", ".join(summary.get("models") or ()),
        "Judge": summary.get("judge"),
        "Agent": summary.get("agent"),
        "Baseline": summary.get("baseline"),
        "Calls": f"{made:,} made, {calls.get('cached', 0):,} cached",
        "Cost": None if not made else "unknown" if cost is None else f"${cost:,.{2 if cost >= 0.1 else 4}f}",
        "Started": (summary.get("started") or "")[:16].replace("T", " ") + " UTC" * bool(summary.get("started")),
        "Took": None if seconds is None else f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.0f} min",
        "Size": summary.get("size"),
        "Seed": summary.get("seed"),
    }
    return [(name, str(value)) for name, value in facts.items() if value not in (None, "")]


def set_apart(entry: Entry) -> list[str]:
    """The counts of the cases that neither passed nor failed."""
    counts = entry["counts"]
    return [f"{counts[key]:,} {key.replace('_', ' ')}" for key in ("no_answer", "error", "skipped") if counts.get(key)]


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


def interval(entry: Entry) -> str:
    return "" if entry.get("low") is None else f"{entry['low'] * 100:.1f} to {percent(entry['high'])}"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'s' * (amount != 1)}"


def _prefixes(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[: length + 1]) for length in range(len(parts))]
