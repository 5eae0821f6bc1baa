"""The baselines that a run is compared with, and the changes to them that somebody accepted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from persona_test.core.results import CaseResult
from persona_test.runs._baseline import Baseline, SavedCheck, key_of, load_baseline
from persona_test.runs._changes import changes_since
from persona_test.runs._check import Check, names_check
from persona_test.runs._schema import GREEN, CheckEntry


@dataclass(frozen=True, kw_only=True)
class BaselineCheck:
    """One check in one release."""

    # None if the release lacks the check.
    saved: SavedCheck | None
    # Among how many comparisons the false alarms are shared. Of the whole baseline, so that running fewer checks
    # cannot change a verdict.
    tests: int = 1

    def score_of(self, case: CaseResult) -> float | None:
        return self.saved.scores.get(key_of(case)) if self.saved else None


@dataclass(frozen=True, kw_only=True)
class Baselines:
    """All that one check is compared with."""

    last: BaselineCheck | None = None
    pinned: BaselineCheck | None = None
    # What `last` replaced, in a change that was accepted earlier.
    replaced: SavedCheck | None = None
    # This run accepts whatever changed since the last release.
    accepting: bool = False

    @property
    def has_scores(self) -> bool:
        return any(earlier and earlier.saved for earlier in (self.last, self.pinned))

    def mark(self, case: CaseResult) -> None:
        """Give the case its score and replies from the last release."""
        saved, key = self.last and self.last.saved, key_of(case)
        case.before, case.before_reply = (saved.scores.get(key), saved.replies.get(key, "")) if saved else (None, "")
        has_dropped = (case.before or 0) > (case.score or 0)
        case.before_conversation = tuple(saved.conversations.get(key, ())) if saved and has_dropped else ()

    def changes(self, entry: CheckEntry, cases: Sequence[CaseResult]) -> list[str] | None:
        """How the check's calls differ from the last release's, or from the pinned one's if only that blocks it."""
        last, pinned = (bool(each and each["verdict"] not in GREEN) for each in (entry["release"], entry["pinned"]))
        earlier = self.pinned if not self.last or (pinned and not last) else self.last
        return changes_since(earlier.saved.sent, cases) if earlier and earlier.saved else None


NO_BASELINES = Baselines()


@dataclass(frozen=True, kw_only=True)
class Releases:
    last: Baseline | None = None
    pinned: Baseline | None = None
    # A later copy of `last`. It replaces only the checks whose change it has on record as accepted.
    accepted: Baseline | None = None
    # Globs of the checks whose change this run accepts.
    accepting: Sequence[str] = ()

    @classmethod
    def load(
        cls, last: Path | None, pinned: Path | None, accepted: Path | None, accepting: Sequence[str] = ()
    ) -> "Releases":
        first, second, third = (load_baseline(path) if path else None for path in (last, pinned, accepted))
        return cls(last=first, pinned=second, accepted=third, accepting=accepting)

    def baselines_of(
        self, check: Check, others: Sequence[Check], contents: Mapping[tuple[str, str], str] | None = None
    ) -> Baselines:
        """`others` are all checks of the run, and `contents` its cases' content digests by persona and id."""

        def earlier(saved: SavedCheck | None) -> BaselineCheck:
            return BaselineCheck(saved=saved and saved.paired_with(check, contents or {}), tests=tests)

        tests = sum(len(baseline.checks) for baseline in (self.last, self.pinned) if baseline)
        saved, replaced = self.last.find(check, others) if self.last else None, None
        newer = self.accepted and self.accepted.find(check, others)
        if saved and newer and self.accepted and self.accepted.accepts(saved, newer):
            saved, replaced = newer, saved
        return Baselines(
            last=earlier(saved) if self.last else None,
            pinned=earlier(self.pinned.find(check, others)) if self.pinned else None,
            replaced=replaced,
            accepting=self.is_accepting(check),
        )

    def is_accepting(self, check: Check | SavedCheck) -> bool:
        return any(names_check(pattern, name) for pattern in self.accepting for name in (check.name, check.label))

    def missing_from(self, checks: Sequence[Check]) -> list[SavedCheck]:
        return self.last.missing_from(checks) if self.last else []

    def may_vanish(self, saved: SavedCheck) -> bool:
        return self.is_accepting(saved) or bool(self.accepted and self.accepted.accepts(saved, None))
