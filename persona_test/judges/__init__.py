"""Judges, which score texts against rubrics, and their calibration against human labels."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from persona_test.judges._calibrating import calibrate, fit_judge, unseen_by
from persona_test.judges._fitted import FittedJudge, read_fitted
from persona_test.judges._inference import InferenceJudge
from persona_test.judges._judge import Judge
from persona_test.judges._labelled import DataSet, Labelled, is_present, load_labelled
from persona_test.judges._prompts import JudgePrompts
from persona_test.judges._rubric import Control, Rating, Rubric, load_rubrics, read_examples
from persona_test.judges._sheet import Correction, Population, correct, export_sheet, populations
from persona_test.judges._stored import (
    DEFAULT_DIR,
    FORMAT,
    RubricCalibration,
    check_calibration_target,
    save_calibration,
)
from persona_test.judges._validation import Validator
from persona_test.models.options import DEFAULT_JUDGE

if TYPE_CHECKING:
    from persona_test.models import Model

__all__ = ["Control", "Judge", "JudgePrompts", "Rating", "Rubric", "load_rubrics", "open_judge"]


def open_judge(
    name: str, open_model: Callable[[str], Model], *, calibration_dir: str | Path | None = DEFAULT_DIR
) -> Judge:
    """Open a judge by the name that `--persona-judge` takes.

    Args:
        name: A model's name, `nli:NAME`, `fitted:FILE` or `fitted:FILE+JUDGE`. A fitted judge passes the rubrics that
            it was not fitted to on to JUDGE, or else to the default judge.
        open_model: A function that opens a model by its name.
        calibration_dir: The folder in which `persona-test calibrate` stored its results, or None for no such folder.

    Returns:
        The judge. Pretrained weights are loaded only when it first needs them.

    Raises:
        InputError: A fitted judge's file is missing or damaged.
    """
    if name.startswith("nli:"):
        return InferenceJudge(open_model(name), calibration_dir=calibration_dir)
    if not name.startswith("fitted:"):
        return Judge(open_model(name), calibration_dir=calibration_dir)
    file, other = name.removeprefix("fitted:"), ""
    if not Path(file).is_file():
        stem, plus, other = file.partition(".json+")
        file = f"{stem}.json" if plus else file
    rest = open_judge(other or DEFAULT_JUDGE, open_model, calibration_dir=calibration_dir)
    return FittedJudge(Path(file), rest.model, rest)
