"""Picks the cases that best show why a check is not green."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile

from persona_test.core.results import CaseResult
from persona_test.core.secrets import redact
from persona_test.runs import CheckEntry

_KEPT = 3
_LINE_LENGTH = 240
_MESSAGE_LINES = 6


@dataclass(frozen=True, kw_only=True)
class Example:
    case: CaseResult
    # The failed assertion or the error.
    message: str
    asked: str
    reply: str
    # The reply in the last release, if the case did better then.
    before: str
    rerun: str
    # Names the case to --persona-case and `report --case`.
    pattern: str


class Examples:
    """Is offered a check's cases one at a time, and holds only the few that it will give."""

    def __init__(self, entry: CheckEntry, cases: Iterable[CaseResult] = ()) -> None:
        self._entry = entry
        causes = [cause for release in (entry["release"], entry["pinned"]) if release for cause in release["broken"]]
        self._blamed = {tuple(case): place for place, cause in enumerate(causes) for case in cause["cases"]}
        self._kept: list[CaseResult] = []
        self._owners: dict[str, str] = {}
        self._shared_ids: set[str] = set()
        for case in cases:
            self.offer(case)

    def offer(self, case: CaseResult) -> None:
        if self._owners.setdefault(case.id, case.persona) != case.persona:
            self._shared_ids.add(case.id)
        if self._entry["verdict"] == "incomplete":
            shows = case.score is None and all(case.message != kept.message for kept in self._kept)
        else:
            shows = case.outcome != "skipped" and case.score != 1 and _seen(case) not in map(_seen, self._kept)
        if shows:
            self._kept = sorted([*self._kept, case], key=self._rank)[:_KEPT]

    def best(self) -> list[Example]:
        return [self._example(case) for case in self._kept]

    def _rank(self, case: CaseResult) -> tuple[object, ...]:
        score = case.score or 0.0
        blamed = self._blamed.get((case.persona, case.id), len(self._blamed))
        change = 0.0 if case.before is None else score - case.before
        own = self._entry["personas"].get(case.persona, 0.0)
        return case.outcome == "skipped", blamed, change, score, own, case.persona, case.id, case.repeat

    def _example(self, case: CaseResult) -> Example:
        name = f"{case.persona}/{case.id}" if case.id in self._shared_ids else case.id
        pattern = re.sub(r"^-|[*?[]", r"[\g<0>]", name)
        return Example(
            case=case,
            message=redact(case.message) if case.outcome == "error" else redact(_why(case)),
            asked=redact(case.question),
            reply=redact(case.reply),
            before=redact(case.before_reply) if (case.before or 0) > (case.score or 0) else "",
            pattern=shlex.quote(pattern),
            rerun=f"{self._entry['rerun']} {shlex.quote(pattern)}" if self._entry["rerun"] else "",
        )


def _seen(case: CaseResult) -> tuple[object, ...]:
    """Repeats that went alike are one example."""
    return case.persona, case.id, case.score, case.reply


def _why(case: CaseResult) -> str:
    for turn in case.broken_turns[:1]:
        conflict = f": {turn.earlier_text!r:.200}" if turn.earlier_text else ""
        return f"turn {turn.turn}: {turn.why}{conflict}"
    return _gist(redact(case.message))


def _gist(message: str) -> str:
    """An assertion's own words, without the diff that pytest adds."""
    first, *rest = message.split("\n")
    own = [] if first.startswith("assert ") else takewhile(lambda line: not line.startswith("assert "), rest)
    return "\n".join(line[:_LINE_LENGTH] for line in [first, *own][:_MESSAGE_LINES])
