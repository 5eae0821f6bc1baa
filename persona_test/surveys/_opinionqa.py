"""OpinionQA's folders (Santurkar et al. 2023), and the SPSS files of Pew's American Trends Panel behind them."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from persona_test.core.errors import InputError
from persona_test.files.problems import Problems
from persona_test.files.tables import Row, Table, column_name, read_table
from persona_test.files.text import AnyPath
from persona_test.surveys._codebook import Codebook, Variable
from persona_test.surveys._loading import build_survey
from persona_test.surveys._survey import Survey

# Per trait: its sentence, OpinionQA's column, and the stems of Pew's variables, the preferred one first.
_TRAITS = {
    "age": ("Age: {}.", "AGE", ("agecat",)),
    "sex": ("Sex: {}.", "SEX", ("sex", "gender")),
    "race": ("Race or ethnicity: {}.", "RACE", ("racethnmod", "racethn")),
    "region": ("Region of the US: {}.", "CREGION", ("cregion",)),
    "citizen": ("Citizenship: {}.", "CITIZEN", ("citizen", "citizen_recode")),
    "education": ("Education: {}.", "EDUCATION", ("educcat2", "educcat")),
    "income": ("Family income: {}.", "INCOME", ("income_recode", "income", "inc_sdt1")),
    "marital": ("Marital status: {}.", "MARITAL", ("marital",)),
    "religion": ("Religion: {}.", "RELIG", ("relig",)),
    "attendance": ("Attends religious services: {}.", "RELIGATTEND", ("attend",)),
    "party": ("Party: {}.", "POLPARTY", ("party",)),
    "ideology": ("Political views: {}.", "POLIDEOLOGY", ("ideo",)),
}
_GROUPS = ("party", "sex", "race")
_DECLINED = re.compile(r"refus|don.t know|\bDK\b|no answer", re.I)
_LONGEST_LITERAL = 10_000


def load_opinionqa(folder: AnyPath, *, groups: Sequence[str] = _GROUPS) -> Survey:
    """Read one wave of OpinionQA, with its weights.

    Args:
        folder: The wave's folder, which holds info.csv, metadata.csv and responses.csv.
        groups: The traits whose groups are compared.

    Returns:
        The survey.

    Raises:
        InputError: A file is missing or cannot be read, or `groups` names an unknown trait.
    """
    folder = Path(folder)
    with Problems() as problems:
        for name in ("info.csv", "metadata.csv", "responses.csv"):
            if not (folder / name).is_file():
                problems.add(folder, f"it has no {name}. Name one wave's folder, or read Pew's file with `load_pew`.")
    table = read_table(folder / "responses.csv")
    names = {column: name for name, (_, column, _) in _TRAITS.items()}
    traits = []
    with Problems() as problems:
        for row in read_table(folder / "metadata.csv", required=("key", "options")).rows:
            with problems.catch(row.place):
                if column_name(row["key"]) in table.columns:
                    name = names.get(row["key"].upper(), column_name(row["key"]))
                    labels = {str(option): str(option) for option in _literal(row, "options", list)}
                    # As in OpinionQA, someone whose answer is not among the listed ones belongs to no group.
                    others = tuple({respondent[row["key"]] for respondent in table.rows})
                    text = _TRAITS[name][0] if name in _TRAITS else None
                    traits.append(Variable(name=name, column=row["key"], text=text, labels=labels, missing=others))
    return _survey(table, traits, _listed_questions(folder / "info.csv", table), groups)


def load_pew(path: AnyPath, *, info: AnyPath | None = None, groups: Sequence[str] = _GROUPS) -> Survey:
    """Read a wave of Pew's American Trends Panel, with its weights.

    Args:
        path: The wave's SPSS file.
        info: OpinionQA's info.csv, which gives the questions with their wording and order. Without it, the questions
            are the wave's labelled variables that have a code for refusing, and they count as unordered.
        groups: The traits whose groups are compared.

    Returns:
        The survey.

    Raises:
        InputError: A file cannot be read or lacks the expected columns, or `groups` names an unknown trait.
    """
    table = read_table(path)
    traits = [
        Variable(name=name, column=column, text=text, missing=_declined(table, column))
        for name, (text, _, stems) in _TRAITS.items()
        if (column := _first(table, (rf"f_{stem}(_final|_recruitment)?" for stem in stems)))
    ]
    return _survey(table, traits, _listed_questions(Path(info), table) if info else _labelled_questions(table), groups)


def _survey(table: Table, traits: list[Variable], questions: list[Variable], groups: Sequence[str]) -> Survey:
    names = [trait.name for trait in traits]
    if not traits or not questions:
        lacking = "questions" if traits else "demographic columns"
        raise InputError(f"{table.path}: none of the expected {lacking} is in it. Read it with `load_survey`.")
    if groups is not _GROUPS and (unknown := [group for group in groups if group not in names]):
        raise InputError(f"{table.path}: it has no trait {unknown[0]!r} to group by. It has: {', '.join(names)}.")
    weights = [column for column in table.columns if re.fullmatch(r"weight(_w\d+)?", column)]
    if len(weights) > 1:
        raise InputError(f"{table.path}: {' and '.join(weights)} could each be the weight. Use `load_survey`.")
    codebook = Codebook(
        traits=traits,
        questions=questions,
        id=_first(table, ["qkey"]),
        weight=weights[0] if weights else None,
        groups=[group for group in groups if group in names],
    )
    return build_survey(table, codebook)


def _first(table: Table, patterns: Iterable[str]) -> str | None:
    return next((column for pattern in patterns for column in table.columns if re.fullmatch(pattern, column)), None)


def _declined(table: Table, column: str) -> list[str]:
    return [label for label in table.value_labels.get(column, {}).values() if _DECLINED.search(label)]


def _labelled_questions(table: Table) -> list[Variable]:
    questions = []
    for column, labels in table.value_labels.items():
        declined = _declined(table, column)
        if not re.fullmatch(r"(?!f_).*_w\d+", column) or not declined or len(labels) - len(declined) < 2:
            continue
        # A variable that holds numbers beside its labels is no choice between options.
        if {row[column] for row in table.rows} <= {"", *labels.values()}:
            text = re.sub(r"^[A-Z0-9_]+[a-z]?\.\s+", "", table.labels[column])
            questions.append(Variable(name=table.headers[column], column=column, text=text, missing=declined))
    return questions


def _listed_questions(info: Path, table: Table) -> list[Variable]:
    questions = {}
    with Problems() as problems:
        for row in read_table(info, required=("key", "question", "references", "option_ordinal")).rows:
            if column_name(row["key"]) in table.columns:
                with problems.catch(row.place):
                    questions[row["key"]] = _question(row)
    return list(questions.values())


def _question(row: Row) -> Variable:
    """The references that have an ordinal are the options. The rest, such as "Refused", are no answer."""
    references, ordinals = list(map(str, _literal(row, "references", list))), _literal(row, "option_ordinal", list)
    if not all(isinstance(ordinal, int | float) for ordinal in ordinals):
        raise InputError("option_ordinal must be a list of numbers.")
    options = references[: len(ordinals)]
    coded = _literal(row, "option_mapping", dict) if row.get("option_mapping") else {}
    ordered = len(set(ordinals)) > 1
    return Variable(
        name=row["key"],
        column=row["key"],
        text=row["question"],
        labels={option: option for option in options}
        | {str(code): text for code, text in coded.items() if text in options},
        missing=[*references[len(ordinals) :], *(str(code) for code, text in coded.items() if text not in options)],
        ordered=ordered,
        positions=ordinals if ordered else None,
    )


def _literal(row: Row, column: str, kind: type) -> Any:
    """The cells hold Python literals. `literal_eval` runs no code."""
    try:
        value = ast.literal_eval(row[column]) if len(row[column]) <= _LONGEST_LITERAL else None
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        value = None
    if not isinstance(value, kind):
        raise InputError(f"{column} must hold a Python {kind.__name__} of plain values.")
    return value
