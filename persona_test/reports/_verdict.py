"""The conclusion of a run: whether it may ship, what blocks it, what changed, and what limits the verdict."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from persona_test.reports._wording import count, is_human, label_in, label_of, some, tally
from persona_test.runs import CheckEntry, Summary, checks_of

BETTER_JUDGE = (
    "For a better judge, give --persona-judge a stronger model, or fit one to labels with `persona-test calibrate`."
)
CHANGES_TITLE = "What changed since the baseline"

_BLOCKING = ("fail", "incomplete", "inconclusive")


@dataclass(frozen=True)
class Conclusion:
    """The first two lines of every report."""

    tone: Literal["pass", "partial", "fail", "reported"]
    headline: str
    detail: str


def blockers_of(summary: Summary) -> list[CheckEntry]:
    """The checks that are not green, by their verdict and then by the size of their fault."""
    blockers = [check for check in checks_of(summary) if check["verdict"] in _BLOCKING]
    return sorted(blockers, key=lambda check: (_BLOCKING.index(check["verdict"]), -_size_of_fault(check)))


def _size_of_fault(check: CheckEntry) -> float:
    """Its largest drop since a baseline, or how far it is under its threshold."""
    releases = [release for release in (check["release"], check["pinned"]) if release]
    drops = [broken["before"] - broken["after"] for release in releases for broken in release["broken"]]
    shortfall = 0.0 if check["score"] is None else (check["at_least"] or 0.0) - check["score"]
    return max(0.0, shortfall, *drops, *(-release["change"] for release in releases))


def conclusion_of(summary: Summary) -> Conclusion:
    checks, blocking = checks_of(summary), len(blockers_of(summary))
    total = count(len(checks), "check")
    if summary["fault"]:
        caught = f"{count(blocking, 'check')} failed." if blocking else "No check failed."
        detail = f"The agent has the planted fault {summary['fault']}. {caught}"
        return Conclusion("reported", "Not a release run", detail)
    if blocking:
        verb = "blocks" if blocking == 1 else "block"
        return Conclusion("fail", "Do not ship", f"{blocking} of {total} {verb} this release.")
    if summary["shard"] and not summary["problems"]:
        detail = "Shard {}/{}: nothing is gated until `persona-test merge`.".format(*summary["shard"])
        return Conclusion("reported", "No verdict yet", detail)
    if not (checks or summary["problems"]) and summary["ended"]:
        return Conclusion("reported", "Nothing was gated", "No check ran.")
    if summary["problems"] or (summary["complete"] and not summary["passed"]):
        return Conclusion("fail", "Do not ship", "No check failed, but something else in the run did.")
    if not summary["complete"]:
        return Conclusion("fail", "Do not ship", "The run did not finish, so some checks have no verdict.")
    passed = [check for check in checks if check["verdict"] == "pass"]
    if not passed:
        return Conclusion("reported", "Nothing was gated", f"{total} reported a score, and no gate could have failed.")
    detail = f"{total}: {tally(checks)}{' without a gate' * (len(passed) < len(checks))}."
    uncompared = [check for check in checks if not (check["release"] or check["pinned"])]
    if len(uncompared) == len(checks):
        detail += " Nothing was compared with a baseline."
    doubtful = any(check["under"] or check["trust"] == "untested" for check in passed)
    if len(passed) < len(checks) or uncompared or doubtful or any(map(is_study, checks)) or summary["warnings"]:
        return Conclusion("partial", f"{count(len(passed), 'gate')} passed", detail)
    return Conclusion("pass", "Ready to ship", "Every check passed, and was compared with the baseline.")


def is_study(check: CheckEntry) -> bool:
    """Whether it compares agents with the respondents of a survey. Such a run has findings, and nothing to ship."""
    return any(each["class"].startswith("persona_test.surveys.") for each in check["definition"].get("analyses", ()))


def changes_of(checks: Sequence[CheckEntry]) -> list[str]:
    """How the calls of these checks differ from the baseline's. It is empty if that is not known."""
    known = [check["changes"] for check in checks if check["changes"] is not None]
    same = "No difference was found in the model, its settings, the tools or the system prompts."
    return list(dict.fromkeys(change for changes in known for change in changes)) or [same] * bool(known)


def changes_behind(summary: Summary) -> list[str]:
    """What changed in a red run. What its blockers sent comes first, since a change elsewhere may not be the cause."""
    blockers = blockers_of(summary)
    if not (blockers or summary["problems"]):
        return []
    if any(check["changes"] for check in blockers) or not any(check["changes"] for check in checks_of(summary)):
        return changes_of(blockers or checks_of(summary))
    return changes_of(checks_of(summary))


def lessons(summary: Summary) -> list[str]:
    """What a run without a baseline shows: where the agent beats its references, loses to one, or may do either."""
    if summary["baseline"] or summary["pinned_baseline"] or summary["shard"]:
        return []
    above, under, unsure = [], [], []
    for check in checks_of(summary):
        references = [each for each in check["baselines"] if not is_human(each["name"])]
        if not references or check["verdict"] == "incomplete":
            continue
        label, hardest = label_in(summary, check), min(references, key=lambda each: each["high"])
        if all(each["low"] > 0 for each in references):
            above.append(label)
        elif hardest["high"] < 0:
            under.append(f"{label} ({hardest['name']})")
        else:
            unsure.append(label)
    sentences = {
        "The agent beats every reference in {}.": above,
        "The agent does worse than a reference in {}.": under,
        "This sample cannot tell the agent from a reference in {}. More cases would narrow the intervals.": unsure,
    }
    return [sentence.format(some(labels, 3)) for sentence, labels in sentences.items() if labels]


def notices(summary: Summary) -> Iterator[str]:
    """What limits the verdict without failing the run."""
    if unscored := [check for check in checks_of(summary) if check["trust"] == "failed"]:
        names = some(list(dict.fromkeys(map(label_of, unscored))), 2)
        yield f"No score for {names}: the judge failed validation. {unscored[0]['trust_evidence']}".rstrip()
        yield BETTER_JUDGE
    yield from summary["accepted"]
    if unparsed := summary["left_open"]:
        replies = count(unparsed, "reply", "replies")
        yield f"Unparsed: {replies} that no rule could parse went to a second request or the judge, or stayed unparsed."
    skipped: dict[str, list[str]] = {}
    for warning in summary["warnings"]:
        name, is_skip, reason = warning.partition(" was skipped: ")
        if is_skip:
            skipped.setdefault(reason, []).append(name)
        else:
            yield f"Warning: {warning}"
    for reason, checks in skipped.items():
        yield f"Warning: {some(checks, 2)} {'were' if checks[1:] else 'was'} skipped: {reason}"
