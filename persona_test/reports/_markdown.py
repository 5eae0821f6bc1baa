"""The summary in Markdown, for a CI job's page or a pull request. It quotes no reply."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence

from persona_test.reports._verdict import can_ship, notices, scope_of
from persona_test.reports._wording import (
    Entry,
    cautions,
    gates_of,
    in_tree_order,
    interval,
    label_in,
    percent,
    points,
    points_between,
    remarks_of,
    run_facts,
    set_apart,
    used_columns,
    with_variant,
)
from persona_test.runs import ModelComparison, Release, Summary, read_summary, to_json

_MARKS = {"pass": "✅", "partial": "☑️", "reported": "➖", "fail": "❌", "inconclusive": "❔", "incomplete": "⚠️"}
_COLUMNS = ("Check", "Verdict", "Score", "95% interval", "Gate", "Baselines")
_COLUMNS_AFTER = ("Since the last release", "Since the pinned release", "Cases")
# GitHub refuses a comment of more than 65,536 characters.
_MOST_CHARACTERS = 60_000
# An underscore inside a word starts no emphasis.
_MARKUP = re.compile(r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])|^[-+=]")
# What a forge would turn into a link, or into a notification for whoever has that name.
_LINKS = re.compile(r"(?<=@)(?=\w)|(?<=:)(?=//)|(?<=\bwww)(?=\.)|(?<=#)(?=\d)", re.IGNORECASE)


def markdown_summary(summary: Mapping[str, object]) -> str:
    """The verdict, its reasons and the table of scores, from the contents of a summary.json."""
    masked = read_summary(json.loads(to_json(summary)), "The summary")
    text = "\n\n".join(filter(None, _blocks(masked))) + "\n"
    if len(text) > _MOST_CHARACTERS:
        text = text[:_MOST_CHARACTERS].rpartition("\n")[0] + "\n\nThe rest is in report.html.\n"
    return text


def _blocks(summary: Summary) -> list[str]:
    answer = can_ship(summary)
    reasons = [
        f"- **{_text(label_in(summary, check))}** ({check['verdict']}): {_text(' '.join(check['reasons']))}"
        for check in scope_of(summary).blockers
    ]
    comparisons = (
        [_text(with_variant(row["name"], row["variant"])), _text(row["model"]), _text(row["against"]), _change(row)]
        for row in summary["comparisons"]
    )
    return [
        f"## {_MARKS[answer.tone]} persona-test: {answer.headline}",
        _text(answer.detail),
        "\n".join(reasons + [f"- {_text(line)}" for line in (*summary["problems"], *notices(summary))]),
        _table((*_COLUMNS, *_COLUMNS_AFTER), (_row(summary, entry) for entry in in_tree_order(summary))),
        _table(("Check", "Model", "Against", "Difference"), comparisons),
        "\n".join(f"- **{_text(owners)}**: {_text(remark)}" for owners, remark in remarks_of(summary)),
        "\n".join(f"- {_text(line)}" for line in summary["saved"]),
        " · ".join(f"{name}: {_text(value)}" for name, value in run_facts(summary)),
    ]


def _row(summary: Summary, entry: Entry) -> list[str]:
    name, apart = _text(label_in(summary, entry)), set_apart(entry)
    verdict = _text(", ".join([f"{_MARKS[entry['verdict']]} {entry['verdict']}", *cautions(entry)]))
    scores = [verdict, percent(entry["score"]), interval(entry)]
    cases = f"{sum(entry['counts'].values()):,}" + (f" ({', '.join(apart)})" if apart else "")
    if entry["rollup"] is True:
        return [f"**{name}**", *scores, "", "", "", "", cases]
    baselines = ", ".join(f"{_text(each['name'])} {percent(each['score'])}" for each in entry["baselines"])
    changes = map(_change, (entry["release"], entry["pinned"]))
    return [name, *scores, _text(", ".join(gates_of(entry))), baselines, *changes, cases]


def _change(change: Release | ModelComparison | None) -> str:
    return f"{points(change['change'])} points ({points_between(change['low'], change['high'])})" if change else ""


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    from tabulate import tabulate

    used = used_columns([header, *rows])
    return tabulate(used, "firstrow", "github", disable_numparse=True, stralign=None) if used else ""


def _text(text: str) -> str:
    line = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _LINKS.sub("\N{WORD JOINER}", _MARKUP.sub(r"\\\g<0>", line))
