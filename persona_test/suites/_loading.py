"""Reads a suite's folder."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from persona_test.core.errors import InputError
from persona_test.core.personas import KINDS, Persona, Question
from persona_test.files.problems import Problems, quoted, suggestion
from persona_test.files.rows import Row, column_name
from persona_test.files.tables import Table, find_table, is_grid, read_table
from persona_test.files.text import AnyPath, fold
from persona_test.files.values import is_missing, parse_dates, parse_flag
from persona_test.suites._memories import Memories, MemoryFile, unknown_persona
from persona_test.suites._options import option_cells, option_columns, read_answer, read_options
from persona_test.suites._suite import Suite, link_peers, unknown_kind

FORMAT = 1
MANIFEST_SUFFIXES = (".json", ".yaml", ".yml")

_PERSONA_FIELDS = ("id", "name", "profile")
_OPTIONAL_QUESTION_FIELDS = ("kind", "options", "answer", "date", "context", "ordered")
# A larger file of memories is read when an agent first asks for one, so that a run without memory never pays for it.
_EAGER_MEMORY_BYTES = 2_000_000


@dataclass(frozen=True, kw_only=True)
class Manifest:
    source: str = ""
    model_written: bool = False
    fictional: bool = False
    # Of the tables as `save_suite` wrote them. If it still matches, nobody has edited them.
    checksum: str = ""


def load_suite(folder: AnyPath) -> Suite:
    """Read a suite of personas and questions from a folder.

    Args:
        folder: A folder with the files `personas`, `questions` and optionally `memories`. Each can be CSV, TSV, JSON,
            JSON Lines, YAML or xlsx.

    Returns:
        The suite. A memories file over 2 MB is read only when an agent first needs it.

    Raises:
        InputError: A file is missing or invalid. The message lists the problems with their files and rows.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder. A suite is a folder with the files personas and questions.")
    manifest = read_manifest(folder)
    personas: dict[str, Persona] = {}
    questions: list[Question] = []
    with Problems() as problems:
        memories_path = find_table(folder, "memories")
        if table := _read(folder, "personas", _PERSONA_FIELDS, problems):
            memories = MemoryFile(memories_path, [row["id"] for row in table.rows]) if memories_path else None
            personas = _personas(table, memories, problems)
        if table := _read(folder, "questions", ("id", "persona", "text"), problems):
            questions = _questions(table, personas, problems)
        if personas and memories and memories_path and memories_path.stat().st_size <= _EAGER_MEMORY_BYTES:
            memories.load()
    link_peers(questions)
    return Suite(
        personas.values(),
        questions,
        source=manifest.source,
        model_written=manifest.model_written,
        fictional=manifest.fictional,
    )


def _read(folder: Path, name: str, required: tuple[str, ...], problems: Problems) -> Table | None:
    with problems.catch():
        path = find_table(folder, name)
        if path is None:
            hint = suggestion(f"{name}.csv", [path.name for path in folder.iterdir()])
            raise InputError(f"{folder}: no {name} file{hint}. Add {name}.csv, .tsv, .json, .jsonl, .yaml or .xlsx.")
        before = len(problems)
        table = read_table(path, required=required, problems=problems)
        if not table.rows and len(problems) == before:
            raise InputError(f"{path}: there are no {name} in it.")
        return table
    return None


def read_manifest(folder: Path) -> Manifest:
    from persona_test.files.typed import read_written

    path = find_table(folder, "suite", suffixes=MANIFEST_SUFFIXES)
    return read_written(path, Manifest, kind="suite", newest=FORMAT) if path else Manifest()


def _personas(table: Table, memories: MemoryFile | None, problems: Problems) -> dict[str, Persona]:
    personas: dict[str, Persona] = {}
    rows: dict[str, int] = {}
    for row in table.rows:
        persona_id = row["id"]
        if not persona_id:
            problems.add(row.place, "the id is empty.")
        elif persona_id in personas:
            problems.add(row.place, f"the id {quoted(persona_id)} is also in row {rows[persona_id]}. Change one.")
        else:
            rows[persona_id] = row.number
            own = Memories(memories, persona_id) if memories else ()
            name, profile = _filled(row["name"]) or persona_id, _filled(row["profile"])
            personas[persona_id] = Persona(persona_id, name, profile, _traits(row, typed=not is_grid(table.path)), own)
        if row.get("memories", "").startswith("["):
            problems.add(row.place, "memories belong in a file of their own, with the columns persona and text.")
    return personas


def _filled(cell: str) -> str:
    return "" if is_missing(cell) else cell


def _traits(row: Row, *, typed: bool) -> Mapping[str, object]:
    """A `typed` file has a null of its own, so there "NA" is a value, such as Namibia's code."""
    traits = {
        name: text for name, text in row.items() if (text if typed else _filled(text)) and name not in _PERSONA_FIELDS
    }
    try:
        nested = json.loads(traits.get("traits", ""))
    except (ValueError, RecursionError):
        return traits
    if isinstance(nested, dict):
        del traits["traits"]
        traits = {column_name(name): value for name, value in nested.items() if value != ""} | traits
    return traits


def _questions(table: Table, personas: Mapping[str, Persona], problems: Problems) -> list[Question]:
    _check_spelling(table, problems)
    columns = option_columns(table.columns)
    dates = parse_dates(table.rows, "date", problems)
    # Many personas are asked the same question, so it is read once and its texts are shared.
    choices: dict[tuple[str, ...], tuple[str, tuple[str, ...], str | None, bool]] = {}
    texts: dict[str, str] = {}
    rows: dict[tuple[str, str], int] = {}
    unknown: set[str] = set()
    questions = []
    for row, date in zip(table.rows, dates, strict=True):
        question_id, persona_id, text, context = (
            row["id"],
            row["persona"],
            _filled(row["text"]),
            _filled(row.get("context", "")),
        )
        if not question_id or not text:
            problems.add(row.place, f"the {'text' if question_id else 'id'} is empty.")
        elif (first := rows.setdefault((persona_id, question_id), row.number)) != row.number:
            problems.add(row.place, f"{quoted(persona_id)} also has the id {quoted(question_id)} in row {first}.")
        # If no persona could be read, that problem is already reported.
        if personas and persona_id not in personas and (persona_id not in unknown or not persona_id):
            unknown.add(persona_id)
            problems.add(row.place, unknown_persona(persona_id, personas if len(problems) < 100 else ()))
        cells = (row.get("kind", "open"), row.get("answer", ""), row.get("ordered", ""), *option_cells(row, columns))
        if not (choice := choices.get(cells)) and (choice := _read_choice(cells, columns, row, problems)):
            choices[cells] = choice
        if choice and persona_id in personas:
            kind, options, answer, ordered = choice
            text, context = texts.setdefault(text, text), texts.setdefault(context, context)
            questions.append(
                Question(
                    question_id, personas[persona_id], text, options, answer, kind,
                    date=date, context=context, ordered=ordered,
                )
            )  # fmt: skip
    return questions


def _read_choice(
    cells: tuple[str, ...], columns: Mapping[str, int], row: Row, problems: Problems
) -> tuple[str, tuple[str, ...], str | None, bool] | None:
    kind, answer, ordered, *option_texts = cells
    kind = kind if kind in KINDS else fold(kind).removesuffix(".")
    if kind not in KINDS:
        problems.add(row.place, unknown_kind(kind))
    try:
        options = read_options(option_texts, columns)
        if answer not in options.values():
            answer = _filled(answer)
        if options and answer:
            answer = read_answer(answer, options)
        elif options and kind in KINDS and kind not in ("open", "refusal"):
            # An agent that chose nothing would otherwise equal this answer.
            raise InputError("the answer is empty. Give it, or make the kind 'open'.")
        elif not options and kind != "open" and len(answer) == 1 and answer in "ABCDE":
            raise InputError(f"the answer is the letter {answer}, but there are no options. Add a column 'options'.")
        is_ordered = not is_missing(ordered) and parse_flag(ordered)
    except InputError as error:
        problems.add(row.place, str(error))
        return None
    return (kind, tuple(options.values()), answer or None, is_ordered) if kind in KINDS else None


def _check_spelling(table: Table, problems: Problems) -> None:
    """Unknown columns are ignored, so a misspelled field would otherwise be dropped without a message."""
    for name in _OPTIONAL_QUESTION_FIELDS:
        for column in () if name in table.columns else table.columns:
            swapped = len(column) == len(name) and sorted(column) == sorted(name)
            if swapped or column == name + "s" or any(column == name[:n] + name[n + 1 :] for n in range(len(name))):
                problems.add(
                    table.path, f"the column {quoted(column)} looks like a misspelling of {name!r}. Rename it."
                )
