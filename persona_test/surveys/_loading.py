"""A table of respondents, read by its codebook."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from persona_test.core.errors import InputError
from persona_test.files.documents import read_document
from persona_test.files.problems import Problems, listed, quoted, suggestion
from persona_test.files.tables import Table, column_name, read_table
from persona_test.files.text import AnyPath, fold
from persona_test.files.values import is_missing, parse_numbers
from persona_test.surveys._codebook import Codebook, Variable, parse_codebook
from persona_test.surveys._items import Item, Respondent
from persona_test.surveys._survey import Survey
from persona_test.surveys.exports.forms import load_export
from persona_test.surveys.exports.questions import code_of
from persona_test.surveys.exports.sheets import read_service_export

# A column's cells: "" where the person was not asked, and None where they declined.
Cells = list[str | None]


def load_survey(
    path: AnyPath,
    codebook: AnyPath | Mapping[str, Any] | None = None,
    *,
    profile: Sequence[str] = (),
    id: str | None = None,
) -> Survey:
    """Read a table with a row for each respondent: CSV, Excel, Parquet, SPSS, Stata or a survey service's export.

    Args:
        path: The table.
        codebook: A YAML or JSON file, or a dict, that names the profile's columns and the questions. Without one, the
            questions and their kinds are read from the table itself.
        profile: Without a codebook, the columns that make up each persona's profile.
        id: Without a codebook, the column that identifies a respondent.

    Returns:
        The survey.

    Raises:
        InputError: A file cannot be read, or a cell does not fit the codebook. The message lists every such place.
    """
    if codebook is None:
        return load_export(path, profile=profile, id=id)
    if profile or id:
        raise InputError("A codebook has its own `profile` and `id`. Give them there.")
    if isinstance(codebook, str | os.PathLike):
        parsed = parse_codebook(read_document(codebook), str(codebook))
    else:
        parsed = parse_codebook(codebook, "the codebook")
    export = read_service_export(path)
    for note in export.notes if export else ():
        warnings.warn(note, stacklevel=2)
    return build_survey(export.table(parsed.columns) if export else read_table(path, required=parsed.columns), parsed)


def build_survey(table: Table, codebook: Codebook) -> Survey:
    if not table.rows:
        raise InputError(f"{table.path}: it has no respondents.")
    items, answers, retests = {}, {}, {}
    with Problems() as problems:
        _check_for_leaks(codebook, table, problems)
        ids, weights = _ids(table, codebook.id, problems), _weights(table, codebook.weight, problems)
        traits = {trait.name: _cells(table, trait.column, trait, trait.labels, problems) for trait in codebook.traits}
        for question in codebook.questions:
            with problems.catch(f"{table.path}, question {question.name}"):
                labels = question.labels or _own_labels(table, question)
                items[question.name] = _item(table, question, labels)
                answers[question.name] = _cells(table, question.column, question, labels, problems)
                if question.retest:
                    retests[question.name] = _cells(table, question.retest, question, labels, problems)
    respondents = tuple(
        Respondent(
            id=person,
            weight=weight,
            traits={name: value for name, cells in traits.items() if (value := cells[row])},
            answers={key: cells[row] for key, cells in answers.items() if cells[row] != ""},
            retest={key: answer for key, cells in retests.items() if (answer := cells[row])},
        )
        for row, (person, weight) in enumerate(zip(ids, weights, strict=True))
        if weight
    )
    if not respondents:
        raise InputError(f"{table.path}: every weight in {codebook.weight} is zero.")
    sentences = {
        trait.name: f"{trait.name.replace('_', ' ').capitalize()}: {{}}." if trait.text is None else trait.text
        for trait in codebook.traits
    }
    return Survey(items=items, respondents=respondents, sentences=sentences, groups=tuple(codebook.groups))


def _check_for_leaks(codebook: Codebook, table: Table, problems: Problems) -> None:
    for trait in codebook.traits:
        for question in codebook.questions:
            columns = {column_name(column) for column in (question.column, question.retest) if column}
            if column_name(trait.column) in columns and trait.name != question.name:
                problems.add(
                    f"{table.path}, column {trait.column}",
                    f"the trait {quoted(trait.name)} would give away the answer to {quoted(question.name)}. "
                    "Give both one name, and the trait is withheld when the question is asked.",
                )


def _ids(table: Table, column: str | None, problems: Problems) -> list[str]:
    ids = [code_of(row.get(column, "")) if column else str(number) for number, row in enumerate(table.rows, 1)]
    first: dict[str, int] = {}
    for row, person in zip(table.rows, ids, strict=True):
        if not person:
            problems.add(f"{row.place}, {column}", "the respondent has no id.")
        elif first.setdefault(person, row.number) != row.number:
            problems.add(f"{row.place}, {column}", f"{quoted(person)} is also the id in row {first[person]}.")
    return ids


def _weights(table: Table, column: str | None, problems: Problems) -> Sequence[float | None]:
    if column is None:
        return [1.0] * len(table.rows)
    weights = parse_numbers(table.rows, column, problems)
    for row, weight in zip(table.rows, weights, strict=True):
        if not row.get(column) or (weight or 0) < 0:
            problems.add(f"{row.place}, {column}", "give a weight above 0, or 0 to leave the respondent out.")
    return weights


def _code(text: str, *, decimal: str = ".") -> str:
    """Spreadsheets and pandas write the code 1 as 1.0, and some write straight quotes for curly ones."""
    zeros = r"\.0+" if decimal == "." else r"(?:\.0+|,0{1,2})"
    return re.sub(rf"^(-?\d+){zeros}$", r"\1", fold(text).replace("’", "'").replace("−", "-"))


def _own_labels(table: Table, question: Variable) -> dict[str, str]:
    missing = set(map(_code, question.missing))
    labels = table.value_labels.get(column_name(question.column), {})
    return {code: label for code, label in labels.items() if missing.isdisjoint({_code(code), _code(label)})}


def _item(table: Table, question: Variable, labels: Mapping[str, str]) -> Item:
    text = question.text or table.labels.get(column_name(question.column))
    options = list(dict.fromkeys(labels.values()))
    if not text:
        raise InputError("the file has no wording for it. Give its `text` in the codebook.")
    if len(options) < 2:
        raise InputError("it needs two or more different options. List them as `options` in the codebook.")
    if not question.ordered:
        return Item(key=question.name, text=text, options=tuple(options))
    positions = question.positions or range(len(options))
    if len(positions) != len(options) or len(set(positions)) < 2:
        raise InputError(f"`positions` needs {len(options)} numbers, one per option, that are not all equal.")
    placed = sorted(zip(positions, options, strict=True), key=lambda pair: pair[0])
    return Item(
        key=question.name,
        text=text,
        options=tuple(option for _, option in placed),
        positions=tuple(float(position) for position, _ in placed),
    )


def _cells(table: Table, column: str, variable: Variable, labels: Mapping[str, str], problems: Problems) -> Cells:
    """A cell may hold a code or its text. Without `labels`, any value is taken as it is."""
    by_text = {_code(label): label for label in labels.values()}
    by_code = {_code(code): label for code, label in labels.items()}
    missing = set(map(_code, variable.missing))
    # An SPSS cell arrives as its label, and the codebook may speak of its code.
    codes = {label: code for code, label in table.value_labels.get(column_name(column), {}).items()}
    cells = [row.get(column, "") for row in table.rows]
    # `1,0` is the code 1 only where the whole column is written so. Elsewhere it is two ticks.
    numeric = [cell for cell in set(cells) if re.fullmatch(r"-?[\d,]+", cell)]
    decimal = "," if all(re.search(r",0{1,2}$", cell) for cell in numeric) else "."
    order = 1 if any(code != label for code, label in labels.items()) else -1
    spellings = {
        cell: [_code(one, decimal=decimal) for one in (codes.get(cell, cell), cell)][::order] for cell in cells
    }
    code_says, text_says = (
        {cell: next((known[one] for one in own if one in known), None) for cell, own in spellings.items()}
        for known in (by_code, by_text)
    )
    answers = [cell for cell in spellings if code_says[cell] or text_says[cell]]
    # One reading for the whole column, since a code may be another option's text.
    whole = next((says for says in (code_says, text_says) if all(says[cell] for cell in answers)), None)
    meanings: dict[str, str | None] = {"": ""}
    for row, cell in zip(table.rows, cells, strict=True):
        if cell in meanings:
            continue
        meanings[cell] = whole[cell] if whole else code_says[cell] or text_says[cell]
        if not whole and code_says[cell] and text_says[cell] not in (None, code_says[cell]):
            problem = "is one option's code and another's text, and the column has both. Write it in one way."
            problems.add(f"{row.place}, {column}", f"{quoted(cell)} {problem}")
        if meanings[cell] or not missing.isdisjoint(spellings[cell]):
            continue
        if is_missing(cell):
            meanings[cell] = ""
        elif not labels:
            meanings[cell] = re.sub(r"^(\d+)\.0+$", r"\1", cell)
        else:
            problems.add(
                f"{row.place}, {column}",
                f"{quoted(cell)} is none of {listed(labels)}{suggestion(cell, labels.values())}. "
                "Add it to the codebook's options or to `missing`.",
            )
    return [meanings[cell] for cell in cells]
