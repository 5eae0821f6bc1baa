"""A release's scores per case, and the file that keeps them. docs/records.md describes it."""

import dataclasses
import itertools
import json
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, NamedTuple

import msgspec

from persona_test.core.errors import InputError
from persona_test.core.messages import Requests
from persona_test.core.results import CaseResult
from persona_test.core.seeding import digest
from persona_test.files.typed import convert, read_stored
from persona_test.runs._changes import Sent, masked
from persona_test.runs._check import Check
from persona_test.runs._schema import VitalSigns
from persona_test.runs._vital_signs import vital_signs

FORMAT = 3
BASELINE_REPLY_LENGTH = 200

# A persona, a case's id and the digest of its content.
Key = tuple[str, str, str]


def key_of(case: CaseResult) -> Key:
    """What pairs a case with itself in another release."""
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
    # A case's reply, and those of all its turns. Only cases that scored have them: they are shown beside worse ones.
    replies: Mapping[Key, str] = field(default_factory=dict)
    conversations: Mapping[Key, Sequence[str]] = field(default_factory=dict)
    sent: Sent | None = None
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
        """A digest of all that a gate reads. Replies and prompts are no part of it."""
        signs = [self.vital_signs] if self.vital_signs else []
        return digest(sorted(self.scores.items()), self.judges, *signs)[:10]

    def scores_before_edits(self, keys: Set[Key]) -> dict[Key, float]:
        """For new keys, the score of the missing cases that they replace: of the same id, or else the same content."""
        gone: dict[Hashable, list[float]] = defaultdict(list)
        for persona, case_id, content in self.scores.keys() - keys:
            for match in ((persona, case_id), content):
                gone[match].append(self.scores[persona, case_id, content])
        found = ((key, gone.get(key[:2]) or gone.get(key[2])) for key in keys - self.scores.keys())
        return {key: fmean(scores) for key, scores in found if scores}

    @classmethod
    def of(cls, check: Check, cases: Sequence[CaseResult]) -> "SavedCheck":
        """The scores of a finished check, with the replies of each case's best repeat."""
        repeats, best = defaultdict(list), {}
        for case in sorted(cases, key=lambda case: (case.score or 0, -case.repeat)):
            if case.score is not None:
                repeats[key_of(case)].append(case.score)
            if case.score:
                best[key_of(case)] = case
        conversations = {key: list(map(_start_of, case.conversation)) for key, case in best.items()}
        return cls(
            name=check.name,
            variant=check.variant,
            file=check.file,
            test=check.test,
            judges=sorted({name for name, _ in judges_of(cases)}),
            scores={key: fmean(scores) for key, scores in repeats.items()},
            replies={key: _start_of(case.reply) for key, case in best.items() if case.reply},
            conversations={key: replies for key, replies in conversations.items() if len(replies) > 1},
            sent=Sent.of(cases),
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
            for name in ("scores", "replies", "conversations", "repeats", "extra_scores")
        }
        return dataclasses.replace(self, **renamed)


def _start_of(reply: str) -> str:
    return masked(reply)[:BASELINE_REPLY_LENGTH]


class Acceptance(NamedTuple):
    """A decision to replace one version of a check's scores by another, or by "" to remove the check."""

    label: str
    old: str
    new: str


@dataclass(frozen=True)
class Baseline:
    """The checks of one release, and the changes to them that were accepted."""

    checks: Sequence[SavedCheck]
    accepted: Sequence[Acceptance] = ()

    def find(self, check: Check | SavedCheck, others: Sequence[Check | SavedCheck]) -> SavedCheck | None:
        """A check is followed to a new file or function name, unless another of the run's checks is a closer match."""
        running = [other for other in others if (other.name, other.variant) == (check.name, check.variant)]
        same_name = [saved for saved in self.checks if (saved.name, saved.variant) == (check.name, check.variant)]
        for saved in same_name:
            if (saved.file, saved.test) == (check.file, check.test):
                return saved
        free = [saved for saved in same_name if all((saved.file, saved.test) != (r.file, r.test) for r in running)]
        moved = [saved for saved in free if saved.test == check.test] or free
        return moved[0] if len(moved) == 1 else None

    def missing_from(self, checks: Sequence[Check | SavedCheck]) -> list[SavedCheck]:
        """The saved checks that match none of these."""
        found = {id(self.find(check, checks)) for check in checks}
        return [saved for saved in self.checks if id(saved) not in found]

    def accepts(self, old: SavedCheck, new: SavedCheck | None) -> bool:
        """Whether the file says that this change, or with None this removal, was accepted."""
        return Acceptance(old.label, old.version, new.version if new else "") in self.accepted

    def to_text(self) -> str:
        """A line for each check, case, turn and line of a prompt, in a fixed order, so that a diff reads well."""
        blocks, prompts, conversations = [], _Texts(), _Texts()
        for saved in sorted(self.checks, key=lambda saved: saved.place):
            head = {"name": saved.name, "variant": saved.variant, "score": round(saved.mean, 3)}
            head |= {"file": saved.file, "test": saved.test, "judges": saved.judges}
            head |= {"vital_signs": saved.vital_signs, "fields": saved.field_digests}
            parts = [_line(head)[:-1]]
            if saved.sent:
                sent = {name: value for name, value in dataclasses.asdict(saved.sent.requests).items() if value}
                names = {
                    persona: [prompts.name(persona, prompt.split("\n")) for prompt in own]
                    for persona, own in saved.sent.prompts.items()
                }
                parts += [f'"sent": {_line(sent)}', f'"prompts": {_line(names)}']
            rows = (_row(saved, key, conversations) for key in sorted(saved.scores))
            parts.append(f'"cases": {_listed(map(_line, rows), "  ")}}}')
            blocks.append(",\n  ".join(parts))
        return (
            f'{{"format": {FORMAT}, "checks": {_listed(blocks, " ")}, '
            f'"prompts": {prompts.to_json()}, "conversations": {conversations.to_json()}, '
            f'"accepted": {_listed(map(_line, self.accepted), " ")}}}\n'
        )

    @classmethod
    def from_text(cls, text: str) -> "Baseline":
        return _baseline(convert(json.loads(text), _StoredBaseline, "The baseline"))


def load_baseline(path: Path) -> Baseline:
    """Read a baseline file of any released format. It raises `InputError` if there is none or it is damaged."""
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
    # Formats 1 and 2 have none of these.
    repeats: int = 0
    extra_scores: Sequence[float] = ()
    # A name in the file's "conversations".
    conversation: str = ""


class _Texts:
    """Stores each distinct text once. It is named after its first user, so an edit changes only the edited lines."""

    def __init__(self) -> None:
        self._names: dict[tuple[str, ...], str] = {}
        self._taken: set[str] = set()

    def name(self, user: str, lines: Sequence[str]) -> str:
        if tuple(lines) not in self._names:
            names = (f"{user} ({number})" if number > 1 else user or "(1)" for number in itertools.count(1))
            self._names[tuple(lines)] = name = next(name for name in names if name not in self._taken)
            self._taken.add(name)
        return self._names[tuple(lines)]

    def to_json(self) -> str:
        texts = (f"{_line(name)}: {_listed(map(_line, lines), '  ')}" for lines, name in self._names.items())
        return f"{{{_listed(texts, ' ')[1:-1]}}}"


def _row(saved: SavedCheck, key: Key, conversations: _Texts) -> list[object]:
    # Scores are kept unrounded: an identical rerun must differ by exactly nothing.
    row: list[object] = [*key, saved.scores[key], saved.replies.get(key, ""), saved.repeats.get(key, 0)]
    if replies := saved.conversations.get(key):
        return [*row, saved.extra_scores.get(key, []), conversations.name("/".join(key[:2]), replies)]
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
    sent: Requests | None = None
    # For each persona, names in the file's "prompts".
    prompts: dict[str, list[str]] = msgspec.field(default_factory=dict)


class _StoredBaseline(msgspec.Struct):
    checks: list[_StoredCheck]
    accepted: list[Acceptance] = msgspec.field(default_factory=list)
    prompts: dict[str, list[str]] = msgspec.field(default_factory=dict)
    conversations: dict[str, list[str]] = msgspec.field(default_factory=dict)


def _baseline(stored: _StoredBaseline) -> Baseline:
    texts = {name: "\n".join(lines) for name, lines in stored.prompts.items()}

    def sent_by(check: _StoredCheck) -> Sent | None:
        """No gate reads a prompt, so one that was deleted from the file is only left out."""
        known = {persona: names for persona, names in check.prompts.items() if texts.keys() >= set(names)}
        prompts = {persona: [texts[name] for name in names] for persona, names in known.items()}
        return Sent(requests=check.sent, prompts=prompts) if check.sent else None

    checks = [
        SavedCheck(
            name=check.name,
            variant=check.variant,
            file=check.file,
            test=check.test,
            judges=check.judges,
            scores={row[:3]: row.score for row in check.cases},
            replies={row[:3]: row.reply for row in check.cases if row.reply},
            conversations={
                row[:3]: stored.conversations[row.conversation]
                for row in check.cases
                if row.conversation in stored.conversations
            },
            sent=sent_by(check),
            repeats={row[:3]: row.repeats for row in check.cases if row.repeats},
            extra_scores={row[:3]: row.extra_scores for row in check.cases if row.extra_scores},
            vital_signs=check.vital_signs,
            field_digests=check.fields,
        )
        for check in stored.checks
    ]
    return Baseline(checks, stored.accepted)


def _listed(items: Iterable[str], indent: str) -> str:
    """A JSON list with each item on a line of its own."""
    return "[" + ",".join(f"\n{indent}{item}" for item in items) + f"\n{indent[1:]}]"


def _line(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()
