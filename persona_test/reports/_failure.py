"""The text of a check that is not green: why, what changed, the turn that broke, and how to run it again."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from persona_test.core.observations import Exchange
from persona_test.core.results import OUTCOMES, CaseResult
from persona_test.reports._causes import Example, Failures, turn_of
from persona_test.reports._chats import Chat, chats_of, sessions_of
from persona_test.reports._verdict import BETTER_JUDGE, CHANGES_TITLE, changes_of
from persona_test.reports._wording import count, decimal, description_of, for_log, label_of, signed
from persona_test.runs import CheckEntry

_PERSONAS_SHOWN = 5
_CAUSES_SHOWN = 5


def failure_text(entry: CheckEntry, cases: Sequence[CaseResult]) -> str:
    """The message with which a check's test fails. Secrets and personal data are masked."""
    failures = Failures(entry, cases)
    examples = failures.examples()
    lines = [*reason_lines(entry), *change_lines(changes_of([entry])), *example_lines(entry, examples)]
    lines += [f"To read it as it happened: persona-test report --case {each.pattern}" for each in examples[:1]]
    lines += [f"What it checks: {paragraph}" for paragraph in description_of(entry)[:1]]
    lines += [*entry["remarks"], BETTER_JUDGE * (entry["trust"] == "failed")]
    outcomes = failures.outcomes or entry["counts"]
    if counts := ", ".join(f"{outcomes[name]} {name.replace('_', ' ')}" for name in OUTCOMES if outcomes.get(name)):
        lines.append(f"Cases: {counts}")
    release = entry["release"]
    if release and release["verdict"] in ("fail", "inconclusive"):
        for what, drops in {"personas": release["personas"], "cases": release["cases"]}.items():
            listed = ", ".join(f"{name} {signed(change)}" for name, change in drops)
            lines += [f"The {what} that dropped most: {listed}"] * bool(drops)
    worst = sorted((score, persona) for persona, score in entry["personas"].items() if score < 1)[:_PERSONAS_SHOWN]
    if len(entry["personas"]) > 1 and worst:
        lines.append(f"Worst personas: {', '.join(f'{persona} {decimal(score)}' for score, persona in worst)}")
    return _as_text([*lines, *_cause_lines(examples)])


def reason_lines(entry: CheckEntry) -> list[str]:
    """The check's verdict, with every reason why it is not green."""
    first, *rest = entry["reasons"] or [""]
    return [f"{label_of(entry)}: {entry['verdict'].upper()}. {first}", *rest]


def change_lines(changes: Sequence[str]) -> list[str]:
    return [f"{CHANGES_TITLE}:", *(f"  {change}" for change in changes)] if changes else []


def example_lines(entry: CheckEntry, examples: Sequence[Example]) -> Iterator[str]:
    """The first example, with the command that runs it alone."""
    for example in examples[:1]:
        # The reason may already quote the error that stopped the check.
        if not (example.case.outcome == "error" and example.turn.why in " ".join(entry["reasons"])):
            yield from _turn_lines(example)
        if example.rerun:
            yield from ("Rerun one case as a plain assert (add --pdb to debug it):", f"  {example.rerun}")


def junit_properties(entry: CheckEntry) -> list[tuple[str, object]]:
    """The check's name, score and verdict, for junit.xml."""
    numbers = {"score": entry["score"], "low": entry["low"], "high": entry["high"]}
    scores = [(name, f"{value:.4f}") for name, value in numbers.items() if value is not None]
    return [("dimension", entry["name"]), *scores, ("verdict", entry["verdict"])]


def transcript_text(transcript: Sequence[Exchange]) -> str:
    """A transcript as the conversations that took place."""
    return _as_text(_chat_lines(sessions_of(transcript)))


def case_text(check: str, case: CaseResult) -> str:
    """A recorded case, whole."""
    turn = turn_of(case)
    before = f"In the baseline{f', turn {turn.number}' * bool(turn.number)}: {turn.before}" if turn.before else ""
    return _as_text([f"{check}: {_heading(case)}", case.message, before, *_chat_lines(chats_of(case))])


def _cause_lines(examples: Sequence[Example]) -> Iterator[str]:
    """The first cause's example has been shown already."""
    if sum(example.count for example in examples if example.cause) > 1:
        yield "Failures by cause:"
        for place, example in enumerate(examples[:_CAUSES_SHOWN]):
            yield f"  {count(example.count, 'case')}: {example.cause}{'' if place else ' (see above)'}"
            yield from (f"  {line}" for line in _turn_lines(example) if place)
        if rest := examples[_CAUSES_SHOWN:]:
            yield f"  The report has {count(len(rest), 'more cause')}."


def _chat_lines(chats: Iterable[Chat]) -> Iterator[str]:
    for chat in chats:
        yield f"--- {chat.title}"
        for line in chat.lines:
            yield f"[{line.who}] {line.text}"
            yield f"  ^ {line.note}" if line.note else ""


def _heading(case: CaseResult) -> str:
    outcome = f"scored {decimal(case.score)}" if case.outcome == "pass" else case.outcome.replace("_", " ")
    who = case.persona if case.persona_name in ("", case.persona) else f"{case.persona}, {case.persona_name}"
    return f"{case.id} ({who}) {outcome}"


def _turn_lines(example: Example) -> list[str]:
    turn = example.turn
    heading = ": ".join(filter(None, [_heading(example.case), f"turn {turn.number}" * bool(turn.number), turn.why]))
    said = {"asked": turn.asked, "before": turn.before, "reply": turn.reply}
    first, *rest = heading.split("\n")
    return [
        f"  {first}",
        *(f"    {line}" for line in rest),
        *(f"    {n}: {text!r}" for n, text in said.items() if text),
    ]


def _as_text(lines: Iterable[str]) -> str:
    return "\n".join(for_log(part) for line in lines if line for part in line.split("\n"))
