"""Judges: what scores a text, and how far each agrees with people."""

from persona_test.judges._by_name import open_judge
from persona_test.judges._calibrating import calibrate, fit_judge, unseen_by
from persona_test.judges._judge import Judge
from persona_test.judges._labelled import Labelled, is_present, load_labelled
from persona_test.judges._prompts import JudgePrompts
from persona_test.judges._rubric import Rating, Rubric, is_number
from persona_test.judges._rubric_files import load_rubrics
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
    save_calibration,
)

__all__ = [
    "DEFAULT_DIR",
    "FORMAT",
    "Agreement",
    "Correction",
    "Judge",
    "JudgePrompts",
    "Labelled",
    "Population",
    "Rating",
    "Rubric",
    "calibrate",
    "correct",
    "export_sheet",
    "fit_judge",
    "is_number",
    "is_present",
    "load_labelled",
    "load_rubrics",
    "open_judge",
    "populations",
    "save_calibration",
    "unseen_by",
]
