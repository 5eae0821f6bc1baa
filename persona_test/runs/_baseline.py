"""The last release's scores per case, and the file that keeps them."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from persona_test.core.errors import InputError
from persona_test.core.results import CaseResult
from persona_test.files.writing import write_text
from persona_test.runs._check import Check
from persona_test.runs._json import read_versioned

FORMAT = 1

# By persona, case id and content.
Scores = Mapping[tuple[str, str, str], float]


@dataclass(frozen=True, kw_only=True)
class SavedCheck:
    name: str
    variant: str
    file: str
    test: str
    judges: Sequence[str]
    scores: Scores

    @property
    def label(self) -> str:
        return f"{self.name}[{self.variant}]" if self.variant else self.name

    @classmethod
    def of(cls, check: Check, cases: Iterable[CaseResult], judges: Iterable[str]) -> SavedCheck:
        repeats = defaultdict(list)
        for case in cases:
            if case.score is not None:
                repeats[case.persona, case.id, case.content].append(case.score)
        return cls(
            name=check.name,
            variant=check.variant,
            file=check.file,
            test=check.test,
            judges=sorted(set(judges)),
            scores={key: fmean(scores) for key, scores in repeats.items()},
        )


@dataclass(frozen=True, kw_only=True)
class Earlier:
    """What one check is compared with. It has no scores if the baseline lacks the check."""

    scores: Scores | None
    judges: Sequence[str] = ()
    # Of the whole baseline, so that running fewer checks cannot change a verdict.
    check_count: int = 1

    def score_of(self, case: CaseResult) -> float | None:
        return self.scores.get((case.persona, case.id, case.content)) if self.scores else None


@dataclass(frozen=True)
class Baseline:
    checks: Sequence[SavedCheck]

    def find(self, check: Check, others: Sequence[Check]) -> SavedCheck | None:
        """A check is followed to a new file or function name, unless another of the run's checks is a closer match."""
        rivals = [other for other in others if (other.name, other.variant) == (check.name, check.variant)]
        namesakes = [saved for saved in self.checks if (saved.name, saved.variant) == (check.name, check.variant)]
        for saved in namesakes:
            if (saved.file, saved.test) == (check.file, check.test):
                return saved
        free = [saved for saved in namesakes if all((saved.file, saved.test) != (r.file, r.test) for r in rivals)]
        moved = [saved for saved in free if saved.test == check.test] or free
        return moved[0] if len(moved) == 1 else None

    def earlier(self, check: Check, others: Sequence[Check]) -> Earlier:
        saved = self.find(check, others)
        if saved is None:
            return Earlier(scores=None)
        return Earlier(scores=saved.scores, judges=saved.judges, check_count=len(self.checks))

    def missing_from(self, checks: Sequence[Check]) -> list[SavedCheck]:
        found = {id(self.find(check, checks)) for check in checks}
        return [saved for saved in self.checks if id(saved) not in found]

    def to_text(self) -> str:
        blocks = []
        for saved in sorted(self.checks, key=lambda saved: (saved.name, saved.variant, saved.file, saved.test)):
            head = {name: getattr(saved, name) for name in ("name", "variant", "file", "test", "judges")}
            # Scores are kept unrounded: an identical rerun must differ by exactly nothing.
            lines = ",\n".join(f"  {json.dumps([*key, score])}" for key, score in sorted(saved.scores.items()))
            blocks.append(f' {json.dumps(head)[:-1]}, "cases": [\n{lines}\n ]}}')
        return f'{{"format": {FORMAT}, "checks": [\n' + ",\n".join(blocks) + "\n]}\n"

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_text(path, self.to_text())

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Baseline:
        return cls([_saved_check(entry) for entry in data["checks"]])


def load_baseline(path: Path) -> Baseline:
    remedy = f"Write one with --persona-save-baseline {path}."
    data = read_versioned(path, what="baseline", newest=FORMAT, remedy=remedy)
    try:
        baseline = Baseline.from_json(data)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a whole baseline ({type(error).__name__}: {error}). {remedy}") from None
    if not baseline.checks:
        raise InputError(f"{path} holds no checks, so it would gate nothing. {remedy}")
    return baseline


def _saved_check(entry: Mapping[str, Any]) -> SavedCheck:
    scores = {}
    for persona, case_id, content, score in entry["cases"]:
        if isinstance(score, bool) or not 0 <= score <= 1:
            raise ValueError(f"case {case_id!r} of {entry['name']} has the score {score!r}")
        scores[persona, case_id, content] = float(score)
    names = {name: str(entry[name]) for name in ("name", "variant", "file", "test")}
    return SavedCheck(**names, judges=[str(judge) for judge in entry["judges"]], scores=scores)
