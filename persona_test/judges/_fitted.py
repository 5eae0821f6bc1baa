"""A judge that was fitted to labels, and its file."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from persona_test.core.errors import InputError
from persona_test.core.seeding import digest
from persona_test.judges._judge import Judge, JudgeIdentity
from persona_test.judges._labelled import Labelled
from persona_test.judges._rubric import Rating, Rubric, rating
from persona_test.judges._stored import FORMAT, Calibration, RubricCalibration, describe, find_calibration

if TYPE_CHECKING:
    from persona_test.judges._fitting import Fit
    from persona_test.models import Embedder, Model

_REMEDY = "Make one with `persona-test calibrate --fit FILE`."


class _StoredHead(TypedDict):
    question: str
    absent: float
    present: float
    base_rate: float
    bias: float
    weights: dict[str, list[float]]


@dataclasses.dataclass(frozen=True, kw_only=True)
class _StoredJudge:
    format: int
    embedder: str
    source: str
    calibration: dict[str, RubricCalibration]
    # A list, so that a tool that sorts keys cannot move the terms away from their weights.
    terms: list[tuple[str, float]]
    rubrics: dict[str, _StoredHead]
    seen: list[str]

    def __post_init__(self) -> None:
        whole = [
            len(head["weights"].get("terms", ())) == len(self.terms)
            and 0 < head["base_rate"] <= 1
            and all(0 <= mean <= 1 for mean in (head["absent"], head["present"]))
            for head in self.rubrics.values()
        ]
        if not (whole and all(whole)):
            raise ValueError("it is not a whole fitted judge")


def read_fitted(path: Path) -> _StoredJudge:
    from persona_test.files.typed import read_stored

    return read_stored(path, _StoredJudge, kind="fitted judge", newest=FORMAT, remedy=_REMEDY)


class FittedJudge(Judge):
    """Scores the rubrics that it was fitted to from embeddings, cached under `model`. All else goes to `other`."""

    _better_judge = (
        "Fit it to more labelled texts, or name a stronger model with --persona-judge (after a + for other rubrics)."
    )

    def __init__(self, path: Path, model: Model, other: Judge) -> None:
        super().__init__(model, calibration_dir=other.calibration_dir)
        self._path, self._other = path, other
        self._file = read_fitted(path)
        self._heads, self._seen = self._file.rubrics, frozenset(self._file.seen)
        self._version = digest(self._heads, self._file.terms, self._file.embedder)

    @property
    def name(self) -> str:
        return f"fitted:{self._path.name}#{self._version[:8]}"

    def knows(self, rubric: Rubric) -> bool:
        return self._head_for(rubric) is not None

    def has_seen(self, text: str) -> bool:
        return _mark(text) in self._seen

    def fingerprint(self, rubric: Rubric) -> str:
        return "fitted" if self.knows(rubric) else self._other.fingerprint(rubric)

    def _weigh(
        self, text: str, question: str, options: Sequence[str], context: str, statements: Mapping[str, str | Rubric]
    ) -> dict[str, float]:
        """Options that are all names of its rubrics get probabilities in proportion to score divided by base rate."""
        if not set(options) <= set(self._heads):
            return self._other._weigh(text, question, options, context, statements)
        scores = self._scores(text)
        lifts = {option: (scores[option] + 1e-12) / self._heads[option]["base_rate"] for option in options}
        return {option: lift / sum(lifts.values()) for option, lift in lifts.items()}

    def _identity_for_options(self, options: Sequence[str]) -> JudgeIdentity:
        if not set(options) <= set(self._heads):
            return self._other._identity_for_options(options)
        entries = [entry for option in options if (entry := self._entry(option))]
        if len(entries) < len(options):
            return JudgeIdentity(self.name, "not calibrated")
        mean = sum(entry.auc[0] for entry in entries) / len(entries)
        calibration = f"mean AUC {mean:.2f} over the options on {entries[0].texts} texts of {entries[0].source}"
        return JudgeIdentity(self.name, calibration)

    def _rate_all(self, text: str, rubrics: Sequence[Rubric], context: str) -> list[Rating]:
        heads = [self._head_for(rubric) for rubric in rubrics]
        unknown = [rubric for rubric, head in zip(rubrics, heads, strict=True) if head is None]
        others = iter(self._other._rate_all(text, unknown, context))
        scores = self._scores(text) if any(heads) else {}

        def own(rubric: Rubric, head: str) -> Rating:
            span = rubric.high - rubric.low
            usual = rubric.low + span * self._heads[head]["base_rate"]
            reason = f"The label expected from its likeness to {self._file.source}, whose mean is {usual:.1f}."
            return rating(rubric, rubric.low + span * scores[head], reason)

        return [own(rubric, head) if head else next(others) for rubric, head in zip(rubrics, heads, strict=True)]

    def _identity(self, rubric: Rubric) -> JudgeIdentity:
        if head := self._head_for(rubric):
            return JudgeIdentity(self.name, describe(self._entry(head), "fitted"))
        return self._other._identity(rubric)

    def _entry(self, head: str) -> RubricCalibration | None:
        return self._later_calibration.get(head) or self._file.calibration.get(head)

    @cached_property
    def _later_calibration(self) -> Calibration:
        return find_calibration(self.name, self.calibration_dir)

    def _head_for(self, rubric: Rubric) -> str | None:
        """The head that answers this question. A rubric given as bare text may also be a head's name."""
        for name in sorted(self._heads, key=lambda name: name != rubric.name):
            if rubric.question in (self._heads[name]["question"], name):
                return name
        return None

    def _scores(self, text: str) -> dict[str, float]:
        def compute() -> dict[str, float]:
            from persona_test.judges._features import dense_blocks

            dense = dense_blocks([text], self._embedder.embed)
            try:
                return {name: column[0] for name, column in self._fit.predict([text], dense).items()}
            except (KeyError, ValueError):
                raise InputError(f"The weights in {self._path} do not match its embedder. {_REMEDY}") from None

        return self.model.remember(["fitted judge", self._version, text], compute)

    @cached_property
    def _embedder(self) -> Embedder:
        from persona_test.models import Embedder

        return Embedder(self._file.embedder)

    @cached_property
    def _fit(self) -> Fit:
        import numpy as np

        from persona_test.judges._fitting import Fit, Head

        heads = {
            name: Head(
                weights={block: np.array(weights) for block, weights in head["weights"].items()},
                bias=head["bias"],
                absent=head["absent"],
                present=head["present"],
                base_rate=head["base_rate"],
            )
            for name, head in self._heads.items()
        }
        return Fit(terms=dict(self._file.terms), heads=heads)


def save_fitted(path: Path, fit: Fit, table: Labelled, *, embedder: str, calibration: Calibration) -> None:
    from persona_test.files.writing import write_text

    rubrics = {
        rubric.name: _StoredHead(
            question=rubric.question,
            absent=head.absent,
            present=head.present,
            base_rate=head.base_rate,
            bias=head.bias,
            weights={block: [float(f"{value:.6g}") for value in weights] for block, weights in head.weights.items()},
        )
        for rubric in table.rubrics
        for head in [fit.heads[rubric.name]]
    }
    stored = _StoredJudge(
        format=FORMAT,
        embedder=embedder,
        source=table.name,
        calibration=dict(calibration),
        terms=[(term, round(weight, 6)) for term, weight in fit.terms.items()],
        rubrics=rubrics,
        seen=sorted({_mark(text) for text in table.texts}),
    )
    write_text(path, json.dumps(dataclasses.asdict(stored), separators=(",", ":")) + "\n")


def _mark(text: str) -> str:
    return digest(text.casefold().split())[:10]
