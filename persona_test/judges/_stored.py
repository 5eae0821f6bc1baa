"""Calibrations on disk: a file per judge, with an entry per rubric."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from persona_test.core.errors import InputError
from persona_test.core.secrets import redact
from persona_test.core.seeding import digest

FORMAT = 1
DEFAULT_DIR = Path("persona-calibration")
_SHIPPED = Path(__file__).parent / "calibrations"


@dataclass(frozen=True, kw_only=True)
class RubricCalibration:
    """How far a judge agrees with one set of labels on one rubric. Each metric is (value, low, high)."""

    # The name of the labelled table.
    source: str
    # Of the rubric and the prompts. Under any other wording this entry says nothing.
    fingerprint: str
    texts: int
    present: int
    auc: tuple[float, float, float]
    rank_correlation: tuple[float, float, float]
    word_count_auc: tuple[float, float, float]
    word_count_rank_correlation: tuple[float, float, float]
    # For a fitted judge, how the scored texts were kept out of its fit.
    held_out: str = ""
    # Over pairs of texts of about the same length, where word count gets 0.5.
    equal_length_auc: float | None = None


@dataclass(frozen=True, kw_only=True)
class _StoredCalibration:
    format: int
    judge: str
    rubrics: dict[str, RubricCalibration]


Calibration = Mapping[str, RubricCalibration]


def describe(found: RubricCalibration | None, fingerprint: str) -> str:
    if found is None:
        return "not calibrated"
    if found.fingerprint != fingerprint:
        return "not calibrated: the rubric or the prompts have changed since the calibration"
    value, low, high = found.auc
    chance = ", no better than chance" if low <= 0.5 else ""
    alike = "" if found.equal_length_auc is None else f", {found.equal_length_auc:.2f} at equal length"
    return (
        f"AUC {value:.2f} ({low:.2f} to {high:.2f}{chance}) on {found.texts} texts of {found.source}{alike}; "
        f"word count gets {found.word_count_auc[0]:.2f}"
    )


def calibration_path(judge: str, folder: Path) -> Path:
    readable = re.sub(r"[^A-Za-z0-9.]+", "-", redact(judge).partition("@")[0]).strip("-.")[-60:]
    return folder / f"{readable}-{digest(judge)[:8]}.json"


def find_calibration(judge: str, folder: Path | None) -> Calibration:
    """The user's own entries, over those that ship with the package."""
    found: dict[str, RubricCalibration] = {}
    for place in (_SHIPPED, folder):
        if place is not None and (path := calibration_path(judge, place)).exists():
            found |= load_calibration(path)
    return found


def load_calibration(path: Path) -> dict[str, RubricCalibration]:
    from persona_test.files.typed import read_stored

    remedy = "Delete it and run `persona-test calibrate` again."
    return read_stored(path, _StoredCalibration, kind="calibration", newest=FORMAT, remedy=remedy).rubrics


def check_calibration_target(judge: str, folder: Path) -> None:
    from persona_test.files.writing import refuse_to_replace

    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, but calibrations go into a folder. Give --calibration another name.")
    refuse_to_replace(calibration_path(judge, folder), "calibration", lambda path: bool(load_calibration(path)))


def save_calibration(judge: str, calibration: Calibration, folder: Path) -> Path:
    """Entries for other rubrics stay."""
    from persona_test.files.writing import write_text

    path = calibration_path(judge, folder)
    earlier = load_calibration(path) if path.exists() and path.stat().st_size else {}
    stored = _StoredCalibration(format=FORMAT, judge=redact(judge), rubrics={**earlier, **calibration})
    write_text(path, json.dumps(dataclasses.asdict(stored), indent=1) + "\n")
    return path
