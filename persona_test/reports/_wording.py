"""The names, numbers and phrases that the terminal, the Markdown summary and the page share.

Every score, change and interval is shown from 0 to 1 with three decimals, as a gate is written. Higher is better.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from persona_test.core.usage import Usage
from persona_test.runs import CheckEntry, ModelComparison, Release, RollupEntry, Summary, checks_of, masked

Entry = CheckEntry | RollupEntry

SCALE = "Scores run from 0 to 1, and higher is better."
VERDICTS = {
    "pass": "every gate holds",
    "reported": "there is a score, but no gate that could have failed",
    "fail": "a gate does not hold",
    "inconclusive": "there are too few cases to tell whether a gate holds",
    "incomplete": "the measurement failed, so there is no verdict on the agent",
}
JUDGE_FAILED = "judge failed validation"

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Escape control characters, so that a reply cannot move the cursor, change colours or reverse a line."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def for_log(line: str) -> str:
    """A line that is safe to print in a CI log."""
    return printable(masked(line))


def label_of(entry: Entry) -> str:
    """A check's name, with the id of its `parametrize` arguments."""
    return entry["name"] if entry["rollup"] is True else with_variant(entry["name"], entry["variant"])


def with_variant(name: str, variant: str) -> str:
    return f"{name}[{variant}]" if variant else name


def label_in(summary: Summary, entry: Entry) -> str:
    """The label, and in a run of several models also the model."""
    several = len(summary["models"]) > 1
    return f"{label_of(entry)} on {short_name(summary, entry['model'] or '')}" if several else label_of(entry)


def short_name(summary: Summary, model: str) -> str:
    """The shortest form of a model's name that tells the run's models apart."""
    forms: list[Callable[[str], str]] = [
        lambda name: re.sub(r"^(hf|nli):|.*/", "", name.partition("@http")[0]),
        lambda name: name.partition("@http")[0],
        lambda name: re.sub(r"@http[^#]*", "", name),
        lambda name: re.sub(r"@https?://([^/#]*)[^#]*", r"@\1", name),
    ]
    others = [other for other in summary["models"] if other != model]
    return next((form(model) for form in forms if form(model) not in ("", *map(form, others))), model)


def comparison_verdict(comparison: ModelComparison) -> str:
    """What the 95% interval of the paired difference shows."""
    return "better" if comparison["low"] > 0 else "worse" if comparison["high"] < 0 else "cannot tell"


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


def checks_below(summary: Summary, rollup: RollupEntry) -> list[CheckEntry]:
    prefix = f"{rollup['name']}."
    return [each for each in checks_of(summary) if each["name"].startswith(prefix) and each["model"] == rollup["model"]]


def tally(checks: Iterable[CheckEntry]) -> str:
    """Such as "1 pass, 3 reported". A roll-up shows this, since it has no gate of its own."""
    counts = Counter[str](check["verdict"] for check in checks)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict])


def gates_of(check: CheckEntry) -> list[str]:
    """The gates that the check declares. The comparison with a baseline is not one of them."""
    thresholds = {"at least": check["at_least"], "each at least": check["each_at_least"]}
    gates = [f"{words} {threshold:g}" for words, threshold in thresholds.items() if threshold is not None]
    if failures := check["failures"]:
        gates.append(f"at most {count(failures['allowed'], 'failure')}" if failures["allowed"] else "no failure")
    return gates + [f"beats {reference['name']}" for reference in check["baselines"] if reference["gated"]]


def is_human(reference: str) -> bool:
    """Whether a reference is a score of real people, which an agent is not expected to beat. No gate reads this."""
    return "human" in reference


def cautions(entry: Entry) -> list[str]:
    """What a reader must see beside a verdict."""
    if entry["rollup"] is True:
        return [f"without {len(entry['left_out'])} whose {JUDGE_FAILED}"] if entry["left_out"] else []
    found = {
        JUDGE_FAILED: entry["trust"] == "failed",
        "judge untested": entry["trust"] == "untested",
        "heuristic": entry["trust"] == "heuristic",
        f"under the reference {', '.join(entry['under'])}": entry["under"],
        "change accepted": entry["accepted"],
    }
    return [words for words, applies in found.items() if applies]


def other_outcomes(entry: Entry) -> list[str]:
    """The counts of the cases that had no answer, were errors or were skipped."""
    counts = entry["counts"]
    return [f"{counts[key]:,} {key.replace('_', ' ')}" for key in ("no_answer", "error", "skipped") if counts.get(key)]


def description_of(check: CheckEntry) -> list[str]:
    """The paragraphs of the check's docstring."""
    paragraphs = re.split(r"\n\s*\n", str(check["definition"].get("description", "")))
    return [" ".join(paragraph.split()) for paragraph in paragraphs if paragraph.strip()]


def score_meaning(check: CheckEntry) -> str:
    """A sentence on what the score counts, and one on what its interval means."""
    if check["score"] is None:
        return ""
    counts = check["counts"]
    cases = count(sum(counts.values()) - counts.get("skipped", 0), "case")
    cluster = "persona" if check["units"] == len(check["personas"]) else "cluster"
    averaged = "" if check["over"] == "cases" else f", averaged over {count(check['units'], cluster)}"
    if analysis := check.get("scored_by"):
        counted = f"The analysis {analysis} computes the score from its {cases} together."
    elif check["definition"].get("graded"):
        counted = f"The score is the mean of the grades, from 0 to 1, of its {cases}{averaged}."
    else:
        counted = f"The score is the fraction of its {cases} that passed{averaged}."
    sample = {"cases": "cases", "personas": f"{cluster}s", "both": f"{cluster}s and questions"}[check["over"]]
    bounds = f"{decimal(check['low'])} and {decimal(check['high'])}"
    return f"{counted} With 95% confidence, the score over all {sample} like these lies between {bounds}."


def remarks_of(summary: Summary) -> list[tuple[str, str]]:
    """Each note once, after the checks that it is about."""
    owners: dict[str, dict[str, None]] = {}
    for check in checks_of(summary):
        for remark in check["remarks"]:
            owners.setdefault(remark, {})[label_of(check)] = None
    return [(some(list(labels), 2), remark) for remark, labels in owners.items()]


def setup_facts(summary: Summary) -> list[tuple[str, str]]:
    """What is needed to repeat the run, apart from its models."""
    facts = {
        "persona-test version": summary["version"],
        "Seed": summary["seed"],
        "Size": summary["size"],
        "Settings": ", ".join(summary.get("settings") or ()),
        "Baseline": summary["baseline"],
        "Pinned baseline": summary["pinned_baseline"],
    }
    return [(name, str(value)) for name, value in facts.items() if value not in (None, "")]


def run_facts(summary: Summary) -> list[tuple[str, str]]:
    calls, seconds = summary["calls"], summary["seconds"]
    # An agent with a client of its own never uses the model that the run names.
    unused = summary["complete"] and not calls["made"] and not calls["cached"]
    facts = {
        "Model": None if unused else ", ".join(summary["models"]),
        "Judge": summary["judge"],
        "Agent": summary["agent"],
        **dict(setup_facts(summary)),
        "Calls": f"{calls['made']:,} made, {calls['cached']:,} cached",
        "Cost": cost(calls) if calls["made"] else None,
        "Started": summary["started"] and summary["started"][:16].replace("T", " ") + " UTC",
        "Took": f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.0f} min",
    }
    return [(name, value) for name, value in facts.items() if value]


def cost(calls: Usage) -> str:
    return "unknown" if calls["cost"] is None else f"${calls['cost']:.{4 if 0 < calls['cost'] < 1 else 2}f}"


def number(value: float | None) -> str:
    """A metric, which may be on any scale."""
    if value is None:
        return "–"
    if abs(value) >= 100 or value == int(value):
        return f"{value:,.0f}"
    return f"{round(value, 3) + 0:.{3 if abs(value) < 1 else 2 if abs(value) < 10 else 1}f}"


def decimal(score: float | None) -> str:
    return "-" if score is None else f"{score:.3f}"


def signed(change: float) -> str:
    return f"{round(change, 3) + 0:+.3f}"


def interval(entry: Entry) -> str:
    return "" if entry["low"] is None else f"{decimal(entry['low'])} to {decimal(entry['high'])}"


def change_interval(summary: Summary, change: Release | ModelComparison) -> str:
    """Up to format 2, a release's interval had a level of its own, which only its reason names."""
    return (
        "" if summary["format"] <= 2 and "before" in change else f"{signed(change['low'])} to {signed(change['high'])}"
    )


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
