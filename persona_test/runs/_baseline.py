"""A release's scores per case, and the file that keeps them. docs/records.md describes it."""

import itertools
import json
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from pathlib import Path
from statistics import fmean
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct, field, structs

from persona_test.core.errors import InputError
from persona_test.core.messages import Requests
from persona_test.core.results import CaseResult
from persona_test.core.seeding import digest
from persona_test.files.typed import convert, read_stored
from persona_test.runs._changes import masked, sent_by
from persona_test.runs._check import Check, CheckName
from persona_test.runs._schema import VitalSigns
from persona_test.runs._vital_signs import vital_signs

FORMAT = 3
BASELINE_REPLY_LENGTH = 200

# A persona, a case's id and the digest of its content.
Key = tuple[str, str, str]


def key_of(case: CaseResult) -> Key:
    """What pairs a case with itself in another release."""
    return case.persona, case.id, case.content


def repeats_by_key(cases: Iterable[CaseResult]) -> dict[Key, list[CaseResult]]:
    """The results of each case, in the order of persona, id and repeat."""
    repeats = defaultdict(list)
    for case in sorted(cases, key=lambda case: (case.persona, case.id, case.repeat)):
        repeats[key_of(case)].append(case)
    return repeats


def judges_of(cases: Sequence[CaseResult]) -> list[tuple[str, str]]:
    """The name of each judge that scored these cases, with what is known of its calibration."""
    return sorted({(judgement.judge, judgement.calibration) for case in cases for judgement in case.judgements})


def without_address(model: str) -> str:
    """A version tag stands in for the address, as in the cache, so that each machine may have a server of its own."""
    name, at, address = model.partition("@http")
    return f"{name}#{address.rpartition('#')[2]}" if at and "#" in address else model


class SavedCase(NamedTuple):
    """One case as a baseline keeps it, which is a row of the file."""

    persona: str
    id: str
    content: str
    score: Annotated[float, Meta(ge=0, le=1)]
    # Only a case that scored has its replies, which are shown beside worse ones. Format 1 has none.
    reply: str = ""
    # How many repeats the score is the mean of, and the scores of further samples. Formats 1 and 2 end before these.
    repeats: int = 0
    extra_scores: Sequence[float] = ()
    # The replies of all its turns. The file has their name in its "conversations".
    conversation: str | tuple[str, ...] = ()

    @classmethod
    def of(cls, repeats: Sequence[CaseResult]) -> "SavedCase":
        """From a case's scored repeats, with the replies of the best."""
        best = max(repeats, key=lambda case: case.score or 0)
        reply, *turns = (masked(text)[:BASELINE_REPLY_LENGTH] for text in [best.reply, *best.conversation])
        score, extra = fmean(case.score or 0 for case in repeats), sum((case.extra_scores for case in repeats), ())
        conversation = tuple(turns) if best.score and len(turns) > 1 else ()
        return cls(*key_of(best), score, reply if best.score else "", len(repeats), extra, conversation)


class SavedCheck(CheckName, frozen=True, kw_only=True):
    """One check as a baseline keeps it."""

    judges: Sequence[str]
    cases: dict[Key, SavedCase]
    vital_signs: VitalSigns | None = None
    field_digests: dict[str, str] = field(default_factory=dict, name="fields")
    # What its calls sent, and the system prompts of each persona. The file has their names in its "prompts".
    sent: Requests | None = None
    prompts: dict[str, list[str]] = field(default_factory=dict)

    @property
    def scores(self) -> dict[Key, float]:
        return {key: case.score for key, case in self.cases.items()}

    @property
    def mean(self) -> float:
        return fmean(self.scores.values()) if self.cases else 0.0

    @property
    def version(self) -> str:
        """A digest of all that a gate reads. Replies and prompts are no part of it."""
        signs = [self.vital_signs] if self.vital_signs else []
        return digest(sorted(self.scores.items()), self.judges, *signs)[:10]

    def scores_before_edits(self, keys: Set[Key]) -> dict[Key, float]:
        """For new keys, the score of the missing cases that they replace: of the same id, or else the same content."""
        gone: dict[Hashable, list[float]] = defaultdict(list)
        for persona, case_id, content in self.cases.keys() - keys:
            for match in ((persona, case_id), content):
                gone[match].append(self.cases[persona, case_id, content].score)
        found = ((key, gone.get(key[:2]) or gone.get(key[2])) for key in keys - self.cases.keys())
        return {key: fmean(scores) for key, scores in found if scores}

    @classmethod
    def of(cls, check: Check, cases: Sequence[CaseResult]) -> "SavedCheck":
        """The scores of a finished check."""
        scored = repeats_by_key(case for case in cases if case.score is not None)
        sent, prompts = sent_by(cases)
        return cls(
            **{name: getattr(check, name) for name in CheckName.__struct_fields__},
            judges=sorted({name for name, _ in judges_of(cases)}),
            cases={key: SavedCase.of(repeats) for key, repeats in scored.items()},
            vital_signs=vital_signs(cases),
            field_digests=dict(check.field_digests),
            sent=sent,
            prompts=prompts,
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
        cases = [case._replace(content=contents.get(case[:2], case.content)) for case in self.cases.values()]
        return structs.replace(self, cases={case[:3]: case for case in cases})


class Acceptance(NamedTuple):
    """A decision to replace one version of a check's scores by another, or by "" to remove the check."""

    label: str
    old: str
    new: str


class Baseline(Struct, frozen=True):
    """The checks of one release, and the changes to them that were accepted."""

    checks: Sequence[SavedCheck]
    accepted: Sequence[Acceptance] = ()

    def find(self, check: CheckName, others: Sequence[CheckName]) -> SavedCheck | None:
        """A check is followed to a new file or function name, unless another of the run's checks is a closer match."""
        same_name = [saved for saved in self.checks if saved.label == check.label]
        if exact := [saved for saved in same_name if saved.place == check.place]:
            return exact[0]
        free = [saved for saved in same_name if all(saved.place != other.place for other in others)]
        moved = [saved for saved in free if saved.test == check.test] or free
        return moved[0] if len(moved) == 1 else None

    def missing_from(self, checks: Sequence[CheckName]) -> list[SavedCheck]:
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
                sent = {name: value for name, value in structs.asdict(saved.sent).items() if value}
                names = {
                    who: [prompts.name(who, text.split("\n")) for text in own] for who, own in saved.prompts.items()
                }
                parts += [f'"sent": {_line(sent)}', f'"prompts": {_line(names)}']
            rows = (_row(saved.cases[key], conversations) for key in sorted(saved.cases))
            parts.append(f'"cases": {_listed(map(_line, rows), "  ")}}}')
            blocks.append(",\n  ".join(parts))
        return (
            f'{{"format": {FORMAT}, "checks": {_listed(blocks, " ")}, '
            f'"prompts": {prompts.to_json()}, "conversations": {conversations.to_json()}, '
            f'"accepted": {_listed(map(_line, self.accepted), " ")}}}\n'
        )

    @classmethod
    def from_text(cls, text: str) -> "Baseline":
        return convert(json.loads(text), _File, "The baseline").with_texts()


def load_baseline(path: Path) -> Baseline:
    """Read a baseline file of any released format. It raises `InputError` if there is none or it is damaged."""
    remedy = f"Write one with --persona-save-baseline {path}."
    if not path.is_file():
        raise InputError(f"There is no baseline at {path}. {remedy}")
    baseline = read_stored(path, _File, kind="baseline", newest=FORMAT, remedy=remedy).with_texts()
    if not baseline.checks:
        raise InputError(f"{path} holds no checks, so it would gate nothing. {remedy}")
    return baseline


class _StoredCheck(SavedCheck, frozen=True, kw_only=True):
    cases: list[SavedCase]  # type: ignore[assignment]


class _File(Struct):
    """A baseline as it is stored, with the lines of each text under its name."""

    checks: list[_StoredCheck]
    accepted: list[Acceptance] = field(default_factory=list)
    prompts: dict[str, list[str]] = field(default_factory=dict)
    conversations: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def with_texts(self) -> Baseline:
        """No gate reads a text, so one that was deleted from the file is only left out."""
        texts, checks = {name: "\n".join(lines) for name, lines in self.prompts.items()}, []
        for check in self.checks:
            prompts = {who: [*map(texts.get, own)] for who, own in check.prompts.items() if texts.keys() >= {*own}}
            cases = {
                row[:3]: row._replace(conversation=self.conversations.get(str(row.conversation), ()))
                for row in check.cases
            }
            resolved = structs.replace(check, prompts=prompts, cases=cases)
            checks.append(SavedCheck(**structs.asdict(resolved)))
        return Baseline(checks, self.accepted)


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


def _row(case: SavedCase, conversations: _Texts) -> Sequence[object]:
    """Scores are kept unrounded: an identical rerun must differ by exactly nothing."""
    if case.conversation:
        return case._replace(conversation=conversations.name(f"{case.persona}/{case.id}", case.conversation))
    return case[:-1] if case.extra_scores else case[:-2]


def _listed(items: Iterable[str], indent: str) -> str:
    """A JSON list with each item on a line of its own."""
    return "[" + ",".join(f"\n{indent}{item}" for item in items) + f"\n{indent[1:]}]"


def _line(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()
