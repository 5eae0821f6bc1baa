"""Studies of answers that are already recorded, in tables or in a run's record. No model is called."""

from __future__ import annotations

import dataclasses
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from persona_test.core.errors import InputError
from persona_test.files.problems import listed
from persona_test.files.text import AnyPath
from persona_test.stats import EFFECT_MARGIN
from persona_test.surveys.exports.questions import code_of
from persona_test.surveys.exports.sheets import Sheet, read_sheet, sheet_of_frame
from persona_test.surveys.study.results import StudySettings, SurveyStudy

if TYPE_CHECKING:
    from pandas import DataFrame

    from persona_test.surveys.study.panel import Panel

Names = str | Sequence[str]


def compare_answers(
    people: AnyPath | DataFrame,
    agents: AnyPath | DataFrame,
    *,
    id: Names = (),
    items: Names | Mapping[str, str] = (),
    weight: str | None = None,
    cluster: str | None = None,
    condition: str | Sequence[Names] = (),
    control: Names = (),
    groups: Names = (),
    scales: Mapping[str, Sequence[str]] | None = None,
    keep: Mapping[str, Names] | None = None,
    missing: Names = (),
    ranges: Mapping[str, float] | None = None,
    margin: float = EFFECT_MARGIN,
    seed: int = 0,
    out: AnyPath | None = None,
) -> SurveyStudy:
    """Compare people's answers with agents' recorded answers, as `persona-test survey` does.

    Args:
        people: A file or a pandas DataFrame, with a row for each respondent or for each answer.
        agents: The same for the agents.
        id: The column, or columns, that join an agent to its person. Without it the samples are independent, and only
            distributions, scales and effects are compared. Agents that have no person give corrected estimates.
        items: The columns to compare, or a mapping from the people's column to the agents'. By default, all that both
            tables have.
        weight: The column of the people's survey weights. Every figure and verdict uses them.
        cluster: The column whose equal values mark one person's rows, as in a conjoint or a repeated measure.
        condition: The column of an experiment's conditions, or a list with one entry for each factor. An entry that
            is itself a list names one column for each condition, of which each person filled one.
        control: The level that a factor's others are compared with, or a list of them. `"FACTOR=LEVEL"` names the
            factor too. By default it is `control`, or the first by name.
        groups: The columns within whose values the comparison is repeated.
        scales: The items of each scale, as in `{"warmth": ["A2", "A3", "-A1"]}`. A minus reverses an item.
        keep: For each column, the values of the respondents to keep.
        missing: The codes that mean no answer.
        ranges: For each pattern of item names, the length of its scale. By default it is the range of the answers.
        margin: The largest difference between two effects that matches, in the people's standard deviations.
        seed: Seeds the bootstraps.
        out: A folder for the report, tables and charts. By default nothing is written.

    Returns:
        The study, with its findings, tables and method.

    Raises:
        InputError: A table cannot be read or joined, an argument names no column, or `out` holds other files of the
            same names.
    """
    from persona_test.surveys.study.joining import Design, join

    settings = _settings(control, scales, margin, out)
    if bad := [name for name, length in (ranges or {}).items() if not 0 < length < math.inf]:
        raise InputError(f"The range of {bad[0]} must be above 0. Give the scale's highest value less its lowest.")
    design = Design(
        id=_texts(id),
        items=list(items.items()) if isinstance(items, Mapping) else [(name, name) for name in _texts(items)],
        scale_items=[name.removeprefix("-") for names in settings.scales.values() for name in names],
        weight=weight,
        cluster=cluster,
        factors=[_texts(names) for names in ([condition] if isinstance(condition, str) else condition)],
        groups=_texts(groups),
        keep={name: _texts(values) for name, values in (keep or {}).items()},
        missing=_texts(missing),
        ranges=ranges or {},
        seed=seed,
    )
    stated = vars(design) | {"items": [" = ".join(dict.fromkeys(pair)) for pair in design.items]}
    given = {name: value for name, value in stated.items() if value and name not in ("scale_items", "seed")}
    panel = join(_sheet(people, "people"), _sheet(agents, "agents"), design)
    return _study(panel, settings, out, [f"{name} {_spelt_out(value)}" for name, value in given.items()])


def compare_run(
    record: AnyPath,
    *,
    check: str | None = None,
    control: Names = (),
    scales: Mapping[str, Sequence[str]] | None = None,
    margin: float = EFFECT_MARGIN,
    seed: int = 0,
    out: AnyPath | None = None,
) -> SurveyStudy:
    """Make the same study from a pytest run, whose check had one of the survey analyses.

    Args:
        record: The run's `--persona-out` folder.
        check: The check's name or pytest id. It is needed only if several checks had a survey analysis.
        control: As in `compare_answers`.
        scales: As in `compare_answers`.
        margin: As in `compare_answers`.
        seed: Seeds the bootstraps.
        out: A folder for the report, tables and charts. By default nothing is written.

    Returns:
        The study, with its findings, tables and method.

    Raises:
        InputError: The record cannot be read, or no single check with a survey analysis is found.
    """
    from persona_test.runs import checks_of, load_record
    from persona_test.surveys.study.cases import panel_of

    settings, opened = _settings(control, scales, margin, out), load_record(record)
    found = [(own, case) for own, case in opened.results(transcripts=False) if case.notes.keys() & {"survey", "effect"}]
    names = {entry["id"]: entry["name"] for entry in checks_of(opened.summary)}
    known = {own: names.get(own, own) for own, _ in found}
    if not known:
        raise InputError(f"{record}: none of its checks had a survey analysis. Add `analysis=AgainstPeople()` to one.")
    if len(chosen := [own for own, name in known.items() if check in (None, own, name)]) != 1:
        choices = known.values() if len(set(known.values())) == len(known) else known
        raise InputError(f"{record}: name one of its survey checks with --check: {listed(choices)}.")
    cases = [case for own, case in found if own == chosen[0]]
    if not (measured := [case for case in cases if case.score is not None]):
        raise InputError(f"{record}: no case of {known[chosen[0]]} was measured. Run it again.")
    notes = [f"Left out: {len(cases) - len(measured)} cases that were errors or were skipped."] * (
        len(measured) < len(cases)
    )
    notes += ["The run did not measure all of its cases."] * (not opened.summary["complete"])
    panel = dataclasses.replace(panel_of(measured, seed=seed), notes=notes)
    return _study(panel, settings, out, [f"check {known[chosen[0]]}"])


def _settings(
    control: Names, scales: Mapping[str, Sequence[str]] | None, margin: float, out: AnyPath | None
) -> StudySettings:
    """Everything that can be refused is refused before any work."""
    from persona_test.surveys.study.report import check_folder

    if not 0 < margin <= 1:
        raise InputError(f"The margin is {margin}. Give standard deviations, above 0 and up to 1.")
    if out is not None:
        check_folder(Path(out))
    named = {name: _texts(items) for name, items in (scales or {}).items()}
    return StudySettings(controls=_texts(control), scales=named, effect_margin=margin)


def _study(panel: Panel, settings: StudySettings, out: AnyPath | None, options: Sequence[str]) -> SurveyStudy:
    from persona_test.surveys.study.analysis import analyse
    from persona_test.surveys.study.report import write_study

    study = analyse(panel, settings, options=options)
    if out is not None:
        write_study(study, Path(out))
    return study


def _sheet(source: AnyPath | DataFrame, side: str) -> Sheet:
    if isinstance(source, str | os.PathLike):
        return read_sheet(source)
    if not hasattr(source, "reset_index") or not hasattr(source, "columns"):
        raise InputError(f"`{side}` must be a file's path or a pandas DataFrame, not a {type(source).__name__}.")
    return sheet_of_frame(source, f"the {side} DataFrame")


def _texts(values: object) -> list[str]:
    """One value or several, as a table's cells spell them."""
    several = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return [code_of(str(value)) for value in several if value is not None]


def _spelt_out(value: object) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key} = {_spelt_out(own)}" for key, own in value.items())
    return ", ".join(map(_spelt_out, value)) if isinstance(value, list) else str(value)
