"""Judges: what scores a text, and how far each agrees with people."""

from persona_test.judges._by_name import open_judge
from persona_test.judges._calibrating import calibrate, fit_judge, unseen_by
from persona_test.judges._controls import Examiner, Trust
from persona_test.judges._fitted import read_fitted
from persona_test.judges._judge import Controls, Judge
from persona_test.judges._labelled import DataSet, Labelled, is_present, load_labelled
from persona_test.judges._prompts import JudgePrompts
from persona_test.judges._rubric import Control, Rating, Rubric, is_number
from persona_test.judges._rubric_files import load_rubrics, read_examples
from persona_test.judges._sheet import (
    Correction,
    Population,
    correct,
    export_sheet,
    populations,
)
from persona_test.judges._stored import (
    DEFAULT_DIR,
    FORMAT,
    Agreement,
    check_calibration_target,
    save_calibration,
)

__all__ = [
    "DEFAULT_DIR",
    "FORMAT",
    "Agreement",
    "Control",
    "Controls",
    "Correction",
    "DataSet",
    "Examiner",
    "Judge",
    "JudgePrompts",
    "Labelled",
    "Population",
    "Rating",
    "Rubric",
    "Trust",
    "calibrate",
    "check_calibration_target",
    "correct",
    "export_sheet",
    "fit_judge",
    "is_number",
    "is_present",
    "load_labelled",
    "load_rubrics",
    "open_judge",
    "populations",
    "read_examples",
    "read_fitted",
    "save_calibration",
    "unseen_by",
]
