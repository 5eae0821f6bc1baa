"""A Qualtrics export as a survey."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from persona_test.core.errors import InputError
from persona_test.files.problems import Problems
from persona_test.files.text import AnyPath
from persona_test.surveys._items import Kind, Shown
from persona_test.surveys._survey import Survey
from persona_test.surveys.exports.assembly import assemble
from persona_test.surveys.exports.definition import Defined, Definition, read_definition
from persona_test.surveys.exports.flow import Flow
from persona_test.surveys.exports.privacy import is_private, is_the_services
from persona_test.surveys.exports.questions import Read, Stated, code_of, read_column, read_group
from persona_test.surveys.exports.sheets import Column, Sheet, read_sheet

_IMPORT_ID = re.compile(r"(?:(\w+?)_)?(QID\d+)(?:[_#-](.*))?")
_LOOP_FIELD = re.compile(r"\[Field-(\d+)\]|\$\{lm://Field/(\d+)\}")


class _Place(NamedTuple):
    loop: str
    question: str


def load_qualtrics(
    responses: AnyPath, qsf: AnyPath | None = None, *, profile: Sequence[str] = (), id: str | None = None
) -> Survey:
    """Read a Qualtrics export of labels or of codes.

    Previews, test responses and spam are left out, with a warning that counts them.

    Args:
        responses: The exported CSV, TSV or Excel file, with its header rows.
        qsf: The survey's definition. It adds the options' texts and order, and the texts that each person read.
        profile: The questions or columns that make up each persona's profile.
        id: The column that identifies a respondent. By default it is the response id.

    Returns:
        The survey. Its questions keep their export names.

    Raises:
        InputError: A file cannot be read, or the two files are not of the same survey.
    """
    sheet = read_sheet(responses)
    if sheet.source != "qualtrics":
        raise InputError(
            f"{responses}: it lacks the header rows of a Qualtrics export. Export it again, or use load_survey."
        )
    return survey_of_qualtrics(sheet, qsf, profile=profile, id=id)


def survey_of_qualtrics(sheet: Sheet, qsf: AnyPath | None, *, profile: Sequence[str], id: str | None) -> Survey:
    definition = read_definition(qsf) if qsf else Definition()
    public = [column for column in sheet.columns if not is_private(column)]
    groups = _by_question(public, definition)
    if qsf and (unknown := [group[0].name for place, group in groups.items() if _lacks(definition, place)]):
        raise InputError(f"{qsf}: it does not define {unknown[0]} of {sheet.path}. Export both from the same survey.")
    reads: dict[str, Read] = {}
    places: dict[str, _Place] = {}
    has_codes = _has_codes(sheet, groups, definition)
    with Problems() as problems:
        for place, group in groups.items():
            with problems.catch(sheet.path):
                for item, answers in _reads(place, group, definition, has_codes):
                    # Two questions may have one export name.
                    key = f"{item.key} ({place.question})" if item.key in reads else item.key
                    reads[key], places[key] = Read(replace(item, key=key), answers), place
    by_id = {place.question: group for place, group in groups.items() if not place.loop}
    flow = Flow(definition, by_id, {column.name: column for column in public})

    def shown(row: int) -> Mapping[str, Shown]:
        passages, found = flow.passages(row), {}
        for key, place in places.items():
            if row in reads[key].answers:
                loop = definition.loop_fields(place.question, place.loop) if place.loop else {}
                texts = passages.get(place.question, ""), reads[key].item.text
                found[key] = Shown(*(flow.piped(text, row, loop) for text in texts))
        return found

    try:
        survey = assemble(sheet, list(reads.values()), profile=profile, id=id, shown=shown if qsf else None)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        if isinstance(error, InputError) or not qsf:
            raise
        raise InputError(f"{qsf}: its flow cannot be read ({error!r}). Export the survey again.") from None
    return replace(survey, doubts=tuple(flow.doubts))


def _has_codes(sheet: Sheet, groups: Mapping[_Place, Sequence[Column]], definition: Definition) -> bool:
    """Whether the export has codes and not labels. One question's cells can fit both, so all of them are counted."""
    for_codes = for_labels = 0
    for place, group in groups.items():
        if (defined := definition.questions.get(place.question)) and defined.type in ("MC", "Matrix"):
            options = defined.by_code(defined.scale)
            labels = {*options.values(), *defined.aliases}
            single = (column for column in group if not column.choice and not is_the_services(column))
            cells = {code_of(cell) for column in single if "TEXT" not in column.import_id for cell in column.filled}
            for_codes += bool(cells & (options.keys() - labels))
            for_labels += bool(cells & (labels - options.keys()))
    if for_codes != for_labels:
        return for_codes > for_labels
    # Qualtrics writes its own columns in the same form, as `1` or as `True`.
    own = [cell for column in sheet.columns if column.name in ("Status", "Finished") for cell in column.filled]
    return bool(own) and all(code_of(cell).isdigit() for cell in own)


def _lacks(definition: Definition, place: _Place) -> bool:
    return place.question.startswith("QID") and place.question not in definition.questions


def _by_question(columns: Sequence[Column], definition: Definition) -> dict[_Place, list[Column]]:
    has_ids = any(column.import_id for column in columns)
    by_tag = {question.tag: key for key, question in definition.questions.items()}
    groups: dict[_Place, list[Column]] = {}
    for column in columns:
        if found := _IMPORT_ID.fullmatch(column.import_id):
            groups.setdefault(_Place(found[1] or "", found[2]), []).append(column)
        elif not has_ids and column.wording != column.name and not is_the_services(column):
            stem = column.name if column.name in by_tag else re.sub(r"(?:_\d+)?(?:_TEXT)?$", "", column.name)
            groups.setdefault(_Place("", by_tag.get(stem, stem)), []).append(column)
    return groups


def _reads(place: _Place, group: Sequence[Column], definition: Definition, has_codes: bool) -> Iterator[Read]:
    defined = definition.questions.get(place.question)
    if defined and defined.type in ("Timing", "Meta", "DB", "Captcha", "FileUpload", "Draw"):
        return
    # Text analysis adds columns of its own to a typed answer.
    columns = [one for one in group if not is_the_services(one) and not re.search(r"_TEXT_\w{9}", one.import_id)]
    typed = [column for column in columns if "TEXT" in (column.import_id or column.name)[-4:]]
    main = [column for column in columns if column not in typed]
    loop = definition.loop_fields(place.question, place.loop) or _loop_in_header(place, columns)

    def filled(text: str) -> str:
        return _LOOP_FIELD.sub(lambda found: loop.get(found[1] or found[2], found[0]), text)

    def read(columns: Sequence[Column], defined: Defined | None, *, is_typed: bool) -> Iterator[Read]:
        stem, labels = _stem_and_labels(columns)
        stated = _stated(columns, defined, filled(defined.text if defined else stem), is_typed=is_typed)
        options = {code: filled(text) for code, text in (stated.options or {}).items()}
        aliases = {label: filled(text) for label, text in stated.aliases.items()}
        stated = replace(stated, options=options, aliases=aliases, has_codes=has_codes)
        has_rows = defined and defined.type in ("Matrix", "Slider")
        if len(columns) == 1 and not columns[0].choice and not has_rows:
            yield read_column(replace(stated, key=columns[0].name), columns[0])
            return
        labels = [filled(_label(one, defined, label)) for one, label in zip(columns, labels, strict=True)]
        yield from read_group(stated, [(one.name, label, one) for one, label in zip(columns, labels, strict=True)])

    if main:
        yield from read(main, defined, is_typed=False)
    for column in typed:
        yield from read([column], None if main else defined, is_typed=True)


def _stated(columns: Sequence[Column], defined: Defined | None, text: str, *, is_typed: bool) -> Stated:
    key = _shared_start([column.name for column in columns]).rpartition("_")[0] or columns[0].name
    stated = Stated(key=key, text=text, is_typed=is_typed, kind="several" if columns[0].choice else None)
    if defined is None:
        return stated
    kinds: dict[str, Kind] = {"Slider": "number", "CS": "number", "RO": "rank", "MC": "choice", "Matrix": "choice"}
    kind = "number" if defined.wants_number else kinds.get(defined.type)
    if defined.type == "Matrix" and not defined.selector.startswith(("Likert", "Bipolar")):
        kind = "rank" if defined.selector == "RO" else None
    if defined.has_several_answers and (defined.type == "MC" or columns[0].choice):
        kind = "several"
    return replace(
        stated,
        kind=kind,
        options=defined.by_code(defined.scale) if kind in ("choice", "several") else None,
        aliases=defined.aliases,
        is_scale=defined.type == "Matrix" or defined.selector == "NPS",
        is_typed=is_typed or defined.type == "TE",
        range=defined.range,
    )


def _stem_and_labels(columns: Sequence[Column]) -> tuple[str, list[str]]:
    """The header has `Question - Option`."""
    spaced = (" ".join(column.wording.split()).replace(" – ", " - ") for column in columns)
    wordings = [wording.replace(" - Selected Choice", "") for wording in spaced]
    stem, dash, _ = _shared_start(wordings).rpartition(" - ")
    if len(columns) == 1:
        return wordings[0], wordings
    return stem or columns[0].name.rpartition("_")[0], [wording[len(stem + dash) :] for wording in wordings]


def _label(column: Column, defined: Defined | None, in_header: str) -> str:
    if defined is None or (defined.type == "Matrix" and column.choice):
        return in_header
    found = _IMPORT_ID.fullmatch(column.import_id)
    key = found and found[3]
    return defined.by_code(defined.choices).get(column.choice) or defined.choices.get(key or "", in_header)


def _loop_in_header(place: _Place, columns: Sequence[Column]) -> Mapping[str, str]:
    """In a loop, a wording starts or ends with the round's first field."""
    parts = columns[0].wording.split(" - ") if place.loop and columns else ()
    short = [part for part in parts[:2] if len(part) < 40 and not _LOOP_FIELD.search(part)]
    return {"1": short[0]} if len(parts) > 1 and short else {}


def _shared_start(texts: Sequence[str]) -> str:
    agreed = itertools.takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    return "".join(letters[0] for letters in agreed)
