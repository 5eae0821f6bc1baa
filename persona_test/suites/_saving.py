"""Writes a suite's folder."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from persona_test.core.errors import InputError
from persona_test.core.personas import Persona, Question
from persona_test.files.problems import listed
from persona_test.files.rows import column_name
from persona_test.files.tables import SUFFIXES
from persona_test.files.text import AnyPath, clean
from persona_test.files.writing import replacing, write_text
from persona_test.suites._loading import FORMAT, Manifest, load_suite, read_manifest
from persona_test.suites._options import read_answer, with_letter
from persona_test.suites._suite import Suite

_TABLES = ("personas.jsonl", "questions.jsonl", "memories.jsonl")
_FILES = ("suite.json", *_TABLES)
_ENCODER = json.JSONEncoder(ensure_ascii=False, default=str)

_Cell = str | bool | list[str] | datetime.date | None


def save_suite(folder: AnyPath, suite: Suite) -> None:
    """Write a suite as JSON Lines files that `load_suite` can read.

    Args:
        folder: Where to write. A suite in it is replaced only if this function wrote it and nobody has edited it.
        suite: The suite to write.

    Raises:
        InputError: The folder holds another suite or cannot be written, or the suite would not load again.
    """
    folder = Path(folder)
    check_destination(folder)
    with tempfile.TemporaryDirectory() as temporary:
        draft = Path(temporary)
        _write(draft, suite)
        try:
            for persona in load_suite(draft).personas[:1]:
                len(persona.memories)
        except InputError as error:
            reason = str(error).replace(f"{draft}{os.sep}", "")
            raise InputError(f"{folder}: nothing was written, because the suite would not load: {reason}") from None
        # No file is replaced until all are written.
        with contextlib.ExitStack() as stack:
            for path in draft.iterdir():
                with path.open(encoding="utf-8", newline="") as source:
                    shutil.copyfileobj(source, file := stack.enter_context(replacing(folder / path.name)))
                file.flush()
        if not (draft / "memories.jsonl").exists():
            (folder / "memories.jsonl").unlink(missing_ok=True)


def check_destination(folder: Path) -> None:
    """Refuses a folder that holds any part of a suite, unless all of it is as `save_suite` left it."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder}: this is a file, and a suite is a folder. Choose another name.")
    stems = {Path(name).stem for name in _FILES}
    held = sorted(p.name for p in folder.iterdir() if p.stem.lower() in stems and p.suffix.lower() in SUFFIXES)
    if not held:
        return
    with contextlib.suppress(InputError, OSError):
        manifest = read_manifest(folder)
        if set(held) <= set(_FILES) and manifest.checksum == _checksum(folder, manifest):
            return
    raise InputError(
        f"{folder}: it already holds {listed(held)}, which persona-test did not write, or which changed since. "
        "Choose another folder, or move them away."
    )


def _write(folder: Path, suite: Suite) -> None:
    tables: list[Iterator[object]] = [
        map(_persona, suite.personas),
        map(_question, suite.questions()),
        _memories(suite),
    ]
    for name, records in zip(_TABLES, tables, strict=True):
        if name != "memories.jsonl" or any(persona.memories for persona in suite.personas):
            with replacing(folder / name) as file:
                file.writelines(_ENCODER.encode(record) + "\n" for record in records)
    manifest = Manifest(source=clean(suite.source), model_written=suite.model_written, fictional=suite.fictional)
    fields = {"format": FORMAT, **dataclasses.asdict(manifest), "checksum": _checksum(folder, manifest)}
    write_text(folder / "suite.json", json.dumps(fields, ensure_ascii=False, indent=2) + "\n")


def _checksum(folder: Path, manifest: Manifest) -> str:
    digest = hashlib.sha256(ascii((manifest.source, bool(manifest.model_written), bool(manifest.fictional))).encode())
    for name in _TABLES:
        with contextlib.suppress(FileNotFoundError), (folder / name).open("rb") as file:
            while chunk := file.read(1 << 20):
                # Git may change the line ends.
                digest.update(chunk.replace(b"\r", b""))
    return f"sha256:{digest.hexdigest()[:32]}"


def _persona(persona: Persona) -> Mapping[str, object]:
    record: dict[str, object] = {"id": persona.id, "name": persona.name, "profile": persona.profile}
    reserved = {*record, "traits", "memories"}
    if any(column_name(name) in reserved or isinstance(value, list | dict) for name, value in persona.traits.items()):
        return record | {"traits": dict(persona.traits)}
    return record | dict(persona.traits)


def _question(question: Question) -> Mapping[str, _Cell]:
    answer = question.answer
    if question.options and answer is not None and len(answer) < 12:
        options = dict(enumerate(question.options))
        try:
            read_answer(answer, options)
        except InputError:
            answer = with_letter(answer, options)
    record: dict[str, _Cell] = {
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


def _memories(suite: Suite) -> Iterator[Mapping[str, _Cell]]:
    for persona in suite.personas:
        for memory in persona.memories:
            yield {"persona": persona.id, **({"date": memory.date} if memory.date else {}), "text": memory.text}
