"""How far a judge agrees with human labels."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from persona_test.core.errors import FatalModelError, InputError, ModelError
from persona_test.core.recording import together
from persona_test.judges._fitted import FittedJudge, save_fitted
from persona_test.judges._judge import Judge
from persona_test.judges._labelled import Labelled, is_present
from persona_test.judges._rubric import Rubric
from persona_test.judges._stored import RubricCalibration
from persona_test.stats import Interval, auc, rank_correlation

Scores = Mapping[str, Sequence[float | None]]

# What is known of a rank correlation when one side never varies.
_UNKNOWN = Interval(0.0, -1.0, 1.0)


def calibrate(
    judge: Judge, table: Labelled, *, seed: int = 0, concurrency: int = 8, progress: Callable[[], object] = lambda: None
) -> dict[str, RubricCalibration]:
    """Rubrics whose labels are all present or all absent are left out."""
    rubrics = {rubric.name: rubric for rubric in table.rubrics}

    def rate(row: int) -> dict[str, float] | ModelError:
        asked = [rubric for name, rubric in rubrics.items() if table.labels[name][row] is not None]
        try:
            ratings = judge.rate_all(table.texts[row], asked, context=table.contexts[row] if table.contexts else "")
        except FatalModelError:
            raise
        except ModelError as error:
            return error
        finally:
            progress()
        return {rubric.name: given.score for rubric, given in zip(asked, ratings, strict=True)}

    results = together(rate, range(len(table.texts)), most=concurrency)
    rated = [result for result in results if not isinstance(result, ModelError)]
    if len(rated) < len(results):
        # Leaving out the texts that a judge cannot handle would flatter it.
        first = next(result for result in results if isinstance(result, ModelError))
        raise ModelError(
            f"{len(results) - len(rated)} of {len(results)} texts could not be judged, so nothing is stored. "
            f"A rerun pays only for those. The first: {first}"
        )
    scores = {name: [result.get(name) for result in rated] for name in rubrics}
    return agreements(table, scores, fingerprint=judge.fingerprint, seed=seed)


def unseen_by(judge: Judge, table: Labelled) -> Labelled:
    """Without the texts that a fitted judge was fitted to, on which it would look far better than it is."""
    if not isinstance(judge, FittedJudge):
        return table
    if unknown := [rubric.name for rubric in table.rubrics if not judge.knows(rubric)]:
        raise InputError(f"{judge.name} was not fitted to {', '.join(unknown)}. Choose rubrics with --only.")
    rows = [row for row, text in enumerate(table.texts) if not judge.has_seen(text)]
    if not rows:
        raise InputError(f"{judge.name} was fitted to every text of {table.name}. Score it on other texts.")
    return table.rows(rows)


def fit_judge(
    path: Path, table: Labelled, *, embedder: str, validation: Labelled | None = None, seed: int = 0
) -> dict[str, RubricCalibration]:
    """Write a judge fitted to all of `table`, with its agreement on `validation` or else on held-out groups."""
    from persona_test.judges import _fitting
    from persona_test.judges._features import dense_blocks
    from persona_test.models import Embedder

    _fitting.check_enough(table)
    embed = Embedder(embedder).embed
    dense = dense_blocks(table.texts, embed)
    fit = _fitting.fit(table, dense)
    if validation is None:
        folds = len(_fitting.folds_of(table.groups))
        held_out = "one group left out at a time" if folds == len(set(table.groups)) else f"{folds} folds of groups"
        scores = _fitting.held_out_scores(table, dense)
    else:
        held_out = "a validation set"
        scores = fit.predict(list(validation.texts), dense_blocks(validation.texts, embed))
    found = agreements(validation or table, scores, fingerprint=lambda _: "fitted", held_out=held_out, seed=seed)
    save_fitted(path, fit, table, embedder=embedder, calibration=found)
    return found


def agreements(
    table: Labelled, scores: Scores, *, fingerprint: Callable[[Rubric], str], held_out: str = "", seed: int = 0
) -> dict[str, RubricCalibration]:
    found = {}
    for rubric in table.rubrics:
        columns = zip(
            scores[rubric.name], table.labels[rubric.name], table.texts, table.units or table.groups, strict=True
        )
        rows = [
            (score, label, len(text.split()), unit)
            for score, label, text, unit in columns
            if score is not None and label is not None
        ]
        if not rows:
            continue
        judged, labels, words, units = zip(*rows, strict=True)
        present = [is_present(label) for label in labels]
        ours, theirs = (auc(values, present, units, seed=seed) for values in (judged, words))
        if ours and theirs:
            found[rubric.name] = RubricCalibration(
                source=table.name,
                fingerprint=fingerprint(rubric),
                texts=len(rows),
                present=sum(present),
                auc=_rounded(ours),
                rank_correlation=_rounded(rank_correlation(judged, labels, units, seed=seed) or _UNKNOWN),
                word_count_auc=_rounded(theirs),
                word_count_rank_correlation=_rounded(rank_correlation(words, labels, units, seed=seed) or _UNKNOWN),
                held_out=held_out,
                equal_length_auc=equal_length_auc(judged, present, words),
            )
    return found


def equal_length_auc(scores: Sequence[float], present: Sequence[bool], words: Sequence[int]) -> float | None:
    """The AUC over pairs whose longer text has at most a quarter more words. Longer texts tend to get higher labels."""
    import numpy as np

    given, has, lengths = np.array(scores), np.array(present, dtype=bool), np.array(words)
    wins = pairs = 0.0
    for score, length in zip(given[has], lengths[has], strict=True):
        rivals = given[~has & (np.maximum(lengths, length) <= 1.25 * np.minimum(lengths, length))]
        wins += (score > rivals).sum() + (score == rivals).sum() / 2
        pairs += len(rivals)
    return round(float(wins / pairs), 4) if pairs else None


def _rounded(interval: Interval) -> tuple[float, float, float]:
    return round(interval.score, 4), round(interval.low, 4), round(interval.high, 4)
