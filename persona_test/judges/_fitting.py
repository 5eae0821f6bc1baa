"""Fits a small judge to labels: stacked ridge regressions on blocks of features.

Only fitting needs scikit-learn. A stored judge is a linear model, which numpy applies.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from persona_test.core.errors import InputError
from persona_test.judges._features import Array, learn_terms, term_block
from persona_test.judges._labelled import MIDDLE, Labelled, is_present

LEAST_OF_EACH_CLASS = 5
# Each mix is one ridge: the fraction of the total variance that each block gets.
MIXES: tuple[Mapping[str, float], ...] = (
    {"cues": 1.0},
    {"mean": 0.6, "peak": 0.3, "cues": 0.1},
    {"terms": 0.9, "cues": 0.1},
    {"mean": 0.3, "peak": 0.3, "terms": 0.35, "cues": 0.05},
)
PENALTIES = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
MOST_FOLDS = 10


@dataclass(frozen=True, kw_only=True)
class Head:
    """A logistic model of whether a quality is present: its log odds are `bias` plus each block times its weights."""

    weights: Mapping[str, Array]
    bias: float
    # The mean label where the quality is absent, where it is present, and overall.
    absent: float
    present: float
    base_rate: float

    def predict(self, blocks: Mapping[str, Array]) -> Array:
        """The expected label."""
        chance = expit(self.bias + sum(blocks[name] @ weights for name, weights in self.weights.items()))
        return self.absent + chance * (self.present - self.absent)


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
            f"{table.name}: a fit needs {LEAST_OF_EACH_CLASS} labels in each half of the scale "
            f"and 2 groups, but {'; '.join(problems)}. Label more texts, or choose rubrics with --only."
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
        heads |= zip(names, _fit_heads(_take(blocks, list(rows)), labels), strict=True)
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


def folds_of(groups: Sequence[str]) -> list[list[int]]:
    """The rows of each group or, with over ten groups, of ten sets of groups of about equal size."""
    from sklearn.model_selection import GroupKFold

    splitter = GroupKFold(min(MOST_FOLDS, len(set(groups))))
    return [held_out.tolist() for _, held_out in splitter.split(groups, groups=groups)]


def _fit_heads(blocks: Mapping[str, Array], labels: Array) -> list[Head]:
    """A head for each column of `labels`.

    Each mix is fitted to whether the quality is present and to the graded label, at its best penalty. These ridges are
    then stacked by how well their leave-one-out predictions tell presence.
    """
    from scipy.optimize import nnls

    centres = {name: block.mean(axis=0) for name, block in blocks.items()}
    scales = {name: _scale(block, by_column=name == "cues") for name, block in blocks.items()}
    present = labels > MIDDLE
    targets = np.hstack([present, labels])
    targets -= targets.mean(axis=0)
    held_out, slopes = [], []
    for mix in MIXES:
        factors = {name: np.sqrt(fraction) * scales[name] for name, fraction in mix.items()}
        design = np.hstack([(blocks[name] - centres[name]) * factor for name, factor in factors.items()])
        predictions, weights = best_ridge(design, targets)
        parts = np.split(weights, np.cumsum([len(factor) for factor in factors.values()])[:-1])
        held_out.append(predictions)
        slopes.append({name: part * factors[name][:, None] for name, part in zip(factors, parts, strict=True)})

    heads = []
    for column, (label, high) in enumerate(zip(labels.T, present.T, strict=True)):
        ridges = [(place, target) for place in range(len(MIXES)) for target in (column, column + labels.shape[1])]
        predictions = np.column_stack([held_out[place][:, target] for place, target in ridges])
        stack = nnls(predictions, targets[:, column], maxiter=1000)[0]
        slope, intercept = _platt_scaling(predictions @ stack, high)
        merged = {name: np.zeros(block.shape[1]) for name, block in blocks.items()}
        for fraction, (place, target) in zip(stack, ridges, strict=True):
            for name, part in slopes[place].items():
                merged[name] += slope * fraction * part[:, target]
        bias = intercept - sum(float(centres[name] @ part) for name, part in merged.items())
        means = [float(part.mean()) if len(part) else MIDDLE for part in (label[~high], label[high], label)]
        heads.append(Head(weights=merged, bias=bias, absent=means[0], present=means[1], base_rate=means[2]))
    return heads


def best_ridge(design: Array, targets: Array) -> tuple[Array, Array]:
    """Leave-one-out predictions and weights for each target, at the penalty with the least leave-one-out error."""
    from sklearn.linear_model import RidgeCV

    # With a named scorer, `cv_results_` holds predictions and not errors.
    ridge = RidgeCV(PENALTIES, scoring="neg_mean_squared_error", alpha_per_target=True, store_cv_results=True)
    ridge.fit(design, targets)
    best = np.searchsorted(PENALTIES, ridge.alpha_)
    return ridge.cv_results_[:, np.arange(len(best)), best], ridge.coef_.T


def _scale(block: Array, *, by_column: bool) -> Array:
    """Factors that give the block a total variance of 1."""
    variances = block.var(axis=0)
    totals = variances * len(variances) if by_column else np.full(len(variances), variances.sum())
    return np.where(totals > 1e-12, 1 / np.sqrt(np.maximum(totals, 1e-12)), 0.0)


def _platt_scaling(scores: Array, present: NDArray[np.bool_]) -> tuple[float, float]:
    """The slope and intercept that turn scores into log odds. The slight penalty keeps a clean separation finite."""
    from sklearn.linear_model import LogisticRegression

    # The training part of a fold can hold a single class.
    if present.all() or not present.any():
        return 0.0, float(np.log((present.sum() + 1) / ((~present).sum() + 1)))
    line = LogisticRegression(C=50).fit(scores[:, None], present)
    return float(line.coef_[0, 0]), float(line.intercept_[0])
