"""Fitting a small judge to labels, and scoring it on texts that it has not seen."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from persona_test.core.errors import InputError
from persona_test.judges._features import Array, learn_terms, term_block
from persona_test.judges._labelled import Labelled, is_present
from persona_test.judges._ridge import Head, fit_heads, folds_of

LEAST_OF_EACH_CLASS = 5


@dataclass(frozen=True, kw_only=True)
class Fit:
    terms: Mapping[str, float]
    heads: Mapping[str, Head]

    def predict(self, texts: list[str], dense: Mapping[str, Array]) -> dict[str, list[float]]:
        blocks = {**dense, "terms": term_block(texts, self.terms)}
        return {name: head.predict(blocks).tolist() for name, head in self.heads.items()}


def check_enough(table: Labelled) -> None:
    problems = []
    for name, column in table.labels.items():
        groups = {group for group, label in zip(table.groups, column, strict=True) if label is not None}
        present = [is_present(label) for label in column if label is not None]
        if min(sum(present), len(present) - sum(present)) < LEAST_OF_EACH_CLASS or len(groups) < 2:
            problems.append(f"{name} has {sum(present)} high and {present.count(False)} low in {len(groups)} groups")
    if problems:
        raise InputError(
            f"{table.name}: a fit needs {LEAST_OF_EACH_CLASS} labels over the middle of the scale, as many that are "
            f"not, and 2 groups, but {'; '.join(problems)}. Label more texts, or choose rubrics with --only."
        )


def fit(table: Labelled, dense: Mapping[str, Array]) -> Fit:
    """`dense` holds the `dense_blocks` of the table's texts."""
    terms = learn_terms(table.texts)
    blocks = {**dense, "terms": term_block(table.texts, terms)}
    # Rubrics that are labelled on the same rows share the costly decomposition.
    by_rows: dict[tuple[int, ...], list[str]] = {}
    for name, column in table.labels.items():
        by_rows.setdefault(tuple(row for row, label in enumerate(column) if label is not None), []).append(name)
    heads: dict[str, Head] = {}
    for rows, names in by_rows.items():
        if len(rows) < 2:
            raise InputError(f"{table.name}: nearly all labels of {names[0]} lie in one group. Label other groups too.")
        labels = np.array([[table.labels[name][row] for name in names] for row in rows], dtype=float)
        found = fit_heads(_take(blocks, list(rows)), labels, [table.groups[row] for row in rows])
        heads |= zip(names, found, strict=True)
    return Fit(terms=terms, heads=heads)


def held_out_scores(table: Labelled, dense: Mapping[str, Array]) -> dict[str, list[float]]:
    """Each text's score from a fit whose terms, scales, penalties and weights all come from the other groups."""
    scores = {name: np.zeros(len(table.texts)) for name in table.labels}
    for fold in folds_of(table.groups):
        rest = sorted(set(range(len(table.texts))) - set(fold))
        fitted = fit(table.rows(rest), _take(dense, rest))
        for name, column in fitted.predict([table.texts[row] for row in fold], _take(dense, fold)).items():
            scores[name][fold] = column
    return {name: column.tolist() for name, column in scores.items()}


def _take(blocks: Mapping[str, Array], rows: list[int]) -> dict[str, Array]:
    return {name: block[rows] for name, block in blocks.items()}
