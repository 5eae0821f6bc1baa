"""Calibrations on disk: a file per judge, with an entry per rubric."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from persona_test.core.errors import InputError
from persona_test.core.seeding import digest
from persona_test.judges._rubric import is_number

FORMAT = 1
DEFAULT_DIR = Path("persona-calibration")
_SHIPPED = Path(__file__).parent / "calibrations"


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """How far a judge agrees with one set of labels on one rubric. Each figure is (value, low, high)."""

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


Calibration = Mapping[str, Agreement]
_FIGURES = ("auc", "rank_correlation", "word_count_auc", "word_count_rank_correlation")


def describe(found: Agreement | None, fingerprint: str) -> str:
    if found is None:
        return "not calibrated"
    if found.fingerprint != fingerprint:
        return "not calibrated: the rubric or the prompts have changed since it was"
    value, low, high = found.auc
    chance = ", no better than chance" if low <= 0.5 else ""
    return (
        f"AUC {value:.2f} ({low:.2f} to {high:.2f}{chance}) on {found.texts} texts of {found.source}; "
        f"word count gets {found.word_count_auc[0]:.2f}"
    )


def calibration_path(judge: str, folder: Path) -> Path:
    readable = re.sub(r"[^A-Za-z0-9.]+", "-", judge.partition("@")[0]).strip("-.")[-60:]
    return folder / f"{readable}-{digest(judge)[:8]}.json"


def find_calibration(judge: str, folder: Path | None) -> Calibration:
    """The user's own entries, over those that ship with the package."""
    found: dict[str, Agreement] = {}
    for place in (_SHIPPED, folder):
        if place is not None and (path := calibration_path(judge, place)).exists():
            found |= load_calibration(path)
    return found


def load_calibration(path: Path) -> dict[str, Agreement]:
    remedy = "Delete it and run `persona-test calibrate` again."
    document = read_versioned(path, "calibration", remedy)
    try:
        return agreements_from(document["rubrics"])
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(f"{path} is not a whole calibration. {remedy}") from None


def save_calibration(judge: str, calibration: Calibration, folder: Path) -> Path:
    """Entries for other rubrics stay."""
    from persona_test.files.writing import write_text

    path = calibration_path(judge, folder)
    entries = {**(load_calibration(path) if path.exists() else {}), **calibration}
    rubrics = {name: dataclasses.asdict(entry) for name, entry in entries.items()}
    write_text(path, json.dumps({"format": FORMAT, "judge": judge, "rubrics": rubrics}, indent=1) + "\n")
    return path


def agreements_from(entries: Mapping[str, Any]) -> dict[str, Agreement]:
    found = {}
    for name, entry in entries.items():
        figures: dict[str, Any] = {key: tuple(entry[key]) for key in _FIGURES}
        if not all(len(figure) == 3 and all(map(is_number, figure)) for figure in figures.values()):
            raise ValueError(name)
        known = {field.name: entry[field.name] for field in dataclasses.fields(Agreement) if field.name in entry}
        found[name] = Agreement(**(known | figures))
    return found


def read_versioned(path: Path, kind: str, remedy: str) -> dict[str, Any]:
    from persona_test.files.documents import read_json

    document = read_json(path)
    version = document.get("format") if isinstance(document, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise InputError(f"{path} is a {kind} of format {version}; this version reads {FORMAT}. Upgrade persona-test.")
    if version != FORMAT:
        raise InputError(f"{path} is not a {kind}. {remedy}")
    return document
