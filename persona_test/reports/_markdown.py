"""The summary in Markdown, for a CI job's page or a pull request."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from persona_test.reports._causes import Example, Failures
from persona_test.reports._verdict import CHANGES_TITLE, blockers_of, changes_behind, conclusion_of, lessons, notices
from persona_test.reports._wording import (
    SCALE,
    VERDICTS,
    Entry,
    cautions,
    change_interval,
    checks_below,
    comparison_verdict,
    decimal,
    description_of,
    gates_of,
    in_tree_order,
    interval,
    label_in,
    other_outcomes,
    printable,
    remarks_of,
    run_facts,
    score_meaning,
    short_name,
    signed,
    tally,
    used_columns,
    with_variant,
)
from persona_test.runs import (
    CheckEntry,
    ModelComparison,
    Record,
    Release,
    Summary,
    checks_of,
    masked,
    read_summary,
    to_json,
)

_MARKS = {"pass": "✅", "partial": "☑️", "reported": "➖", "fail": "❌", "inconclusive": "❔", "incomplete": "⚠️"}
_COLUMNS = ("Check", "Verdict", "Score", "95% interval", "Gate", "References")
_COLUMNS_AFTER = ("Change since the baseline", "Change since the pinned baseline", "Cases")
_BLOCKERS_EXPLAINED = 5
_CAUSES_SHOWN = 5
# GitHub refuses a comment of more than 65,536 characters.
_MOST_CHARACTERS = 60_000
# An underscore inside a word starts no emphasis.
_MARKUP = re.compile(r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])|^[-+=]")
# What a forge would turn into a link, or into a notification for whoever has that name.
_LINKS = re.compile(r"(?<=@)(?=\w)|(?<=:)(?=//)|(?<=\bwww)(?=\.)|(?<=#)(?=\d)", re.IGNORECASE)


def markdown_summary(summary: Mapping[str, object] | Record) -> str:
    """Write a run's verdict, what changed, and its table of scores in Markdown.

    Secrets, e-mail addresses and card numbers are masked, and the text fits in a pull request's comment.

    Args:
        summary: The content of a summary.json, or a whole `Record`. With a record, each check that blocks the release
            also shows the turn that broke, and its failures by cause.

    Returns:
        The text.

    Raises:
        InputError: If the summary or the record is damaged.
    """
    record = summary if isinstance(summary, Record) else None
    content = read_summary(json.loads(to_json(record.summary if record else summary)), "The summary")
    failures = {check["id"]: Failures(check) for check in blockers_of(content)[:_BLOCKERS_EXPLAINED]}
    for check_id, case in record.results(transcripts=False) if record and failures else ():
        if check_id in failures:
            failures[check_id].add(case)
    text = "\n\n".join(filter(None, _blocks(content, failures))) + "\n"
    if len(text) > _MOST_CHARACTERS:
        text = text[:_MOST_CHARACTERS].rpartition("\n")[0] + "\n\nThe rest is in report.html.\n"
    return text


def _blocks(summary: Summary, failures: Mapping[str, Failures]) -> Iterator[str]:
    conclusion = conclusion_of(summary)
    yield f"## {_MARKS[conclusion.tone]} persona-test: {conclusion.headline}"
    yield _text(conclusion.detail)
    if changes := changes_behind(summary):
        yield from (f"### {CHANGES_TITLE}", _bullets(changes))
    for check in blockers_of(summary):
        yield f"### {_MARKS[check['verdict']]} {_text(label_in(summary, check))}: {check['verdict']}"
        yield _text(" ".join(check["reasons"]))
        if check["id"] in failures:
            yield from _explanation(check, failures[check["id"]].examples())
    yield _bullets([*summary["problems"], *lessons(summary), *notices(summary)])
    if summary["dimensions"]:
        yield "### Scores"
        yield _table((*_COLUMNS, *_COLUMNS_AFTER), (_row(summary, entry) for entry in in_tree_order(summary)))
        used = {check["verdict"] for check in checks_of(summary)}
        meanings = [f"*{verdict}*: {meaning}." for verdict, meaning in VERDICTS.items() if verdict in used]
        yield " ".join([SCALE, "The true value lies in each interval with 95% confidence.", *meanings])
    header = ("Check", "Model", "Conclusion", "Against", "Difference")
    yield _table(header, (_comparison_row(summary, each) for each in summary["comparisons"]))
    yield "\n".join(f"- **{_text(owners)}**: {_text(remark)}" for owners, remark in remarks_of(summary))
    yield _bullets(summary["saved"])
    yield " · ".join(f"{name}: {_text(value)}" for name, value in run_facts(summary))


def _explanation(check: CheckEntry, examples: Sequence[Example]) -> Iterator[str]:
    for example in examples[:1]:
        turn = example.turn
        yield f"**{_text(example.place)}**" + f": {_text(turn.why)}" * bool(turn.why)
        yield _table(("Asked", "In the baseline", "Now"), [list(map(_text, (turn.asked, turn.before, turn.reply)))])
    if sum(example.count for example in examples if example.cause) > 1:
        rows = (
            [f"{each.count:,}", _text(each.cause), _text(f"{each.place}: {each.turn.reply or each.turn.why}")]
            for each in examples[:_CAUSES_SHOWN]
        )
        yield _table(("Cases", "Cause", "Example"), rows)
    yield _text(" ".join([*description_of(check)[:1], score_meaning(check)]))


def _row(summary: Summary, entry: Entry) -> list[str]:
    name, others = _text(label_in(summary, entry)), other_outcomes(entry)
    scores = [decimal(entry["score"]), interval(entry)]
    cases = f"{sum(entry['counts'].values()):,}" + (f" ({', '.join(others)})" if others else "")
    if entry["rollup"] is True:
        verdicts = ", ".join([tally(checks_below(summary, entry)), *cautions(entry)])
        return [f"**{name}** (mean)", verdicts, *scores, "", "", "", "", cases]
    verdict = _text(", ".join([f"{_MARKS[entry['verdict']]} {entry['verdict']}", *cautions(entry)]))
    references = ", ".join(f"{_text(each['name'])} {decimal(each['score'])}" for each in entry["baselines"])
    changes = [_change(summary, release) if release else "" for release in (entry["release"], entry["pinned"])]
    return [name, verdict, *scores, _text(", ".join(gates_of(entry))), references, *changes, cases]


def _comparison_row(summary: Summary, row: ModelComparison) -> list[str]:
    model, against = (_text(short_name(summary, name)) for name in (row["model"], row["against"]))
    label = _text(with_variant(row["name"], row["variant"]))
    return [label, model, comparison_verdict(row), against, _change(summary, row)]


def _change(summary: Summary, change: Release | ModelComparison) -> str:
    bounds = change_interval(summary, change)
    return signed(change["change"]) + f" ({bounds})" * bool(bounds)


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {_text(line)}" for line in lines)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    from tabulate import tabulate

    used = used_columns([header, *rows])
    return tabulate(used, "firstrow", "github", disable_numparse=True, stralign=None) if used else ""


def _text(text: str) -> str:
    line = printable(" ".join(masked(text).split())).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _LINKS.sub("\N{WORD JOINER}", _MARKUP.sub(r"\\\g<0>", line))
