"""A release's scores per case, and the file that keeps them. docs/records.md describes it."""

import json
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, NamedTuple

import msgspec

from persona_test.core.errors import InputError
from persona_test.core.results import CaseResult
from persona_test.core.secrets import redact
from persona_test.core.seeding import digest
from persona_test.files.typed import convert, read_stored
from persona_test.runs._check import Check
from persona_test.runs._schema import VitalSigns
from persona_test.runs._vital_signs import vital_signs

FORMAT = 3
_REPLY_LENGTH = 200

# A persona, a case's id and the digest of its content.
Key = tuple[str, str, str]


def key_of(case: CaseResult) -> Key:
    return case.persona, case.id, case.content


def judges_of(cases: Sequence[CaseResult]) -> list[tuple[str, str]]:
    """The name of each judge that scored these cases, with what is known of its calibration."""
    return sorted({(judgement.judge, judgement.calibration) for case in cases for judgement in case.judgements})


def without_address(model: str) -> str:
    """A version tag stands in for the address, as in the cache, so that each machine may have a server of its own."""
    name, at, address = model.partition("@http")
    return f"{name}#{address.rpartition('#')[2]}" if at and "#" in address else model


@dataclass(frozen=True, kw_only=True)
class SavedCheck:
    """One check as a baseline keeps it."""

    name: str
    variant: str
    file: str
    test: str
    judges: Sequence[str]
    scores: Mapping[Key, float]
    # Only of cases that scored, since a reply is shown only beside a worse one.
    replies: Mapping[Key, str] = field(default_factory=dict)
    # How many repeats each score is the mean of, and the scores of further samples. Formats 1 and 2 have none of these.
    repeats: Mapping[Key, int] = field(default_factory=dict)
    extra_scores: Mapping[Key, Sequence[float]] = field(default_factory=dict)
    vital_signs: VitalSigns | None = None
    field_digests: Mapping[str, str] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return f"{self.name}[{self.variant}]" if self.variant else self.name

    @property
    def place(self) -> tuple[str, ...]:
        return self.name, self.variant, self.file, self.test

    @property
    def mean(self) -> float:
        return fmean(self.scores.values()) if self.scores else 0.0

    @property
    def version(self) -> str:
        signs = [self.vital_signs] if self.vital_signs else []
        return digest(sorted(self.scores.items()), self.judges, *signs)[:10]

    def forerunners(self, keys: Set[Key]) -> dict[Key, float]:
        """For new keys, the score of the missing cases that they replace: of the same id, or else the same content."""
        gone: dict[Hashable, list[float]] = defaultdict(list)
        for persona, case_id, content in self.scores.keys() - keys:
            for likeness in ((persona, case_id), content):
                gone[likeness].append(self.scores[persona, case_id, content])
        found = ((key, gone.get(key[:2]) or gone.get(key[2])) for key in keys - self.scores.keys())
        return {key: fmean(scores) for key, scores in found if scores}

    @classmethod
    def of(cls, check: Check, cases: Sequence[CaseResult]) -> "SavedCheck":
        repeats, replies = defaultdict(list), {}
        for case in sorted(cases, key=lambda case: (case.score or 0, -case.repeat)):
            if case.score is not None:
                repeats[key_of(case)].append(case.score)
            if case.score and case.reply:
                replies[key_of(case)] = redact(case.reply)[:_REPLY_LENGTH]
        return cls(
            name=check.name,
            variant=check.variant,
            file=check.file,
            test=check.test,
            judges=sorted({name for name, _ in judges_of(cases)}),
            scores={key: fmean(scores) for key, scores in repeats.items()},
            replies=replies,
            repeats={key: len(scores) for key, scores in repeats.items()},
            extra_scores={key_of(case): case.extra_scores for case in cases if case.extra_scores},
            vital_signs=vital_signs(cases),
            field_digests=check.field_digests,
        )

    def paired_with(self, check: Check, contents: Mapping[tuple[str, str], str]) -> "SavedCheck":
        """Under the cases' present digests, if their class has only gained or lost fields.

        Args:
            check: The check as it is now.
            contents: The content digest of each of its cases, by persona and id.
        """
        then, now = self.field_digests, check.field_digests
        shared = (then.keys() & now.keys()) - {"id"}
        if then.keys() == now.keys() or any(then[name] != now[name] for name in shared):
            return self
        # A renamed field may hold another question.
        if not (then and now and (then.keys() <= now.keys() or now.keys() <= then.keys())):
            return self
        renamed: Any = {
            name: {(*key[:2], contents.get(key[:2], key[2])): value for key, value in getattr(self, name).items()}
            for name in ("scores", "replies", "repeats", "extra_scores")
        }
        return replace(self, **renamed)


class Acceptance(NamedTuple):
    """Somebody chose to replace one version of a check's scores by another, or by "" to remove the check."""

    label: str
    old: str
    new: str


@dataclass(frozen=True)
class Baseline:
    checks: Sequence[SavedCheck]
    accepted: Sequence[Acceptance] = ()

    def find(self, check: Check | SavedCheck, others: Sequence[Check | SavedCheck]) -> SavedCheck | None:
        """A check is followed to a new file or function name, unless another of the run's checks is a closer match."""
        rivals = [other for other in others if (other.name, other.variant) == (check.name, check.variant)]
        namesakes = [saved for saved in self.checks if (saved.name, saved.variant) == (check.name, check.variant)]
        for saved in namesakes:
            if (saved.file, saved.test) == (check.file, check.test):
                return saved
        free = [saved for saved in namesakes if all((saved.file, saved.test) != (r.file, r.test) for r in rivals)]
        moved = [saved for saved in free if saved.test == check.test] or free
        return moved[0] if len(moved) == 1 else None

    def missing_from(self, checks: Sequence[Check | SavedCheck]) -> list[SavedCheck]:
        found = {id(self.find(check, checks)) for check in checks}
        return [saved for saved in self.checks if id(saved) not in found]

    def accepts(self, old: SavedCheck, new: SavedCheck | None) -> bool:
        return Acceptance(old.label, old.version, new.version if new else "") in self.accepted

    def to_text(self) -> str:
        """A line for each check and each case, in a fixed order, so that a diff shows what changed."""
        blocks = []
        for saved in sorted(self.checks, key=lambda saved: saved.place):
            head = {"name": saved.name, "variant": saved.variant, "score": round(saved.mean, 3)}
            head |= {"file": saved.file, "test": saved.test, "judges": saved.judges}
            head |= {"vital_signs": saved.vital_signs, "fields": saved.field_digests}
            # Scores are kept unrounded: an identical rerun must differ by exactly nothing.
            rows = (_row(saved, key) for key in sorted(saved.scores))
            lines = ",\n".join(f"  {_line(row)}" for row in rows)
            blocks.append(f' {_line(head)[:-1]}, "cases": [\n{lines}\n ]}}')
        accepted = ",".join(f"\n {_line(each)}" for each in self.accepted)
        return f'{{"format": {FORMAT}, "checks": [\n' + ",\n".join(blocks) + f'\n], "accepted": [{accepted}\n]}}\n'

    @classmethod
    def from_text(cls, text: str) -> "Baseline":
        return _baseline(convert(json.loads(text), _StoredBaseline, "The baseline"))


def load_baseline(path: Path) -> Baseline:
    remedy = f"Write one with --persona-save-baseline {path}."
    if not path.is_file():
        raise InputError(f"There is no baseline at {path}. {remedy}")
    baseline = _baseline(read_stored(path, _StoredBaseline, kind="baseline", newest=FORMAT, remedy=remedy))
    if not baseline.checks:
        raise InputError(f"{path} holds no checks, so it would gate nothing. {remedy}")
    return baseline


class _StoredCase(NamedTuple):
    persona: str
    id: str
    content: str
    score: Annotated[float, msgspec.Meta(ge=0, le=1)]
    # Format 1 has none.
    reply: str = ""
    # Formats 1 and 2 have neither of these.
    repeats: int = 0
    extra_scores: Sequence[float] = ()


def _row(saved: SavedCheck, key: Key) -> list[object]:
    row: list[object] = [*key, saved.scores[key], saved.replies.get(key, ""), saved.repeats.get(key, 0)]
    return [*row, saved.extra_scores[key]] if key in saved.extra_scores else row


class _StoredCheck(msgspec.Struct):
    name: str
    variant: str
    file: str
    test: str
    judges: list[str]
    cases: list[_StoredCase]
    vital_signs: VitalSigns | None = None
    fields: dict[str, str] = msgspec.field(default_factory=dict)


class _StoredBaseline(msgspec.Struct):
    checks: list[_StoredCheck]
    accepted: list[Acceptance] = msgspec.field(default_factory=list)


def _baseline(stored: _StoredBaseline) -> Baseline:
    checks = [
        SavedCheck(
            name=check.name,
            variant=check.variant,
            file=check.file,
            test=check.test,
            judges=check.judges,
            scores={row[:3]: row.score for row in check.cases},
            replies={row[:3]: row.reply for row in check.cases if row.reply},
            repeats={row[:3]: row.repeats for row in check.cases if row.repeats},
            extra_scores={row[:3]: row.extra_scores for row in check.cases if row.extra_scores},
            vital_signs=check.vital_signs,
            field_digests=check.fields,
        )
        for check in stored.checks
    ]
    return Baseline(checks, stored.accepted)


def _line(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()
