"""Ridge regressions on blocks of features, with every choice made by cross-validation over the rows given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize, nnls
from scipy.special import expit

from persona_test.judges._features import Array
from persona_test.judges._labelled import MIDDLE

# Each mix is one ridge: the share of the total variance that each block gets.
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
    """The chance that a quality is present is the logistic function of `bias` plus each block times its weights."""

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


def folds_of(groups: Sequence[str]) -> list[list[int]]:
    """The rows of each group or, with over ten groups, of ten sets of groups of about equal size."""
    members: dict[str, list[int]] = {}
    for row, group in enumerate(groups):
        members.setdefault(group, []).append(row)
    folds: list[list[int]] = [[] for _ in range(min(MOST_FOLDS, len(members)))]
    for group in sorted(members, key=lambda group: (-len(members[group]), group)):
        min(folds, key=len).extend(members[group])
    return folds


def fit_heads(blocks: Mapping[str, Array], labels: Array, groups: Sequence[str]) -> list[Head]:
    """A head per column of `labels`.

    Each mix is fitted to whether the quality is present and to the graded label, at its best penalty. These ridges are
    then stacked by how well their held-out predictions tell presence.
    """
    folds = folds_of(groups if len(set(groups)) > 1 else [str(row) for row in range(len(groups))])
    centres = {name: block.mean(axis=0) for name, block in blocks.items()}
    scales = {name: _scale(block, by_column=name == "cues") for name, block in blocks.items()}
    present = labels > MIDDLE
    targets = np.hstack([present, labels])
    targets -= targets.mean(axis=0)
    held_out, slopes = [], []
    for mix in MIXES:
        factors = {name: np.sqrt(share) * scales[name] for name, share in mix.items()}
        design = np.hstack([(blocks[name] - centres[name]) * factor for name, factor in factors.items()])
        predictions, weights = best_ridge(design, targets, folds)
        parts = np.split(weights, np.cumsum([len(factor) for factor in factors.values()])[:-1])
        held_out.append(predictions)
        slopes.append({name: part * factors[name][:, None] for name, part in zip(factors, parts, strict=True)})

    heads = []
    for column, (label, high) in enumerate(zip(labels.T, present.T, strict=True)):
        ridges = [(place, target) for place in range(len(MIXES)) for target in (column, column + labels.shape[1])]
        predictions = np.column_stack([held_out[place][:, target] for place, target in ridges])
        stack = nnls(predictions, targets[:, column], maxiter=1000)[0]
        slope, intercept = _logistic(predictions @ stack, high.astype(float))
        merged = {name: np.zeros(block.shape[1]) for name, block in blocks.items()}
        for share, (place, target) in zip(stack, ridges, strict=True):
            for name, part in slopes[place].items():
                merged[name] += slope * share * part[:, target]
        bias = intercept - sum(float(centres[name] @ part) for name, part in merged.items())
        means = [float(part.mean()) if len(part) else MIDDLE for part in (label[~high], label[high], label)]
        heads.append(Head(weights=merged, bias=bias, absent=means[0], present=means[1], base_rate=means[2]))
    return heads


def best_ridge(design: Array, targets: Array, folds: Sequence[Sequence[int]]) -> tuple[Array, Array]:
    """Held-out predictions and weights for each centred target, at the penalty with the least held-out error.

    One decomposition serves all folds and penalties: a fold's held-out residuals are (I - H)^-1 r, with H its block
    of the hat matrix and r its fitted residuals.
    """
    rows, columns = design.shape
    # `spread` is U·S of the singular value decomposition, by way of the smaller Gram matrix.
    values, vectors = np.linalg.eigh(design @ design.T if rows <= columns else design.T @ design)
    values = np.maximum(values, 0)
    spread = vectors * np.sqrt(values) if rows <= columns else design @ vectors
    projected = spread.T @ targets
    least = np.full(targets.shape[1], np.inf)
    predictions, duals = np.zeros_like(targets), np.zeros_like(targets)
    for penalty in PENALTIES:
        shrunk = spread / (values + penalty)
        residuals = targets - shrunk @ projected
        missed = np.empty_like(targets)
        for fold in map(list, folds):
            # The intercept adds 1/rows to every cell of the hat matrix.
            missed[fold] = np.linalg.solve(
                np.eye(len(fold)) - shrunk[fold] @ spread[fold].T - 1 / rows, residuals[fold]
            )
        errors = (missed**2).sum(axis=0)
        better = errors < least
        least[better] = errors[better]
        predictions[:, better] = (targets - missed)[:, better]
        duals[:, better] = residuals[:, better] / penalty
    return predictions, design.T @ duals


def _scale(block: Array, *, by_column: bool) -> Array:
    """Factors that give the block a total variance of 1."""
    variances = block.var(axis=0)
    totals = variances * len(variances) if by_column else np.full(len(variances), variances.sum())
    return np.where(totals > 1e-12, 1 / np.sqrt(np.maximum(totals, 1e-12)), 0.0)


def _logistic(scores: Array, labels: Array) -> tuple[float, float]:
    """Platt's scaling. The slight penalty keeps a clean separation finite."""

    def loss(line: Array) -> float:
        logits = line[0] * scores + line[1]
        return float((np.logaddexp(0, logits) - labels * logits).sum() + 0.01 * (line @ line))

    slope, intercept = minimize(loss, np.array([1.0, 0.0]), bounds=[(0, None), (None, None)]).x
    return float(slope), float(intercept)
