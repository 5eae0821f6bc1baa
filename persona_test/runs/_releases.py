"""The baselines that a run is compared with, and the changes to them that somebody accepted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from persona_test.core.results import CaseResult
from persona_test.runs._baseline import Baseline, SavedCheck, key_of, load_baseline
from persona_test.runs._changes import Sent, changes_since
from persona_test.runs._check import Check, CheckName, names_check
from persona_test.runs._schema import GREEN, CheckEntry


@dataclass(frozen=True, kw_only=True)
class Baselines:
    """All that one check is compared with."""

    last: SavedCheck | None = None
    pinned: SavedCheck | None = None
    # There is a last release, and it lacks the check.
    is_new: bool = False
    # Among how many comparisons the false alarms are shared. Of the whole baselines, so that running fewer checks
    # cannot change a verdict.
    tests: int = 1
    # What `last` replaced, in a change that was accepted earlier.
    replaced: SavedCheck | None = None
    # This run accepts whatever changed since the last release.
    accepting: bool = False

    @property
    def earlier(self) -> list[SavedCheck]:
        return [saved for saved in (self.last, self.pinned) if saved]

    def mark(self, case: CaseResult) -> None:
        """Give the case its score and replies from the last release."""
        saved = self.last and self.last.cases.get(key_of(case))
        case.before, case.before_reply = (saved.score, saved.reply) if saved else (None, "")
        case.before_conversation = tuple(saved.conversation) if saved and saved.score > (case.score or 0) else ()

    def changes(self, entry: CheckEntry, cases: Sequence[CaseResult]) -> list[str] | None:
        """How the check's calls differ from the last release's, or from the pinned one's if only that blocks it."""
        last, pinned = (bool(each and each["verdict"] not in GREEN) for each in (entry["release"], entry["pinned"]))
        saved = self.pinned if not self.last or (pinned and not last) else self.last
        return changes_since(Sent(saved.sent, saved.prompts), cases) if saved else None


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
        files = self.last, self.pinned, self.accepted
        last, pinned, newer = (baseline.find(check, others) if baseline else None for baseline in files)
        replaced = None
        if last and newer and self.accepted and self.accepted.accepts(last, newer):
            last, replaced = newer, last
        return Baselines(
            last=last and last.paired_with(check, contents or {}),
            pinned=pinned and pinned.paired_with(check, contents or {}),
            is_new=bool(self.last and not last),
            tests=sum(len(baseline.checks) for baseline in files[:2] if baseline),
            replaced=replaced,
            accepting=self.is_accepting(check),
        )

    def is_accepting(self, check: CheckName) -> bool:
        return any(names_check(pattern, name) for pattern in self.accepting for name in (check.name, check.label))

    def missing_from(self, checks: Sequence[Check]) -> list[SavedCheck]:
        return self.last.missing_from(checks) if self.last else []

    def may_vanish(self, saved: SavedCheck) -> bool:
        return self.is_accepting(saved) or bool(self.accepted and self.accepted.accepts(saved, None))
