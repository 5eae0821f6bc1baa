"""What a check that is not green says: what broke and for whom, an example, how to rerun it, and then the rest."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from persona_test.core.observations import Exchange
from persona_test.core.results import CaseResult
from persona_test.reports._chats import Chat, chats_of, sessions_of
from persona_test.reports._examples import Example, Examples
from persona_test.reports._verdict import BETTER_JUDGE
from persona_test.reports._wording import label_of, printable
from persona_test.runs import CheckEntry

_PERSONAS_SHOWN = 5


def failure_text(entry: CheckEntry, cases: Sequence[CaseResult]) -> str:
    examples = Examples(entry, cases).best()
    lines = [*cause_lines(entry, examples), *entry["reasons"][1:], *entry["remarks"]]
    lines += [f"To read it as it happened: persona-test report --case {each.pattern}" for each in examples[:1]]
    if entry["trust"] == "failed":
        lines.append(BETTER_JUDGE)
    if counts := ", ".join(f"{count} {outcome}" for outcome, count in entry["counts"].items() if count):
        lines.append(f"Cases: {counts}")
    release = entry["release"]
    if release and release["verdict"] in ("fail", "inconclusive"):
        drops = {"personas": release["personas"], "cases": release["cases"]}
        lines += [f"The {what} that dropped most: {_listed(own, '+.2f')}" for what, own in drops.items() if own]
    worst = sorted(entry["personas"].items(), key=lambda pair: (pair[1], pair[0]))[:_PERSONAS_SHOWN]
    if len(entry["personas"]) > 1 and (worst := [pair for pair in worst if pair[1] < 1]):
        lines.append(f"Worst personas: {_listed(worst, '.2f')}")
    if examples[1:]:
        lines += ["More cases:", *(line for example in examples[1:] for line in _example_lines(example))]
    return _shown(lines)


def cause_lines(entry: CheckEntry, examples: Sequence[Example]) -> list[str]:
    lines = [f"{label_of(entry)}: {entry['verdict'].upper()}. {' '.join(entry['reasons'][:1])}"]
    for example in examples[:1]:
        # The error that stopped the check has been said.
        if not (example.case.outcome == "error" and example.message in lines[0]):
            lines += _example_lines(example)
        if example.rerun:
            lines += ["Rerun one case as a plain assert (add --pdb to debug it):", f"  {example.rerun}"]
    return [part for line in lines for part in line.split("\n")]


def junit_properties(entry: CheckEntry) -> list[tuple[str, object]]:
    numbers = {"score": entry["score"], "low": entry["low"], "high": entry["high"]}
    scores = [(name, f"{value:.4f}") for name, value in numbers.items() if value is not None]
    return [("dimension", entry["name"]), *scores, ("verdict", entry["verdict"])]


def transcript_text(transcript: Sequence[Exchange]) -> str:
    return _shown(_chat_lines(sessions_of(transcript)))


def case_text(check: str, case: CaseResult) -> str:
    """A recorded case, whole."""
    before = [f"In the baseline: {case.before_reply}"] if case.before_reply else []
    return _shown([f"{check}: {_heading(case)}", case.message, *before, *_chat_lines(chats_of(case))])


def _chat_lines(chats: Iterable[Chat]) -> list[str]:
    lines = []
    for chat in chats:
        lines.append(f"--- {chat.title}")
        for line in chat.lines:
            lines.append(f"[{line.who}] {line.text}")
            lines += [f"  ^ {line.remark}"] if line.remark else []
    return lines


def _heading(case: CaseResult) -> str:
    outcome = f"scored {case.score:.2f}" if case.outcome == "pass" else case.outcome
    who = case.persona if case.persona_name in ("", case.persona) else f"{case.persona}, {case.persona_name}"
    return f"{case.id} ({who}) {outcome}"


def _example_lines(example: Example) -> list[str]:
    message = example.message.replace("\n", "\n    ")
    said = {"asked": example.asked, "before": example.before, "reply": example.reply}
    return [
        f"  {_heading(example.case)}{': ' if message else ''}{message}",
        *(f"    {name}: {text!r}" for name, text in said.items() if text),
    ]


def _listed(pairs: Iterable[tuple[str, float]], style: str) -> str:
    return ", ".join(f"{name} {value:{style}}" for name, value in pairs)


def _shown(lines: Iterable[str]) -> str:
    return "\n".join(printable(part) for line in lines if line for part in line.split("\n"))
