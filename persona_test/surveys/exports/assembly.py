"""Puts an export's respondents together from its questions, and from the columns that make their profiles."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from persona_test.core.errors import InputError
from persona_test.files.problems import Problems, quoted
from persona_test.files.tables import column_name
from persona_test.files.values import is_missing
from persona_test.surveys._items import Respondent, Shown, spoken
from persona_test.surveys._survey import Survey
from persona_test.surveys.exports.privacy import bare, is_private
from persona_test.surveys.exports.questions import Read, code_of
from persona_test.surveys.exports.sheets import Sheet


def assemble(
    sheet: Sheet,
    reads: Sequence[Read],
    *,
    profile: Sequence[str],
    id: str | None,
    shown: Callable[[int], Mapping[str, Shown]] | None = None,
) -> Survey:
    for note in sheet.notes:
        warnings.warn(note, stacklevel=4)
    by_key: dict[str, Read] = {}
    for item, answers in reads:
        key = item.key if item.key not in by_key else f"{item.key} ({len(by_key) + 1})"
        by_key[key] = Read(replace(item, key=key), answers)
    traits = dict(_trait(sheet, by_key, name) for name in ([profile] if isinstance(profile, str) else profile))
    public = [column for column in sheet.columns if not is_private(column)]
    respondents = [
        Respondent(
            id=person,
            weight=1.0,
            traits={name: values[row] for name, (_, values) in traits.items() if row in values},
            answers={key: answers[row] for key, (_, answers) in by_key.items() if row in answers},
            retest={},
            cells={column.name: code_of(cell) for column in public if not is_missing(cell := column.cells[row])},
            shown=shown(row) if shown else {},
        )
        for row, person in enumerate(_ids(sheet, id))
    ]
    return Survey(
        items={key: read.item for key, read in by_key.items()},
        respondents=respondents,
        sentences={name: sentence for name, (sentence, _) in traits.items()},
        knows_texts=shown is not None,
        groups=tuple(name for name, (_, values) in traits.items() if 1 < len(set(values.values())) <= 12),
    )


def _trait(sheet: Sheet, reads: Mapping[str, Read], name: str) -> tuple[str, tuple[str, dict[int, str]]]:
    """Its name, its sentence, and its value by row."""
    for key, (item, answers) in reads.items():
        if column_name(key) == column_name(name):
            values = {row: spoken(answer) for row, answer in answers.items() if answer is not None}
            is_a_question = item.text.endswith("?") or len(item.text) > 40
            return key, (f'Asked "{item.text}", you said: {{}}.' if is_a_question else f"{item.text}: {{}}.", values)
    column = sheet.column(name)
    values = {row: code_of(cell) for row, cell in enumerate(column.cells) if not is_missing(cell)}
    return column.name, (f"{column.wording}: {{}}.", values)


def _ids(sheet: Sheet, name: str | None) -> list[str]:
    own = (column for column in sheet.columns if bare(column.name) in ("responseid", "respondentid", "id"))
    column = sheet.column(name) if name else next(own, None)
    ids = [code_of(cell) for cell in column.cells] if column else []
    if column is None or (name is None and len(set(ids) - {""}) < len(ids)):
        return [str(number) for number in range(1, len(sheet.numbers) + 1)]
    first: dict[str, int] = {}
    with Problems() as problems:
        for number, person in zip(sheet.numbers, ids, strict=True):
            with problems.catch(f"{sheet.path}, row {number}, {column.name}"):
                if not person:
                    raise InputError("the respondent has no id.")
                if first.setdefault(person, number) != number:
                    raise InputError(f"{quoted(person)} is also the id in row {first[person]}. Keep one.")
    return ids
