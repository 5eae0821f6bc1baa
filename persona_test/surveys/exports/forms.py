"""Exports of SurveyMonkey and Google Forms, SPSS and Stata files, and plain tables, as a survey."""

import itertools
import re
from collections.abc import Iterator, Sequence

from persona_test.files.problems import Problems
from persona_test.files.text import AnyPath
from persona_test.surveys._survey import Survey
from persona_test.surveys.exports.assembly import assemble
from persona_test.surveys.exports.privacy import is_private, is_the_services
from persona_test.surveys.exports.qualtrics import survey_of_qualtrics
from persona_test.surveys.exports.questions import Read, Stated, read_column, read_group
from persona_test.surveys.exports.sheets import Column, read_sheet

_ROW_OF_A_GRID = re.compile(r"(?s)(.+?) +\[(.+)\]")
_WRITE_IN = re.compile(r"\(please specify\)|^Open-Ended Response$", re.IGNORECASE)


def load_export(path: AnyPath, *, profile: Sequence[str], id: str | None) -> Survey:
    sheet = read_sheet(path)
    if sheet.source == "qualtrics":
        return survey_of_qualtrics(sheet, None, profile=profile, id=id)
    named = id and sheet.column(id)
    columns = [one for one in sheet.columns if not (is_private(one) or is_the_services(one) or one is named)]
    reads: list[Read] = []
    with Problems() as problems:
        for _, group in itertools.groupby(columns, key=lambda column: _question_and_part(column)[0]):
            with problems.catch(path):
                reads += _reads(list(group))
    return assemble(sheet, reads, profile=profile, id=id)


def _question_and_part(column: Column) -> tuple[str, str]:
    found = _ROW_OF_A_GRID.fullmatch(column.name)
    return (found[1], " ".join(found[2].split())) if found else (column.name, "")


def _reads(group: Sequence[Column]) -> Iterator[Read]:
    parts = []
    for column in group:
        question, part = _question_and_part(column)
        is_typed = bool(_WRITE_IN.search(column.part))
        if part and not is_typed:
            parts.append((column.name, part, column))
        else:
            yield read_column(Stated(key=column.name, text=column.wording, is_typed=is_typed), column)
    if parts:
        yield from read_group(Stated(key=question, text=question), parts)
