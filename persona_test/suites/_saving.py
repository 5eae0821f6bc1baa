"""Writes a suite's folder."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from persona_test.core.errors import InputError
from persona_test.core.personas import Persona, Question
from persona_test.files.problems import listed
from persona_test.files.rows import column_name
from persona_test.files.tables import find_table
from persona_test.files.text import AnyPath
from persona_test.files.writing import replacing
from persona_test.suites._loading import FORMAT, MANIFEST_SUFFIXES
from persona_test.suites._options import read_answer, with_letter
from persona_test.suites._suite import Suite

_TABLES = ("personas", "questions", "memories")
_ENCODER = json.JSONEncoder(ensure_ascii=False, default=str)


def save_suite(folder: AnyPath, suite: Suite) -> None:
    """As JSON Lines. It replaces a suite that it wrote before, and never files of another type."""
    folder = Path(folder)
    check_destination(folder)
    manifest = {"format": FORMAT, "source": suite.source, "model_written": suite.model_written}
    tables = (map(_persona, suite.personas), map(_question, suite.questions()), _memories(suite))
    # No file is replaced until all are written.
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(replacing(folder / "suite.json"))
        file.write(json.dumps(manifest | {"fictional": suite.fictional}, ensure_ascii=False, indent=2) + "\n")
        for name, records in zip(_TABLES, tables, strict=True):
            file = stack.enter_context(replacing(folder / f"{name}.jsonl"))
            file.writelines(_ENCODER.encode(record) + "\n" for record in records)
            file.flush()
    if not any(persona.memories for persona in suite.personas):
        (folder / "memories.jsonl").unlink()


def check_destination(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: this is a file, and a suite is a folder. Choose another name.")
    if folder.is_dir():
        found = [find_table(folder, name) for name in _TABLES]
        manifest = find_table(folder, "suite", suffixes=MANIFEST_SUFFIXES)
        ours = {"suite.json", *(f"{name}.jsonl" for name in _TABLES)} if manifest else set()
        if others := [path.name for path in [*found, manifest] if path and path.name not in ours]:
            raise InputError(f"{folder}: it already holds {listed(others)}. Choose another folder, or remove them.")


def _persona(persona: Persona) -> dict[str, Any]:
    record: dict[str, Any] = {"id": persona.id, "name": persona.name, "profile": persona.profile}
    reserved = {*record, "traits", "memories"}
    if any(column_name(name) in reserved or isinstance(value, list | dict) for name, value in persona.traits.items()):
        return record | {"traits": dict(persona.traits)}
    return record | dict(persona.traits)


def _question(question: Question) -> dict[str, Any]:
    answer = question.answer
    if question.options and answer is not None and len(answer) < 12:
        options = dict(enumerate(question.options))
        try:
            read_answer(answer, options)
        except InputError:
            answer = with_letter(answer, options)
    record = {
        "id": question.id,
        "persona": question.persona.id,
        "kind": question.kind,
        "date": question.date,
        "context": question.context,
        "text": question.text,
        "options": list(question.options),
        "ordered": question.ordered,
        "answer": answer,
    }
    return {name: value for name, value in record.items() if value}


def _memories(suite: Suite) -> Iterator[dict[str, Any]]:
    for persona in suite.personas:
        for memory in persona.memories:
            yield {"persona": persona.id, **({"date": memory.date} if memory.date else {}), "text": memory.text}
