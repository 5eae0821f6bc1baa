"""The answer to "can I ship?": what was gated, what was only measured, and what could not be trusted."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from persona_test.reports._wording import count, label_of, some
from persona_test.runs import CheckEntry, Summary, checks_of

BETTER_JUDGE = (
    "For a better judge, give --persona-judge a stronger model, or fit one to labels with `persona-test calibrate`."
)

Tone = Literal["pass", "partial", "fail", "reported"]

_BLOCKING = ("fail", "incomplete", "inconclusive")


@dataclass(frozen=True, kw_only=True)
class Scope:
    # The checks that are not green, worst first.
    blockers: list[CheckEntry]
    # The next three hold every check once.
    gated: list[CheckEntry]
    measured: list[CheckEntry]
    untrusted: list[CheckEntry]


@dataclass(frozen=True)
class Answer:
    tone: Tone
    headline: str
    detail: str


def scope_of(summary: Summary) -> Scope:
    checks = checks_of(summary)
    trusted = [check for check in checks if check["trust"] != "failed"]
    return Scope(
        blockers=[check for verdict in _BLOCKING for check in checks if check["verdict"] == verdict],
        gated=[check for check in trusted if check["verdict"] != "reported"],
        measured=[check for check in trusted if check["verdict"] == "reported"],
        untrusted=[check for check in checks if check["trust"] == "failed"],
    )


def can_ship(summary: Summary) -> Answer:
    scope, total = scope_of(summary), len(checks_of(summary))
    blocking = len(scope.blockers)
    if summary["fault"]:
        caught = f"{count(blocking, 'check')} noticed it." if blocking else "No check noticed it."
        return Answer("reported", "Not a release run", f"The agent has the planted fault {summary['fault']}. {caught}")
    if blocking:
        verb = "blocks" if blocking == 1 else "block"
        return Answer("fail", "Do not ship", f"{blocking} of {count(total, 'check')} {verb} this release.")
    if summary["shard"] and not summary["problems"]:
        detail = "Shard {}/{}: nothing is gated until `persona-test merge`.".format(*summary["shard"])
        return Answer("reported", "No verdict yet", detail)
    if not (total or summary["problems"]) and summary["ended"]:
        return Answer("reported", "Nothing was gated", "No check ran.")
    if summary["problems"] or (summary["complete"] and not summary["passed"]):
        return Answer("fail", "Do not ship", "No check failed, but something else in the run did.")
    if not summary["complete"]:
        return Answer("fail", "Do not ship", "The run did not finish, so some checks have no verdict.")
    shares = {"gated": scope.gated, "only measured": scope.measured, "not to be trusted": scope.untrusted}
    detail = f"{count(total, 'check')}: {', '.join(f'{len(own)} {how}' for how, own in shares.items() if own)}."
    if not scope.gated:
        return Answer("reported", "Nothing was gated", f"{detail} No score could have blocked this release.")
    doubtful = any(check["under"] or check["trust"] == "untested" for check in scope.gated)
    if len(scope.gated) < total or doubtful or summary["warnings"]:
        return Answer("partial", f"{count(len(scope.gated), 'gate')} passed", detail)
    return Answer("pass", "Ready to ship", f"Every check has a gate, and {count(total, 'gate')} passed.")


def notices(summary: Summary) -> Iterator[str]:
    """What limits the verdict without failing the run."""
    if untrusted := scope_of(summary).untrusted:
        names = some(list(dict.fromkeys(map(label_of, untrusted))), 2)
        yield f"No score for {names}: the judge failed its controls. {untrusted[0]['trust_evidence']}".rstrip()
        yield BETTER_JUDGE
    yield from summary["accepted"]
    if left_open := summary["left_open"]:
        replies = count(left_open, "reply", "replies")
        yield f"Left open: {replies} that no rule could read went to a second ask or the judge, or stayed unread."
    skipped: dict[str, list[str]] = {}
    for warning in summary["warnings"]:
        name, is_skip, reason = warning.partition(" was skipped: ")
        if is_skip:
            skipped.setdefault(reason, []).append(name)
        else:
            yield f"Warning: {warning}"
    for reason, checks in skipped.items():
        yield f"Warning: {some(checks, 2)} {'were' if checks[1:] else 'was'} skipped: {reason}"
