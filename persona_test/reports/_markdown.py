"""The summary in Markdown, for a CI job's page or a pull request."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from persona_test.reports._overview import (
    Entry,
    can_ship,
    checks_of,
    gate,
    in_tree_order,
    interval,
    label,
    percent,
    points,
    run_facts,
    set_apart,
)

_MARKS = {"pass": "✅", "reported": "➖", "fail": "❌", "inconclusive": "❔", "incomplete": "⚠️"}
# GitHub refuses a comment of more than 65,536 characters.
_MOST_CHARACTERS = 60_000
# An underscore inside a word starts no emphasis.
_MARKUP = re.compile(r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])|^[-+=]")
# What a forge would turn into a link, or into a notification for whoever has that name.
_LINKS = re.compile(r"(?<=@)(?=\w)|(?<=:)(?=//)|(?<=\bwww)(?=\.)|(?<=#)(?=\d)", re.IGNORECASE)


def markdown_summary(summary: Entry) -> str:
    """The verdict, its reasons and the table of scores, from the contents of a summary.json."""
    answer = can_ship(summary)
    reasons = [
        f"- **{_text(label(check, summary))}** ({check['verdict']}): {_text(' '.join(check.get('reasons') or ()))}"
        for check in answer.blockers
    ]
    blocks = [
        f"## {_MARKS[answer.tone]} persona-test: {answer.headline}",
        _text(answer.detail),
        "\n".join(reasons + [f"- {_text(problem)}" for problem in answer.problems]),
        _scores(summary),
        _comparisons(summary),
        _remarks(summary),
        " · ".join(f"{name}: {_text(value)}" for name, value in run_facts(summary)),
    ]
    text = "\n\n".join(block for block in blocks if block) + "\n"
    if len(text) > _MOST_CHARACTERS:
        text = text[:_MOST_CHARACTERS].rpartition("\n")[0] + "\n\nThe rest is in report.html.\n"
    return text


def _scores(summary: Entry) -> str:
    columns = ["Check", "Verdict", "Score", "95% interval", "Gate", "Baselines", "Since the last release", "Cases"]
    return _table(columns, (_score_row(entry, summary) for entry in in_tree_order(summary)))


def _score_row(entry: Entry, summary: Entry) -> list[str]:
    name, release, counts = _text(label(entry, summary)), entry.get("release"), entry["counts"]
    apart = set_apart(entry)
    return [
        f"**{name}**" if entry.get("rollup") else name,
        f"{_MARKS[entry['verdict']]} {entry['verdict']}",
        percent(entry["score"]),
        interval(entry),
        _text(gate(entry)),
        ", ".join(f"{_text(each['name'])} {percent(each['score'])}" for each in entry.get("baselines") or ()),
        _change(release) if release else "",
        f"{sum(counts.values()):,}" + (f" ({', '.join(apart)})" if apart else ""),
    ]


def _comparisons(summary: Entry) -> str:
    rows = (
        [_text(label(row, {})), _text(row["model"]), _text(row["against"]), _change(row)]
        for row in summary.get("comparisons") or ()
    )
    return _table(["Check", "Model", "Against", "Difference"], rows)


def _remarks(summary: Entry) -> str:
    names_by_remark: dict[str, list[str]] = {}
    for check in checks_of(summary):
        for remark in check.get("remarks") or ():
            names_by_remark.setdefault(remark, []).append(label(check, summary))
    lines = [f"- Warning: {_text(warning)}" for warning in summary.get("warnings") or ()]
    lines += [f"- **{_text(', '.join(names))}**: {_text(remark)}" for remark, names in names_by_remark.items()]
    return "\n".join(lines)


def _change(change: Entry) -> str:
    if change.get("change") is None:
        return "no paired cases"
    return f"{points(change['change'])} points ({points(change.get('low'))} to {points(change.get('high'))})"


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Columns that are empty in every row are left out."""
    body = list(rows)
    used = [index for index in range(len(columns)) if any(row[index] for row in body)]
    lines = [columns, ["---"] * len(columns), *body] if body else []
    return "\n".join("| " + " | ".join(line[index] for index in used) + " |" for line in lines)


def _text(text: object) -> str:
    line = " ".join(str(text).split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _LINKS.sub("\N{WORD JOINER}", _MARKUP.sub(r"\\\g<0>", line))
