"""A judge that was fitted to labels, and its file."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from persona_test.core.errors import InputError
from persona_test.core.seeding import digest
from persona_test.judges._judge import Judge
from persona_test.judges._labelled import Labelled
from persona_test.judges._rubric import Rating, Rubric, is_number, rating
from persona_test.judges._stored import (
    FORMAT,
    Agreement,
    Calibration,
    agreements_from,
    describe,
    find_calibration,
    read_versioned,
)

if TYPE_CHECKING:
    from persona_test.judges._fitting import Fit
    from persona_test.models import Embedder, Model

_MEANS = ("absent", "present", "base_rate")
_REMEDY = "Make one with `persona-test calibrate --fit FILE`."


class FittedJudge(Judge):
    """Scores the rubrics that it was fitted to from embeddings. All else goes to `model`."""

    def __init__(self, path: Path, model: Model, *, calibration_dir: str | Path | None = None) -> None:
        super().__init__(model, calibration_dir=calibration_dir)
        self._path = path
        self._document = read_versioned(path, "fitted judge", _REMEDY)
        try:
            _check(self._document)
            self._own_calibration = agreements_from(self._document["calibration"])
            self._seen = frozenset(self._document["seen"])
        except (AttributeError, KeyError, TypeError, ValueError):
            raise InputError(f"{path} is not a whole fitted judge. {_REMEDY}") from None
        self._heads: dict[str, Any] = self._document["rubrics"]
        self._version = digest(self._heads, self._document["terms"], self._document["embedder"])

    @property
    def name(self) -> str:
        return f"fitted:{self._path.name}#{self._version[:8]}"

    def knows(self, rubric: Rubric) -> bool:
        return self._head_for(rubric) is not None

    def has_seen(self, text: str) -> bool:
        return _mark(text) in self._seen

    def _fingerprint(self, rubric: Rubric) -> str:
        return "fitted" if self.knows(rubric) else super()._fingerprint(rubric)

    def weigh(self, text: str, question: str, options: Sequence[str], *, context: str = "") -> dict[str, float]:
        """Options that are all names of its rubrics are weighed by their scores over their base rates."""
        if not (len(options) == len(set(options)) > 1 and set(options) <= set(self._heads)):
            return super().weigh(text, question, options, context=context)
        scores = self._scores(text)
        lifts = {option: (scores[option] + 1e-12) / self._heads[option]["base_rate"] for option in options}
        entries = [entry for option in options if (entry := self._entry(option))]
        calibration = "not calibrated"
        if len(entries) == len(options):
            mean = sum(entry.auc[0] for entry in entries) / len(entries)
            calibration = f"mean AUC {mean:.2f} over the options on {entries[0].texts} texts of {entries[0].source}"
        self._note_judge(question, self.name, calibration)
        return {option: lift / sum(lifts.values()) for option, lift in lifts.items()}

    def _rate_all(self, text: str, rubrics: Sequence[Rubric], context: str) -> list[Rating]:
        heads = [self._head_for(rubric) for rubric in rubrics]
        unknown = [rubric for rubric, head in zip(rubrics, heads, strict=True) if head is None]
        others = iter(super()._rate_all(text, unknown, context))
        scores = self._scores(text) if any(heads) else {}

        def own(rubric: Rubric, head: str) -> Rating:
            span = rubric.high - rubric.low
            usual = rubric.low + span * self._heads[head]["base_rate"]
            reason = f"The label expected from its likeness to {self._document['source']}, whose mean is {usual:.1f}."
            return rating(rubric, rubric.low + span * scores[head], reason)

        return [own(rubric, head) if head else next(others) for rubric, head in zip(rubrics, heads, strict=True)]

    def _credentials(self, rubric: Rubric) -> tuple[str, str]:
        head = self._head_for(rubric)
        return (self.name, describe(self._entry(head), "fitted")) if head else super()._credentials(rubric)

    def _entry(self, head: str) -> Agreement | None:
        return self._later_calibration.get(head) or self._own_calibration.get(head)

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

        return Embedder(self._document["embedder"])

    @cached_property
    def _fit(self) -> Fit:
        import numpy as np

        from persona_test.judges._fitting import Fit
        from persona_test.judges._ridge import Head

        heads = {
            name: Head(
                weights={block: np.array(weights) for block, weights in head["weights"].items()},
                bias=head["bias"],
                **{mean: head[mean] for mean in _MEANS},
            )
            for name, head in self._heads.items()
        }
        return Fit(terms=dict(self._document["terms"]), heads=heads)


def save_fitted(path: Path, fit: Fit, table: Labelled, *, embedder: str, calibration: Calibration) -> None:
    from persona_test.files.writing import write_text

    rubrics = {
        rubric.name: {
            "question": rubric.question,
            **{mean: getattr(head, mean) for mean in _MEANS},
            "bias": head.bias,
            "weights": {block: [float(f"{value:.6g}") for value in weights] for block, weights in head.weights.items()},
        }
        for rubric in table.rubrics
        for head in [fit.heads[rubric.name]]
    }
    document = {
        "format": FORMAT,
        "embedder": embedder,
        "source": table.name,
        "calibration": {name: dataclasses.asdict(entry) for name, entry in calibration.items()},
        # A list, so that a tool that sorts keys cannot move the terms away from their weights.
        "terms": [[term, round(weight, 6)] for term, weight in fit.terms.items()],
        "rubrics": rubrics,
        "seen": sorted({_mark(text) for text in table.texts}),
    }
    write_text(path, json.dumps(document, separators=(",", ":")) + "\n")


def _mark(text: str) -> str:
    return digest(text.casefold().split())[:10]


def _check(document: Mapping[str, Any]) -> None:
    texts = [document["embedder"], document["source"], *(term for term, _ in document["terms"])]
    numbers = [weight for _, weight in document["terms"]]
    for head in document["rubrics"].values():
        texts.append(head["question"])
        numbers += [head["bias"], *(value for weights in head["weights"].values() for value in weights)]
        means_fit = head["base_rate"] > 0 and all(0 <= head[mean] <= 1 for mean in _MEANS)
        if not (means_fit and len(head["weights"]["terms"]) == len(document["terms"])):
            raise ValueError
    if not (document["rubrics"] and all(isinstance(text, str) for text in texts) and all(map(is_number, numbers))):
        raise ValueError
