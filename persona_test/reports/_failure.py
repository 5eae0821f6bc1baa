"""What a check that is not green says: why, a few misses, the worst personas, and how to rerun one case."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import Any

from persona_test.core.results import CaseResult
from persona_test.reports._terminal import label_of, printable

_SHOWN = 3
_PERSONAS_SHOWN = 5
_LINE_LENGTH = 240
_MESSAGE_LINES = 6


def failure_text(entry: Mapping[str, Any], cases: Sequence[CaseResult]) -> str:
    reasons = list(entry["reasons"])
    lines = [f"{label_of(entry)}: {entry['verdict'].upper()}. {reasons[0] if reasons else ''}", *reasons[1:]]
    lines += entry["remarks"]
    if counts := ", ".join(f"{count} {outcome}" for outcome, count in entry["counts"].items() if count):
        lines.append(f"Cases: {counts}")
    release = entry["release"] or {}
    for key in ("personas", "cases"):
        if release.get("verdict") in ("fail", "inconclusive") and release[key]:
            lines.append(f"The {key} that dropped most: {_listed(release[key], '+.2f')}")
    worst = sorted(entry["personas"].items(), key=lambda pair: (pair[1], pair[0]))[:_PERSONAS_SHOWN]
    if len(entry["personas"]) > 1 and (worst := [pair for pair in worst if pair[1] < 1]):
        lines.append(f"Worst personas: {_listed(worst, '.2f')}")
    examples = _examples(cases, incomplete=entry["verdict"] == "incomplete", dropped=dict(release.get("cases", ())))
    for case in examples:
        # The error that stopped the check has been said.
        if not (case.outcome == "error" and case.message in lines[0]):
            lines += _case_lines(case)
    if examples:
        case = examples[0]
        shared = any(other.id == case.id and other.persona != case.persona for other in cases)
        name = f"{case.persona}/{case.id}" if shared else case.id
        command = f"{entry['rerun']}{'=' if name.startswith('-') else ' '}{shlex.quote(name)}"
        lines += ["Rerun one case as a plain assert (add --pdb to debug it):", f"  {command}"]
    return "\n".join(printable(part) for line in lines for part in line.split("\n"))


def junit_properties(entry: Mapping[str, Any]) -> list[tuple[str, object]]:
    values = {"dimension": entry["name"]} | {key: entry[key] for key in ("score", "low", "high", "verdict")}
    return [
        (key, f"{value:.4f}" if isinstance(value, float) else value)
        for key, value in values.items()
        if value is not None
    ]


def transcript_text(transcript: Sequence[Mapping[str, Any]]) -> str:
    lines = []
    for entry in transcript:
        lines += [f"[{message['role']}] {message['content']}" for message in entry.get("messages", ())]
        lines += [f"[reply of the {entry.get('by')}] {entry.get('reply')}", ""]
    return "\n".join(printable(part) for line in lines for part in line.split("\n"))


def _examples(cases: Sequence[CaseResult], *, incomplete: bool, dropped: Mapping[str, float]) -> list[CaseResult]:
    ordered = sorted(cases, key=lambda case: (case.persona, case.id))
    if incomplete:
        unmeasured = [case for case in ordered if case.score is None]
        firsts = {case.message: case for case in reversed(unmeasured)}
        return [firsts[message] for message, _ in Counter(case.message for case in unmeasured).most_common(_SHOWN)]
    misses = [case for case in ordered if case.outcome != "skipped" and case.score != 1]
    misses.sort(key=lambda case: (dropped.get(f"{case.persona}/{case.id}", 0), case.score or 0))
    return misses[:_SHOWN]


def _case_lines(case: CaseResult) -> list[str]:
    outcome = f"scored {case.score:.2f}" if case.outcome == "pass" else case.outcome
    message = case.message if case.outcome == "error" else _gist(case.message)
    who = case.persona if case.persona_name in ("", case.persona) else f"{case.persona}, {case.persona_name}"
    lines = [f"  {case.id} ({who}) {outcome}{': ' if message else ''}{message}"]
    if case.transcript and "probabilities" not in case.notes and "\n" not in message:
        lines.append(f"    reply: {case.transcript[-1]['reply']!r:.{_LINE_LENGTH}}")
    return lines


def _gist(message: str) -> str:
    """An assertion's own words, without the diff that pytest adds."""
    first, *rest = message.split("\n")
    own = [] if first.startswith("assert ") else takewhile(lambda line: not line.startswith("assert "), rest)
    return "\n  ".join(line[:_LINE_LENGTH] for line in [first, *own][:_MESSAGE_LINES])


def _listed(pairs: Iterable[Sequence[Any]], style: str) -> str:
    return ", ".join(f"{name} {value:{style}}" for name, value in pairs)
